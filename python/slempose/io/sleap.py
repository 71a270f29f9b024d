"""Opening SLEAP's files, through sleap-io."""

from pathlib import Path
from typing import Any

from slempose.errors import FormatError, describe, needing_extra
from slempose.io.outputs import protect


def import_sleap_io(purpose: str) -> Any:
    with needing_extra("animals", purpose):
        import sleap_io
    return sleap_io


def load_project(path: Path) -> Any:
    """A `sleap_io.Labels`. Its videos stay shut, since a project may name any file or address."""
    sleap_io = import_sleap_io(f"reading {path}")
    protect([path])
    try:
        return sleap_io.load_slp(str(path.absolute()), open_videos=False)
    except Exception as error:  # h5py and sleap-io raise many unrelated types for damaged files.
        raise FormatError(f"{path} is not a readable SLEAP project ({describe(error)})") from error
