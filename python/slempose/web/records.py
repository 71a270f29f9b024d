"""What the page is told, as plain values."""

import base64
import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from slempose.errors import FormatError, InputError
from slempose.io.images import Rgb
from slempose.io.text import spreadsheet_text
from slempose.jobs.collection import OpenCollection
from slempose.pose.poses import Poses
from slempose.search import Hit
from slempose.search.duplicates.moved_list import read_moves
from slempose.search.pictures import picture_of
from slempose.search.records import Page
from slempose.web import uploads
from slempose.web.keys import key_of
from slempose.web.queries import MOST_HITS
from slempose.web.thumbnails import LARGE, as_jpeg

Record = dict[str, Any]

_MOST_SKIPPED_LISTED = 50


def status_record(collection: OpenCollection) -> Record:
    record: Record = {
        "name": collection.source.name,
        "limits": {"bytes": uploads.MAX_BYTES, "pixels": uploads.MAX_PIXELS, "hits": MOST_HITS},
        "entries": 0,
    }
    if building := collection.building:
        record["building"] = building.running  # First, so that the counts are final if it is over.
        skipped = list(building.result.skipped.values()) if building.result else []
        record |= {"progress": building.progress, "failure": building.failure}
        record |= {"skipped": len(skipped), "reasons": skipped[:_MOST_SKIPPED_LISTED]}
    if collection.has_index:
        snapshot, describer = collection.index.snapshot(), collection.pose_describer
        record |= {"entries": len(snapshot), "revision": snapshot.state.revision}
        record["verifies"] = snapshot.encoder.local is not None
        if describer is not None:
            skeleton = describer.model.skeleton
            record["skeleton"] = {**skeleton.state(), "links": list(skeleton.limbs.values())}
            record["skeleton"]["anchors"] = [skeleton.names[joint] for joint in describer.embedding.anchor]
    return record


def entry_record(hit: Hit, *, sized: bool = False) -> Record:
    """`sized` finds a missing width and height, as of a page or frame, by decoding it."""
    record = hit.to_dict() | {"key": key_of(hit.id), "id": str(hit.id)}
    if (file := hit.file) is None:
        return record
    width, height = (file.width, file.height) if hit.frame is None else (None, None)
    if width is None and (sized or hit.verified) and not record["stale"]:
        with suppress(InputError, OSError):
            height, width = picture_of(hit).shape[:2]
    version = f"{file.digest.hex()[:12]}{sum(hit.box or ()):.0f}"
    return record | {"width": width, "height": height, "bytes": file.size, "version": version}


def page_record(page: Page) -> Record:
    folders = [{"key": key_of(name), "name": name, "count": count} for name, count in page.folders.items()]
    return vars(page) | {"entries": list(map(entry_record, page.entries)), "folders": folders}


def upload_record(image: Rgb) -> Record:
    """With a picture that any browser can show, turned as the search sees it."""
    source = f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(image, LARGE)).decode()}"
    return {"width": image.shape[1], "height": image.shape[0], "source": source}


def poses_record(poses: Poses) -> Record:
    subjects = poses.to_dict()["subjects"]
    for subject, seen in zip(subjects, poses.seen, strict=True):
        subject["seen"] = [name for name, is_seen in zip(poses.names, seen, strict=True) if is_seen]
    return {"subjects": subjects, "links": poses.links}


def duplicates_record(collection: OpenCollection) -> Record:
    if (finding := collection.finding) is None or finding.running:
        return {"started": finding is not None, "running": finding is not None}
    aside = set()
    with suppress(FormatError, OSError):  # Moving and undoing say what is wrong with the list.
        aside = {move.original for move in read_moves(collection.aside_folder)}

    def member(hit: Hit) -> Record:
        return entry_record(hit) | (
            {"stale": "aside"} if hit.path in aside and hit.stale == "missing" else {}
        )

    groups = [{"kind": group.kind, "members": list(map(member, group))} for group in finding.result or []]
    return {
        "started": True,
        "failure": finding.failure,
        "outdated": collection.found_at != collection.index.snapshot().state.revision,
        "groups": groups,
        "folder": str(collection.aside_folder),
        "can_undo": collection.can_undo,
    }


def hits_as_csv(hits: Sequence[Hit]) -> bytes:
    """The box is the matched region, or else the subject's."""
    table = csv.writer(text := io.StringIO())
    columns = ["id", "score", "verified", "path", "frame", "time", "date", "stale"]
    table.writerow(["rank", *columns, "x1", "y1", "x2", "y2"])
    for rank, record in enumerate(map(Hit.to_dict, hits), 1):
        cells = [spreadsheet_text(v) if isinstance(v, str) else v for v in map(record.get, columns)]
        table.writerow([rank, *cells, *(record["match_box"] or record["box"] or [None] * 4)])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")  # Excel needs the mark to read accents.
