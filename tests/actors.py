"""Clips of coloured blocks on a textured wall, and models that find them, for testing the tracker."""

import functools

import cv2
import numpy as np

from slempose.pose.calibration import Calibration
from slempose.pose.estimates import Estimate
from slempose.pose.locators import Detections, Locator
from slempose.pose.methods.mean_pose import MeanPose
from slempose.pose.temporal import TemporalModel

RED, GREEN, BLUE = range(3)
WIDTH, HEIGHT, TOP = 20, 30, 45


@functools.cache
def _texture(seed, rows, columns):
    coarse = np.random.default_rng(seed).random((rows // 4, columns // 4))
    return cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_LINEAR)[..., None]


def frame(places, wall=0):
    """`places` gives each actor's left edge, by colour. Later ones stand in front."""
    image = np.repeat(30 + 110 * wall + 50 * _texture(10 + wall, 100, 240), 3, axis=2)
    for colour, x in places.items():
        image[TOP - 20 : TOP + HEIGHT, x : x + WIDTH] = (
            90 * _texture(colour, HEIGHT + 20, WIDTH) + 160 * np.eye(3)[colour]
        )
    return image.astype(np.uint8)


def box_at(x):
    return np.array([x, TOP, x + WIDTH, TOP + HEIGHT], float)


class ColourLocator(Locator):
    """Finds the actors that are wholly in view. After `most_searches` it finds nobody."""

    box_kind = "torso"
    searches, most_searches = 0, np.inf

    def locate(self, image):
        self.searches += 1
        row = image[TOP].astype(int) if self.searches <= self.most_searches else np.zeros((1, 3))
        columns = [np.flatnonzero(row[:, colour] - row.min(axis=1) > 100) for colour in range(3)]
        boxes = [box_at(found[0]) for found in columns if len(found) >= WIDTH - 2]
        return Detections(np.reshape(boxes, (-1, 4)), np.full(len(boxes), 0.9))

    def state(self):
        return {}


class Spotter(MeanPose):
    """Puts every joint on the top left corner of its box."""

    def __init__(self):
        super().__init__(np.zeros((7, 2)))
        self.locator, self.estimates = ColourLocator(), 0

    @property
    def searches(self):
        return self.locator.searches

    def estimate(self, image, box):
        self.estimates += 1
        return Estimate(np.tile(box[:2], (7, 1)), np.zeros((7, 1)))


class Sure(Calibration):
    def __init__(self, level=0.9):
        vars(self)["level"] = level  # Calibration is frozen.

    def confidence(self, evidence):
        return np.full(len(evidence), self.level)

    def state(self):
        return {}


class Poser(Spotter, TemporalModel):
    """Like a network, it sees the actor nearest the middle of a box, and says where to look next."""

    gives_next_box = own_sides = True
    calibration = Sure()
    # The left elbow is at a right angle, and the right arm is straight.
    POSE = np.array([(10, -10), (20, 0), (20, 14), (32, 14), (0, 0), (0, 14), (0, 26)], float)

    def estimate(self, image, box):
        self.estimates += 1
        near = [each for each in ColourLocator().locate(image).boxes if abs(each[0] - box[0]) < WIDTH]
        own = min(near, key=lambda each: abs(each[0] - box[0]), default=box)
        return Estimate(
            own[:2] + self.POSE, np.zeros((7, 1)), box=own, presence=float(bool(near)), next_box=own
        )

    def observe(self, moment, box):
        return self.estimate(moment.image, box)

    def decode(self, observations):
        return observations


class WindowReporter(Spotter, TemporalModel):
    """Its joints say what it saw: x, the x at its window's two ends, and which neighbours the frame had."""

    context_frames, block_frames = 2, 5

    def observe(self, moment, box):
        self.estimates += 1
        return box[0], moment.previous is not None, moment.following is not None

    def decode(self, observations):
        ends = observations[0][0], observations[-1][0]
        points = ([(x, 0), ends, neighbours, *[(0, 0)] * 4] for x, *neighbours in observations)
        return [Estimate(np.array(each, float), np.zeros((7, 1))) for each in points]
