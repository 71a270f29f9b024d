"""The requests that the page makes. Files are named only by their entries' ids."""

import json
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse

from slempose.io.images import Rgb
from slempose.jobs.collection import OpenCollection
from slempose.search import Hit
from slempose.search.pictures import picture_of
from slempose.web import records
from slempose.web.keys import id_of
from slempose.web.queries import Browsing, Search
from slempose.web.uploads import uploaded_picture

router = APIRouter(prefix="/api")


class JsonAnswer(JSONResponse):
    def render(self, content: object) -> bytes:
        return json.dumps(content).encode()  # In ASCII, as a file's name need not be valid Unicode.


async def _collection(request: Request) -> OpenCollection:
    return request.app.state.collection


Collection = Annotated[OpenCollection, Depends(_collection)]
Upload = Annotated[Rgb | None, Depends(uploaded_picture)]


def _entry(collection: OpenCollection, key: str) -> Hit:
    try:
        return collection.index[id_of(key)]
    except KeyError:
        raise HTTPException(404, f"the index has no entry {id_of(key)!r}") from None


def _present_entry(collection: OpenCollection, key: str) -> Hit:
    """Whatever else has taken an indexed file's place is not part of the collection."""
    if stale := (entry := _entry(collection, key)).stale:
        raise HTTPException(
            410, f"{entry.id} has {'gone' if stale == 'missing' else 'changed'} since indexing"
        )
    return entry


def _hits(collection: Collection, asked: Annotated[Search, Query()], image: Upload) -> list[Hit]:
    arguments = asked.arguments()
    if asked.id is not None and (asked.box or asked.mirror):  # These read the entry's file, the rest do not.
        entry = _present_entry(collection, asked.id)
        arguments["box"] = arguments["box"] or entry.box or (0, 0, *picture_of(entry).shape[1::-1])
    return collection.index.search(image, **arguments)


Hits = Annotated[list[Hit], Depends(_hits)]


@router.get("/status")
def status(collection: Collection) -> JsonAnswer:
    return JsonAnswer(records.status_record(collection))


@router.get("/entries")
def entries(collection: Collection, asked: Annotated[Browsing, Query()]) -> JsonAnswer:
    return JsonAnswer(records.page_record(collection.index.browse(**asked.arguments())))


@router.get("/entry")
def entry(collection: Collection, id: str) -> JsonAnswer:
    return JsonAnswer(records.entry_record(_entry(collection, id), sized=True))


@router.get("/picture")
def picture(request: Request, collection: Collection, id: str, large: bool = False, v: str = "") -> Response:
    """`v` is the entry's version. An address that has one always means the same picture."""
    content = request.app.state.thumbnails.of(_present_entry(collection, id), large=large)
    headers = {"Cache-Control": "private, max-age=604800, immutable"} if v else None
    return Response(content, media_type="image/jpeg", headers=headers)


@router.post("/preview")
def preview(image: Upload) -> JsonAnswer:
    if image is None:
        raise HTTPException(400, "the file is empty")
    return JsonAnswer(records.upload_record(image))


@router.api_route("/poses", methods=["GET", "POST"])
def poses(collection: Collection, image: Upload, id: str = "") -> JsonAnswer:
    pixels = picture_of(_present_entry(collection, id)) if image is None else image
    return JsonAnswer(records.poses_record(collection.poses_in(pixels)))


@router.api_route("/search", methods=["GET", "POST"])
def search(hits: Hits) -> JsonAnswer:
    return JsonAnswer({"hits": list(map(records.entry_record, hits))})


@router.api_route("/search.csv", methods=["GET", "POST"])
def search_as_csv(hits: Hits) -> Response:
    return Response(records.hits_as_csv(hits), media_type="text/csv")


@router.get("/duplicates")
def duplicates(collection: Collection) -> JsonAnswer:
    return JsonAnswer(records.duplicates_record(collection))


@router.post("/duplicates/find")
def find_duplicates(collection: Collection) -> JsonAnswer:
    collection.find_duplicates()
    return duplicates(collection)


@router.post("/duplicates/move")
def move_duplicates(collection: Collection, keys: Annotated[list[str], Body()]) -> JsonAnswer:
    return JsonAnswer(vars(collection.move_aside(set(map(id_of, keys)))))


@router.post("/duplicates/undo")
def undo_moves(collection: Collection) -> JsonAnswer:
    return JsonAnswer(vars(collection.undo()))
