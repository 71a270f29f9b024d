"""DeepLabCut's labels (Mathis et al., 2018): a project's folder, or one of its CollectedData CSV files."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from slempose.datasets.pose import _shared
from slempose.errors import FormatError, SlemposeWarning, describe
from slempose.io.text import Row, read_rows, read_text
from slempose.pose.boxes import bounds
from slempose.pose.examples import Example, Labelling, PoseDataset

LABEL_FILES = ("labeled-data/*/CollectedData*.csv", "*/CollectedData*.csv", "CollectedData*.csv")

_HEADINGS = ("scorer", "individuals", "bodyparts", "coords")
_NOBODY = "single"  # DeepLabCut's name for the owner of landmarks in the scene

Columns = dict[str, dict[str, dict[str, int]]]
"""By individual, joint, and "x" or "y"."""


def read_deeplabcut(path: Path) -> PoseDataset:
    """There is no split, so every subject is on both sides."""
    files = _shared.label_files(path, LABEL_FILES)
    project = _project_of(files[0])
    config_path = project / "config.yaml"
    in_project = files[0].absolute().relative_to(project).parts[0] in ("labeled-data", "training-datasets")
    config = _read_config(config_path) if in_project else {}
    listed = config.get("multianimalbodyparts") or config.get("bodyparts")
    with _shared.expecting(config_path, "a list of joints"):
        names = [_name(each) for each in listed] if isinstance(listed, list) else []
    authority = config_path if names else files[0]
    examples = []
    for file in files:
        rows = list(read_rows(file))
        heading, columns, body = _read_header(file, rows)
        own = list(dict.fromkeys(joint for joints in columns.values() for joint in joints))
        names = names or own
        if unknown := [name for name in own if name not in names]:
            raise heading.error(f"{unknown[0]!r} is not among the joints of {authority}: {', '.join(names)}")
        examples += _read_body(file, columns, body)
    if not examples:
        raise FormatError(f"{path} has no labelled keypoints")
    labelling = Labelling(names=tuple(names), links=_links(config_path, config, names), upright_people=False)
    return PoseDataset(name="DeepLabCut", train=examples, test=examples, labelling=labelling)


def _project_of(path: Path) -> Path:
    """A file lies in labeled-data/VIDEO, or merged from those in training-datasets/ITERATION/NAME."""
    above = path.absolute().parent.parent.parent
    return above.parent if above.name == "training-datasets" else above


def _read_header(path: Path, rows: Sequence[Row]) -> tuple[Row, Columns, Sequence[Row]]:
    kinds = [row.fields[0].lower() for row in rows]
    if "coords" not in kinds or "bodyparts" not in kinds[: kinds.index("coords")]:
        raise FormatError(f"{path} is not DeepLabCut's CSV: it needs a row 'bodyparts', then a row 'coords'")
    end = kinds.index("coords") + 1
    header = {kind: row for kind, row in zip(kinds[:end], rows, strict=False) if kind in _HEADINGS}
    axes = [field.lower() for field in header["coords"].fields]
    for kind in header.keys() & {"bodyparts", "individuals"}:
        if len(header[kind].fields) != len(axes):
            raise header[kind].error(f"expected {len(axes)} columns, as in the row 'coords'")
    owners = header["individuals"].fields if "individuals" in header else [""] * len(axes)
    columns: Columns = defaultdict(lambda: defaultdict(dict))
    for index, (owner, joint, axis) in enumerate(zip(owners, header["bodyparts"].fields, axes, strict=True)):
        if axis in ("x", "y") and owner != _NOBODY:
            if not joint or axis in columns[owner][joint]:
                raise header["bodyparts"].error(f"column {index + 1} has no name, or repeats {joint!r}")
            columns[owner][joint][axis] = index
    halves = [joint for joints in columns.values() for joint, found in joints.items() if len(found) != 2]
    if halves or not columns:
        raise header["coords"].error(f"expected an x and a y for {halves[0] if halves else 'each joint'}")
    if wide := next((row for row in rows[end:] if len(row.fields) > len(axes)), None):
        raise wide.error(f"expected at most {len(axes)} columns, found {len(wide.fields)}")
    return header["bodyparts"], columns, [row.padded(len(axes)) for row in rows[end:]]


def _read_body(path: Path, columns: Columns, rows: Sequence[Row]) -> list[Example]:
    first = min(index for joints in columns.values() for axes in joints.values() for index in axes.values())
    pictures = _shared.Pictures(path.parent)
    examples = []
    for row in rows:
        values = dict(enumerate(row.numbers(start=first, allow_nan=True), start=first))
        for joints in columns.values():
            points = _shared.labelled(
                {name: (values[at["x"]], values[at["y"]]) for name, at in joints.items()}
            )
            if points:
                image = _find_picture(path, row, first, pictures)
                box = bounds(np.array([*points.values()]))
                examples.append(
                    Example(image=image, box=box, joints=points, group=image.absolute().parent.name)
                )
    return examples


def _find_picture(path: Path, row: Row, first: int, pictures: _shared.Pictures) -> Path:
    """Its name is one path, often from Windows, or three columns. It usually lies beside the labels."""
    name = Path("/".join(field for field in row.fields[:first] if field != "nan").replace("\\", "/"))
    places = [path.parent / name, _project_of(path) / name]
    places += [pictures.named(name.name)] if name.stem.strip(".") else []
    if (found := next((place for place in places if place.is_file()), None)) is None:
        raise row.error(f"the picture {name.as_posix()} is missing")
    return found


def _read_config(path: Path) -> dict[str, Any]:
    try:
        import yaml
    except ModuleNotFoundError:  # Only training has a use for the file, and its extra brings the parser.
        return {}
    try:
        config = yaml.safe_load(read_text(path)) if path.is_file() else {}
    except (yaml.YAMLError, RecursionError) as error:
        raise FormatError(f"{path} is not valid YAML: {describe(error)}") from error
    return config if isinstance(config, dict) else {}


def _name(entry: object) -> str:
    """YAML reads a joint called 1 as a number. A list is never spelt out: aliases can make it vast."""
    if isinstance(entry, list | dict):
        raise TypeError("a joint's name is a list or a mapping")
    return str(entry)


def _links(path: Path, config: dict[str, Any], names: Sequence[str]) -> tuple[tuple[str, str], ...]:
    with _shared.expecting(path, "a skeleton of pairs of joints"):
        links = [(_name(first), _name(second)) for first, second in config.get("skeleton") or []]
    # Many projects keep the template's skeleton, so this is no error.
    if unknown := sorted({name for link in links for name in link}.difference(names)):
        message = f"{path}: its skeleton links {', '.join(unknown)}, which it does not label; ignoring that"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return tuple(link for link in links if set(link) <= set(names))
