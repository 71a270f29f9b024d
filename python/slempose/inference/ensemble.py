"""Decoding a clip with an ensemble of trees over time (Sapp, Weiss and Taskar, CVPR 2011)."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import ensemble as _kernels
from slempose.errors import InputError
from slempose.inference.scores import Centred, centred
from slempose.inference.tree import NO_POSE, NoAllowedPoseError, check_length

EnsembleMethod = Literal["independent", "single_variable", "single_frame", "dual_decomposition"]
ENSEMBLE_METHODS: tuple[EnsembleMethod, ...] = get_args(EnsembleMethod)
PerFrame = Sequence[Sequence[ArrayLike]] | NDArray[Any]
_Scores = NDArray[np.float32]

_MAX_ROUNDS = 1_000_000
# A tree that knew little about the joint that it tracks would send weak messages through time.
_OWN_SHARE = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class TimeTree:
    """Log scores on every joint in every frame, joined within frames and, for one joint, between them."""

    scores: PerFrame
    """[frame][joint]: a score for each candidate. Their numbers may differ, but not between trees."""
    edges: Sequence[tuple[int, int]] = ()
    """Pairs of joints, the same in every frame. They must form no loop, and need not reach every joint."""
    pair_scores: PerFrame = ()
    """[frame][edge]: shaped (candidates of the edge's first joint, candidates of its second)."""
    tracked: int | None = None
    """The joint that is joined to itself in the next frame."""
    time_scores: Sequence[ArrayLike] | NDArray[Any] = ()
    """[frame], without the last: shaped (the tracked joint's candidates there, those in the next frame)."""


@dataclass(frozen=True, kw_only=True, eq=False)
class EnsembleResult:
    """A pose for each frame of a clip."""

    states: NDArray[np.int64]
    """(frames, joints): each joint's position among its candidates."""
    score: float
    """Of `states`, summed over the trees. It is -inf if trees that disagree made a forbidden pair."""
    bound: float
    """No choice scores higher. Where `score` reaches it, `states` is optimal."""
    tree_states: NDArray[np.int64]
    """(trees, frames, joints): each tree's own best choice."""
    max_marginals: list[list[_Scores]] | None = None
    """[frame][joint], on request: what choosing each candidate costs the trees in all, so at most 0."""


def decode_ensemble(
    trees: Sequence[TimeTree],
    *,
    method: EnsembleMethod = "single_variable",
    max_marginals: bool = False,
    rounds: int = 500,
) -> EnsembleResult:
    """Choose a candidate for each joint and frame, so that the sum of the trees' scores is high.

    Each tree is solved exactly. Their sum has loops, and `method` says how far they must agree:

    - "independent": not at all; each joint is read from the first tree that tracks it, or else from tree 0.
    - "single_variable": on one joint in one frame at a time, by summed max-marginals.
    - "single_frame": on one whole frame at a time.
    - "dual_decomposition": everywhere, if `rounds` of subgradient steps get them there. Otherwise the
      result is the best that they met, and never scores less than the first two.

    Raises `NoAllowedPoseError` if it finds that -inf scores forbid every choice.
    """
    if method not in ENSEMBLE_METHODS:
        raise InputError(f"method must be one of {', '.join(ENSEMBLE_METHODS)}, not {method!r}")
    if not (hasattr(rounds, "__index__") and 0 <= rounds <= _MAX_ROUNDS):
        raise InputError(f"rounds must be a whole number from 0 to {_MAX_ROUNDS:,}, not {rounds!r}")
    if not (isinstance(trees, Sequence) and trees and all(isinstance(tree, TimeTree) for tree in trees)):
        raise InputError("trees must be a list of one or more TimeTree")
    clip = _Clip(trees[0].scores)
    flat, offsets = zip(
        *(clip.flattened(tree, f"trees[{number}].") for number, tree in enumerate(trees)), strict=True
    )
    states, score, bound, tree_states, marginals = _kernels.decode(
        flat, clip.joints, ENSEMBLE_METHODS.index(method), rounds, bool(max_marginals)
    )
    if bound == -np.inf:
        raise NoAllowedPoseError(NO_POSE)
    by_frame = [marginals[start : start + clip.joints] for start in range(0, len(marginals), clip.joints)]
    return EnsembleResult(
        states=np.reshape(states, (-1, clip.joints)),
        score=score + math.fsum(offsets),
        bound=max(bound, score) + math.fsum(offsets),
        tree_states=np.reshape(tree_states, (len(trees), -1, clip.joints)),
        max_marginals=by_frame if max_marginals else None,
    )


def cover_with_trees(
    scores: PerFrame, edges: Sequence[tuple[int, int]], pair_scores: PerFrame, time_scores: PerFrame
) -> list[TimeTree]:
    """Split one model of a clip into trees whose scores add up to it, for `decode_ensemble`.

    The arguments are as in `TimeTree`, but `edges` may form loops, and `time_scores[frame][joint]` joins
    every joint to itself in the next frame. Tree j tracks joint j. Further trees follow if loops need them.
    """
    clip = _Clip(scores)
    edges = clip.checked_edges(edges, "edges")
    own, pairs = clip.states(scores, "scores"), clip.pairs(pair_scores, edges, "pair_scores")
    check_length(time_scores, len(own) - 1, "time_scores", "frame but the last")
    for frame, steps in enumerate(time_scores):
        check_length(steps, clip.joints, f"time_scores[{frame}]", "joint")
    forests = _spanning_forests(edges, clip.joints)
    uses = Counter(edge for forest in forests for edge in forest)
    shared_pairs = [[_share(table, 1 / uses[edge]) for edge, table in enumerate(frame)] for frame in pairs]
    kept = _OWN_SHARE if len(forests) > 1 else 1
    lent = [
        [_share(values, (1 - _OWN_SHARE) / max(len(forests) - 1, 1)) for values in frame] for frame in own
    ]
    return [
        TimeTree(
            scores=[
                [
                    _share(own[frame][joint], kept) if joint == tree else values
                    for joint, values in enumerate(row)
                ]
                for frame, row in enumerate(lent)
            ],
            edges=[edges[edge] for edge in forest],
            pair_scores=[[frame[edge] for edge in forest] for frame in shared_pairs],
            tracked=tree if tree < clip.joints else None,
            time_scores=[steps[tree] for steps in time_scores] if tree < clip.joints else (),
        )
        for tree, forest in enumerate(forests)
    ]


def _share(scores: Centred, share: float) -> NDArray[np.floating]:
    return share * (scores.values + np.float64(scores.offset) if scores.offset else scores.values)


def _spanning_forests(edges: Sequence[tuple[int, int]], joints: int) -> list[list[int]]:
    """One per joint, which prefers that joint's edges, and then more until every edge is in one."""
    forests: list[list[int]] = []
    uses: Counter[int] = Counter()
    while len(forests) < joints or len(uses) < len(edges):
        ranked = sorted(range(len(edges)), key=lambda edge: (len(forests) not in edges[edge], uses[edge]))
        forests.append(sorted(_without_loops(edges, ranked, joints)))
        uses.update(forests[-1])
    return forests


def _without_loops(edges: Sequence[tuple[int, int]], ranked: Sequence[int], joints: int) -> list[int]:
    component, chosen = list(range(joints)), []
    for edge in ranked:
        first, second = (component[joint] for joint in edges[edge])
        if first != second:
            component = [first if each == second else each for each in component]
            chosen.append(edge)
    return chosen


class _Clip:
    """The numbers of candidates, against which every array is checked; once, however many trees share it."""

    def __init__(self, scores: PerFrame) -> None:
        try:
            self._counts = [[len(values) for values in frame] for frame in scores]  # type: ignore[arg-type]
        except TypeError as error:
            raise InputError("scores[frame][joint] must list a score for each candidate") from error
        if not (self._counts and all(frame and all(frame) for frame in self._counts)):
            raise InputError("scores needs a frame, a joint, and a candidate for each joint in each frame")
        self.joints = len(self._counts[0])
        self._seen: dict[int, tuple[ArrayLike, Centred]] = {}

    def flattened(self, tree: TimeTree, name: str) -> tuple[tuple[Any, Any, Any, int | None, Any], float]:
        """The tree as the kernel takes it, and what centring has taken off its score."""
        states = self.states(tree.scores, f"{name}scores")
        edges = self.checked_edges(tree.edges, f"{name}edges")
        if len(_without_loops(edges, range(len(edges)), self.joints)) < len(edges):
            raise InputError(f"{name}edges form a loop; cover_with_trees splits such a model into trees")
        pairs = self.pairs(tree.pair_scores, edges, f"{name}pair_scores")
        terms = [a for row in states for a in row], [a for row in pairs for a in row], self._steps(tree, name)
        own, tables, steps = ([each.values for each in group] for group in terms)
        offset = math.fsum(each.offset for group in terms for each in group)
        return (own, edges, tables, tree.tracked, steps), offset

    def states(self, scores: PerFrame, name: str) -> list[list[Centred]]:
        return self._table(scores, [(joint,) for joint in range(self.joints)], name, "joint")

    def pairs(self, scores: PerFrame, edges: Sequence[tuple[int, int]], name: str) -> list[list[Centred]]:
        if not edges and not len(scores):
            return [[] for _ in self._counts]
        return self._table(scores, edges, name, "edge")

    def checked_edges(self, edges: Sequence[tuple[int, int]], name: str) -> list[tuple[int, int]]:
        for edge in edges:
            if np.shape(edge) != (2,) or edge[0] == edge[1] or not all(map(self._is_joint, edge)):
                raise InputError(
                    f"{name} must be pairs of two joints from 0 to {self.joints - 1}, not {edge}"
                )
        return [(int(first), int(second)) for first, second in edges]

    def _is_joint(self, joint: Any) -> bool:
        return hasattr(joint, "__index__") and 0 <= joint < self.joints

    def _steps(self, tree: TimeTree, name: str) -> list[Centred]:
        if tree.tracked is None and not len(tree.time_scores):
            return []
        if tree.tracked is None or not self._is_joint(tree.tracked):
            raise InputError(f"{name}tracked must be a joint from 0 to {self.joints - 1}, not {tree.tracked}")
        counts = [frame[tree.tracked] for frame in self._counts]
        check_length(tree.time_scores, len(counts) - 1, f"{name}time_scores", "frame but the last")
        return [
            self._array(table, (counts[frame], counts[frame + 1]), f"{name}time_scores[{frame}]")
            for frame, table in enumerate(tree.time_scores)
        ]

    def _table(
        self, given: PerFrame, axes: Sequence[Sequence[int]], name: str, each: str
    ) -> list[list[Centred]]:
        check_length(given, len(self._counts), name, "frame")
        checked = []
        for frame, (row, counts) in enumerate(zip(given, self._counts, strict=True)):
            check_length(row, len(axes), f"{name}[{frame}]", each)
            shapes = (tuple(counts[joint] for joint in joints) for joints in axes)
            checked.append(
                [self._array(row[i], shape, f"{name}[{frame}][{i}]") for i, shape in enumerate(shapes)]
            )
        return checked

    def _array(self, given: ArrayLike, shape: tuple[int, ...], name: str) -> Centred:
        if id(given) not in self._seen:  # Holding on to `given` keeps its id from being used again.
            self._seen[id(given)] = given, centred(given, name)
        checked = self._seen[id(given)][1]
        if checked.values.shape != shape:
            raise InputError(
                f"{name} must have shape {shape}, by the numbers of candidates, not {checked.values.shape}"
            )
        return checked
