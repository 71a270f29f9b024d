"""The kinds of describer that an index can hold."""

from typing import Any

from slempose.io.archive import Stored
from slempose.pose.model import PoseModel
from slempose.pose.registry import load_model
from slempose.retrieval.descriptors import load_descriptor
from slempose.search.describer import Describer, PictureDescriber
from slempose.search.pose_descriptor import PoseDescriber

DESCRIBERS: dict[str, type[Describer]] = {"picture": PictureDescriber, "pose": PoseDescriber}
"""By the `kind` that is stored in the index."""


def load_describer(descriptor: Any = "vlad") -> Describer:
    """From a describer, a pose model, "pose[:MODEL]", or whatever `load_descriptor` takes."""
    if isinstance(descriptor, Describer):
        return descriptor
    if isinstance(descriptor, PoseModel):
        return PoseDescriber(descriptor)
    if isinstance(descriptor, str) and descriptor.partition(":")[0] == PoseDescriber.kind:
        return PoseDescriber(load_model(descriptor.partition(":")[2] or None))
    return PictureDescriber(load_descriptor(descriptor))


def restore_describer(stored: Stored) -> Describer:
    kind = stored.value("kind", str)
    stored.check(kind in DESCRIBERS, f"it names an unknown kind of descriptor, {kind!r}")
    return DESCRIBERS[kind].from_state(stored.section("state"))
