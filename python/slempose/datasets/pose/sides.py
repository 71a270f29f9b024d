"""One meaning of left and right across the data sets that a network learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from slempose.datasets.pose.geometry import sides_exchanged
from slempose.pose.examples import Example, Point, PoseDataset


def with_consistent_sides(datasets: Sequence[PoseDataset]) -> list[PoseDataset]:
    """The subjects' own sides, unless some data set names them as though everybody faced the camera."""
    all_true = all(example.true_sides is not None for dataset in datasets for example in dataset.train)

    def sided(example: Example, dataset: PoseDataset) -> Example:
        if all_true:
            return replace(example, joints=example.true_sides or {})
        return (
            replace(example, joints=_uncrossed(example.joints))
            if dataset.labelling.upright_people
            else example
        )

    return [replace(dataset, train=[sided(each, dataset) for each in dataset.train]) for dataset in datasets]


def _uncrossed(joints: Mapping[str, Point]) -> Mapping[str, Point]:
    """FLIC's protocol exchanges only the arms of someone seen from behind. The rest must follow them."""

    def span(kind: str) -> float:
        left, right = joints.get(f"left_{kind}"), joints.get(f"right_{kind}")
        return left[0] - right[0] if left and right else 0.0

    for kinds in (("hip", "knee", "ankle"), ("eye", "ear")):
        if span(kinds[0]) < 0 < span("shoulder"):
            joints = sides_exchanged(joints, kinds)
    return joints
