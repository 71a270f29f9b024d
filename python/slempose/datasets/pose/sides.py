"""One meaning of left and right within each person that a network learns from."""

from collections.abc import Mapping
from dataclasses import replace

from slempose.datasets.pose.geometry import sides_exchanged
from slempose.pose.examples import Point, PoseDataset


def with_consistent_sides(dataset: PoseDataset) -> PoseDataset:
    """For training: each person's joints all named for one way of facing."""
    if dataset.sides != "arms":
        return dataset
    return replace(dataset, train=[replace(each, joints=_uncrossed(each.joints)) for each in dataset.train])


def _uncrossed(joints: Mapping[str, Point]) -> Mapping[str, Point]:
    """FLIC's protocol exchanges only the arms of someone seen from behind. The rest must follow them."""

    def span(kind: str) -> float:
        left, right = joints.get(f"left_{kind}"), joints.get(f"right_{kind}")
        return left[0] - right[0] if left and right else 0.0

    for kinds in (("hip", "knee", "ankle"), ("eye", "ear")):
        if span(kinds[0]) < 0 < span("shoulder"):
            joints = sides_exchanged(joints, kinds)
    return joints
