"""Finding methods and trained models by name."""

import errno
import importlib
import pkgutil
from pathlib import Path

from slempose.errors import FormatError, InputError
from slempose.io.archive import Stored, read_archive
from slempose.io.atomic import PathLike
from slempose.pose import methods
from slempose.pose.model import ARCHIVE_KIND, PoseModel

DEFAULT_MODEL = "fast"
BUNDLED_FOLDER = Path(__file__).parent.parent / "models"


def method_names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(methods.__path__))
    return sorted(name.replace("_", "-") for name in modules if not name.startswith("_"))


def method_class(name: str) -> type[PoseModel]:
    if name not in method_names():
        raise InputError(f"there is no method {name!r}; choose from {', '.join(method_names())}")
    return importlib.import_module(f"{methods.__name__}.{name.replace('-', '_')}").MODEL


def bundled_models() -> list[str]:
    """The names that `load_model` knows."""
    return [name for name in method_names() if (BUNDLED_FOLDER / f"{name}.model").exists()]


def load_model(model: PathLike | None = None) -> PoseModel:
    """A bundled model by name, a saved one by path, or with no argument the best bundled one."""
    model = DEFAULT_MODEL if model is None else model
    path = BUNDLED_FOLDER / f"{model}.model" if model in bundled_models() else Path(model)
    if not path.exists():
        problem = f"no such file, and not a bundled model ({', '.join(bundled_models())})"
        raise FileNotFoundError(errno.ENOENT, problem, str(model))
    return restore_model(read_archive(path, ARCHIVE_KIND))


def restore_model(stored: Stored) -> PoseModel:
    """The inverse of `PoseModel.archived`."""
    try:
        return method_class(stored.value("method", str))._restore(stored)
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(f"{stored._source} cannot be used: {error}") from error
