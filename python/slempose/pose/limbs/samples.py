"""Training windows for limb detectors: each true limb, and wrong ones in the same picture."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.limbs import grid
from slempose.pose.limbs.rivals import NegativeSampler
from slempose.pose.limbs.windows import WINDOWS, CellDescriptor, Cells, Pixels, crop_subject, cut_windows
from slempose.pose.pictures import map_examples
from slempose.pose.training.run import TrainingRun
from slempose.runtime import progress

_ARM_RIVALS = NegativeSampler(moved_every=2, spread=2.5, length=16, least_gap=6)
_BODY_RIVALS = replace(_ARM_RIVALS, spread=5)


def sample_windows(
    examples: Sequence[Example],
    descriptor: CellDescriptor,
    run: TrainingRun,
    *,
    rivals: int,
    prepare: Callable[[Rgb], Pixels] = lambda crop: crop,
) -> Iterator[tuple[int, Cells]]:
    """Yields an index into WINDOWS, and the true window followed by `rivals` wrong ones.

    Right arms are given as mirrored left ones.
    """
    sticks = grid.labelled_sticks(examples)
    population = grid.with_mirror_images(sticks)

    def sample(i: int, image: Rgb) -> list[tuple[int, Cells]]:
        random = run.random(f"limb windows {i}")
        crop = prepare(crop_subject(image, examples[i].box))
        samples = []
        for number, window in enumerate(WINDOWS):
            is_arm = len(window.parts) == 2
            others = _ARM_RIVALS if is_arm else _BODY_RIVALS
            for side, part in enumerate(window.parts):
                wrong = others.draw(sticks[i, part], population[:, part], rivals, random)[:rivals]
                cells = cut_windows(crop, np.concatenate([sticks[i, part, None], wrong]), window, descriptor)
                mirror = side == 1 if is_arm else i % 2 == 1
                samples.append((number, descriptor.mirrored(cells) if mirror else cells))
        return samples

    for _, samples in progress(map_examples(sample, examples), "limb windows", len(examples)):
        yield from samples
