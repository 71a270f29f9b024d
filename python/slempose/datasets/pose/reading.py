"""What the readers do alike with their files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import FormatError, describe
from slempose.io.text import read_text

_TEST_WORDS = {"val", "valid", "validation", "test", "testing"}


def label_files(path: Path, layouts: Iterable[str]) -> list[Path]:
    """The file itself, or in a folder those of the first layout, a string of patterns, that fits any."""
    found = (sorted(file for pattern in layout.split() for file in path.glob(pattern)) for layout in layouts)
    return next(filter(None, found), []) if path.is_dir() else [path]


def is_test_name(name: str) -> bool:
    """Whether a file or folder of this name holds the test side."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}
    return bool(words & _TEST_WORDS) and not words & {"train", "training"}


@contextmanager
def expecting(path: Path, content: str) -> Iterator[None]:
    """Turns what goes wrong in picking a file's structure apart into an error that names the file."""
    try:
        yield
    except FormatError:
        raise
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"{path} does not hold {content}: {problem}") from error


def matlab_box(corners: ArrayLike) -> NDArray[np.float64]:
    box = np.array(corners, np.float64).reshape(4) - 1
    if not (np.isfinite(box).all() and (box[2:] > box[:2]).all()):
        raise ValueError(f"the box {(box + 1).tolist()} is empty")
    return box


def read_yaml(path: Path) -> dict[str, Any]:
    """The settings in a file; none if it holds something else."""
    import yaml

    try:
        content = yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise FormatError(f"{path} is not valid YAML: {describe(error)}") from error
    return content if isinstance(content, dict) else {}


def yaml_name(entry: object) -> str:
    """YAML reads a joint called 1 as a number. A list is never spelt out: aliases can make it vast."""
    if isinstance(entry, list | dict):
        raise TypeError("a name is a list or a mapping")
    return str(entry)
