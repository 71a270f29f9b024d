"""What is measured in one frame: the candidates, and maps on their lattice. None of it is learnt on video."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import Stored
from slempose.pose.cascade.channels import ORIENTATIONS, Channels, Plane, blur
from slempose.pose.cascade.colour import nearest_colours, palette
from slempose.pose.cascade.detectors import ScoreMap
from slempose.pose.cascade.levels import COVERED, Survivors, to_sticks
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.cascade.segments import Contours, Segmentation
from slempose.pose.crop import visible_detail
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import SIDE, Array
from slempose.pose.methods.stretchable.candidates import (
    CELLS_PER_NODE,
    COARSE_LEVEL,
    LATTICE_LEVEL,
    NODES,
    Nodes,
    on_lattice,
    propose,
    to_lattice,
)
from slempose.pose.methods.stretchable.motion import Motion
from slempose.pose.temporal import Moment

Bytes = NDArray[np.uint8]

COLOURS = 32
_FULL_SPEED = 3.0
_FULL_EDGE = 0.6
_MOVING_EDGE = 0.05
_NEAR_NODES = 3
_NOSE_CELLS = 6.0
# A patch is the 6 x 6 cells around a node, without the corners.
_PATCH = np.array([(y, x) for y, x in np.ndindex(6, 6) if y % 5 or x % 5]) - 2


@dataclass(frozen=True, eq=False)
class FrameCues:
    box: Array
    nose: Array
    """In cells; the cascade's likeliest head gives it."""
    head_score: float
    detail: float
    nodes: list[Nodes]
    """By joint."""
    detected: list[Bytes]
    """By joint, (candidates, angles): the detector of the limb or hand that is anchored there."""
    joint_maps: Bytes
    """(maps, 40, 40): skin, motion edges, clothing, figure, and figure against the frame's fastest."""
    beliefs: Bytes
    """(joints, 40, 40): the cascade's best max-marginal that puts the joint there."""
    line_maps: Bytes
    """(orientations, 40, 40, 4): contours, moving contours, figure and skin."""
    near_contours: NDArray[np.uint32]
    """(40, 40, 2): a bit for each contour, and each moving one, near the node."""
    flow: Plane
    """(40, 40, 2), in cells."""
    colours: Bytes
    """(80, 80, 3), in Lab."""
    palette: Plane

    @classmethod
    def observe(cls, pruner: Pruner, moment: Moment, box: Array) -> "FrameCues":
        channels, motion = Channels.of(moment.image, box), Motion.of(moment, box)
        responses = pruner.detectors.respond(channels.planes)
        levels = list(islice(pruner.cascade.run(responses.whole_parts()), LATTICE_LEVEL + 1))
        body = on_lattice(channels.colour_maps)
        nodes = propose(levels, body)
        maps = [
            each
            for upper, fore in grid.ARMS
            for each in (responses.parts[upper], responses.parts[fore], responses.hands[fore])
        ]
        beliefs = [
            _belief(levels[COARSE_LEVEL][part], length)
            for upper, fore in grid.ARMS
            for part, length in ((upper, 0), (fore, 0), (fore, 12))
        ]
        speed = on_lattice(motion.figure)
        skin, edges, clothing, figure, contrast = _to_bytes(
            [
                body[..., 0],
                np.sqrt(on_lattice(motion.edges) / _FULL_EDGE),
                body[..., 1],
                np.sqrt(speed / _FULL_SPEED),
                speed / (np.quantile(speed, 0.99) + 0.05),
            ]
        )
        contours = Segmentation.of(channels.crop).contours()
        outlines, near = zip(*map(_outline_maps, (contours, _moving(contours, motion))), strict=True)
        head = levels[-1][grid.HEAD]
        colours = channels.lab_cells()
        return cls(
            box=box,
            nose=np.average(
                to_sticks(head.states, LATTICE_LEVEL, _NOSE_CELLS)[:, 1], 0, np.exp(head.margins)
            ),
            head_score=float(responses.parts[grid.HEAD].scores.max()),
            detail=visible_detail(moment.image, box),
            nodes=nodes,
            detected=[_detected(*pair) for pair in zip(maps, nodes, strict=True)],
            joint_maps=np.stack([skin, edges, clothing, figure, contrast]),
            beliefs=np.stack(beliefs),
            line_maps=np.stack(np.broadcast_arrays(*outlines, contrast, skin), axis=-1),
            near_contours=np.stack(near, axis=-1),
            flow=on_lattice(motion.flow),
            colours=colours,
            palette=palette(colours[::2, ::2], COLOURS),
        )

    @classmethod
    def from_state(cls, stored: Stored) -> "FrameCues":
        """From a training checkpoint of `vars(frame)`."""
        values: dict[str, Any] = {name: stored.values(name, np.ndarray) for name in ("nodes", "detected")}
        values |= {name: stored.value(name, float) for name in ("head_score", "detail")}
        arrays = {each.name for each in fields(cls)} - set(values)
        values |= {name: stored.value(name, np.ndarray) for name in arrays}
        return cls(**values)

    @cached_property
    def labels(self) -> Bytes:
        return nearest_colours(self.colours, self.palette)

    def patches(self, joint: int, labels: Bytes) -> Bytes:
        """(candidates, 32): the palette's `labels` around each."""
        cells = (CELLS_PER_NODE * self.nodes[joint][:, None, ::-1] + _PATCH).clip(0, SIDE - 1)
        return labels[cells[..., 0], cells[..., 1]]

    def histograms(self, joint: int) -> Plane:
        patches = self.patches(joint, self.labels)
        bins = patches + COLOURS * np.arange(len(patches))[:, None]
        counts = np.bincount(bins.ravel(), minlength=COLOURS * len(patches))
        return (counts / len(_PATCH)).astype(np.float32).reshape(-1, COLOURS)


def _to_bytes(shares: Plane | list[Plane]) -> Bytes:
    return (254 * np.clip(shares, 0, 1)).astype(np.uint8)


def _detected(scores: ScoreMap, nodes: Nodes) -> Bytes:
    """The best of a node's four cells. An angle that is not searched gets 0."""
    cells = CELLS_PER_NODE * nodes[:, None] + np.indices((2, 2)).reshape(2, 4).T - (scores.left, scores.top)
    x, y = np.moveaxis(cells.clip(0, np.subtract(scores.scores.shape[:0:-1], 1)), -1, 0)
    return np.ascontiguousarray(_to_bytes(0.6 + scores.scores[:, y, x].max(axis=2) / 12).T)


def _belief(survivors: Survivors, length: float) -> Bytes:
    points = to_lattice(to_sticks(survivors.states, COARSE_LEVEL, length)[:, 1])
    best = np.zeros((NODES, NODES), np.float32)
    np.maximum.at(best, tuple(points[:, ::-1].clip(0, NODES - 1).astype(int).T), 1 + survivors.margins / 20)
    # One of that level's cells spans several nodes.
    span = COVERED[COARSE_LEVEL, 1] // CELLS_PER_NODE
    return _to_bytes(cv2.dilate(best, np.ones((span, span))))


def _moving(contours: Contours, motion: Motion) -> Contours:
    x, y = np.rint(contours.points[:, :2]).clip(0, SIDE - 1).astype(int).T
    kept = cv2.dilate(motion.edges, None)[y, x] > _MOVING_EDGE
    kept &= np.bincount(contours.numbers, kept)[contours.numbers] > 3
    return Contours(contours.points[kept], contours.numbers[kept])


def _outline_maps(contours: Contours) -> tuple[Bytes, NDArray[np.uint32]]:
    """How many contour points near each node run along each orientation, and which contours are near."""
    x, y = np.rint(to_lattice(contours.points[:, :2])).clip(0, NODES - 1).astype(int).T
    turns = np.arctan2(-contours.points[:, 2], contours.points[:, 3]) / grid.ANGLE_STEP
    counts = np.zeros((NODES, NODES, ORIENTATIONS), np.float32)
    for side in (0, 1):
        np.add.at(counts, (y, x, (np.floor(turns).astype(int) + side) % ORIENTATIONS), 1)
    near = np.zeros((NODES + 2 * _NEAR_NODES,) * 2, np.uint32)
    np.bitwise_or.at(
        near, (y + _NEAR_NODES, x + _NEAR_NODES), np.uint32(1) << contours.numbers.astype(np.uint32)
    )
    for _ in range(2):
        near = np.bitwise_or.reduce([near[i : i + NODES] for i in range(2 * _NEAR_NODES + 1)]).T
    return _to_bytes(blur(counts, 1.6)).transpose(2, 0, 1), near
