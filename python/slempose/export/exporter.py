"""The protocol that each format of results implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, ClassVar

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.io.kinds import IMAGE_SUFFIXES
from slempose.pose.poses import Poses


class Exporter(ABC):
    """Writes results in one format, as they come. A new format needs only `ending` and `add`.

    Opening, replacing and guarding the file is done for it. The file may be a pipe, so never seek.
    """

    ending: ClassVar[str]
    """How its files' names end, such as ".csv"."""
    holds_one_video: ClassVar[bool] = False

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    @abstractmethod
    def add(self, poses: Poses) -> None:
        """Store one picture or frame. Write once, so that Ctrl-C never leaves half of it."""

    def finish(self) -> None:  # noqa: B027
        """Complete the file."""

    def close(self) -> None:  # noqa: B027
        """Free what the exporter holds, whether it has finished or not."""

    def use_labels(self, path: PathLike) -> None:
        """Take the pictures' ids from a file of labels."""
        raise InputError("only COCO's formats have ids of pictures")

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        """Whether `read` can take a file that starts with these few thousand bytes."""
        return False

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        raise NotImplementedError


def is_of_video(source: str | None, frame: int | None) -> bool:
    """A TIFF's pages are numbered as frames too, but nobody is followed through them."""
    return frame is not None and Path(source or "").suffix.lower() not in IMAGE_SUFFIXES
