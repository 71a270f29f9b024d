"""Training the detector: the template, then the trees, each on the false alarms of the round before."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State
from slempose.io.images import Rgb, read_image
from slempose.learning.boosting import BoostedTrees
from slempose.learning.ranking import TemplateRanker
from slempose.pose.boxes import Boxes, overlaps, torso_boxes
from slempose.pose.examples import Example
from slempose.pose.locators.hog.detector import FEATURE_COUNT, UpperBodyDetector, describe_all
from slempose.pose.locators.hog.proposals import TEMPLATE_SHAPE, propose, template_features
from slempose.pose.training.run import TrainingRun
from slempose.runtime import map_parallel, map_shown

Item = TypeVar("Item")
Result = TypeVar("Result")
Person = tuple[Path, Boxes]

_FALSE_ALARM_SHARE = 0.025
"""The threshold lets the detector fire on this share of the held-out pictures without people."""
_FOUND_OVERLAP = 0.3
_RIVALS = 6
_GREY_SHARE = 0.12


@dataclass(frozen=True)
class _Background:
    """A picture with no upright person: one without people, or any picture upside down."""

    path: Path
    quarter_turns: int = 0
    mirrored: bool = False

    def read(self) -> Rgb:
        image = np.rot90(read_image(self.path), self.quarter_turns)
        return np.ascontiguousarray(image[:, ::-1] if self.mirrored else image)


def train_detector(
    training: Sequence[Example], validation: Sequence[Example], run: TrainingRun, *, trees: int = 1500
) -> UpperBodyDetector:
    """Train on labelled people and `run.negatives`, of which every fifth is held out for the threshold."""
    people = list(zip((each.image for each in training), _aligned_boxes(training), strict=True))
    held_out = run.negatives[::5]
    empty = [path for path in run.negatives if path not in held_out]
    frames = [_Background(path, 2) for path, _ in people]
    rounds = [
        [*(_Background(path) for path in empty), *frames[0::16]],
        [
            *(_Background(path, 0, True) for path in empty),
            *(_Background(path, 1) for path in empty),
            *frames[8::16],
        ],
    ]
    stage = run.stage("template", lambda: {"template": _fit_template(people, rounds[0], run)})
    template = stage.array("template", TEMPLATE_SHAPE)

    samples = run.stage("people", lambda: _describe_people(people, run))
    positives, misplaced = (samples.array(name, (None, FEATURE_COUNT), np.uint8) for name in ("on", "off"))
    negatives = [misplaced]
    judge = None
    for number, (backgrounds, count) in enumerate(zip(rounds, (trees // 6, trees), strict=True), 1):
        negatives.append(_false_alarms(backgrounds, template, judge, run, f"mining-{number}"))
        judge = _fit_trees(positives, np.concatenate(negatives), count, run, f"trees-{number}")
    assert judge is not None
    return _with_threshold(UpperBodyDetector(template, judge, 0.0), validation, held_out, run)


def _best_margins(detector: UpperBodyDetector, examples: Sequence[Example]) -> NDArray[np.float64]:
    """For each example, the best margin of a candidate that overlaps its box enough; -inf for none."""

    def best(example: Example) -> float:
        boxes, margins = detector.candidates(read_image(example.image))
        return margins[overlaps(example.box[None], boxes)[0] >= _FOUND_OVERLAP].max(initial=-np.inf)

    return np.array(list(map_shown(best, examples, "detecting")))


def _aligned_boxes(examples: Sequence[Example]) -> Boxes:
    """Boxes placed by the labels, which centre the head far better than the given boxes do."""
    given = np.array([each.box for each in examples])
    torso, head, left, right = np.moveaxis(
        np.array(
            [each.segments(["torso", "head", "left_upper_arm", "right_upper_arm"]) for each in examples]
        ),
        1,
        0,
    )
    spans = [torso[:, 1] - torso[:, 0], head[:, 1] - torso[:, 0], left[:, 0] - right[:, 0]]
    sizes = np.linalg.norm(spans, axis=-1).T
    usable = ~np.isnan(sizes).any(axis=1)
    widths = given[usable, 2] - given[usable, 0]
    relative = sizes[usable] / widths[:, None]
    widths *= np.sqrt((relative @ np.linalg.lstsq(relative, np.ones(len(widths)))[0]).clip(0.5, 2))
    centres = (0.6 * head.mean(axis=1) + 0.4 * torso[:, 0])[usable]
    drop = np.median((given[usable, 1] - centres[:, 1]) / widths)
    given[usable] = torso_boxes(centres[:, 0], centres[:, 1] + drop * widths, widths)
    return given


def _seeded_map(
    function: Callable[[Item, np.random.Generator], Result],
    items: Sequence[Item],
    run: TrainingRun,
    purpose: str,
) -> Iterable[Result]:
    return map_shown(lambda i: function(items[i], run.random(f"{purpose} {i}")), range(len(items)), purpose)


def _both_ways(person: Person) -> Iterator[tuple[Rgb, Boxes]]:
    image, (x1, y1, x2, y2) = read_image(person[0]), person[1]
    yield image, person[1]
    last = image.shape[1] - 1
    yield cv2.flip(image, 1), np.array([last - x2, y1, last - x1, y2])


def _moved(box: Boxes, x: NDArray[np.float64], y: NDArray[np.float64], octaves: NDArray[np.float64]) -> Boxes:
    width = box[2] - box[0]
    return torso_boxes((box[0] + box[2]) / 2 + x * width, box[1] + y * width, width * 2**octaves)


def _misplaced(box: Boxes, random: np.random.Generator) -> Boxes:
    """One box on the same person that is far too low, too small or too large."""
    x, y, octaves = [(0, 1.3, -0.3), (0, -0.3, -1.3), (0, 0.6, 1.3)][random.integers(3)]
    return _moved(box, *random.normal((x, y, octaves), (0.35, 0.25, 0.15), (1, 3)).T)


def _recoloured(image: Rgb, random: np.random.Generator) -> Rgb:
    """Films are dark and graded; users' photos are not."""
    if random.random() < _GREY_SHARE:
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    curves = np.linspace(0, 1, 256)[:, None] ** np.exp(random.normal(-0.15, 0.2) + random.normal(0, 0.04, 3))
    return cv2.LUT(image, (255 * curves).round().astype(np.uint8)[None])


def _fit_template(
    people: Sequence[Person], backgrounds: Sequence[_Background], run: TrainingRun
) -> NDArray[np.float32]:
    def own_windows(person: Person, random: np.random.Generator) -> NDArray[np.float16]:
        views = [(image, [box, *_misplaced(box, random)]) for image, box in _both_ways(person)]
        return np.array(
            [[template_features(image, box) for box in boxes] for image, boxes in views], np.float16
        )

    def mine(background: _Background, _: np.random.Generator) -> NDArray[np.float16]:
        image = background.read()
        windows = [template_features(image, box) for box in propose(image, template, 40)]
        return np.array(windows, np.float16).reshape(-1, *TEMPLATE_SHAPE)

    pairs = np.concatenate(list(_seeded_map(own_windows, people, run, "template windows")))
    ranker = TemplateRanker(TEMPLATE_SHAPE, cost=0.004)
    random = run.random("template")
    template = pairs[:, 0].mean(axis=0, dtype=np.float32) - pairs[:, 1].mean(axis=0, dtype=np.float32)
    for number in range(2):
        rivals = np.concatenate(list(_seeded_map(mine, backgrounds[number::2], run, "template mining")))
        for pair in pairs:
            ranker.add(np.concatenate([pair, rivals[random.integers(len(rivals), size=_RIVALS)]]))
        template = ranker.solve(random)
        run.report(f"template, round {number + 1}: {len(pairs)} people against {len(rivals)} windows")
    return template


def _describe_people(people: Sequence[Person], run: TrainingRun) -> State:
    def describe(person: Person, random: np.random.Generator) -> list[NDArray[np.uint8]]:
        rows = []
        for image, box in _both_ways(person):
            jittered = _moved(box, *random.normal(0, (0.08, 0.08, 0.14), (2, 3)).T)
            rows.append(
                describe_all(_recoloured(image, random), np.concatenate([jittered, _misplaced(box, random)]))
            )
        return rows

    rows = np.concatenate(list(_seeded_map(describe, people, run, "describing people")))
    return {"on": rows[:, :2].reshape(-1, FEATURE_COUNT), "off": rows[::2, 2]}


def _false_alarms(
    backgrounds: Sequence[_Background],
    template: NDArray[np.float32],
    judge: BoostedTrees | None,
    run: TrainingRun,
    name: str,
) -> NDArray[np.uint8]:
    def mine(background: _Background, random: np.random.Generator) -> NDArray[np.uint8]:
        image = _recoloured(background.read(), random)
        if judge is None:
            return describe_all(image, propose(image, template, 25))
        rows = describe_all(image, propose(image, template, 100))
        return rows[np.argsort(-judge.margins(rows))[:12]]

    stage = run.stage(name, lambda: {"rows": np.concatenate(list(_seeded_map(mine, backgrounds, run, name)))})
    return stage.array("rows", (None, FEATURE_COUNT), np.uint8)


def _fit_trees(
    positives: NDArray[np.uint8], negatives: NDArray[np.uint8], count: int, run: TrainingRun, name: str
) -> BoostedTrees:
    def fit() -> State:
        run.report(f"{name}: {count} trees on {len(positives)} people and {len(negatives)} other windows")
        rows = np.concatenate([positives, negatives])
        return BoostedTrees.fit(
            rows,
            np.arange(len(rows)) < len(positives),
            rounds=count,
            depth=4,
            learning_rate=0.25,
            kept_weight=0.97,
            feature_share=0.04,
            seed=run.seed,
        ).state()

    return BoostedTrees.from_state(run.stage(name, fit), FEATURE_COUNT)


def _with_threshold(
    detector: UpperBodyDetector, validation: Sequence[Example], empty: Sequence[Path], run: TrainingRun
) -> UpperBodyDetector:
    def loudest(background: _Background) -> float:
        return detector.candidates(background.read())[1].max(initial=-1e3)

    backgrounds = [_Background(path, 0, mirrored) for path in empty for mirrored in (False, True)]
    alarms = np.array(list(map_parallel(loudest, backgrounds)))
    margins = _best_margins(detector, validation)
    for share in (0.01, _FALSE_ALARM_SHARE, 0.05, 0.1):
        found = np.mean(margins >= np.quantile(alarms, 1 - share))
        run.report(f"validation: {found:.1%} of people found when {share:.1%} of empty pictures fire")
    return replace(detector, threshold=float(np.quantile(alarms, 1 - _FALSE_ALARM_SHARE)))
