"""Variables from MATLAB files of version 5 to 7."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.atomic import PathLike


def read_matlab(path: PathLike, variable: str) -> NDArray[Any]:
    """One variable without its axes of length 1. A struct array has a field per member."""
    import scipy.io

    with Path(path).open("rb") as file:
        try:
            found = scipy.io.loadmat(file, squeeze_me=True, variable_names=[variable])
        except Exception as error:  # SciPy raises a dozen unrelated types for damaged files.
            raise FormatError(f"{path} is not a readable MATLAB file ({error})") from error
    if variable not in found:
        raise FormatError(f"{path} has no variable {variable!r}")
    return found[variable]
