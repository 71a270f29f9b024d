"""What a pose network learns from, and all that is fitted to the labels without it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.pose.examples import Example, Scene
from slempose.pose.heatmaps.springs import ANY_WAY, Springs
from slempose.pose.locators import Locator
from slempose.pose.locators.network import NetworkLocator
from slempose.pose.model import PoseModel
from slempose.pose.networks.decoder import Decoder
from slempose.pose.networks.framings import ExtentFraming
from slempose.pose.registry import DEFAULT_MODEL, load_model
from slempose.pose.skeleton import Skeleton
from slempose.pose.training.networks.locating import scenes_of, train_locator
from slempose.pose.training.networks.samples import Sample, chances, cut_samples, empty_samples
from slempose.pose.training.networks.views import Augmentation
from slempose.pose.training.options import NetworkOptions
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.skeleton_learning import learn_skeleton

_SPRING_POSES = 2000
_SPRING_JITTER = 0.5
_MOST_EMPTY_SCENES = 2000


@dataclass(frozen=True, eq=False)
class TrainingSet:
    skeleton: Skeleton
    locator: Locator
    augmentation: Augmentation
    samples: Sequence[Sample]
    chances: NDArray[np.float64]
    """Of drawing each sample."""
    empty: Sequence[Sample]
    """Places without a subject."""

    @classmethod
    def prepare(
        cls,
        examples: Sequence[Example],
        options: NetworkOptions,
        run: TrainingRun,
        size: int,
        earlier: PoseModel | None = None,
    ) -> Self:
        """For a network that takes `size` pixels a side. Unless they are people, it trains a locator."""
        skeleton = learn_skeleton(run.labelling, examples)
        usable = [len(each.joints.keys() & skeleton.names) > (each.extent is None) for each in examples]
        sources = list(itertools.compress(run.sources or [0] * len(usable), usable))
        examples = list(itertools.compress(examples, usable))
        if not examples:
            raise InputError("training needs subjects with a box, or with two or more labelled joints")
        people = run.labelling.people and options.detector and options.rotation < ANY_WAY
        mirror_order = skeleton.mirror_order if options.mirror and skeleton.mirror_pairs else None
        run.report(_plan(people, skeleton.mirror_pairs if mirror_order else ()))

        samples = cut_samples(examples, sources, skeleton, size, people=people)
        negatives = [Scene(image=path, extents=np.empty((0, 4))) for path in run.negatives]
        scenes = [*scenes_of(examples, run.scenes, people=people), *negatives]
        locator = _learnt_locator(None if people else earlier)
        if not people:
            locator = train_locator(locator, scenes, examples, options, run)
        complete = [each for each in scenes if each.complete]
        return cls(
            skeleton,
            locator,
            Augmentation(size=size, rotation=options.rotation, mirror_order=mirror_order, people=people),
            samples,
            chances(examples, sources),
            empty_samples(
                complete[:: 1 + len(complete) // _MOST_EMPTY_SCENES], locator, len(skeleton.names), size
            ),
        )

    def decoder(self, cells: int) -> Decoder:
        """For maps of so many cells a side. Springs learn from poses mirrored and scaled as views are."""
        upright = replace(self.augmentation, rotation=0.0, strength=_SPRING_JITTER)
        random = np.random.default_rng(0)
        chosen = random.choice(len(self.samples), _SPRING_POSES, p=self.chances)
        poses = cells * np.array([upright.place(self.samples[row], random).points for row in chosen])
        turn = self.augmentation.rotation
        springs = Springs.fit(self.skeleton, poses, rotation=turn if turn >= ANY_WAY else turn / 2)
        return Decoder(self.skeleton, ExtentFraming(), springs, self.augmentation.people)


def _learnt_locator(model: PoseModel | None) -> NetworkLocator:
    """The model's own, if it has one, or else the bundled one."""
    locator = model.locator if model else None
    return locator if isinstance(locator, NetworkLocator) else _learnt_locator(load_model(DEFAULT_MODEL))


def _plan(people: bool, mirror_pairs: Sequence[tuple[str, str]]) -> str:
    """What was guessed from the labels, so that a wrong guess is seen before the wait."""
    subjects = "found by a locator that learns from these labels"
    if people:
        subjects = "people, found by the bundled locator (--no-detector if they are not)"
    pairs = ", ".join(" and ".join(pair) for pair in mirror_pairs)
    return f"subjects: {subjects}\nmirror images: {f'exchange {pairs}' if pairs else 'not used'}"
