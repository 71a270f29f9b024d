"""Matplotlib figures that need no display and touch no global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from slempose.io.atomic import PathLike
from slempose.io.outputs import MARK, writing


@contextmanager
def figure_file(
    path: PathLike, rows: int, columns: int, size: tuple[float, float] = (4.4, 3.8)
) -> Iterator[NDArray[Any]]:
    """A (rows, columns) array of axes, each `size` inches, saved as PNG when the block ends."""
    from matplotlib.figure import Figure

    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    yield figure.subplots(rows, columns, squeeze=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as file:
        figure.savefig(file, format="png", dpi=110, metadata={"Software": MARK})


def literal(text: str) -> str:
    """A name that Matplotlib shows as it is: no mathematics, and not hidden from legends."""
    escaped = text.encode("utf-8", "backslashreplace").decode().replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped
