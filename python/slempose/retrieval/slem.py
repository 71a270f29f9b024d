"""Square-loss exemplar machines (Rezende, Zepeda, Ponce and Pérez, CVPR 2017)."""

import copy
import threading
import warnings
from dataclasses import replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import slem as native
from slempose.errors import InputError, SlemposeWarning
from slempose.io.archive import State, Stored, read_archive, write_archive
from slempose.io.atomic import PathLike
from slempose.retrieval.estimator import PoolEstimator, UnavailableError, check_pool
from slempose.retrieval.rows import (
    Rows,
    blocks,
    check_positive,
    check_rows,
    check_seed,
    check_whole,
    fits_single,
    is_auto,
    spread_sample,
)
from slempose.retrieval.solvers.full_rank import FullRank
from slempose.retrieval.solvers.kernel import KERNELS, Kernel, KernelFunction, Setting
from slempose.retrieval.solvers.linear import Linear
from slempose.retrieval.solvers.low_rank import LowRank
from slempose.retrieval.solvers.moments import Moments

ARCHIVE_KIND = "SLEM"
_MAX_COLLECTION_ROWS = 4096
_COLLECTION_RIDGE_PER_VARIANCE = 3e-2
# In units of the kernel's rounding error: a squared length below the first is none, and below the second
# has too few digits. The second is checked where the kernel's values are far larger than their variance.
_NO_LENGTH, _IMPRECISE_LENGTH, _LOW_CONTRAST = 8, 1e4, 1e-3

# Kept outside the machines, which are copied and pickled.
_extending: WeakKeyDictionary["Slem", threading.Lock] = WeakKeyDictionary()

Side = tuple[NDArray[np.float64], NDArray[np.float64]]


class Slem(PoolEstimator):
    """Compares descriptors by the classifiers that separate each from a pool of unrelated *negatives*.

    Args:
        kernel: "linear", "poly" (x.y + gamma (x.y)^2), "gaussian" (exp(-gamma |x - y|^2)), or
            "intersection", for histograms and spatial pyramids. Or a function: given two matrices of rows,
            it returns their kernel matrix. A machine with a function cannot be saved.
        gamma: The parameter of "poly" and "gaussian". "auto" follows the pool's scale.
        ridge: The regulariser; larger values change the descriptors less. "auto" follows the pool's scale.
        rank: None is exact. Otherwise the number of pivots of a kernel, which lets the pool be of any
            size, or the number of principal components that the linear kernel keeps.
        seed: Draws the pivots.
        normalise: Scale every row to unit length first, or for "intersection" to a sum of 1.

    >>> negatives, photos = np.random.default_rng(0).random((2, 100, 8))
    >>> Slem(kernel="poly").fit(negatives).similarity(photos[:3], photos).shape
    (3, 100)
    """

    _solver: Linear | FullRank | LowRank | None = None

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "poly",
        gamma: Setting = "auto",
        ridge: Setting = "auto",
        rank: int | None = None,
        seed: int = 0,
        normalise: bool = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.ridge = ridge
        self.rank = rank
        self.seed = seed
        self.normalise = normalise

    @property
    def n_features_in_(self) -> int:
        return self.solver.dimensions

    @property
    def n_samples_seen_(self) -> int:
        return self.solver.count

    @property
    def gamma_(self) -> float:
        return self.solver.kernel.gamma

    @property
    def ridge_(self) -> float:
        return self.solver.ridge

    def fit(self, negatives: ArrayLike, y: object = None) -> Self:
        """Learn from the pool, (count, dimensions), which may be memory-mapped. `y` is ignored."""
        solver = self._start(negatives)
        if not isinstance(solver, FullRank):
            solver.solve()
        self._solver = solver
        return self

    def partial_fit(self, negatives: ArrayLike, y: object = None) -> Self:
        """Add a batch to the pool. Several threads may do so at once.

        The linear kernel ends as if fitted on all batches at once. The others take their scale and
        pivots from the first batch; at full rank, every call factors the whole pool again.
        A linear machine with a rank saves only its leading components, and once loaded goes on from those.
        """
        with _extending.setdefault(self, threading.Lock()):
            if self._solver is None:
                self._solver = self._start(negatives)
            else:
                self.check_parameters()
                pool = self._scaled(self.checked(check_pool(negatives), "negatives"))
                self._solver = self._solver.extended(pool, self.ridge)
        return self

    def with_collection(self, collection: ArrayLike, *, ridge: Setting = "auto") -> Self:
        """A copy whose pool also holds the collection to be searched, or 4,096 evenly spaced rows of it.

        That discounts what the collection has in common. It also makes every image's matches its
        negatives, so "auto" raises the ridge to where that does little harm.
        """
        rows = spread_sample(self.checked(collection, "collection"), _MAX_COLLECTION_ROWS)
        joined = copy.copy(self)
        if len(rows):
            safe = max(self.ridge_, _COLLECTION_RIDGE_PER_VARIANCE * self.solver.kernel.variance)
            joined.set_params(ridge=safe if is_auto(ridge) else ridge).partial_fit(rows)
        return joined

    def encode(self, x: ArrayLike) -> NDArray[np.float32]:
        """Unit rows whose dot products are the similarities. Only the linear kernel has them."""
        rows = self._scaled(self.checked(x, "x"))
        return self._linear("transform").encode(rows)

    def check_encodes(self) -> None:
        if self.kernel != "linear":
            raise UnavailableError(f"transform needs kernel='linear'; with {self.kernel!r}, use similarity")

    def similarity(self, queries: ArrayLike, database: ArrayLike) -> NDArray[np.float32]:
        """The cosines between the machines of two sets of rows, (queries, database)."""
        solver = self.solver
        if isinstance(solver, Linear):
            return super().similarity(queries, database)
        x, y = self.checked(queries, "queries"), self.checked(database, "database")
        x, y = self._scaled(x), self._scaled(y)
        scores = np.empty((len(x), len(y)), np.float32)
        dtype, width, top = solver.basis.dtype, len(solver.basis), 0
        for x_block in blocks(x, dtype, at_least=4096, width=width):
            left, own_right, x_scale = self._sides(x_block)
            same, first = database is queries and len(x_block) == len(x), 0
            for y_block in [x_block] if same else blocks(y, dtype, width=width + len(x_block)):
                right, y_scale = (own_right, x_scale) if same else self._sides(y_block)[1:]
                products = native.kernel_matrix(solver.kernel.native, x_block, y_block) + left @ right.T
                cosines = np.clip(products * x_scale[:, None] * y_scale, -1, 1)
                scores[top : top + len(x_block), first : first + len(y_block)] = cosines
                first += len(y_block)
            top += len(x_block)
        return scores

    def save(self, path: PathLike) -> None:
        """Write the fitted machine to one file."""
        write_archive(path, ARCHIVE_KIND, self.state(), compress=False)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""
        return cls.from_state(read_archive(path, ARCHIVE_KIND))

    @property
    def solver(self) -> Linear | FullRank | LowRank:
        return self.require_fit(self._solver)

    def unfitted(self) -> Self:
        """A new machine with the same parameters, which are checked now and not after a long wait."""
        self.check_parameters()
        return type(self)(**self.get_params())

    def _linear(self, purpose: str) -> Linear:
        if not isinstance(solver := self.solver, Linear):
            raise InputError(f"{purpose} needs kernel='linear'; with {solver.kernel.name!r}, use similarity")
        return solver

    def _start(self, negatives: ArrayLike) -> Linear | FullRank | LowRank:
        self.check_parameters()
        pool = self.prepared(check_pool(negatives), "negatives")
        if self.kernel == "linear":
            return Linear(Moments.of(pool), self.ridge, self.rank)
        kernel = Kernel.for_pool(self.kernel, self.gamma, pool)
        if self.rank is None:
            return FullRank.fit(kernel, pool, self.ridge)
        return LowRank.fit(kernel, pool, self.ridge, self.rank, self.seed)

    def check_parameters(self) -> None:
        if not (self.kernel in KERNELS if isinstance(self.kernel, str) else callable(self.kernel)):
            raise InputError(f"kernel must be a function or one of {', '.join(KERNELS)}, not {self.kernel!r}")
        if not isinstance(self.normalise, bool | np.bool_):
            raise InputError(f"normalise must be True or False, not {self.normalise!r}")
        for name in ("gamma", "ridge"):
            if not is_auto(value := getattr(self, name)):
                check_positive(value, name, " or 'auto'")
        if self.rank is not None:
            check_whole(self.rank, "rank")
        check_seed(self.seed)

    def prepared(self, x: ArrayLike, name: str = "the vectors") -> Rows:
        """The rows as the kernel meets them: checked, and scaled if `normalise` is set."""
        return self._scaled(self._check_sign(check_rows(x, name), name))

    def checked(self, x: ArrayLike, name: str) -> Rows:
        return self._check_sign(super().checked(x, name), name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kernel == "intersection"
        return tags

    def _scaled(self, rows: Rows) -> Rows:
        if not self.normalise:
            return rows
        scaled: Rows = np.array(rows, np.float32 if fits_single(rows) else np.float64, order="C")
        if self.kernel == "intersection":
            sizes = scaled.sum(axis=1, dtype=np.float64)
        else:
            sizes = np.sqrt(np.einsum("ij,ij->i", scaled, scaled, dtype=np.float64))
        scaled /= np.where(sizes > 0, sizes, 1)[:, None]
        return scaled

    def _check_sign(self, rows: Rows, name: str) -> Rows:
        if self.kernel == "intersection" and rows.min(initial=0) < 0:
            row = np.argmax(rows.min(axis=1) < 0)
            raise InputError(f"Negative values in data: row {row} of {name}; this kernel needs histograms")
        return rows

    def _sides(self, rows: Rows) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Left, right and scale: a cosine is (k(x, y) + left(x) . right(y)) scale(x) scale(y)."""
        solver = self.solver
        assert not isinstance(solver, Linear)
        left, right, own = solver.sides(np.ascontiguousarray(rows, solver.basis.dtype))
        kernel = solver.kernel
        rounding = np.finfo(solver.basis.dtype).eps * kernel.scale
        if 0 < kernel.variance < _LOW_CONTRAST * kernel.scale and (own < _IMPRECISE_LENGTH * rounding).any():
            raise kernel.imprecise()
        resolved = own > _NO_LENGTH * rounding
        if lost := np.count_nonzero(~resolved):
            message = f"{lost} rows cannot be told from the pool at ridge {solver.ridge:g}, and score 0"
            warnings.warn(message, SlemposeWarning, stacklevel=3)
        return left, right, resolved / np.sqrt(np.where(resolved, own, 1))

    def query_side(self, x: ArrayLike) -> Side:
        """Left and scale, of rows that are already `prepared`."""
        left, _, scale = self._sides(self.checked(x, "queries"))
        return left, scale

    def stored_side(self, y: ArrayLike) -> Side:
        """Right and scale, of rows that are already `prepared`."""
        return self._sides(self.checked(y, "database"))[1:]

    def principal_axes(self, count: int) -> NDArray[np.float32]:
        """Up to `count` of the pool's principal axes, as rows."""
        return self._linear("reducing dimensions").moments.principal(count)[1].astype(np.float32)

    def summarise(self, negatives: ArrayLike) -> Moments:
        """One batch's share of the pool; shares add up. At low rank, `fit` must have chosen the pivots."""
        if self.kernel == "linear":
            return Moments.of(self.prepared(check_pool(negatives), "negatives"))
        if not isinstance(solver := self.solver, LowRank):
            raise InputError("a full-rank kernel cannot be fitted in parts: give it a rank")
        return solver.pivots.summarise(self._scaled(self.checked(check_pool(negatives), "negatives")))

    def fit_summary(self, summary: Moments) -> Self:
        """Make the sum of some batches' shares the whole pool."""
        self.check_parameters()
        if isinstance(self._solver, LowRank):
            self._solver = replace(self._solver, moments=summary)
        else:
            self._solver = Linear(summary, self.ridge, self.rank)
        return self

    def state(self, *, half: bool = False) -> State:
        """`half` rounds the principal components of a linear pool with a rank to half precision."""
        solver = self.solver
        state = solver.state(half=half) if isinstance(solver, Linear) else solver.state()
        # Left out when false, since an index recognises its SLEM by a digest of this state.
        parameters = {
            name: value for name, value in self.get_params().items() if name != "normalise" or value
        }
        return {"parameters": parameters, type(solver).__name__: state}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        saved = stored.section("parameters")
        slem = cls().set_params(**{name: saved.value(name, object) for name in cls().get_params()})
        slem.normalise = "normalise" in saved and saved.value("normalise", bool)
        try:
            slem.check_parameters()
        except InputError as error:
            raise stored.damage(str(error)) from error
        if "Linear" in stored:
            slem._solver = Linear.from_state(stored.section("Linear"), slem.rank)
        elif "LowRank" in stored:
            slem._solver = LowRank.from_state(stored.section("LowRank"))
        else:
            slem._solver = FullRank.from_state(stored.section("FullRank"))
        stored.check(slem.ridge_ > 0 and slem.n_features_in_ > 0, "its pool is impossible")
        slem.kernel = slem._solver.kernel.name
        return slem
