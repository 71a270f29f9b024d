"""Finding the pictures of a COCO file, which does not say where they are."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from slempose.datasets.pose._shared import Pictures
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.images import read_image

_NAMES_TRIED = 20
_SIZES_CHECKED = 4


def find_pictures(labels: Path, images: Sequence[Mapping[str, Any]]) -> dict[str, Path]:
    """By `file_name`, where COCO itself, CVAT, Label Studio or Roboflow put them."""
    split = labels.stem.rpartition("_")[2]
    roots = labels.parent, labels.absolute().parent.parent
    folders = [root / name for root in roots for name in (split, f"images/{split}", "images", "")]
    folders.append(Path())  # Our own exports name files as they were given to the command.
    spellings = _spellings([image["file_name"] for image in images])
    with_pictures = (
        (folder, names)
        for names in spellings
        for name in [*names.values()][:_NAMES_TRIED]
        for folder in folders
        if (folder / name).exists()
    )
    folder, names = next(with_pictures, (next(each for each in folders if each.is_dir()), spellings[0]))
    pictures = Pictures(folder)
    found = {given: pictures.named(name) for given, name in names.items()}
    for image in images[:: 1 + len(images) // _SIZES_CHECKED]:
        if problem := _wrong_size(image, found[image["file_name"]]):
            warnings.warn(f"{labels} {problem}", SlemposeWarning, stacklevel=2)
            break
    return found


def _spellings(names: Sequence[str]) -> list[dict[str, str]]:
    """As given; then, for paths on another machine, without folders if that leaves them distinct."""
    as_given = {name: name.replace("\\", "/") for name in names}
    paths = {name: PureWindowsPath(name) for name in names}
    bare = {name: path.name for name, path in paths.items()}
    foreign = all(path.anchor or ".." in path.parts for path in paths.values())
    return [as_given, bare] if foreign and len(set(bare.values())) == len(bare) else [as_given]


def _wrong_size(image: Mapping[str, Any], path: Path) -> str | None:
    """Labels miss a picture that was resized since, or whose EXIF rotation the labelling tool ignored."""
    stated = image.get("width"), image.get("height")
    if not all(isinstance(side, int) and side > 0 for side in stated):
        return None
    try:
        height, width, _ = read_image(path, page=0).shape
    except (OSError, FormatError):  # Whoever needs its pixels will say so.
        return None
    if stated == (width, height):
        return None
    return f"labels {stated[0]} x {stated[1]} pixels, but {path} has {width} x {height}; its labels may miss"
