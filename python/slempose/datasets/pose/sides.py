"""One meaning of left and right within each person that a network learns from."""

from dataclasses import replace

from slempose.datasets.pose.geometry import sides_exchanged
from slempose.pose.examples import Example, PoseDataset


def with_consistent_sides(dataset: PoseDataset) -> PoseDataset:
    """For training: each person's joints all named for one way of facing."""
    if dataset.sides != "arms":
        return dataset
    return replace(dataset, train=list(map(_consistent, dataset.train)))


def _consistent(example: Example) -> Example:
    """FLIC's protocol exchanges only the arms of a back, so crossed hips show that it is one."""

    def span(kind: str) -> float:
        left, right = joints.get(f"left_{kind}"), joints.get(f"right_{kind}")
        return left[0] - right[0] if left and right else 0.0

    joints = example.joints
    from_behind = span("hip") < 0 < span("shoulder")
    for kinds in (("hip", "knee", "ankle"), ("eye", "ear")):
        if span(kinds[0]) < 0 < span("shoulder"):
            joints = sides_exchanged(joints, kinds)
    own = sides_exchanged(joints, [name.partition("_")[2] for name in joints]) if from_behind else None
    return replace(example, joints=joints, true_sides=own)
