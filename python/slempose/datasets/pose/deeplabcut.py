"""DeepLabCut's labels (Mathis et al., 2018): a project's folder, or one of its CollectedData files."""

import warnings
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from slempose.datasets.pose.reading import expecting, label_files, read_yaml, yaml_name
from slempose.datasets.pose.records import Annotation, Record, dataset_of
from slempose.datasets.pose.resolver import Resolver
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.deeplabcut import PoseRow, read_table
from slempose.pose.examples import PoseDataset

LABEL_FILES = tuple(
    f"{folder}CollectedData*.csv {folder}CollectedData*.h5" for folder in ("labeled-data/*/", "*/", "")
)


def read_deeplabcut(path: Path) -> PoseDataset:
    """There is no split, so every subject is on both sides."""
    files = label_files(path, LABEL_FILES)
    project = _project_of(files[0])
    config_path = project / "config.yaml"
    in_project = files[0].absolute().relative_to(project).parts[0] in ("labeled-data", "training-datasets")
    config = read_yaml(config_path) if in_project and config_path.is_file() else {}
    with expecting(config_path, "a list of joints"):
        listed = config.get("multianimalbodyparts") or config.get("bodyparts")
        names = [yaml_name(each) for each in listed] if isinstance(listed, list) else []
        files = _chosen(files, yaml_name(config.get("scorer")))
    authority = config_path if names else files[0]
    records = []
    for file in files:
        own, lines = read_table(file)
        names = names or own
        resolver = Resolver()
        for line in (line for line in lines if line.poses):
            # A joint that was taken out of the project keeps its empty columns, which do no harm.
            if unknown := [name for pose in line.poses.values() for name in pose if name not in names]:
                problem = f"{unknown[0]!r} is not among the joints of {authority}: {', '.join(names)}"
                raise FormatError(f"{line.origin}: {problem}")
            records.append(_record(file, line, resolver))
    if not records:
        raise FormatError(f"{path} has no labelled keypoints")
    links = _links(config_path, config, names)
    return dataset_of("DeepLabCut", records, [], names=names, links=links, may_be_people=False)


def _project_of(path: Path) -> Path:
    """A file lies in labeled-data/VIDEO, or merged from those in training-datasets/ITERATION/NAME."""
    above = path.absolute().parent.parent.parent
    return above.parent if above.name == "training-datasets" else above


def _chosen(files: Sequence[Path], scorer: str) -> list[Path]:
    """Of a folder's files, those of the project's scorer if there are any; of twins, the CSV."""
    own = {file.parent for file in files if file.stem == f"CollectedData_{scorer}"}
    return [
        file
        for file in files
        if (file.parent not in own or file.stem == f"CollectedData_{scorer}")
        and (file.suffix.lower() == ".csv" or file.with_suffix(".csv") not in files)
    ]


def _record(file: Path, line: PoseRow, resolver: Resolver) -> Record:
    """The picture usually lies beside the labels."""
    places = (
        file.parent / line.name,
        _project_of(file) / line.name,
        file.parent / PurePosixPath(line.name).name,
    )
    if (image := next(filter(None, map(resolver.locate, places)), None)) is None:
        raise FormatError(f"{line.origin}: the picture {line.name} is missing")
    subjects = [
        Annotation(joints={name: (x, y) for name, (x, y, _) in pose.items()}) for pose in line.poses.values()
    ]
    return Record(origin=line.origin, image=image, group=image.absolute().parent.name, subjects=subjects)


def _links(path: Path, config: dict[str, Any], names: Sequence[str]) -> list[tuple[str, str]]:
    with expecting(path, "a skeleton of pairs of joints"):
        links = [(yaml_name(first), yaml_name(second)) for first, second in config.get("skeleton") or []]
    # Many projects keep the template's skeleton, so this is no error.
    if unknown := sorted({name for link in links for name in link}.difference(names)):
        message = f"{path}: its skeleton links {', '.join(unknown)}, which it does not label; ignoring that"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return [link for link in links if set(link) <= set(names)]
