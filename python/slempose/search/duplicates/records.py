"""What a search for duplicates reports."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from slempose.search.records import Hit

Kind = Literal["bytes", "picture", "similar"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Duplicate(Hit):
    """A member of a group. A copy's score is its pixels' correlation with the best copy's."""

    redundant: bool = False
    """Whether the group's first file shows all that this file does, so that nothing goes with it."""

    @classmethod
    def of(cls, hit: Hit, **changes: Any) -> Self:
        return cls(**{field.name: getattr(hit, field.name) for field in fields(hit)} | changes)

    def to_dict(self) -> dict[str, Any]:
        file = self.file
        sizes = {"width": file and file.width, "height": file and file.height, "bytes": file and file.size}
        return Hit.to_dict(self) | sizes | {"redundant": self.redundant}


class Group(list[Duplicate]):
    """A list of entries, the best copy first."""

    def __init__(self, members: Iterable[Duplicate], kind: Kind) -> None:
        super().__init__(members)
        self.kind: Kind = kind
        """The same "bytes", the same "picture", or only "similar"."""
