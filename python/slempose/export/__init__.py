"""Writing results, and reading them back. Each format is one `Exporter`, in a module of its own."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from slempose.errors import FormatError, InputError, describe
from slempose.export.coco import Coco, CocoResults
from slempose.export.deeplabcut import DeepLabCutCsv, DeepLabCutHdf5
from slempose.export.exporter import Exporter
from slempose.export.json_records import Json, JsonLines
from slempose.export.long_csv import LongCsv
from slempose.export.sleap import Sleap
from slempose.io.atomic import PathLike
from slempose.io.outputs import is_stream, protect, writing
from slempose.pose.poses import Poses

__all__ = ["EXPORTERS", "Exporter", "exporter_for", "read_poses", "stream_poses", "write_poses"]

EXPORTERS: dict[str, type[Exporter]] = {
    "json": Json,
    "jsonl": JsonLines,
    "csv": LongCsv,
    "coco": Coco,
    "coco-results": CocoResults,
    "dlc": DeepLabCutCsv,
    "dlc-h5": DeepLabCutHdf5,
    "slp": Sleap,
}
"""The formats by name. One that is added here can be chosen by its name or its ending."""

Format = str | type[Exporter]

_RECOGNISED_BYTES = 8192


def write_poses(
    path: PathLike,
    results: Poses | Iterable[Poses],
    *,
    file_format: Format | None = None,
    ids_from: PathLike | None = None,
) -> int:
    """Store results as they come, empty ones included; returns their number.

    An error or Ctrl-C leaves an earlier file as it was. Without one, Ctrl-C leaves the results so far.

    Args:
        file_format: "json", "jsonl", "csv", "coco", "coco-results", "dlc", "dlc-h5", "slp", or an
            `Exporter` of your own. By default the name's ending decides.
        ids_from: a COCO file of labels, whose ids and order of joints COCO's formats then use.
    """
    kind, is_piped = exporter_for(path, file_format), is_stream(path)
    count, is_whole = 0, False
    output = writing(path, inputs=[ids_from], keep_part=lambda: is_whole)
    with output as file, closing(kind(file)) as exporter:
        if ids_from is not None:
            exporter.use_labels(ids_from)
        try:
            for poses in [results] if isinstance(results, Poses) else results:
                exporter.add(poses)
                count += 1
                if is_piped:
                    file.flush()
        except KeyboardInterrupt:
            if count:
                exporter.finish()
                is_whole = True
            raise
        exporter.finish()
    return count


def read_poses(path: PathLike) -> list[Poses]:
    """The results in a file that `write_poses` wrote, in whichever format.

    What a format does not keep is made from the joints: limbs, a box around them, and their mean confidence.
    """
    return list(stream_poses(path))


def stream_poses(path: PathLike) -> Iterator[Poses]:
    """`read_poses`, one result at a time. JSON Lines and CSV then need no memory for a long video."""
    file = Path(path)
    if is_stream(file) and not file.is_file():
        raise InputError(f"{path} is a pipe or a device: save the poses to a file first")
    with file.open("rb") as opened:
        start = opened.read(_RECOGNISED_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    protect([file])
    kinds = sorted(EXPORTERS.values(), key=lambda kind: not file.name.lower().endswith(kind.ending))
    if (kind := next((kind for kind in kinds if kind.recognises(start)), None)) is None:
        raise FormatError(f"{path} holds no poses in a format that slempose writes")
    try:
        yield from kind.read(file)
    except FormatError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else describe(error)
        raise FormatError(f"{path} does not hold poses as slempose writes them ({problem})") from error


def exporter_for(path: PathLike, file_format: Format | None = None) -> type[Exporter]:
    """That of the format if one is given, or else the one with the longest ending that fits the name."""
    name = Path(path).name.lower()
    if isinstance(file_format, type):
        return file_format
    if file_format == "dlc" and name.endswith(DeepLabCutHdf5.ending):
        return DeepLabCutHdf5
    if file_format is not None:
        if file_format not in EXPORTERS:
            raise InputError(f"there is no format {file_format!r}: use {', '.join(EXPORTERS)}")
        return EXPORTERS[file_format]
    if fitting := [kind for kind in EXPORTERS.values() if name.endswith(kind.ending)]:
        return max(fitting, key=lambda kind: len(kind.ending))
    if is_stream(path):
        return JsonLines
    raise InputError(f"{path} names no format: use {', '.join(kind.ending for kind in EXPORTERS.values())}")
