"""Finding methods by name, and reading models from files."""

import errno
import importlib
import pkgutil
from pathlib import Path

from slempose.errors import FormatError, InputError
from slempose.io.archive import Stored, read_archive
from slempose.io.atomic import PathLike
from slempose.pose import methods
from slempose.pose.calibration import Calibration
from slempose.pose.locators import Locator
from slempose.pose.locators.hog.detector import UpperBodyDetector, bundled_detector
from slempose.pose.locators.network import NetworkLocator
from slempose.pose.locators.posed import PoseLocator
from slempose.pose.locators.whole_picture import WholePicture
from slempose.pose.model import ARCHIVE_KIND, PoseModel
from slempose.pose.networks.framings import JointsFraming
from slempose.pose.skeleton import Skeleton

DEFAULT_MODEL = "fast"
BUNDLED_FOLDER = Path(__file__).parent.parent / "models"
LOCATORS: dict[str, type[Locator]] = {
    each.kind: each for each in (NetworkLocator, PoseLocator, UpperBodyDetector, WholePicture)
}
"""The locators that a file may hold."""


def method_names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__))


def method_class(name: str) -> type[PoseModel]:
    if name not in method_names():
        raise InputError(f"there is no method {name!r}; choose from {', '.join(method_names())}")
    return importlib.import_module(f"{methods.__name__}.{name.replace('-', '_')}").MODEL


def bundled_models() -> list[str]:
    """The names that `load_model` knows."""
    return sorted(path.stem for path in BUNDLED_FOLDER.glob("*.model"))


def load_model(model: PoseModel | PathLike | None = None) -> PoseModel:
    """A bundled model by name, a saved one by path, or with no argument the default, "fast"."""
    if isinstance(model, PoseModel):
        return model
    model = DEFAULT_MODEL if model is None else model
    path = BUNDLED_FOLDER / f"{model}.model" if model in bundled_models() else Path(model)
    if not path.exists():
        problem = f"no such file, and not a bundled model ({', '.join(bundled_models())})"
        raise FileNotFoundError(errno.ENOENT, problem, str(model))
    return restore_model(read_archive(path, ARCHIVE_KIND))


def restore_model(stored: Stored) -> PoseModel:
    """The inverse of `PoseModel.archived`."""
    try:
        model = method_class(stored.value("method", str)).from_state(stored.section("parameters"))
        skeleton = Skeleton.from_state(stored.section("skeleton"))
        stored.check(skeleton == model.skeleton, "its skeleton is not its method's")
        stored.check(stored.value("box_kind", str) == model.box_kind, "its kind of box is not its method's")
        if "calibration" in stored:
            model.calibration = Calibration.from_state(stored.section("calibration"), len(skeleton.names))
        return model.with_locator(_restore_locator(stored))
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(f"{stored.source} cannot be used: {error}") from error


def _restore_locator(stored: Stored) -> Locator:
    match stored.value("locator", object):
        case "upper-body-detector":  # Format version 1 only named its locator.
            return bundled_detector()
        case "whole-picture":
            return WholePicture(JointsFraming.margin)
    section = stored.section("locator")
    kind = section.value("kind", str)
    stored.check(kind in LOCATORS, f"its locator {kind!r} is unknown")
    return LOCATORS[kind].from_state(section.section("parameters"))
