"""Training windows for limb detectors: each true limb, and wrong ones in the same picture."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array
from slempose.pose.limbs.windows import WINDOWS, Cells, Descriptor, Pixels, Window, crop_subject, cut_windows
from slempose.pose.pictures import map_examples
from slempose.pose.run import TrainingRun
from slempose.runtime import progress

# A stick is wrong if an end is further than this many cells from the true stick's.
_WRONG_CELLS = 6.0
_ANCHOR_SPREAD = 2.5
_NOMINAL_LENGTH = 16.0


def sample_windows(
    examples: Sequence[Example],
    descriptor: Descriptor,
    run: TrainingRun,
    *,
    rivals: int,
    prepare: Callable[[Rgb], Pixels] = lambda crop: crop,
    purpose: str = "limb windows",
) -> Iterator[tuple[int, Cells]]:
    """Yields an index into WINDOWS, and the true window followed by `rivals` wrong ones.

    Wrong limbs are other subjects' true ones, half of them moved to this limb's anchor. A detector thus
    learns only what the priors do not already say. Right arms are given as mirrored left ones.
    """
    sticks = grid.labelled_sticks(examples)
    population = np.concatenate([sticks, grid.mirrored(sticks)])

    def sample(i: int, image: Rgb) -> list[tuple[int, Cells]]:
        random = run.random(f"{purpose} {i}")
        crop = prepare(crop_subject(image, examples[i].box))
        samples = []
        for number, window in enumerate(WINDOWS):
            for side, part in enumerate(window.parts):
                wrong = _wrong_sticks(sticks[i, part], population[:, part], window, rivals, random)
                cells = cut_windows(crop, np.concatenate([sticks[i, part, None], wrong]), window, descriptor)
                mirror = side == 1 if len(window.parts) == 2 else i % 2 == 1
                samples.append((number, descriptor.mirrored(cells) if mirror else cells))
        return samples

    for _, samples in progress(map_examples(sample, examples), purpose, len(examples)):
        yield from samples


def _wrong_sticks(
    truth: Array, population: Array, window: Window, count: int, random: np.random.Generator
) -> Array:
    wrong = np.empty((0, 2, 2))
    spread = _ANCHOR_SPREAD if len(window.parts) == 2 else 2 * _ANCHOR_SPREAD
    while len(wrong) < count:
        drawn = population[random.integers(len(population), size=2 * count)]
        drawn[::2] += truth[0] - drawn[::2, :1]
        drawn += random.normal(0, spread, (len(drawn), 1, 2))
        gaps = grid.end_gaps(drawn, truth, _NOMINAL_LENGTH)
        wrong = np.concatenate([wrong, drawn[gaps > _WRONG_CELLS]])
    return wrong[:count]
