"""Training the video model from labelled clips: observe the frames, fit the hand filters, then the trees."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby

import numpy as np

from slempose.errors import InputError, SlemposeWarning
from slempose.io.archive import State
from slempose.io.images import Rgb
from slempose.pose.cascade.channels import Plane
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.clips import clips_of, frames_of
from slempose.pose.examples import Example
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array
from slempose.pose.methods.stretchable import hands
from slempose.pose.methods.stretchable.candidates import from_lattice
from slempose.pose.methods.stretchable.cues import Bytes, FrameCues
from slempose.pose.methods.stretchable.features import JOINTS
from slempose.pose.methods.stretchable.learning import LabelledClip, fit_tables
from slempose.pose.methods.stretchable.weights import Tables
from slempose.pose.temporal import Moment
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun
from slempose.runtime import map_parallel, progress

_FOREARMS = ((1, 2), (4, 5))
_HAND_FRAME_STEP = 2


@dataclass(frozen=True, kw_only=True)
class StretchableOptions(MethodOptions):
    cps: str = option("cps", "The cps model whose cascade proposes the joints.")
    epochs: int = option(
        6, "Passes over the clips; in six, every tree has met every frame.", least=1, most=1000
    )
    shrinkage: float = option(0.02, "The weight of the regulariser.", least=0, most=10)


@dataclass(frozen=True, eq=False)
class ObservedClip:
    examples: Sequence[Example]
    frames: Sequence[FrameCues]

    @property
    def labels(self) -> Array:
        """(frames, joints, 2) on the grid, NaN where not labelled."""
        return np.array([grid.placement(each.box).from_image(each.points(JOINTS)) for each in self.examples])

    def labelled_runs(self) -> Iterator[tuple[Sequence[FrameCues], Array]]:
        """The stretches in which all six joints have labels."""
        labels = self.labels
        for complete, group in groupby(range(len(labels)), lambda i: not np.isnan(labels[i]).any()):
            if complete:
                rows = list(group)
                yield [self.frames[i] for i in rows], labels[rows]


def observe_clips(
    pruner: Pruner, examples: Sequence[Example], name: str, run: TrainingRun
) -> list[ObservedClip]:
    """Most of the work of training, so each clip has a checkpoint."""

    def observe(clip: Sequence[Example]) -> State:
        moments = zip(_moments(frames_of(clip)), clip, strict=True)
        frames = map_parallel(lambda pair: FrameCues.observe(pruner, pair[0], pair[1].box), moments)
        return {"frames": [vars(frame) for frame in frames]}

    clips = [[examples[row] for row in rows] for rows in clips_of(examples)]
    if not clips:
        raise InputError("stretchable learns from labelled video, such as JHMDB; these examples are stills")
    if stills := len(examples) - sum(map(len, clips)):
        message = f"{stills} of {len(examples)} people are left out of {name}: they are in stills, not video"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    observed = []
    for number, clip in enumerate(progress(clips, f"{name} clips")):
        stored = run.stage(f"{name} clip {number}", partial(observe, clip))
        observed.append(
            ObservedClip(clip, [FrameCues.from_state(each) for each in stored.sections("frames")])
        )
    return observed


def fit_weights(
    clips: Sequence[ObservedClip], options: StretchableOptions, run: TrainingRun, unused: Collection[str] = ()
) -> tuple[Plane, Tables]:
    """The hand filters, and the trees' weights. The features named in `unused` get none."""
    runs = [each for clip in clips for each in clip.labelled_runs()]
    if not runs:
        raise InputError("stretchable needs frames in which both shoulders, elbows and wrists are labelled")
    total, complete = sum(len(clip.frames) for clip in clips), sum(len(labels) for _, labels in runs)
    if complete < total:
        message = (
            f"{total - complete} of {total} frames are left out: a shoulder, elbow or wrist has no label"
        )
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    filters = hands.fit_filters(
        chain.from_iterable(_true_wrists(*each) for each in runs), run.random("hands")
    )
    described = list(
        map_parallel(lambda i: LabelledClip.of(*runs[i], filters, run.random(f"clip {i}")), range(len(runs)))
    )
    return filters, fit_tables(described, unused, options.epochs, options.shrinkage, run)


def _true_wrists(frames: Sequence[FrameCues], labels: Array) -> Iterator[tuple[Bytes, np.ndarray, int, int]]:
    for frame, points in zip(frames[::_HAND_FRAME_STEP], labels[::_HAND_FRAME_STEP], strict=True):
        for elbow, wrist in _FOREARMS:
            nearest = np.linalg.norm(from_lattice(frame.nodes[wrist]) - points[wrist], axis=1).argmin()
            angle = grid.nearest_states(points[[elbow, wrist]])[0]
            yield frame.joint_maps[:2], frame.nodes[wrist], int(nearest), int(angle)


def _moments(images: Iterator[Rgb]) -> Iterator[Moment]:
    previous, image = None, next(images)
    for following in images:
        yield Moment(previous, image, following)
        previous, image = image, following
    yield Moment(previous, image, None)
