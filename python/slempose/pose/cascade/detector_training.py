"""Boosting the limb detectors: true limbs against plausible wrong ones, the hardest of them mined."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State
from slempose.learning.boosting import BoostedTrees, balanced_weights
from slempose.pose.cascade.detectors import KINDS, Detector, SearchArea, pad_planes, window_rows
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array
from slempose.pose.limbs.rivals import NegativeSampler
from slempose.pose.training.run import TrainingRun
from slempose.runtime import map_shown

_POSITIVES, _PLAIN_RIVALS, _HARD_RIVALS, _DRAWN = 3, 8, 12, 200
_RIVALS = NegativeSampler(moved_every=3, spread=3, end_spread=1.5, length=14, least_gap=5.5)
_MINER_SUBJECTS = 800
_MINER_SHARE = 0.15
# Head and torso are easy, and are given no more than this.
_BODY_SUBJECTS, _BODY_ROUNDS = 1000, 150


def fit_detector_pair(
    kind: str,
    planes: Sequence[NDArray[np.uint8]],
    sticks: Array,
    seen: NDArray[np.bool_],
    rounds: int,
    run: TrainingRun,
) -> State:
    """A "full" detector from all subjects, and a "partial" twin from only the `seen` ones.

    The twin's scores on the other subjects are what later stages learn from.
    """
    random = run.random(f"{kind} detector")
    # (subjects, side, 2, 2), the second side in the mirrored picture.
    limbs = np.stack([_limbs(kind, sticks), _limbs(kind, grid.mirrored(sticks))], axis=1)
    area = SearchArea.around(grid.nearest_states(limbs.reshape(-1, 2, 2)))
    subjects = np.arange(len(sticks))
    if kind in ("torso", "head"):
        subjects = subjects[:: 1 + len(subjects) // _BODY_SUBJECTS]
        rounds = min(rounds, _BODY_ROUNDS)
    subjects = subjects[np.argsort(~seen[subjects], kind="stable")]
    partial = subjects[seen[subjects]]

    def sample(chosen: NDArray[np.intp], miner: Detector | None) -> NDArray[np.uint8]:
        def windows(i: int) -> NDArray[np.uint8]:
            own_random = run.random(f"{kind} windows {i}")
            return _sample_windows(kind, pad_planes(planes[i]), limbs[i], limbs, miner, own_random)

        found = map_shown(windows, chosen, f"{kind} windows")
        return np.fromiter(found, (np.uint8, windows(chosen[0]).shape), len(chosen))

    def boost(windows: NDArray[np.uint8], count: int) -> Detector:
        positive = np.broadcast_to(np.arange(windows.shape[2]) < _POSITIVES, windows.shape[:3]).ravel()
        trees = BoostedTrees.fit(
            windows.reshape(len(positive), -1),
            positive,
            weights=balanced_weights(positive),
            rounds=count,
            depth=3,
            learning_rate=0.2,
            kept_weight=0.98,
            feature_share=0.025,
            seed=run.seed,
        )
        return Detector(kind, area, trees)

    miner = boost(sample(random.permutation(partial)[:_MINER_SUBJECTS], None), 1 + int(_MINER_SHARE * rounds))
    windows = sample(subjects, miner)
    return {"partial": boost(windows[: len(partial)], rounds).state(), "full": boost(windows, rounds).state()}


def _limbs(kind: str, sticks: Array) -> Array:
    if kind != "hand":
        return sticks[:, KINDS.index(kind)]
    forearms = sticks[:, grid.LEFT_FOREARM]
    return forearms + np.diff(forearms, axis=1)


def _sample_windows(
    kind: str,
    padded: NDArray[np.uint8],
    truths: Array,
    population: Array,
    miner: Detector | None,
    random: np.random.Generator,
) -> NDArray[np.uint8]:
    """(side, windows, taps), the true ones first."""
    sides = []
    for mirrored, truth in zip((False, True), truths, strict=True):
        jitter = random.normal(0, 0.7, (_POSITIVES, 2, 2)) * (np.arange(_POSITIVES) > 0)[:, None, None]
        wrong = _RIVALS.draw(truth, population.reshape(-1, 2, 2), _DRAWN, random)
        sticks = np.concatenate([truth + jitter, wrong])
        states = grid.nearest_states(grid.mirrored_points(sticks) if mirrored else sticks)
        plain = _POSITIVES + _PLAIN_RIVALS
        if miner is not None:
            # Noise keeps the hard rivals from all being the same mistake.
            hardness = miner.respond(padded, mirrored).at(states[plain:])
            states[plain:] = states[plain:][np.argsort(-hardness - 0.4 * random.gumbel(size=len(hardness)))]
        sides.append(window_rows(padded, kind, states[: plain + _HARD_RIVALS].astype(np.int32), mirrored))
    return np.stack(sides)
