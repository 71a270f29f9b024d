"""What a network learns from, and all that is fitted to the labels without it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import read_image
from slempose.pose.examples import Example
from slempose.pose.heatmaps.springs import ANY_WAY, Springs
from slempose.pose.locators.hog.detector import bundled_detector
from slempose.pose.networks.framings import AnyFraming, SubjectFraming, TorsoFraming
from slempose.pose.networks.heading import body_axis, heading
from slempose.pose.networks.views import Augmentation, Patch
from slempose.pose.networks.windows import Window
from slempose.pose.pictures import Picture, pictures_of
from slempose.pose.skeleton import Skeleton
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.skeleton_learning import learn_skeleton
from slempose.runtime import map_parallel, progress

_SPRING_POSES = 2000
_SPRING_JITTER = 0.5
_ALARMS_PER_PICTURE = 4


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(MethodOptions):
    rotation: float = option(
        30.0, "Degrees that subjects may be turned; 180 if they face any way.", least=0, most=180
    )
    mirror: bool = option(True, "Also learn from mirror images, if joints are named left and right.")
    detector: bool = option(True, "Find upright people with the detector, not one subject per picture.")


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A model without its network."""

    skeleton: Skeleton
    framing: AnyFraming
    springs: Springs
    wide_springs: Springs
    """For the first look at a whole picture, in which the subject is smaller."""

    def state(self) -> State:
        return {
            "skeleton": self.skeleton.state(),
            "kind": self.framing.kind,
            "framing": self.framing.state(),
            "springs": self.springs.state(),
            "wide_springs": None if self.wide_springs is self.springs else self.wide_springs.state(),
        }

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        skeleton = Skeleton.from_state(stored.section("skeleton"))
        stored.check(len(skeleton.names) > 1, "its skeleton has one joint")
        kind = TorsoFraming if stored.value("kind", str) == TorsoFraming.kind else SubjectFraming
        springs = wide = Springs.from_state(stored.section("springs"), skeleton.parents)
        if "wide_springs" in stored:
            wide = Springs.from_state(stored.section("wide_springs"), skeleton.parents)
        return cls(skeleton, kind.from_state(stored.section("framing"), len(skeleton.names)), springs, wide)


@dataclass(frozen=True, eq=False)
class Lessons:
    anatomy: Anatomy
    augmentation: Augmentation
    patches: list[Patch]
    chances: NDArray[np.float64]
    """Of drawing each patch."""
    empty: list[Patch]
    """Places without a subject."""

    @classmethod
    def prepare(
        cls, examples: Sequence[Example], options: NetworkOptions, run: TrainingRun, size: int, cells: int
    ) -> Self:
        """For a network that takes `size` pixels a side and gives `cells`."""
        skeleton = learn_skeleton(run.labelling, examples)
        names = skeleton.names
        usable = [len(each.joints.keys() & names) > (each.extent is None) for each in examples]
        examples = list(itertools.compress(examples, usable))
        if not examples:
            raise InputError("training needs subjects with a box, or with two or more labelled joints")
        torso = None
        if run.labelling.upright_people and options.detector and options.rotation < ANY_WAY:
            torso = TorsoFraming.fit(examples, names)
        close, wide, picture_sides = _cut(examples, names, torso, size)
        axis, steadied = None, []
        if options.rotation >= ANY_WAY:
            axis = body_axis(np.array([each.points for each in close]), skeleton.mirror_order)
            steadied = [each.turned(heading(axis, each.points)) for each in close]
        framing = torso or SubjectFraming.fit(examples, picture_sides, axis)

        mirror_order = skeleton.mirror_order if options.mirror and skeleton.mirror_pairs else None
        run.report(_plan(torso is not None, skeleton.mirror_pairs if mirror_order else ()))
        augmentation = Augmentation(size=size, rotation=options.rotation, mirror_order=mirror_order)
        springs = _springs(skeleton, close, augmentation, cells)
        wide_springs = _springs(skeleton, [*wide.values()], augmentation, cells) if wide else springs
        weights = _weights(examples, np.array(run.sources or [0] * len(usable))[usable])
        # Finding the subject roughly is the easier task, so most views are those of the last look.
        shares = (1, 2, 2 / 3) if steadied else (1, 0, 1 / 3)
        groups = weights, weights[: len(steadied)], weights[list(wide)]
        weights = np.concatenate([share * group for share, group in zip(shares, groups, strict=True)])
        return cls(
            Anatomy(skeleton, framing, springs, wide_springs),
            augmentation,
            [*close, *steadied, *wide.values()],
            weights / weights.sum(),
            _empty_patches(run.negatives, torso, len(names), size),
        )


def _plan(with_detector: bool, mirror_pairs: Sequence[tuple[str, str]]) -> str:
    """What was guessed from the labels, so that a wrong guess is seen before the wait."""
    subjects = "one subject per picture, unless boxes are given"
    if with_detector:
        subjects = "upright people, found by the detector (--no-detector if they are not)"
    pairs = ", ".join(" and ".join(pair) for pair in mirror_pairs)
    return f"subjects: {subjects}\nmirror images: {f'exchange {pairs}' if pairs else 'not used'}"


def _weights(examples: Sequence[Example], sources: NDArray[np.int64]) -> NDArray[np.float64]:
    """Examples of one origin are alike, so a clip and a data set count as the square roots of their sizes."""
    lengths: Counter[object] = Counter((e.group, e.track_id) for e in examples if e.track_id is not None)
    weights = np.array([lengths.get((each.group, each.track_id), 1) ** -0.5 for each in examples])
    return weights / np.sqrt(np.bincount(sources, weights)[sources])


def _cut(
    examples: Sequence[Example], names: Sequence[str], torso: TorsoFraming | None, size: int
) -> tuple[list[Patch], dict[int, Patch], list[int]]:
    """Each subject's patch; the whole picture for those that must be found in it; and the pictures' sides."""

    def cut(picture: Picture) -> list[tuple[int, Patch, Patch | None, int]]:
        image = picture.read()
        found = []
        for row in picture.rows:
            example, points = examples[row], examples[row].points(names)
            if not ((points > -1) & (points < image.shape[1::-1])).all(axis=1).any():
                extent = f"{image.shape[1]} x {image.shape[0]}"
                raise InputError(f"{example.image}: all labels of a subject lie outside its {extent} pixels")
            window = torso.window(example.box) if torso else SubjectFraming.window(example.outline())
            alone = torso is None and len(picture.rows) == 1
            whole = Patch.cut(image, Window.whole(image), points, size) if alone else None
            found.append((row, Patch.cut(image, window, points, size), whole, max(image.shape[:2])))
        return found

    batches = progress(map_parallel(cut, pictures_of(examples)), "reading pictures")
    rows = sorted((entry for batch in batches for entry in batch), key=lambda entry: entry[0])
    wide = {row: whole for row, _, whole, _ in rows if whole}
    return [close for _, close, _, _ in rows], wide, [side for *_, side in rows]


def _springs(skeleton: Skeleton, patches: Sequence[Patch], augmentation: Augmentation, cells: int) -> Springs:
    """Fitted to poses that are mirrored and scaled as the network's views are."""
    upright = replace(augmentation, rotation=0.0, strength=_SPRING_JITTER)
    random = np.random.default_rng(0)
    chosen = np.linspace(0, len(patches), _SPRING_POSES, endpoint=False).astype(int)
    poses = cells * np.array([upright.place(patches[i], random)[1] for i in chosen])
    turn = augmentation.rotation
    return Springs.fit(skeleton, poses, rotation=turn if turn >= ANY_WAY else turn / 2)


def _empty_patches(
    negatives: Sequence[Path], torso: TorsoFraming | None, joints: int, size: int
) -> list[Patch]:
    """For people, the places that the detector comes nearest to mistaking."""

    def cut(path: Path) -> list[Patch]:
        image = read_image(path)
        windows = [Window.whole(image)]
        if torso:
            windows = [
                torso.window(box) for box in bundled_detector().candidates(image)[0][:_ALARMS_PER_PICTURE]
            ]
        return [Patch.cut(image, window, np.full((joints, 2), np.nan), size) for window in windows]

    return [patch for patches in map_parallel(cut, negatives) for patch in patches]
