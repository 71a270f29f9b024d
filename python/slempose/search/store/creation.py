"""Making a new index, which is there whole or not at all."""

import errno
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from slempose.errors import FormatError
from slempose.io.atomic import replacing
from slempose.search.store import catalogue
from slempose.search.store.catalogue import Manifest
from slempose.search.store.columns import flush_to_disk
from slempose.search.store.encoder import RowEncoder
from slempose.search.store.writer import LOCK, TEMPORARY, check_wait, locked

_BEFORE_THE_CATALOGUE = re.compile(rf"writer\.lock|encoder\.0\.model|{TEMPORARY}")


@contextmanager
def creating(folder: Path, make_encoder: Callable[[], RowEncoder], wait: float) -> Iterator[None]:
    """An empty index, which is taken away again if the block fails before anything is committed."""
    check_wait(wait)
    _require_vacant(folder)  # Before the encoder, whose SLEM may take long to fit.
    existed = folder.exists()
    _create(folder, make_encoder(), wait)
    try:
        yield
    except BaseException:
        _destroy_if_unused(folder, keep_folder=existed)
        raise


def is_vacant(folder: Path) -> bool:
    """True if there is nothing, or only what a killed creation leaves."""
    if not folder.is_dir():
        return not folder.exists()
    return all(_BEFORE_THE_CATALOGUE.fullmatch(path.name) for path in folder.iterdir())


def _require_vacant(folder: Path) -> None:
    if not is_vacant(folder):
        held = "an index already exists" if (folder / catalogue.FILE_NAME).exists() else "something else is"
        raise FileExistsError(errno.EEXIST, f"{held} here", str(folder))


def _create(folder: Path, encoder: RowEncoder, wait: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, wait):
        _require_vacant(folder)
        state = Manifest(identity=uuid.uuid4().hex)
        encoder.save(folder / state.encoder_file)
        with replacing(folder / catalogue.FILE_NAME) as file:
            file.write(catalogue.empty_catalogue(state))
        flush_to_disk(folder)
        flush_to_disk(folder.parent)


def _destroy_if_unused(folder: Path, *, keep_folder: bool) -> None:
    """Undo creation, unless anything has been committed or someone is writing."""
    with suppress(OSError, FormatError), locked(folder, 0):
        with catalogue.connect(folder) as database:
            if (state := Manifest.read(database, folder)).revision > 0:
                return
        for name in (catalogue.FILE_NAME, state.encoder_file, LOCK):
            (folder / name).unlink()
        if not keep_folder:
            folder.rmdir()
