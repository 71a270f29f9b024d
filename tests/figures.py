"""Drawn people with known joints, on whom every method can train in seconds."""

import cv2
import numpy as np

from slempose.datasets.pose.geometry import labelled, sticks_between
from slempose.pose.examples import Example, PoseDataset

WIDTH, HEIGHT = 240, 200
_TORSO = 40
_SKIN = (225, 175, 140)


def background(random):
    blobs = random.integers(20, 110, (10, 12, 3), dtype=np.uint8)
    return cv2.resize(blobs, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def draw_person(random):
    """A picture, its torso box and its joints."""
    neck = np.array([WIDTH / 2, 70]) + random.uniform(-8, 8, 2)
    points = {"nose": np.add(neck, (0, -0.5 * _TORSO))}
    for side, sign in (("left", 1), ("right", -1)):
        upper = random.uniform(0.2, 1.0)
        fore = upper + random.uniform(-0.3, 1.5)
        shoulder = np.add(neck, (sign * _TORSO / 2, 0))
        elbow = shoulder + 0.9 * _TORSO * np.array([sign * np.sin(upper), np.cos(upper)])
        wrist = elbow + 0.75 * _TORSO * np.array([sign * np.sin(fore), np.cos(fore)])
        hip = np.add(neck, (sign * 0.4 * _TORSO, 1.5 * _TORSO))
        points |= {f"{side}_shoulder": shoulder, f"{side}_elbow": elbow}
        points |= {f"{side}_wrist": wrist, f"{side}_hip": hip}

    image, shirt = background(random), random.integers(140, 256, 3).tolist()
    at = {name: np.rint(point).astype(int).tolist() for name, point in points.items()}
    trunk = [at[name] for name in ("left_shoulder", "left_hip", "right_hip", "right_shoulder")]
    cv2.fillConvexPoly(image, np.array(trunk), shirt)
    cv2.circle(image, at["nose"], 14, _SKIN, -1)
    for side in ("left", "right"):
        cv2.line(image, at[f"{side}_shoulder"], at[f"{side}_elbow"], shirt, 11)
        cv2.line(image, at[f"{side}_elbow"], at[f"{side}_wrist"], _SKIN, 8)
    box = np.tile(neck, 2) + np.multiply(_TORSO, (-0.5, 0, 0.5, 1.5))
    return image, box, labelled(points)


def drawn_people(folder, train=30, test=6, seed=0):
    """Writes the pictures into `folder`, and returns them as a data set."""
    random = np.random.default_rng(seed)
    examples = []
    for number in range(train + test):
        image, box, joints = draw_person(random)
        path = folder / f"person-{number:03}.png"
        cv2.imwrite(str(path), image[..., ::-1])
        sticks = sticks_between(joints)
        examples.append(Example(image=path, box=box, joints=joints, sticks=sticks, group=str(number)))
    return PoseDataset(name="drawn", train=examples[:train], test=examples[train:])


def empty_pictures(folder, count=6, seed=1):
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(seed)
    for number in range(count):
        cv2.imwrite(str(folder / f"empty-{number:03}.png"), background(random))
    return folder


def mean_error(model, examples):
    """Over elbows and wrists, in torso sizes."""
    names = [f"{side}_{joint}" for side in ("left", "right") for joint in ("elbow", "wrist")]
    errors = []
    for example in examples:
        poses = model.predict(example.image, boxes=[example.box])
        points = poses.keypoints[0, [poses.names.index(name) for name in names]]
        misses = np.linalg.norm(points - example.points(names), axis=1)
        errors.append(misses / example.size(("left_shoulder", "right_hip")))
    return np.mean(errors)
