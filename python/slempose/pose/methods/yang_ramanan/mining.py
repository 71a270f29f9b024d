"""Joint training as a detector: true poses must score above 1, and any pose without a person below -1."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slempose._core.dual_solver import DualSolver
from slempose._core.hog import filter_responses
from slempose.inference import max_product
from slempose.io.images import Rgb, read_image
from slempose.pose.arms.halves import Floats, box_at
from slempose.pose.crop import shrunk
from slempose.pose.methods.yang_ramanan.features import GRID, SIDE, describe
from slempose.pose.methods.yang_ramanan.mixtures import LEAST_STIFFNESS, Integers, Mixtures, Terms
from slempose.pose.methods.yang_ramanan.parts import PARENTS, PARTS
from slempose.runtime import map_parallel, map_shown, progress

_POSITIVE_WEIGHT = 2
_LATENT_REACH = 1.3  # In cells.
_POSES_PER_CROP = 3
_CROPS_PER_POSITIVE = 0.6
_BOX_SHARES = (0.1, 0.25)  # Of the longer side of a picture without people.
_MOST_NEGATIVES = 1000
_NEGATIVE_SIDE = 800  # At most. Crops are described at 53 pixels to the box, so more would be lost anyway.
_BATCH = 8
_REVISITS = 600
_LAST_EPOCHS = 10
_SPRING_VARIANCES, _PAIR_VARIANCE, _BIAS_VARIANCE = (0.02, 0.1), 1.0, 50.0


class Positive(NamedTuple):
    image: Rgb
    box: Floats
    mirrored: bool
    level: float
    cells: Floats  # (parts, 2): the labels, on that level
    types: Integers


def read_negatives(paths: Sequence[Path]) -> list[Rgb]:
    """They stay in memory, so a large folder is thinned and large photos are reduced."""

    def read(path: Path) -> Rgb:
        image = read_image(path)
        factor = min(math.ceil(max(image.shape[:2]) / _NEGATIVE_SIDE), *image.shape[:2])
        return shrunk(image, factor)

    return list(map_parallel(read, paths[:: math.ceil(len(paths) / _MOST_NEGATIVES)]))


def train_round(
    untrained: Mixtures,
    previous: Mixtures | None,
    positives: Sequence[Positive],
    negatives: Sequence[Rgb],
    cost: float,
    random: np.random.Generator,
) -> tuple[Mixtures, int]:
    """Weights for the true poses as `previous` places them, and the number of negatives that were mined."""
    solver = _solver(untrained)
    for terms in map_shown(partial(_true_terms, untrained, previous), positives, "placing parts"):
        _constrain(solver, terms, 1, _POSITIVE_WEIGHT * cost)
    mixtures = previous or untrained
    batches = range(1 + int(_CROPS_PER_POSITIVE * len(positives)) // _BATCH)
    for _ in progress(batches, "mining negatives", len(batches)):
        known = len(solver)
        crops = [_random_crop(negatives, random) for _ in range(_BATCH)]
        for found in map_parallel(partial(_false_terms, mixtures), crops):
            for terms in found:
                _constrain(solver, terms, -1, cost)
        visits = np.append(np.arange(known, len(solver)), random.integers(len(solver), size=_REVISITS))
        solver.visit(random.permutation(visits))
        mixtures = untrained.with_weights(solver.filters(), solver.scalars())
    for _ in range(_LAST_EPOCHS):
        solver.visit(random.permutation(len(solver)))
    return untrained.with_weights(solver.filters(), solver.scalars()), len(solver) - len(positives)


def _solver(start: Mixtures) -> DualSolver:
    filters = start.filters.reshape(PARTS * start.filters.shape[1], -1)
    others = [start.pairs.size, 1]

    def per_scalar(squares: float, slopes: float, pairs: float, bias: float) -> Floats:
        springs = np.broadcast_to([[squares], [slopes]], start.springs.shape)
        return np.append(springs, np.repeat([pairs, bias], others))

    return DualSolver(
        filters=filters,
        coupling=np.eye(len(filters)),
        scalars=start.scalars,
        variances=per_scalar(*_SPRING_VARIANCES, _PAIR_VARIANCE, _BIAS_VARIANCE),
        floors=per_scalar(LEAST_STIFFNESS, -np.inf, -np.inf, -np.inf),
    )


def _constrain(solver: DualSolver, terms: Terms, sign: int, cost: float) -> None:
    """The pose must beat an empty one, which scores 0, by 1; or with a negative `sign`, lose by 1."""
    empty = terms._replace(
        filter_ids=np.full_like(terms.filter_ids, -1), scalar_ids=np.full_like(terms.scalar_ids, -1)
    )
    filter_ids, patches, scalar_ids, values = map(np.array, zip(*(terms, empty)[::sign], strict=True))
    solver.add(filter_ids, patches, scalar_ids, values, [0, 1], cost)


def _true_terms(untrained: Mixtures, previous: Mixtures | None, positive: Positive) -> Terms:
    """With `previous` weights, each part moves to where they like it best, near its label."""
    features = describe(positive.image, positive.box, positive.level, mirrored=positive.mirrored)
    cells = np.rint(positive.cells).astype(np.int64)
    if previous is not None:
        scores = np.full((*previous.filters.shape[:2], *GRID.shape), -np.inf, np.float32)
        for part, (kind, (x, y)) in enumerate(zip(positive.types, cells, strict=True)):
            near = features[y - 1 : y + SIDE + 1, x - 1 : x + SIDE + 1]
            rows, cols = np.ogrid[y - 1 : y + 2, x - 1 : x + 2]
            allowed = (
                np.hypot(cols - positive.cells[part, 0], rows - positive.cells[part, 1]) <= _LATENT_REACH
            )
            responses = filter_responses(near, previous.filters[part, kind, None])[0]
            scores[part, kind, rows, cols] = np.where(allowed, responses, -np.inf)
        cells = max_product(scores, PARENTS, previous.edges).points
    return untrained.terms(features, positive.types, cells)


def _random_crop(pictures: Sequence[Rgb], random: np.random.Generator) -> tuple[Rgb, Floats, bool]:
    picture = pictures[int(random.integers(len(pictures)))]
    size = np.array(picture.shape[1::-1])
    width = size.max() * np.exp(random.uniform(*np.log(_BOX_SHARES)))
    return picture, box_at(size * random.uniform((0.2, 0.1), (0.8, 0.6)), width), random.random() < 0.5


def _false_terms(mixtures: Mixtures, crop: tuple[Rgb, Floats, bool]) -> list[Terms]:
    """The best few poses that score above -1, each with its parts away from those of the ones before."""
    picture, box, mirrored = crop
    features = describe(picture, box, 0.0, mirrored=mirrored)
    scores = mixtures.respond(features)
    found = []
    for _ in range(_POSES_PER_CROP):
        pose = max_product(scores, PARENTS, mixtures.edges)
        if pose.score <= -1:
            break
        found.append(mixtures.terms(features, pose.types, pose.points))
        for part, (x, y) in enumerate(pose.points):
            scores[part, :, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = -np.inf
    return found
