import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import slempose as sp
from slempose.export import EXPORTERS
from slempose.pose.skeleton import COCO_JOINTS
from tests import pose_sets
from tests.pose_sets import POSE, TORSO_BOX

BLANK = np.zeros((120, 160, 3), np.uint8)
SUFFIXES = ["json", "jsonl", "csv", "coco.json"]


@pytest.fixture
def poses():
    found = sp.load_model("mean-pose").predict(BLANK, boxes=[TORSO_BOX])
    keypoints = np.array([[POSE[name] for name in found.names]], float)
    keypoints[0, found.names.index("right_wrist")] = np.nan
    return replace(found, keypoints=keypoints, source="000000000007.jpg")


def frames_in(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".csv":
        return sorted({int(row["frame"]) for row in csv.DictReader(text.splitlines())})
    content = list(map(json.loads, text.splitlines())) if path.suffix == ".jsonl" else json.loads(text)
    return [entry["frame"] for entry in (content["images"] if "coco" in path.name else content)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_empty_frames_are_kept_under_their_source_number(tmp_path, poses, suffix):
    results = [replace(poses.select([0] * count), frame=3 * i) for i, count in enumerate([0, 2, 0, 1])]
    assert results[0].keypoints.shape == (0, 7, 2)
    path = tmp_path / f"out.{suffix}"
    assert sp.write_poses(path, results) == 4
    assert frames_in(path) == [0, 3, 6, 9]
    assert "NaN" not in path.read_text()
    sp.write_poses(path, [])
    assert frames_in(path) == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_ctrl_c_leaves_a_valid_file_but_never_in_place_of_an_earlier_one(tmp_path, poses, suffix):
    def failing(count, error):
        yield from (replace(poses, frame=frame) for frame in range(count))
        raise error

    path = tmp_path / f"out.{suffix}"
    for count, error in ((2, KeyboardInterrupt), (5, OSError), (1, KeyboardInterrupt)):
        with pytest.raises(error):
            sp.write_poses(path, failing(count, error))
        assert frames_in(path) == [0, 1]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "written"),
    [('é, "a b"\n.jpg', 'é, "a b"\n.jpg'), ("=1+1.jpg", "./=1+1.jpg"), ("\udce9", "\\udce9")],
)
def test_file_names_stay_text(tmp_path, poses, name, written):
    for suffix in ("csv", "json"):
        sp.write_poses(tmp_path / f"out.{suffix}", [replace(poses, source=name)])
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        rows = {row["joint"]: row for row in csv.DictReader(file)}
    assert (rows["nose"]["source"], rows["nose"]["x"], rows["right_wrist"]["x"]) == (written, "60.0", "")
    assert json.loads((tmp_path / "out.json").read_bytes())[0]["source"] == name


@pytest.mark.parametrize("file_format", ["coco", "coco-results"])
def test_pycocotools_loads_and_scores_the_export(tmp_path, poses, file_format):
    truth = COCO(pose_sets.coco(tmp_path) / "annotations/person_keypoints_val2017.json")
    truth.dataset["info"] = {}
    sp.write_poses(path := tmp_path / "out.json", [poses], file_format=file_format)
    results = truth.loadRes(COCO(path).dataset["annotations"] if file_format == "coco" else str(path))
    assert file_format != "coco" or COCO(path).dataset["info"]
    slots = dict(zip(COCO_JOINTS, np.reshape(results.anns[1]["keypoints"], (17, 3)).tolist(), strict=True))
    assert slots["left_elbow"] == [82, 62, 2]
    assert slots["left_knee"] == slots["right_wrist"] == [0, 0, 0]
    evaluation = COCOeval(truth, results, "keypoints")
    evaluation.evaluate()
    assert evaluation.ious[7, 1][0, 0] == pytest.approx(6 / len(POSE), abs=0.01)


@pytest.fixture
def mouse(poses):
    names, links = ("snout", "back", "tail"), (("back", "snout"), ("back", "tail"))
    keypoints = np.array([[[10.0, 20], [30, 40], [50, 60]]])
    sure = np.ones((1, 3))
    return replace(poses, names=names, links=links, keypoints=keypoints, confidence=sure, visible=sure)


def test_a_coco_export_keeps_the_skeletons_links(tmp_path, poses, mouse):
    for result in (poses, mouse):
        sp.write_poses(path := tmp_path / "out.coco.json", result)
        assert sp.read_pose_dataset(path).labelling.links == result.links != ()
    with pytest.raises(sp.InputError, match="one skeleton"):
        sp.write_poses(path, [poses, mouse])


def test_results_take_the_category_and_the_order_of_the_labels(tmp_path, poses, mouse):
    categories = [
        {"id": 1, "name": "cage"},
        {"id": 4, "name": "mouse", "keypoints": ["tail", "paw", "snout"]},
    ]
    labels = {"images": [{"id": 3, "file_name": mouse.source}], "categories": categories}
    (path := tmp_path / "labels.json").write_text(json.dumps(labels))
    sp.write_poses(out := tmp_path / "out.coco-results.json", mouse, ids_from=path)
    (entry,) = json.loads(out.read_text())
    assert (entry["image_id"], entry["category_id"]) == (3, 4)
    assert entry["keypoints"] == [50, 60, 2, 0, 0, 0, 10, 20, 2]
    with pytest.raises(sp.InputError, match="none of the model's joints"):
        sp.write_poses(out, poses, ids_from=path)


def test_an_exporter_is_added_without_touching_another_file(tmp_path, poses, slempose, monkeypatch):
    class Counts(sp.Exporter):
        ending = ".counts"

        def add(self, poses):
            self.file.write(b"%d\n" % len(poses))

    sp.write_poses(tmp_path / "a.txt", [poses, poses.select([])], file_format=Counts)
    assert (tmp_path / "a.txt").read_text() == "1\n0\n"
    monkeypatch.setitem(EXPORTERS, "counts", Counts)
    pose_sets.picture(photo := tmp_path / "a.png")
    slempose("pose", photo, "--model", "mean-pose", "--box", "9,9,50,60", "--out", tmp_path / "a.counts")
    assert (tmp_path / "a.counts").read_text() == "1\n"


def test_an_unknown_format_lists_the_known(tmp_path, poses):
    with pytest.raises(sp.InputError, match=r"use \.json, \.jsonl"):
        sp.write_poses(tmp_path / "out.xlsx", [poses])


def test_drawing_leaves_the_picture_alone_and_colours_the_sides(poses):
    drawn = sp.draw_poses(BLANK, replace(poses, confidence=np.ones((1, 7))))
    assert not BLANK.any()
    (red, _, blue), (other_red, _, other_blue) = drawn[62, 82], drawn[62, 38]
    assert red > blue
    assert other_blue > other_red
    assert not sp.draw_poses(BLANK, poses.select([])).any()
