"""What the methods built on neural networks share. Only training and `deep` need PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager

from slempose.errors import MissingExtraError


@contextmanager
def needing_pytorch(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError.needed_for(purpose, "cnn") from error
