"""The methods side by side, on FLIC, Buffy and PASCAL Stickmen with their own boxes."""

from collections.abc import Mapping, Sequence

from slempose.evaluation.pose import evaluate_pose
from slempose.jobs.reproduce import llps
from slempose.jobs.reproduce.pose_data import THESIS, read_data
from slempose.jobs.reproduce.table import PaperRow, PaperTable, ReproduceSettings
from slempose.pose.examples import PoseDataset
from slempose.pose.model import PoseModel
from slempose.pose.registry import load_model

Published = Mapping[str, Sequence[float | None]]

_COLUMNS = ("elbow", "wrist", "PCP, upper arm", "PCP, forearm")
_AREAS = ("area, elbow", "area, wrist")
_AS_PUBLISHED, _EVERY_MODE = "llps as published", "llps, every mode"

# In the order of _COLUMNS, and on FLIC then of _AREAS.
_FLIC: Published = {
    _AS_PUBLISHED: (*llps.PUBLISHED[:2], None, 65.4, *llps.PUBLISHED[2:]),
    "llps": (77.7, 60.8, 95.57, 71.85, 49.0, 37.9),
    _EVERY_MODE: (77.7, 63.4, None, None, 50.1, 40.5),
    "yang-ramanan": (75.5, 50.8, 94.05, 67.08, 45.3, 30.5),
    "cps": (48.6, 39.4, 93.95, 52.12, 22.1, 20.2),
    "eichner": (52.4, 35.5, 90.40, 52.85, 26.8, 17.0),
    "mean-cluster": (67.6, 53.9, 95.13, 63.73, 34.2, 25.8),
    "mean-pose": (37.0, 23.1, 78.25, 33.22, 14.0, 8.5),
}
_BUFFY: Published = {
    "llps": (77.7, 60.2, 88.94, 70.64),
    "yang-ramanan": (79.4, 50.8, 92.77, 65.53),
    "cps": (80.2, 49.1, 95.11, 67.02),
    "eichner": (53.8, 39.6, 92.77, 53.40),
    "andriluka": (None, None, 79.3, 41.2),
    "mean-cluster": (76.6, 58.9, 96.81, 70.85),
    "mean-pose": (54.0, 24.4, 93.19, 43.83),
}
_PASCAL: Published = {
    "llps": (44.0, 33.1, 68.61, 44.58),
    "yang-ramanan": (43.2, 27.3, 65.83, 37.92),
    "cps": (51.4, 36.7, 86.39, 59.17),
    "eichner": (31.2, 20.7, 67.92, 30.56),
    "mean-cluster": (54.8, 34.6, 85.83, 53.75),
    "mean-pose": (34.3, 16.0, 72.92, 34.03),
}

_DIFFERENCES = (
    "The bundled models are re-implementations with their own features, not replications.",
    "llps adds colour cues, aligned boxes and a vote; cps adds a hand detector and colour in its detectors.",
    "Our eichner follows the paper of 2009, and the published row is that of its successor of 2010.",
    "Published elbows and wrists are read from plots, to about 0.2 points.",
)
_STICKMEN = (
    "All our models learnt from FLIC, and the limb models from Buffy's training episodes too. The published "
    "cps and rivals had far fewer people to learn from.",
    "Stickmen have no hips, so we divide errors by the torso stick's length. The thesis gives no divisor.",
)


def flic(settings: ReproduceSettings) -> PaperTable:
    """The pose methods on FLIC, with LLPS as published. Trains that one."""
    dataset = read_data(settings, "flic")
    models: dict[str, PoseModel] = {_EVERY_MODE: load_model("llps").with_pruning(None)}  # type: ignore[attr-defined]
    differences = [
        "The published cps and rivals were apparently not trained on FLIC. Ours were.",
        "Our mean-pose ignores the picture, yet scores far above the published one. We do not know why.",
    ]
    if settings.train:
        models[_AS_PUBLISHED] = llps.as_published(settings)
        differences += [
            f"'{_AS_PUBLISHED}' is trained here on HOG alone, with no alignment, augmentation, sharing "
            "between modes, vote or refinement between cells, and with the authors' alpha of 0.6. Its "
            "published figures are computed from their predictions (Sapp and Taskar, CVPR 2013).",
            "It still has compact HOG, five scales, a window and a spring to the box for each part, three "
            "wide filters, a margin that grows with the error, and a softmax mode filter.",
        ]
    published = {name: row for name, row in _FLIC.items() if settings.train or name != _AS_PUBLISHED}
    return _compare(dataset, published, models, (*_COLUMNS, *_AREAS), differences)


def buffy(settings: ReproduceSettings) -> PaperTable:
    """The pose methods on Buffy Stickmen."""
    return _compare(read_data(settings, "buffy"), _BUFFY, {}, _COLUMNS, _STICKMEN)


def pascal(settings: ReproduceSettings) -> PaperTable:
    """The pose methods on PASCAL Stickmen."""
    return _compare(read_data(settings, "pascal"), _PASCAL, {}, _COLUMNS, _STICKMEN)


def _compare(
    dataset: PoseDataset,
    published: Published,
    unbundled: Mapping[str, PoseModel],
    columns: Sequence[str],
    differences: Sequence[str],
) -> PaperTable:
    results = evaluate_pose([unbundled.get(name, name) for name in published], dataset)
    rows = []
    for (name, theirs), result in zip(published.items(), results, strict=True):
        ours = [
            *map(result.accuracy, ("elbow", "wrist")),
            *(result.pcp(limb, "public") for limb in ("upper_arm", "forearm")),
            *map(result.area, ("elbow", "wrist")),
        ]
        rows.append(PaperRow(name, ours[: len(columns)], theirs))
    return PaperTable(
        title=f"{dataset.name}, {len(dataset.test)} people: % within 20% of torso size, and public PCP",
        source=THESIS,
        columns=columns,
        rows=rows,
        differences=[*differences, *_DIFFERENCES],
    )
