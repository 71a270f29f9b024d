"""YOLO pose, as Ultralytics, Roboflow and CVAT write it: a YAML file, and a text file for each picture."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose.reading import expecting, label_files, read_yaml, yaml_name
from slempose.datasets.pose.records import Annotation, Record, dataset_of, default_names, flagged
from slempose.datasets.pose.resolver import Resolver, before_roboflow, name_key
from slempose.errors import FormatError
from slempose.io.images import find_images, picture_info
from slempose.io.text import Row, read_rows, read_text
from slempose.pose.examples import PoseDataset, Unjointed
from slempose.pose.joint_names import opposite, standard_names
from slempose.pose.skeleton import COCO_JOINTS, MAX_JOINTS

_COCO_FLIPS = [COCO_JOINTS.index(opposite(name)) for name in COCO_JOINTS]
_FARTHEST = 2  # picture sizes from its corner. Beyond that, the numbers are pixels.


def settings_files(folder: Path) -> list[Path]:
    return [
        file for file in label_files(folder, ["[!.]*.yaml [!.]*.yml"]) if b"kpt_shape" in file.read_bytes()
    ]


def read_yolo(path: Path) -> PoseDataset:
    """The test side is `val`, or `test` if there is no `val`. A picture without labels shows no subject."""
    path, *others = settings_files(path) if path.is_dir() else [path]
    if others:
        raise FormatError(f"both {path} and {others[0].name} describe a data set; name one of them")
    settings = read_yaml(path)
    with expecting(path, "the settings of a YOLO pose data set"):
        count, width = map(int, settings["kpt_shape"])
        if width not in (2, 3) or not 0 < count <= MAX_JOINTS:
            raise ValueError(f"kpt_shape must be 1 to {MAX_JOINTS} joints of 2 or 3 numbers")
        names, mirror_pairs = _joints(settings, count)
        train, test = (
            [picture for entry in _listed(entries) for picture in _pictures(path, settings, entry)]
            for entries in (settings.get("train"), settings.get("val") or settings.get("test"))
        )
    resolver = Resolver()
    sides = [
        [_record(each, _labels_of(each, resolver), names, width) for each in side] for side in (train, test)
    ]
    if not any(record.subjects for side in sides for record in side):
        raise FormatError(f"{path} has no labelled keypoints: they belong in labels/, beside images/")
    return dataset_of("YOLO", *sides, names=names, mirror_pairs=mirror_pairs)


def subject_rows(path: Path) -> list[Row]:
    """The lines of one picture's file, without any titles above them."""
    rows = list(read_rows(path))
    return rows[next((i for i, row in enumerate(rows) if not row.is_title), 0) :]


def split_row(row: Row, count: int, width: int) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """A line's box and (joints, 3) points, in shares of the picture's sides, and a prediction's score."""
    values = np.array(row.numbers())
    if len(values) - 5 - count * width not in (0, 1):
        raise row.error(f"expected a class, a box and {count} joints of {width}, found {len(values)} numbers")
    points = values[5 : 5 + count * width].reshape(count, width)
    if width == 2:  # Without flags, an unlabelled joint is put in the corner or beyond it.
        points = np.column_stack([points, 2 * (points > 0).any(axis=1)])
    if np.abs([*values[1:5], *points[points[:, 2] > 0, :2].flat]).max() > _FARTHEST:
        raise row.error("positions must be shares of the picture's width and height, not pixels")
    box = np.concatenate([values[1:3] - values[3:5] / 2, values[1:3] + values[3:5] / 2])
    return box, points, values[-1] if len(values) > 5 + count * width else 1.0


def _joints(settings: dict[str, Any], count: int) -> tuple[Sequence[str], tuple[tuple[str, str], ...] | None]:
    """Their names, and their mirror pairs unless those are a person's."""
    flips = [int(each) for each in settings.get("flip_idx") or range(count)]
    if len(flips) != count or sorted(flips) != [*range(count)]:
        raise ValueError(f"flip_idx must hold each number from 0 to {count - 1}")
    classes = " ".join(map(yaml_name, _listed(settings.get("names"))))
    names = default_names(count, "person" if flips == _COCO_FLIPS else classes)
    if given := settings.get("kpt_names"):
        lists = given.values() if isinstance(given, dict) else [given]
        (names, *others) = dict.fromkeys(standard_names([*map(yaml_name, each)]) for each in lists)
        if others or len(set(names)) != count or len(names) != count:
            raise ValueError(f"kpt_names must give all classes the same {count} distinct names")
    pairs = tuple((names[i], names[other]) for i, other in enumerate(flips) if i < other)
    return names, pairs or (None if given or names == COCO_JOINTS else ())


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value.values()]
    return value if isinstance(value, list) else [] if value is None else [value]


def _pictures(path: Path, settings: dict[str, Any], entry: Any) -> list[Path]:
    """`path:` is often of another machine, and Roboflow starts each folder with "../"."""
    given = PureWindowsPath(yaml_name(settings.get("path") or "."), yaml_name(entry))
    own = [part for part in PureWindowsPath(entry).parts if part != ".."]
    shortest = 2 if PureWindowsPath(entry).anchor else len(own)
    tails = [own[start:] for start in range(len(own) - shortest + 1)]
    places = [*(path.parent.joinpath(*tail) for tail in tails), path.parent / given.as_posix()]
    if (place := next((each for each in places if each.exists()), None)) is None:
        raise FormatError(f"{path} names {entry}, which is not in its folder")
    if place.is_dir():
        return find_images(place)
    # CVAT lists pictures below a folder "data" that it does not make.
    lines = [line.strip() for line in read_text(place).splitlines() if line.strip()]
    lines = lines if (place.parent / "data").is_dir() else [line.removeprefix("data/") for line in lines]
    return [*Resolver(place.parent, path.parent).find_all(lines).values()]


def _labels_of(picture: Path, resolver: Resolver) -> Path:
    """They have the picture's path, with "labels" for the last "images"; or else they lie beside it."""
    parts = picture.absolute().parent.parts
    last = max((i for i, part in enumerate(parts) if part.lower() == "images"), default=len(parts))
    usual = Path(*parts[:last], "labels", *parts[last + 1 :], f"{picture.stem}.txt")
    return resolver.locate(usual) or picture.with_suffix(".txt")


def _record(picture: Path, labels: Path, names: Sequence[str], width: int) -> Record:
    group = str(Path(picture.parent.name, before_roboflow(name_key(picture.name))))
    record = Record(origin=str(labels), image=picture, group=group)
    rows = subject_rows(labels) if labels.is_file() else []
    size = picture_info(picture)[:2] if rows else (0, 0)
    for row in {tuple(row.fields): row for row in rows}.values():  # As Ultralytics does, repeats count once.
        shares, points, _ = split_row(row, len(names), width)
        joints, hidden = flagged(names, points * (*size, 1))
        extent = shares * (*size, *size) if (shares[2:] > shares[:2]).all() else None
        if joints:
            record.subjects.append(Annotation(joints=joints, hidden=hidden, extent=extent))
        elif extent is not None:
            record.unjointed.append(Unjointed(extent))
    return record
