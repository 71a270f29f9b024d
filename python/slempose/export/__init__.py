"""Poses as JSON, JSON Lines, CSV or COCO keypoints, written as they come."""

import csv
import io
import itertools
import json
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from slempose.errors import InputError, SlemposeWarning
from slempose.export.coco import CocoCategory, CocoLabels, CocoPictures
from slempose.io.atomic import PathLike
from slempose.io.outputs import writing
from slempose.pose.poses import RECORD_FIELDS, Poses

_FORMULA_STARTS = tuple("=+-@\t\r")


def write_poses(
    path: PathLike,
    results: Poses | Iterable[Poses],
    *,
    file_format: str | None = None,
    ids_from: PathLike | None = None,
) -> int:
    """Store results as they come, empty ones included; returns their number.

    The format is "json", "jsonl", "csv", "coco" (a whole data set) or "coco-results" (the bare list that
    COCO's evaluation takes). By default the name's ending decides, such as `.csv` or `.coco.json`.
    `ids_from` is a COCO file of labels, whose ids and order of joints the last two then use.
    An error leaves an earlier file as it was. Ctrl-C leaves a valid file of the results so far.
    """
    kind = _LAYOUTS[_format_of(path, file_format)]
    if ids_from is not None and not issubclass(kind, _Coco):
        raise InputError(f"only COCO's formats have ids of pictures, and {path} is in neither")
    if ids_from is not None and Path(ids_from).resolve() == Path(path).resolve():
        raise InputError(f"the output would replace the labels {path}")
    layout = kind(ids_from) if issubclass(kind, _Coco) else kind()
    count, is_whole = 0, False
    with writing(path, keep_part=lambda: is_whole and count > 0) as file, closing(layout):
        file.write(layout.opening)
        separator = b""
        try:
            for poses in [results] if isinstance(results, Poses) else results:
                if entry := layout.entry(poses):
                    file.write(separator + entry)
                    separator = layout.separator
                count += 1
        except KeyboardInterrupt:
            layout.finish(file)
            is_whole = True
            raise
        layout.finish(file)
    return count


def _format_of(path: PathLike, file_format: str | None = None) -> str:
    name = Path(path).name.lower()
    by_name = (each for each in reversed(FORMATS) if name.endswith(extension_of(each)))
    chosen = file_format or next(by_name, "")
    if chosen not in _LAYOUTS:
        problem = f"there is no format {file_format!r}" if file_format else f"{path} names no format"
        raise InputError(f"{problem}: use {', '.join(map(extension_of, FORMATS))}")
    return chosen


def extension_of(file_format: str) -> str:
    return f".{file_format}.json" if file_format.startswith("coco") else f".{file_format}"


def _encoded(text: str) -> bytes:
    # A file name in another encoding becomes escapes, which JSON reads back as the same name.
    return text.encode("utf-8", "backslashreplace")


def _json(value: object) -> bytes:
    return _encoded(json.dumps(value, ensure_ascii=False, allow_nan=False))


class _Layout:
    """How results follow each other in a file. As it stands, this is JSON Lines."""

    opening = separator = ending = b""

    def entry(self, poses: Poses) -> bytes:
        return _json(poses.to_dict()) + b"\n"

    def finish(self, file: BinaryIO) -> None:
        file.write(self.ending)

    def close(self) -> None:
        pass


class _Json(_Layout):
    opening, separator, ending = b"[", b",", b"]\n"


class _Csv(_Layout):
    opening = _encoded(",".join(RECORD_FIELDS) + "\r\n")

    def entry(self, poses: Poses) -> bytes:
        rows = poses.records() or [{"source": poses.source, "frame": poses.frame, "time": poses.time}]
        if poses.source and poses.source.startswith(_FORMULA_STARTS):
            # Still the same path, but no spreadsheet takes it for a formula.
            rows = [row | {"source": f"./{poses.source}"} for row in rows]
        text = io.StringIO()
        csv.DictWriter(text, RECORD_FIELDS).writerows(rows)
        return _encoded(text.getvalue())


class _Coco(_Layout):
    """A whole data set, which names its pictures."""

    opening = b'{"info": {"description": "Poses estimated by slempose"}, "annotations": [\n'
    separator = b",\n"

    def __init__(self, ids_from: PathLike | None) -> None:
        labels = None if ids_from is None else CocoLabels.read(ids_from)
        self._pictures, self._category = CocoPictures(labels), CocoCategory(labels)
        self._images = tempfile.TemporaryFile()  # noqa: SIM115  (they follow the annotations, however many)
        self._annotation_ids = itertools.count(1)

    def entry(self, poses: Poses) -> bytes:
        image = self._pictures.entry(poses)
        self._images.write(self.separator + _json(image))
        annotations = (
            {"id": next(self._annotation_ids), **self._reference(image), **annotation}
            for annotation in self._category.annotations(poses)
        )
        return self.separator.join(map(_json, annotations))

    def finish(self, file: BinaryIO) -> None:
        file.write(b'\n], "images": [\n')
        self._images.seek(len(self.separator))
        shutil.copyfileobj(self._images, file)
        file.write(b'\n], "categories": [' + _json(self._category.entry) + b"]}\n")

    def close(self) -> None:
        self._images.close()

    def _reference(self, image: dict[str, Any]) -> dict[str, Any]:
        return {"image_id": image["id"]}


class _CocoResults(_Coco):
    opening = b"["

    def finish(self, file: BinaryIO) -> None:
        file.write(b"]\n")
        if self._pictures.has_counted:
            message = "the pictures were given ids by counting; for pycocotools, take them from your labels"
            warnings.warn(f"{message} with ids_from= or --ids-from", SlemposeWarning, stacklevel=3)

    def _reference(self, image: dict[str, Any]) -> dict[str, Any]:
        return super()._reference(image) | {key: image[key] for key in ("file_name", "frame") if key in image}


_LAYOUTS: dict[str, type[_Layout]] = {
    "json": _Json,
    "jsonl": _Layout,
    "csv": _Csv,
    "coco": _Coco,
    "coco-results": _CocoResults,
}
FORMATS = tuple(_LAYOUTS)
