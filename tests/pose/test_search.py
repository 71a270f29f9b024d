import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.io.video import VideoWriter
from slempose.pose.locators import Detections
from slempose.pose.skeleton import COCO_JOINTS, UPPER_BODY
from slempose.search import pose_descriptor
from slempose.search.pose_descriptor import PoseEmbedding
from slempose.search.pose_stages import POSE_STAGES

# In the order of UPPER_BODY.names.
ARMS_DOWN = np.array([[0, -20], [20, 0], [25, 33], [25, 58], [-20, 0], [-25, 33], [-25, 58]], float)
LEFT_UP = np.array([[0, -20], [20, 0], [50, -12], [52, -37], [-20, 0], [-25, 33], [-25, 58]], float)
BOTH_UP = np.array([[0, -20], [20, 0], [50, -12], [52, -37], [-20, 0], [-50, -12], [-52, -37]], float)
RIGHT_UP = LEFT_UP[UPPER_BODY.mirror_order] * [-1, 1]


def describe(*poses, confidence=1.0, skeleton=UPPER_BODY):
    points = np.array(poses)
    return PoseEmbedding.for_skeleton(skeleton).vectors(points, np.broadcast_to(confidence, points.shape[:2]))


@pytest.fixture
def index(tmp_path):
    vectors = describe(ARMS_DOWN, LEFT_UP, BOTH_UP)
    return sp.Index.create(
        tmp_path / "i", vectors=vectors, ids=["down", "left", "both"], descriptor="pose:mean-pose"
    )


def test_position_and_size_are_ignored_for_any_skeleton():
    chain = sp.Skeleton(names=tuple("abcdefg"), parents=(-1, 0, 1, 2, 3, 4, 5), size_joints=("a", "g"))
    for skeleton in (UPPER_BODY, chain):
        same, moved, other = describe(LEFT_UP, 7 * LEFT_UP + [300, -50], ARMS_DOWN, skeleton=skeleton)
        np.testing.assert_allclose(same, moved, atol=1e-6)
        assert same @ other < 0.9


def test_a_doubtful_joint_counts_for_less():
    wrong_wrist = ARMS_DOWN.copy()
    wrong_wrist[3] = [30, 9]
    right = describe(ARMS_DOWN)[0]
    costs = []
    for doubt in (1, 0.1, 0):
        confidence = np.where(np.arange(7) == 3, doubt, 1)
        costs.append(np.subtract(*describe(ARMS_DOWN, wrong_wrist, confidence=confidence) @ right))
    assert costs[0] > costs[1] > costs[2] == 0


def test_skeletons_whole_partial_and_mirrored(index):
    assert index.search(pose=3 * LEFT_UP + 100)[0].score == pytest.approx(1)
    assert index.search(pose=RIGHT_UP)[0].score < 0.95
    best = index.search(pose=RIGHT_UP, mirror=True)
    assert (best[0].id, best[0].score, len(best)) == ("left", pytest.approx(1), 3)
    left_arm_only = {name: LEFT_UP[i] for i, name in enumerate(UPPER_BODY.names) if i < 5}
    first, second, third = index.search(pose=left_arm_only)
    assert (third.id, first.score, second.score) == ("down", *[pytest.approx(1, abs=1e-3)] * 2)


def test_an_upper_body_finds_the_same_arms_whatever_the_legs_do(tmp_path):
    skeleton = sp.Skeleton(names=COCO_JOINTS, parents=(-1, *[0] * 16))

    def body(arms, knee=None):
        joints = dict(zip(UPPER_BODY.names, arms, strict=True)) | {
            "left_hip": (14, 55),
            "right_hip": (-14, 55),
        }
        if knee:
            for side, sign in (("left", 1), ("right", -1)):
                joints |= {
                    f"{side}_knee": (sign * knee[0], knee[1]),
                    f"{side}_ankle": (sign * knee[0], knee[1] + 40),
                }
        return [joints.get(name, (np.nan, np.nan)) for name in COCO_JOINTS]

    nearly = LEFT_UP + np.where(np.arange(7) == 3, 12, 0)[:, None]
    standing, squatting = (14, 100), (50, 60)
    bodies = [body(LEFT_UP, standing), body(LEFT_UP, squatting), body(nearly), body(ARMS_DOWN, squatting)]
    index = sp.Index.create(tmp_path / "i", vectors=describe(*bodies, skeleton=skeleton))
    upper, whole = (
        {hit.id: hit.score for hit in index.search(vector=query, stages=POSE_STAGES)}
        for query in describe(body(LEFT_UP), bodies[1], skeleton=skeleton)
    )
    assert (upper[0], upper[1], whole[1]) == pytest.approx((1, 1, 1), abs=1e-5)
    assert upper[3] < upper[2] < 0.999
    assert max(whole[0], whole[2], whole[3]) < 0.95


def test_a_hidden_joint_is_not_compared(index):
    poses = sp.load_model("mean-pose").predict(np.zeros((200, 200, 3), np.uint8), boxes=[80, 60, 120, 120])
    right_arm_hidden = np.arange(7)[None] < 5.0
    poses = replace(
        poses, keypoints=LEFT_UP[None] + 100, confidence=np.ones((1, 7)), visible=1.0 * right_arm_hidden
    )
    assert [hit.score for hit in index.search(pose=poses, k=2)] == pytest.approx([1, 1], abs=1e-3)
    stored = index.snapshot().encoder.describer.vectors_of(poses)
    np.testing.assert_array_equal(stored.reshape(1, 7, 4).any(axis=2), right_arm_hidden)


def test_an_index_keeps_its_descriptors_constants(index, monkeypatch):
    before = index.search(pose=LEFT_UP + np.eye(7, 2) * 9)
    monkeypatch.setattr(pose_descriptor, "_FREQUENCY", 3.0)
    assert sp.Index.open(index.path).search(pose=LEFT_UP + np.eye(7, 2) * 9) == before
    assert not np.allclose(describe(LEFT_UP), index.snapshot().columns["vectors"][1], atol=0.01)


@pytest.mark.parametrize(
    ("pose", "message"),
    [
        (ARMS_DOWN[:5], "for the joints nose"),
        ({"left_wirst": [0, 0]}, "no joint 'left_wirst'"),
        ("text", "for the joints nose"),
        ({"left_shoulder": [0, 0], "left_elbow": [0, 9]}, "needs left_shoulder and right_shoulder"),
        (np.zeros((7, 2)), "no size"),
        ({"nose": [0, 0, -1]}, "negative confidence"),
    ],
)
def test_unusable_skeletons_are_refused(index, pose, message):
    with pytest.raises(sp.InputError, match=message):
        index.search(pose=pose)


def test_the_command_reads_skeletons_and_saved_poses(slempose, index, tmp_path):
    (typed := tmp_path / "typed.json").write_text(
        json.dumps(dict(zip(UPPER_BODY.names, BOTH_UP.tolist(), strict=True)))
    )
    assert json.loads(slempose("search", index.path, typed, "--json").out)["hits"][0]["id"] == "both"
    poses = sp.load_model("mean-pose").predict(np.zeros((200, 200, 3), np.uint8), boxes=[80, 60, 120, 120])
    expected = [hit.score for hit in index.search(pose=poses)]
    for saved in (tmp_path / "saved.json", tmp_path / "saved.jsonl"):
        sp.write_poses(saved, [poses.select([]), poses])
        hits = json.loads(slempose("search", index.path, saved, "--json").out)["hits"]
        assert [hit["score"] for hit in hits] == pytest.approx(expected, abs=1e-3)
    typed.write_text("[]")
    assert "holds no pose" in slempose("search", index.path, typed).err


def test_every_person_of_a_folder_and_its_videos_is_an_entry(slempose, tmp_path, monkeypatch):
    boxes = np.array([[40.0, 50, 70, 95], [130, 40, 170, 100]])

    def locate(_model, image):
        count = round(image.mean() / 100)
        return Detections(boxes[:count], np.array([0.9, 0.8])[:count])

    monkeypatch.setattr(sp.PoseModel, "locate", locate)
    (folder := tmp_path / "people").mkdir()
    nobody, one, two = (np.full((160, 220, 3), 100 * count, np.uint8) for count in range(3))
    Image.fromarray(nobody).save(folder / "nobody.png")
    Image.fromarray(two).save(folder / "two.png")
    with VideoWriter(folder / "clip.avi", 5) as writer:
        for frame in (one, nobody, two):
            writer.write(frame)
    arguments = "index", folder, tmp_path / "index", "--descriptor", "pose:mean-pose"
    assert "5 entries: 3 added" in slempose(*arguments).out
    assert "3 unchanged" in slempose(*arguments).out
    index = sp.Index.open(tmp_path / "index")
    assert index.ids == ["two.png#0", "two.png#1", "clip.avi@0#0", "clip.avi@2#0", "clip.avi@2#1"]
    assert index["clip.avi@2#1"] == sp.Hit(
        id="clip.avi@2#1", score=1, path=folder / "clip.avi", frame=2, time=0.4, box=(130, 40, 170, 100)
    )
    found = slempose("search", index.path, folder / "two.png", "--sheet", tmp_path / "sheet.png")
    assert found.out.split()[:5] == ["rank", "score", "id", "frame", "box"]
    assert "nobody was found" in slempose("search", index.path, folder / "nobody.png").err
    assert len(index.search(nobody, box=boxes[0])) == 5
