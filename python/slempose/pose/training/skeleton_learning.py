"""A skeleton for a set of labels: its joints, a tree over them, and which of them mirror each other."""

import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError, SlemposeWarning
from slempose.pose.examples import Example, Labelling, half_spans
from slempose.pose.skeleton import COCO_JOINTS, MAX_JOINTS, UPPER_BODY, Skeleton

_POSES_COMPARED = 1000
_PERSON_LINKS = [
    (first.format(side), second.format(side))
    for side in ("left", "right")
    for first, second in (
        *(("nose", "{}_eye"), ("{}_eye", "{}_ear"), ("nose", "{}_shoulder"), ("neck", "{}_shoulder")),
        *(("{}_shoulder", "{}_elbow"), ("{}_elbow", "{}_wrist"), ("{}_shoulder", "{}_hip")),
        *(("{}_hip", "{}_knee"), ("{}_knee", "{}_ankle"), ("neck", "face"), ("neck", "belly")),
    )
]
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r"}
_SIDE_WORD = re.compile(r"(?<![A-Za-z])(?i:left|right)|Left|Right")


def learn_skeleton(labelling: Labelling, examples: Sequence[Example]) -> Skeleton:
    """The tree takes the labelling's links where it can, and otherwise the shortest and most rigid ones."""
    labelled = {name for example in examples for name in example.joints}
    names = tuple(name for name in labelling.names if name in labelled)
    if unused := [name for name in labelling.names if name not in labelled]:
        message = f"no training example has a label for {', '.join(unused)}, so the model leaves that out"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    if not 2 <= len(names) <= MAX_JOINTS:
        raise InputError(f"a skeleton needs 2 to {MAX_JOINTS} labelled joints, but there are {len(names)}")
    poses = np.array([each.points(names) for each in examples[:: 1 + len(examples) // _POSES_COMPARED]])
    links = labelling.links or (_PERSON_LINKS if labelling.people else [])
    given = {frozenset(map(names.index, link)) for link in links if set(link) <= set(names)}
    stated = labelling.mirror_pairs
    has_torso = labelling.people or set(UPPER_BODY.size_joints or ()) <= set(names)
    return Skeleton(
        names=names,
        parents=_spanning_tree(_looseness(poses), given),
        mirror_pairs=_pairs_if_symmetric(names)
        if stated is None
        else tuple(pair for pair in stated if set(pair) <= set(names)),
        size_joints=UPPER_BODY.size_joints if has_torso else None,
    )


def joints_of(examples: Iterable[Example]) -> tuple[str, ...]:
    """The labelled joints: COCO's in its order, then the others as they come."""
    found = dict.fromkeys(name for example in examples for name in example.joints)
    return (*(name for name in COCO_JOINTS if name in found), *(n for n in found if n not in COCO_JOINTS))


def mirror_pairs(names: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Joints whose names differ only in their side, in any case: "left" and "right", or one "l" and "r"."""
    by_lower_case = {name.lower(): name for name in names}
    pairs: dict[str, str] = {}
    for name in names:
        for other in filter(None, map(by_lower_case.get, _right_twins(name.lower()))):
            if not {name, other} & {*pairs, *pairs.values()}:
                pairs[name] = other
    return tuple(pairs.items())


def _right_twins(name: str) -> Iterator[str]:
    """What a left joint's twin may be called. That of "left_eye_left" is "right_eye_right"."""
    if re.findall("left|right", name)[:1] == ["left"]:
        yield re.sub("left|right", lambda side: _OTHER_SIDE[side.group()], name)
    for side in re.finditer("left|l", name):
        yield name[: side.start()] + _OTHER_SIDE[side.group()] + name[side.end() :]


def _pairs_if_symmetric(names: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """None at all if a sided joint lacks its twin: mirror images would teach it the other side's place."""
    pairs = mirror_pairs(names)
    paired = {name for pair in pairs for name in pair}
    if pairs and (lone := [name for name in names if _SIDE_WORD.search(name) and name not in paired]):
        message = f"no joint is the other side's twin of {', '.join(lone)}, so mirror images are not used"
        warnings.warn(message, SlemposeWarning, stacklevel=3)
        return ()
    return pairs


def _looseness(poses: NDArray[np.float64]) -> NDArray[np.float64]:
    """For two joints, the mean plus two deviations of their distance; infinite if never seen together."""
    spans = half_spans(poses)
    scaled = poses / np.where(spans > 0, spans, np.nan)[:, None, None]
    costs = []
    for joint in scaled.swapaxes(0, 1):
        distances = np.ma.masked_invalid(np.linalg.norm(scaled - joint[:, None], axis=-1))
        costs.append((distances.mean(axis=0) + 2 * distances.std(axis=0)).filled(np.inf))
    return np.array(costs)


def _spanning_tree(costs: NDArray[np.float64], preferred: set[frozenset[int]]) -> tuple[int, ...]:
    """Prim's algorithm from the first joint, with the preferred links before all others."""
    pairs = sorted(
        itertools.combinations(range(len(costs)), 2), key=lambda p: (frozenset(p) not in preferred, costs[p])
    )
    parents = {0: -1}
    while len(parents) < len(costs):
        a, b = next(pair for pair in pairs if (pair[0] in parents) != (pair[1] in parents))
        parents |= {b: a} if a in parents else {a: b}
    return tuple(parents[joint] for joint in range(len(costs)))
