"""A skeleton is data: named joints, how they hang together, and how a subject's size is measured."""

from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Integral

from slempose.errors import InputError
from slempose.io.archive import State, Stored

MAX_JOINTS = 256
COCO_JOINTS = (
    "nose",
    *(
        f"{side}_{joint}"
        for joint in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)


@dataclass(frozen=True, kw_only=True)
class Skeleton:
    """The joints that a model estimates."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    """Each joint's parent in the tree; -1 for the root."""
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    """Joints that exchange names when the picture is mirrored."""
    size_joints: tuple[str, str] | None = None
    """Two labelled points whose distance is the subject's size. They need not be among `names`.

    By default, the size is half the greatest distance between two joints.
    """

    def __post_init__(self) -> None:
        for name in ("names", "parents"):  # Lists and arrays are welcome too.
            object.__setattr__(self, name, tuple(getattr(self, name)))
        count = len(self.names)
        if count > MAX_JOINTS:
            raise InputError(f"a skeleton may have {MAX_JOINTS} joints, not {count}")
        if len(set(self.names)) != count or len(self.parents) != count:
            raise InputError("a skeleton needs distinct joint names, and one parent for each")
        if not all(isinstance(parent, Integral) for parent in self.parents):
            raise InputError(f"the parents {self.parents} must be whole numbers, with -1 for the root")
        reached = [joint for joint, parent in enumerate(self.parents) if parent == -1][:1]
        for joint in reached:
            reached += [child for child, parent in enumerate(self.parents) if parent == joint]
        if len(reached) != count or count == 0:
            raise InputError(f"the parents {self.parents} do not form one tree")
        if any(len(pair) != 2 or not set(pair) <= set(self.names) for pair in self.mirror_pairs):
            raise InputError(f"the mirror pairs {self.mirror_pairs} are not pairs of this skeleton's joints")
        if self.size_joints is not None and len(self.size_joints) != 2:
            raise InputError("a subject's size is measured between exactly two joints")

    @property
    def mirror_order(self) -> list[int]:
        """The permutation of joints that goes with mirroring the picture."""
        partner = dict(self.mirror_pairs) | {right: left for left, right in self.mirror_pairs}
        return [self.names.index(partner.get(name, name)) for name in self.names]

    @cached_property
    def limbs(self) -> dict[str, tuple[str, str]]:
        """The lines to draw: a person's usual ones, and for other joints the tree's, named by their ends."""
        is_person = set(self.names) >= {joint for ends in ARM_LIMBS.values() for joint in ends}
        limbs = {
            name: ends for name, ends in _PERSON_LIMBS.items() if is_person and set(ends) <= set(self.names)
        }
        for name, parent in zip(self.names, self.parents, strict=True):
            if parent >= 0 and not (is_person and name in COCO_JOINTS):
                limbs[name] = self.names[parent], name
        return limbs

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, stored: Stored) -> "Skeleton":
        return cls(
            names=tuple(stored.values("names", str)),
            parents=tuple(stored.values("parents", int)),
            mirror_pairs=tuple(tuple(map(str, pair)) for pair in stored.values("mirror_pairs", list)),  # type: ignore[misc]
            size_joints=tuple(stored.values("size_joints", str)) if "size_joints" in stored else None,  # type: ignore[arg-type]
        )


UPPER_BODY = Skeleton(
    names=(
        *("nose", "left_shoulder", "left_elbow", "left_wrist"),
        *("right_shoulder", "right_elbow", "right_wrist"),
    ),
    parents=(-1, 0, 1, 2, 0, 4, 5),
    mirror_pairs=tuple((f"left_{joint}", f"right_{joint}") for joint in ("shoulder", "elbow", "wrist")),
    size_joints=("left_shoulder", "right_hip"),
)

ARM_LIMBS = {
    "left_upper_arm": ("left_shoulder", "left_elbow"),
    "right_upper_arm": ("right_shoulder", "right_elbow"),
    "left_forearm": ("left_elbow", "left_wrist"),
    "right_forearm": ("right_elbow", "right_wrist"),
}

_PERSON_LIMBS = {
    **ARM_LIMBS,
    **{f"{kind}s": (f"left_{kind}", f"right_{kind}") for kind in ("shoulder", "hip")},
    **{
        f"{side}_{limb}": (f"{side}_{near}", f"{side}_{far}")
        for limb, near, far in (
            ("side", "shoulder", "hip"),
            ("thigh", "hip", "knee"),
            ("shin", "knee", "ankle"),
        )
        for side in ("left", "right")
    },
}

STICKS = ("torso", "head", *ARM_LIMBS)
"""The six parts of a stick figure. Each starts at its proximal end: the neck, for torso and head."""
