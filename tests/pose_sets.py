"""Tiny pose data sets in their official layouts. Everybody stands in one pose, moved by `shift`."""

import json

import numpy as np
import scipy.io

from slempose.io.images import write_image
from slempose.io.video import VideoWriter
from slempose.pose.joint_names import opposite
from slempose.pose.skeleton import COCO_JOINTS

SIZE = (160, 120)
POSE = {
    **{"nose": (60, 22), "left_eye": (63, 19), "right_eye": (57, 19)},
    **{"left_shoulder": (75, 40), "left_elbow": (82, 62), "left_wrist": (85, 84), "left_hip": (69, 80)},
    **{"right_shoulder": (45, 40), "right_elbow": (38, 62), "right_wrist": (35, 84), "right_hip": (45, 80)},
}
TORSO_SIZE = 50  # from the left shoulder to the right hip
TORSO_BOX = np.array([46.0, 40, 74, 82])
UPPER_BODY_BOX = np.array([33.0, 7, 87, 56])
_FLIC_COLUMNS = {"left_shoulder": 0, "left_elbow": 1, "left_wrist": 2, "left_hip": 6, "right_shoulder": 3}
_FLIC_COLUMNS |= {
    "right_elbow": 4,
    "right_wrist": 5,
    "right_hip": 9,
    "left_eye": 12,
    "right_eye": 13,
    "nose": 16,
}


def person(shift=0, *, from_behind=False):
    other = {"left": "right", "right": "left"} if from_behind else {}
    renamed = {name: "_".join(other.get(word, word) for word in name.split("_")) for name in POSE}
    return {renamed[name]: np.add(point, (shift, 0)) for name, point in POSE.items()}


def picture(path, shade=128):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_image(path, np.full((SIZE[1], SIZE[0], 3), shade, np.uint8))


def save_structs(path, records):
    table = np.array([tuple(record.values()) for record in records], [(key, "O") for key in records[0]])
    scipy.io.savemat(path, {"examples": table})


def flic(folder):
    """Two for training and three for test, the last seen from behind. The labels misname PNG as JPEG."""
    records = []
    for i in range(5):
        picture(folder / f"images/film-{i}.png", 50 * i)
        coords = np.full((2, 29), np.nan)
        for name, point in person(i, from_behind=i == 4).items():
            coords[:, _FLIC_COLUMNS[name]] = point + 1
        records.append(
            {"filepath": f"film-{i}.jpg", "coords": coords, "torsobox": TORSO_BOX + 1 + (i, 0, i, 0)}
            | {"istrain": i < 2, "istest": i >= 2, "moviename": f"film{i % 2}", "currframe": 10 * i}
        )
    save_structs(folder / "examples.mat", records)
    return folder


def sticks(*, reversed_ends=False):
    """(6, 4), counted from 1, in the order of the Stickmen files."""
    arms = [
        (f"{s}_{a}", f"{s}_{b}")
        for a, b in (("shoulder", "elbow"), ("elbow", "wrist"))
        for s in ("right", "left")
    ]
    ends = np.array(
        [[(60, 40), (60, 90)], *([POSE[a], POSE[b]] for a, b in arms), [(60, 32), (60, 10)]], float
    )
    return (ends[:, ::-1] if reversed_ends else ends).reshape(6, 4) + 1


def stick_lines(heading, **options):
    return f"{heading}\n" + "".join(" {} {} {} {} \n".format(*row) for row in sticks(**options))


def buffy(folder):
    """Episode 3 is for training. Of episode 2's frames 7 and 8, the detector found only the first."""
    (folder / "data").mkdir(parents=True)
    records = []
    for episode in (2, 3):
        text = stick_lines(7, reversed_ends=episode == 3) + stick_lines(8)
        (folder / f"data/buffy_s5e{episode}_sticks.txt").write_text(text)
        for frame in (7, 8):
            picture(folder / f"images/buffy_s5e{episode}_original/{frame:06d}.jpg")
            records.append(
                {"episode": episode, "frame": frame, "istest": (episode, frame) == (2, 7)}
                | {"gt_ub_box": UPPER_BODY_BOX + 3, "upper_body_detection_box": UPPER_BODY_BOX + 1}
            )
    save_structs(folder / "groundtruth_Buffy_v2.1.mat", records)
    return folder


def pascal(folder):
    records = []
    for i in range(3):
        picture(folder / f"images/2007_00000{i}.jpg")
        records.append(
            {"filename": f"2007_00000{i}.jpg", "coor": sticks(reversed_ends=i == 1).T}
            | {"upper_body_detection_box": UPPER_BODY_BOX + 1}
        )
    save_structs(folder / "groundtruth_PASCAL.mat", records)
    return folder


def jhmdb(folder, frames=6):
    """A clip for training and two for test, the last seen from behind. People move 2 pixels a frame."""
    order = [
        f"{s}_{j}" for j in ("shoulder", "hip", "elbow", "knee", "wrist", "ankle") for s in ("right", "left")
    ]
    (folder / "videos/wave").mkdir(parents=True)
    for clip in ("a", "b, the; second", "c"):
        with VideoWriter(folder / f"videos/wave/{clip}.avi", 25) as writer:
            for frame in range(frames):
                writer.write(np.full((SIZE[1], SIZE[0], 3), 100 + frame, np.uint8))
        poses = [person(2 * frame, from_behind=clip == "c") for frame in range(frames)]
        points = [[pose.get(name, (60, 500)) for name in ("nose", "nose", "nose", *order)] for pose in poses]
        (labels := folder / f"joint_positions/wave/{clip}").mkdir(parents=True)
        scipy.io.savemat(labels / "joint_positions.mat", {"pos_img": np.transpose(points) + 1.0})
    (folder / "splits").mkdir()
    (folder / "splits/wave_test_split1.txt").write_text(
        "a.avi 1\nb, the; second.avi 2\nc.avi 2\nabsent.avi 1\n"
    )
    return folder


def coco_keypoints(joints, third=2):
    return [
        float(v) for name in COCO_JOINTS for v in ((*joints[name], third) if name in joints else (0, 0, 0))
    ]


def coco(folder):
    """Picture 7 has two people and a crowd, and picture 9 someone without labels."""
    people = [(7, person(), 0), (7, person(70), 0), (7, person(30), 1), (9, {}, 0)]
    content = {
        "images": [
            {"id": i, "file_name": f"{i:012d}.jpg", "width": SIZE[0], "height": SIZE[1]} for i in (7, 9)
        ],
        "categories": [{"id": 1, "name": "person", "keypoints": COCO_JOINTS}],
        "annotations": [
            {"id": i + 1, "image_id": image, "category_id": 1, "iscrowd": crowd, "num_keypoints": len(joints)}
            | {"keypoints": coco_keypoints(joints), "bbox": [30, 10, 60, 100], "area": 6000}
            for i, (image, joints, crowd) in enumerate(people)
        ],
    }
    for image in content["images"]:
        picture(folder / "val2017" / image["file_name"])
    (folder / "annotations").mkdir()
    (folder / "annotations/person_keypoints_val2017.json").write_text(json.dumps(content))
    return folder


LEGS = {"left_knee": (69, 98), "right_knee": (45, 98), "left_ankle": (69, 115), "right_ankle": (45, 115)}


def whole_person(shift=0, *, from_behind=False):
    joints = {name: (x + shift, y) for name, (x, y) in (POSE | LEGS).items()}
    return {opposite(name): point for name, point in joints.items()} if from_behind else joints


def coco_file(path, people, *, first_id=1, category=None):
    """`people` gives each picture's name and its poses. The pictures themselves are not made."""
    images = [{"id": i, "file_name": name} for i, name in enumerate(people, start=first_id)]
    annotations = [
        {
            "image_id": image["id"],
            "category_id": 1,
            "keypoints": coco_keypoints(joints),
            "bbox": box_of(joints),
        }
        for image, poses in zip(images, people.values(), strict=True)
        for joints in poses
    ]
    categories = [{"id": 1} | (category or {"name": "person", "keypoints": COCO_JOINTS})]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def box_of(joints):
    points = np.array([*joints.values()], float)
    return [*points.min(axis=0), *np.ptp(points, axis=0)]


def yolo_line(joints, third=2):
    x, y, width, height = box_of(joints)
    box = np.divide([x + width / 2, y + height / 2, width, height], SIZE * 2)
    points = np.reshape(coco_keypoints(joints, third), (-1, 3)) / (*SIZE, 1)
    return " ".join(["0", *(f"{value:.8g}" for value in (*box, *points.flat))])
