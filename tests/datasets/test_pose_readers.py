import json
import shutil

import numpy as np
import pytest

from slempose import FormatError, SlemposeWarning, read_pose_dataset
from slempose.datasets.pose.clip_boxes import read_clip_boxes
from slempose.pose.clips import clips_of, frames_of
from tests import pose_sets
from tests.pose_sets import POSE

ARMS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]
EXPECTED = np.array([POSE[name] for name in ARMS])
SAVED_AS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "title": lambda text: "labels of the first set\n" + text,
    "tabs": lambda text: "\n".join("\t".join(line.split()) for line in text.splitlines()),
    "semicolons": lambda text: "\n".join(";".join(line.split()) for line in text.splitlines()),
}


def rewrite(path, change):
    path.write_bytes(change(path.read_text()).encode())


def test_flic_counts_from_zero_and_turns_backs_round(tmp_path):
    flic = read_pose_dataset(pose_sets.flic(tmp_path))
    assert (flic.name, len(flic.train), len(flic.test)) == ("FLIC", 2, 3)
    for shift, example in enumerate([*flic.train, *flic.test]):
        assert example.image == tmp_path / f"images/film-{shift}.png"
        assert np.array_equal(example.points(ARMS), np.add(EXPECTED, (shift, 0)))
        assert np.array_equal(example.box, np.add(pose_sets.TORSO_BOX, (shift, 0, shift, 0)))
    assert flic.test[0].size(("left_shoulder", "right_hip")) == pose_sets.TORSO_SIZE


@pytest.mark.parametrize("saved_as", [None, *SAVED_AS])
def test_buffy_orders_the_ends_and_tests_on_detected_frames(tmp_path, saved_as):
    for path in pose_sets.buffy(tmp_path).glob("data/*.txt"):
        rewrite(path, SAVED_AS.get(saved_as, str))
    buffy = read_pose_dataset(tmp_path)
    assert [(e.group, e.frame) for e in buffy.test] == [("buffy_s5e2", 7)]
    assert len(buffy.train) == 2
    for example in (*buffy.train, *buffy.test):
        assert example.image.exists()
        assert np.array_equal(example.points(ARMS), EXPECTED)
        assert example.sticks["torso"] == ((60, 40), (60, 90))
    assert buffy.test[0].box == pytest.approx(pose_sets.TORSO_BOX, abs=1)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda text: text.replace("61.0 91.0", "61.0", 1), "line 2: expected 4 numbers"),
        (lambda text: text.replace("46.0", "forty", 1), "line 3: 'forty' is not a number"),
        (lambda text: text.rsplit("\n", 2)[0], "line 8: expected six sticks"),
    ],
)
def test_a_bad_stick_file_names_the_line(tmp_path, change, problem):
    rewrite(pose_sets.buffy(tmp_path) / "data/buffy_s5e2_sticks.txt", change)
    with pytest.raises(FormatError, match=f"buffy_s5e2_sticks.txt, {problem}"):
        read_pose_dataset(tmp_path)


def test_pascal_from_either_of_its_files(tmp_path):
    detected = read_pose_dataset(pose_sets.pascal(tmp_path))
    (tmp_path / "groundtruth_PASCAL.mat").unlink()
    (tmp_path / "data").mkdir()
    (tmp_path / "data/pascal_sticks.txt").write_text(pose_sets.stick_lines("2007_000001.jpg"))
    with pytest.warns(SlemposeWarning, match="boxes are made from the labels"):
        official = read_pose_dataset(tmp_path)
    assert (len(detected.train), len(detected.test), len(official.test)) == (0, 3, 1)
    for example in (*detected.test, *official.test):
        assert example.image.exists()
        assert np.array_equal(example.points(ARMS), EXPECTED)


@pytest.mark.parametrize("saved_as", [None, "byte-order mark", "crlf", "blank lines", "title"])
def test_jhmdb_names_sides_by_position_and_drops_joints_outside_the_frame(tmp_path, saved_as):
    rewrite(pose_sets.jhmdb(tmp_path) / "splits/wave_test_split1.txt", SAVED_AS.get(saved_as, str))
    jhmdb = read_pose_dataset(tmp_path)
    assert (len(jhmdb.train), clips_of(jhmdb.test)) == (6, [list(range(6)), list(range(6, 12))])
    for example in jhmdb.test:
        assert np.array_equal(example.points(ARMS), np.add(EXPECTED, (2 * example.frame, 0)))
        assert example.box[[0, 2]].mean() == pytest.approx(60 + 2 * example.frame)
        assert "left_ankle" not in example.joints
    assert [image.mean() for image in frames_of(jhmdb.test[2:5])] == pytest.approx([102, 103, 104], abs=1.5)


def test_coco_leaves_out_crowds_and_unlabelled_joints(tmp_path):
    coco = read_pose_dataset(pose_sets.coco(tmp_path))
    assert [example.image_id for example in coco.test] == [7, 7]
    assert coco.test[0].image == tmp_path / "val2017/000000000007.jpg"
    assert coco.test[0].joints == POSE
    assert clips_of(coco.test) == []


def test_coco_with_frames_and_tracks_is_video(tmp_path):
    path = pose_sets.coco(tmp_path) / "annotations/person_keypoints_val2017.json"
    content = json.loads(path.read_text())
    content["images"] = [{"id": i, "file_name": f"{i}.jpg", "video_id": 1, "frame_id": i} for i in range(5)]
    sightings = [(1, 4), (0, 4), (1, 5), (2, 5), (4, 5)]
    content["annotations"] = [
        content["annotations"][0] | {"image_id": i, "track_id": t} for i, t in sightings
    ]
    path.write_text(json.dumps(content))
    assert clips_of(read_pose_dataset(path).test) == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda content: content.pop("images"), "it lacks 'images'"),
        (lambda content: content["images"].pop(0), "image 7 is annotated, but not listed"),
        (lambda content: content["annotations"][1]["keypoints"].pop(), "annotation 2 has 50 values"),
        (lambda content: content["images"][1].update(id=7), "7.jpg and 0+9.jpg share the id 7"),
        (lambda content: content["images"][1].update(file_name=None), "image 9 has no file_name"),
        (
            lambda content: content["annotations"][1].update(keypoints=["n/a"]),
            "annotation 2 are not all numbers",
        ),
        (lambda content: content["annotations"].clear(), "no labelled keypoints"),
    ],
)
def test_a_bad_coco_file_names_the_entry(tmp_path, change, problem):
    path = pose_sets.coco(tmp_path) / "annotations/person_keypoints_val2017.json"
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    with pytest.raises(FormatError, match=problem):
        read_pose_dataset(tmp_path)


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (pose_sets.flic, "examples.mat"),
        (pose_sets.pascal, "groundtruth_PASCAL.mat"),
        (pose_sets.buffy, "groundtruth_Buffy_v2.1.mat"),
        (pose_sets.buffy, "data/buffy_s5e2_sticks.txt"),
        (pose_sets.coco, "annotations/person_keypoints_val2017.json"),
    ],
)
def test_random_damage_gives_labels_or_a_format_error(tmp_path, rng, make, labels):
    path = make(tmp_path) / labels
    sound, refused = path.read_bytes(), 0
    for _ in range(80):
        damaged = np.frombuffer(sound, np.uint8).copy()
        damaged[rng.integers(len(damaged), size=2)] = rng.integers(128, size=2)
        path.write_bytes(damaged.tobytes())
        try:
            read_pose_dataset(tmp_path)
        except FormatError as error:
            assert path.name in str(error)
            refused += 1
    assert refused


def test_what_is_no_data_set_is_named(tmp_path):
    with pytest.raises(FormatError, match="is not a pose data set"):
        read_pose_dataset(tmp_path)
    with pytest.raises(FileNotFoundError):
        read_pose_dataset(tmp_path / "absent")


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_boxes_for_each_frame(tmp_path, saved_as):
    path = tmp_path / "boxes.txt"
    path.write_bytes(SAVED_AS[saved_as]("1 2 30.5 40 nan nan nan nan\n5 6 70 80 1 1 9 9\n").encode())
    expected = [[[1, 2, 30.5, 40], [np.nan] * 4], [[5, 6, 70, 80], [1, 1, 9, 9]]]
    np.testing.assert_array_equal(read_clip_boxes(path), expected)


def test_a_header_orders_the_columns(tmp_path):
    (path := tmp_path / "boxes.csv").write_text("Clip 7,,,\n,,,\nY_min,X_min,Y_max,X_max\n2,1,40,30\n,,,\n")
    assert read_clip_boxes(path).tolist() == [[[1, 2, 30, 40]]]


def test_no_clip_changes_sides_silently(tmp_path):
    (split := pose_sets.jhmdb(tmp_path) / "splits/wave_test_split1.txt").write_text("a.avi 0\nc.avi 2")
    with pytest.warns(SlemposeWarning, match="the; second, which no split names"):
        assert not read_pose_dataset(tmp_path).train
    split.write_text("")
    with pytest.raises(FormatError, match="names no clip"):
        read_pose_dataset(tmp_path)


def test_videopose2_counts_from_one_and_may_lack_a_frame(tmp_path):
    for number in (107, 109, 113):
        pose_sets.picture(tmp_path / f"friends_1-{number:08d}.png")
    (path := tmp_path / "torsoboxes.txt").write_text("".join(f"  1 {i} 61 {i + 60}\n" for i in (1, 2, 3, 4)))
    boxes = read_clip_boxes(path, tmp_path)[:, 0]
    assert boxes[:, 1].tolist() == [0, 1, 3]
    assert boxes[0] == pytest.approx([5.5, 0, 54.5, 73.5], abs=0.1)
    path.write_text("1 1 50 50\n" * 5)
    with pytest.raises(FormatError, match="5 lines of boxes for the 3 frames"):
        read_clip_boxes(path, tmp_path)


@pytest.mark.parametrize(
    ("name", "counts"), [("buffy", (472, 235)), ("pascal", (0, 360)), ("jhmdb", (2362, 949))]
)
def test_the_real_splits(data, name, counts):
    dataset = read_pose_dataset(data / name)
    assert (len(dataset.train), len(dataset.test)) == counts


@pytest.mark.parametrize(
    ("train", "test"), [("larval_train", "larval_val"), ("latest", "Test2017"), ("val_train", "myValid")]
)
def test_only_whole_words_make_a_coco_file_the_test_split(tmp_path, train, test):
    content = json.loads(
        (pose_sets.coco(tmp_path / "set") / "annotations/person_keypoints_val2017.json").read_text()
    )
    (tmp_path / f"{train}.json").write_text(json.dumps(content))
    unseen = [content["annotations"][0] | {"image_id": 9}]
    (tmp_path / f"{test}.json").write_text(json.dumps(content | {"annotations": unseen}))
    (tmp_path / f"._{train}.json").write_bytes(b"\0\5\x16\7")  # as macOS leaves them on other disks
    dataset = read_pose_dataset(tmp_path)
    assert (len(dataset.train), len(dataset.test)) == (2, 1)


def test_roboflows_folders_make_the_split(tmp_path):
    labels = pose_sets.coco(tmp_path / "set") / "annotations/person_keypoints_val2017.json"
    for split in ("train", "valid"):
        shutil.copytree(tmp_path / "set/val2017", tmp_path / split)
        shutil.copy(labels, tmp_path / split / "_annotations.coco.json")
    dataset = read_pose_dataset(tmp_path)
    assert [each.image.parent.name for each in (*dataset.train, *dataset.test)] == ["train"] * 2 + [
        "valid"
    ] * 2
