"""What an address asks for, as the arguments of `Index.browse` and `Index.search`."""

from typing import Any, Literal

from pydantic import BaseModel, Field, Json

from slempose.web.keys import id_of, name_of

MOST_HITS = 1000


class Filters(BaseModel):
    within: str | None = None
    since: str | None = None
    until: str | None = None

    def arguments(self) -> dict[str, Any]:
        return dict(self) | {"within": self.within and name_of(self.within)}


class Browsing(Filters):
    order: Literal["name", "newest", "oldest"] = "newest"
    start: int = Field(0, ge=0)
    count: int = Field(60, ge=0, le=MOST_HITS)


class Search(Filters):
    id: str | None = None
    box: str | None = None
    pose: Json[dict[str, tuple[float, float]]] | None = None
    like: list[str] = []
    unlike: list[str] = []
    mirror: bool = False
    k: int = Field(30, ge=1, le=MOST_HITS)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "id": None if self.id is None else id_of(self.id),
            "box": self.box and list(map(float, self.box.split(","))),
            "like": list(map(id_of, self.like)),
            "unlike": list(map(id_of, self.unlike)),
        }
