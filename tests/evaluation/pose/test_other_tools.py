"""Other tools' predictions, and the figures for whole bodies."""

import json
from dataclasses import replace

import numpy as np
import pytest

import slempose as sp
from slempose.evaluation.pose.predictions import Predictions
from slempose.pose.skeleton import COCO_JOINTS
from tests import pose_sets
from tests.pose_sets import coco_file, coco_keypoints, picture, whole_person, yolo_line

pytestmark = pytest.mark.filterwarnings("ignore:.*no test split")


def entry(image_id, joints, score=0.9):
    return {"image_id": image_id, "category_id": 1, "keypoints": coco_keypoints(joints, 0.9), "score": score}


def saved(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def scored(tmp_path, people, entries):
    return sp.evaluate_pose(saved(tmp_path / "theirs.json", entries), coco_file(tmp_path / "a.json", people))[
        0
    ]


def waving(joints):
    return joints | {"left_wrist": (0, 0), "right_wrist": (0, 0)}


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["0000.png", "0001.png", "0002.png"], [0, 1, 2]),
        (["0000.png", "0001.png"], [0.0, 1.0]),
        (["0003.png", "0001.png", "0002.png"], [1, 2, 3]),
        (["take2.4.png", "take2.5.png", "take2.png"], ["take2.4", "take2.5", "take2"]),
        (["a_png.rf.0f.jpg", "b_png.rf.1f.jpg"], ["a_png.rf.0f", "b.png"]),
        (["day1/a.png", "day2/a.png"], ["/data/day1/a.png", "day2\\A.PNG"]),
    ],
)
def test_ids_are_the_labels_own_or_else_names(tmp_path, names, ids):
    poses = [whole_person(30 * i) for i in range(len(names))]
    people = {name: [pose] for name, pose in zip(names, poses, strict=True)}
    assert np.nanmax(scored(tmp_path, people, [*map(entry, ids, poses)]).pixel_errors) == 0


@pytest.mark.parametrize(
    ("ids", "problem"),
    [
        ([1, 2, 3], "labels lack, such as '3'"),
        (["a"], "'a' fits .*day1.*day2"),
        ([1, "day2/a"], "labels lack"),
    ],
)
def test_an_id_that_fits_no_one_picture_is_an_error(tmp_path, ids, problem):
    people = {"day1/a.png": [whole_person()], "day2/a.png": [whole_person()]}
    with pytest.raises(sp.FormatError, match=problem):
        scored(tmp_path, people, [entry(each, whole_person()) for each in ids])


def test_predictions_for_training_pictures_are_not_taken_for_their_namesakes(tmp_path):
    for shift, split in enumerate(["train", "val"]):
        picture(tmp_path / f"images/{split}/0.png")
        coco_file(tmp_path / f"annotations/person_keypoints_{split}.json", {"0.png": [whole_person(shift)]})
    entries = [entry("images/train/0.png", whole_person(), 1), entry("images/val/0.png", whole_person(1))]
    assert np.nanmax(sp.evaluate_pose(saved(tmp_path / "out/p.json", entries), tmp_path)[0].pixel_errors) == 0


def test_the_score_decides_among_the_predictions_that_fit(tmp_path):
    guesses = [(waving(whole_person()), 0.003), (whole_person(2), 0.93), (whole_person(45), 0.99)]
    result = scored(tmp_path, {"a.png": [whole_person()]}, [entry(1, *each) for each in guesses])
    assert result.accuracy("wrist").value == result.whole_body.limb_accuracy().value == 100


def test_a_neighbours_second_prediction_does_not_displace_ones_own(tmp_path):
    guesses = [(whole_person(), 0.9), (whole_person(1), 0.8), (whole_person(20), 0.3)]
    result = scored(tmp_path, {"a.png": [whole_person(), whole_person(20)]}, [entry(1, *g) for g in guesses])
    assert np.nanmax(result.pixel_errors) == 0


def mmpose(joints):
    triples = np.reshape(coco_keypoints(joints, 0.8), (-1, 3))
    return {
        "keypoints": triples[:, :2].tolist(),
        "keypoint_scores": triples[:, 2].tolist(),
        "bbox_score": 0.9,
    }


def deeplabcut(name, joints):
    columns = [("scorer", "bodyparts", "coords", name)]
    for joint, (x, y) in joints.items():
        columns += [("net", joint, "x", x), ("net", joint, "y", y), ("net", joint, "likelihood", 0.8)]
    return "\n".join(",".join(map(str, row)) for row in zip(*columns, strict=True))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.1.json", [mmpose(whole_person(3))]),
        ("results_a.1.json", {"meta_info": {}, "instance_info": [mmpose(whole_person(3))]}),
        ("body.json", [entry(1, {}) | {"keypoints": coco_keypoints(whole_person(3), 0.8) + [5] * 3 * 116}]),
        ("a.1.txt", yolo_line(whole_person(3), 0.8) + " 0.9"),
        ("photosDLC_resnet50.csv", deeplabcut("photos/a.1.png", whole_person(3))),
    ],
    ids=["mmpose", "mmpose demo", "whole body", "yolo", "deeplabcut"],
)
def test_the_files_of_each_tool(tmp_path, file, content):
    picture(tmp_path / "a.1.png")
    labels = coco_file(tmp_path / "labels.json", {"a.1.png": [whole_person()]})
    for result in sp.evaluate_pose([saved(tmp_path / "out" / file, content), tmp_path / "out"], labels):
        assert result.mean_error("ankle").value == pytest.approx(3)
        assert result.confidence[0, 0] == 0.8


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("c.json", [{"frame_id": 2, "instances": [mmpose(pose_sets.person(4))]}]),
        ("results_c.json", {"instance_info": [{"frame_id": 3, "instances": [mmpose(pose_sets.person(4))]}]}),
        ("cDLC_resnet50.csv", deeplabcut(2, pose_sets.person(4))),
    ],
    ids=["mmpose", "mmpose demo", "deeplabcut"],
)
def test_the_frames_of_a_video(tmp_path, file, content):
    (result,) = sp.evaluate_pose(saved(tmp_path / "out" / file, content), pose_sets.jhmdb(tmp_path))
    assert np.flatnonzero(result.pixel_errors[:, result.names.index("left_wrist")] == 0).tolist() == [8]


@pytest.mark.parametrize("make", [pose_sets.flic, pose_sets.jhmdb, pose_sets.buffy])
def test_own_sides_are_renamed_by_each_data_sets_rule(tmp_path, make):
    dataset = sp.read_pose_dataset(make(tmp_path))
    shifts = [example.joints["left_wrist"][0] - pose_sets.POSE["left_wrist"][0] for example in dataset.test]
    poses = [pose_sets.person(shift, from_behind=i == len(shifts) - 1) for i, shift in enumerate(shifts)]
    keypoints = np.array([[pose[name] for name in pose_sets.POSE] for pose in poses], float)
    exact = Predictions.from_joints("exact", keypoints, keypoints[..., 0] * 0, names=tuple(pose_sets.POSE))
    assert np.nanmax(sp.evaluate_pose(exact, dataset)[0].pixel_errors) == 0


def test_whole_bodies_are_scored_by_their_own_sides(tmp_path):
    back = whole_person(from_behind=True)
    people = {"right.png": [back], "swapped.png": [back], "waving.png": [back], "missed.png": [back]}
    people |= {"half.png": [dict([*back.items()][:9])], "empty.png": [], "alarm.png": []}
    entries = [entry(1, back), entry(2, whole_person()), entry(3, waving(back)), entry(7, back)]
    figures = scored(tmp_path, people, entries).whole_body
    assert figures.people == 4
    assert figures.limb_accuracy("wrist").value == 25
    assert figures.limb_accuracy().value == pytest.approx(100 * (1 + 5 / 6) / 4)
    assert (figures.swapped_sides().value, figures.false_alarms().value) == pytest.approx((100 / 3, 50))


def test_a_model_that_cannot_tell_backs_is_scored_as_if_all_faced_the_camera(tmp_path):
    labels = coco_file(tmp_path / "a.json", {"a.png": [whole_person(from_behind=True)]})
    keypoints = np.array([[*whole_person().values()]], float)
    guess = Predictions.from_joints("facing", keypoints, keypoints[..., 0] * 0, names=tuple(whole_person()))
    results = sp.evaluate_pose([guess, replace(guess, knows_sides=False)], labels)
    assert [(each.sides, each.accuracy("wrist").value) for each in results] == [
        ("own", 0),
        ("shoulders", 100),
    ]


def test_average_precision_is_what_pycocotools_gives_for_the_files(tmp_path, rng, slempose):
    cocoeval, coco = (pytest.importorskip(f"pycocotools.{name}") for name in ("cocoeval", "coco"))
    labels = coco_file(
        tmp_path / "a.json", {f"p{i}.png": [whole_person(), whole_person(90)] for i in range(12)}
    )
    content = json.loads(labels.read_text()) | {"info": {}}
    for i, each in enumerate(content["annotations"]):
        each |= {"id": i + 1, "area": 2000 + 400 * i, "iscrowd": int(i % 7 == 3), "num_keypoints": 15}
        if i % 7 in (3, 5):
            each |= {"keypoints": [0] * 3 * len(COCO_JOINTS), "num_keypoints": 0}
    entries = [
        entry(
            i % 12 + 1,
            {n: p + rng.normal(0, i % 7, 2) for n, p in whole_person(90 * (i % 5)).items()},
            i / 60,
        )
        for i in range(60)
    ]
    for each in entries:  # A joint without an estimate would count towards pycocotools' area.
        each["keypoints"][9:15] = each["keypoints"][3:9]
    theirs = saved(tmp_path / "theirs.json", entries)
    truth = coco.COCO(saved(labels, content))
    evaluation = cocoeval.COCOeval(truth, truth.loadRes(str(theirs)), "keypoints")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    (result,) = json.loads(slempose("eval", "pose", labels, "--model", theirs, "--json").out)["results"]
    assert 0.05 < evaluation.stats[0] < 0.95
    assert [*result["whole_body"]["coco"].values()] == pytest.approx(100 * evaluation.stats)
    assert f" {100 * evaluation.stats[0]:.1f}" in slempose("eval", "pose", labels, "--model", theirs).out
