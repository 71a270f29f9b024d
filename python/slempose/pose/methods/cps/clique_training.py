"""Boosting the clique potentials on pairs of the cascade's survivors."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.learning.boosting import BoostedTrees
from slempose.pose.cascade.levels import Survivors
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import PARENTS, Array
from slempose.pose.methods.cps.cliques import EDGE_KINDS, Pairs
from slempose.pose.methods.cps.cues import COLUMN_CUES
from slempose.pose.training.run import TrainingRun

LabelledPairs = tuple[NDArray[np.uint8], NDArray[np.float32]]
"""Rows, and their weights, which are negative for wrong pairs."""

_RIGHT_CELLS, _WRONG_CELLS = 3.2, 5.0
# The ends of head and torso are vaguely labelled, so their errors count less.
_ERROR_SCALES = (0.5, 0.6, 1, 1, 1, 1)
_SAMPLE_SIZES = {"neck": (15, 60), "shoulder": (30, 200), "elbow": (60, 500)}
_ROUND_SHARES = {"neck": 0.25, "shoulder": 0.5, "elbow": 1}
_SHARPNESS = 0.3
_ROUNDS_PER_CHECK = 20


def sample_pairs(
    pairs: dict[int, Pairs], survivors: Sequence[Survivors], truth: Array, random: np.random.Generator
) -> dict[int, LabelledPairs]:
    """Right and wrong pairs of one subject, each class with a total weight of 1.

    Pairs that the cascade likes are drawn more often and weigh less, since the trees err among them.
    """
    errors = [
        scale
        * np.linalg.norm(grid.to_sticks(each.states, grid.stick_lengths(true)) - true, axis=-1).max(axis=1)
        for each, true, scale in zip(survivors, truth, _ERROR_SCALES, strict=True)
    ]
    samples = {}
    for part, kind in EDGE_KINDS.items():
        parent, near = PARENTS[part], pairs[part].within_reach()
        worse = np.maximum.outer(errors[parent], errors[part])
        liking = np.outer(*(np.exp(_SHARPNESS * survivors[each].margins) for each in (parent, part))).ravel()
        # Where the cascade leaves no pair that is wrong, the worst ones serve.
        strictness = min(1, 0.9 * worse.max() / _WRONG_CELLS)
        right, wrong = worse <= strictness * _RIGHT_CELLS, worse > strictness * _WRONG_CELLS
        classes = [np.flatnonzero(near & right), np.flatnonzero(near & wrong)]
        if not all(map(len, classes)):
            continue
        drawn, weights = [], []
        for members, size, sign in zip(classes, _SAMPLE_SIZES[kind], (1, -1), strict=True):
            chances = np.ones(len(members)) if sign > 0 else liking[members] + 0.3 * float(liking.mean())
            chosen = random.choice(len(members), size, p=chances / chances.sum())
            drawn.append(members[chosen])
            weights.append(sign / chances[chosen] / np.sum(1 / chances[chosen]))
        parents, children = np.divmod(np.concatenate(drawn), near.shape[1])
        rows = pairs[part].columns(parents, children, len(parents)).T
        samples[part] = rows, np.concatenate(weights).astype(np.float32)
    return samples


def gather(subjects: Iterable[dict[int, LabelledPairs]]) -> State:
    """All subjects' samples, by the kind of edge."""
    found: dict[str, list[LabelledPairs]] = {kind: [] for kind in _SAMPLE_SIZES}
    for samples in subjects:
        for part, sample in samples.items():
            found[EDGE_KINDS[part]].append(sample)
    for kind in (kind for kind, samples in found.items() if not samples):
        raise InputError(
            f"the cascade left no right and wrong {kind} to compare; cps needs more training data"
        )
    return {
        kind: {
            "rows": np.ascontiguousarray(np.concatenate([rows for rows, _ in samples])),
            "weights": np.concatenate([weights for _, weights in samples]),
        }
        for kind, samples in found.items()
    }


def fit_cliques(
    training: Stored, validation: Stored, cues: Collection[str], rounds: int, run: TrainingRun
) -> State:
    """From two results of `gather`. Each ensemble is cut where its validation loss is least."""
    used = np.flatnonzero(np.isin(COLUMN_CUES, ["", *cues])).astype(np.int32)
    state = {}
    for kind, share in _ROUND_SHARES.items():
        rows, weights = _sample(training.section(kind))
        trees = BoostedTrees.fit(
            rows.take(used, axis=1),
            weights,
            weights=np.abs(weights),
            rounds=max(1, round(share * rounds)),
            depth=3,
            learning_rate=0.1,
            kept_weight=0.95,
            feature_share=0.25,
            seed=run.seed,
        )
        trees = BoostedTrees(used[trees.features], trees.thresholds, trees.leaves)
        count, loss = _best_prefix(trees, *_sample(validation.section(kind)))
        run.report(f"{kind} cliques: {count} of {len(trees)} trees, validation loss {loss:.4f}")
        state[kind] = trees[:count].state()
    return state


def _sample(stored: Stored) -> LabelledPairs:
    return stored.array("rows", (None, len(COLUMN_CUES)), np.uint8), stored.array("weights", (None,))


def _best_prefix(
    trees: BoostedTrees, rows: NDArray[np.uint8], weights: NDArray[np.float32]
) -> tuple[int, float]:
    values, margins, losses = rows.astype(np.float32), np.zeros(len(rows), np.float32), {}
    for first in range(0, len(trees), _ROUNDS_PER_CHECK):
        margins += trees[first : first + _ROUNDS_PER_CHECK].margins(values)
        misfit = np.logaddexp(0, -2 * np.sign(weights) * margins)
        losses[min(first + _ROUNDS_PER_CHECK, len(trees))] = float(
            np.average(misfit, weights=np.abs(weights))
        )
    return min(losses.items(), key=lambda item: item[1])
