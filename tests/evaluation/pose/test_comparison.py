import json
from dataclasses import replace

import numpy as np
import pytest

import slempose as sp
from slempose.evaluation.pose.predictions import Predictions
from slempose.evaluation.pose.result import PoseResult
from slempose.evaluation.pose.tables import tables
from slempose.pose.arms.halves import in_box
from slempose.pose.methods.mean_pose import MeanPose
from slempose.pose.skeleton import UPPER_BODY
from tests import pose_sets
from tests.pose_sets import POSE, TORSO_BOX, coco_keypoints, person

pytestmark = pytest.mark.filterwarnings("ignore:.*no test split")


def standing(wrist_error=0.0):
    """A model that knows the one pose of `pose_sets`, but for its left wrist."""
    points = np.array([POSE[name] for name in UPPER_BODY.names], float)
    points[UPPER_BODY.names.index("left_wrist"), 0] += wrist_error
    return MeanPose(in_box(points, TORSO_BOX))


def results_file(path, content):
    path.write_text(json.dumps(content))
    return path


def test_pascal_is_scored_on_generated_images(tmp_path):
    right, wrong = sp.evaluate_pose([standing(), standing(15)], pose_sets.pascal(tmp_path))
    assert (right.pcp("forearm", "strict").value, right.accuracy("wrist").value) == (100, 100)
    assert [wrong.pcp("forearm", kind).value for kind in ("strict", "loose", "public")] == [50, 100, 100]
    assert (wrong.accuracy("left_wrist").value, wrong.accuracy("wrist", threshold=32).value) == (0, 100)
    assert wrong.mean_error("wrist").value == pytest.approx(7.5, abs=0.5)


def test_with_the_detector_a_missed_person_is_wrong(tmp_path):
    model = standing()
    # The pictures' shades are 100, 150 and 200.
    finds = {100: [TORSO_BOX + 60, np.add(TORSO_BOX, (2, 0, 2, 0))], 150: [TORSO_BOX + 30], 200: []}
    model.locate = lambda image: sp.Detections(
        boxes := np.reshape(finds[image.max()], (-1, 4)), np.ones(len(boxes))
    )
    (result,) = sp.evaluate_pose(model, pose_sets.flic(tmp_path), detect=True)
    assert (result.found, result.accuracy("elbow").value) == pytest.approx((100 / 3, 100 / 3))
    assert result.mean_error("elbow").value == pytest.approx(0)


@pytest.mark.parametrize(("apart", "found"), [(1, 100), (30, 50)])
def test_one_detection_serves_two_records_only_if_they_are_of_one_person(tmp_path, apart, found):
    model, flic = standing(), sp.read_pose_dataset(pose_sets.flic(tmp_path))
    first = flic.test[0]
    model.locate = lambda image: sp.Detections(first.box[None], np.ones(1))
    joints = {name: (x + apart, y) for name, (x, y) in first.joints.items()}
    twice = replace(flic, test=[first, replace(first, joints=joints, box=first.box + 2)])
    assert sp.evaluate_pose(model, twice, detect=True)[0].found == found


def test_on_whole_pictures_a_model_also_meets_those_without_people(tmp_path):
    people = {
        "near.png": [pose_sets.whole_person()],
        "far.png": [pose_sets.whole_person(90)],
        "empty.png": [],
    }
    for name in people:
        pose_sets.picture(tmp_path / name)
    model = standing()
    always = model.predict(tmp_path / "near.png", boxes=[TORSO_BOX])
    model.predict = lambda image, boxes: always
    (result,) = sp.evaluate_pose(model, pose_sets.coco_file(tmp_path / "a.json", people), detect=True)
    assert (result.found, result.accuracy("wrist").value) == (50, 50)
    assert (result.whole_body.limb_accuracy().value, result.whole_body.false_alarms().value) == (25, 100)


def test_intervals_are_as_wide_as_the_binomial_ones(tmp_path):
    example = sp.read_pose_dataset(pose_sets.flic(tmp_path)).test[0]
    keypoints = np.tile(example.points(UPPER_BODY.names), (400, 1, 1))
    keypoints[::2] += 100
    confidence = np.full((400, 7), 0.8)
    result = PoseResult(Predictions.from_joints("half", keypoints, confidence), [example] * 400)
    assert result.accuracy("wrist") == pytest.approx((50, 45.1, 54.9), abs=0.6)
    assert result.calibration_error() == pytest.approx(30)


def test_one_clip_gives_no_interval(tmp_path):
    jhmdb = sp.read_pose_dataset(pose_sets.jhmdb(tmp_path))
    [result] = sp.evaluate_pose(standing(), replace(jhmdb, test=jhmdb.test[:6]))
    np.testing.assert_equal(tuple(result.accuracy("wrist")), (100, np.nan, np.nan))
    json.dumps(result.to_dict(), allow_nan=False)
    assert not any("nan" in cell for table in tables([result]) for row in table.rows for cell in row)
    sp.plot_pose([result], tmp_path / "plots")


def test_video_is_resampled_by_clip_and_measures_jitter(tmp_path):
    jhmdb = sp.read_pose_dataset(pose_sets.jhmdb(tmp_path))
    keypoints = np.array([example.points(UPPER_BODY.names) for example in jhmdb.test])
    keypoints[6:, :, 1] += 30
    keypoints[::2, :, 1] += 1
    jittery = Predictions.from_joints("jittery", keypoints, np.ones((12, 7)))
    result, steady = sp.evaluate_pose([jittery, standing()], jhmdb)
    assert result.accuracy("wrist") == (50, 0, 100)
    assert result.acceleration_error("wrist").value == pytest.approx(100 * 2 / pose_sets.TORSO_SIZE)
    assert steady.acceleration_error("wrist").value == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("image_id", [7, "7", "000000000007.jpg"])
def test_other_tools_predictions_go_to_the_nearest_subject(tmp_path, image_id):
    entries = [
        {"image_id": image_id, "category_id": 1, "keypoints": coco_keypoints(joints, 0.9), "score": 1}
        for joints in (person(300), person(73), person(-1))
    ]
    (result,) = sp.evaluate_pose(results_file(tmp_path / "theirs.json", entries), pose_sets.coco(tmp_path))
    assert result.pixel_errors.mean(axis=1).tolist() == [1, 3]
    assert (result.confidence == 0.9).all()


def test_other_tools_predictions_of_any_skeleton(tmp_path):
    def mouse(x):
        return {"image_id": 1, "category_id": 1, "keypoints": [x, 10, 2, x, 110, 2]}

    labels = {"images": [{"id": 1, "file_name": "cage.png"}], "annotations": [mouse(0), mouse(300)]}
    labels["categories"] = [{"id": 1, "keypoints": ["snout", "tail"]}]
    theirs = results_file(tmp_path / "theirs.json", [mouse(320), mouse(5)])
    (result,) = sp.evaluate_pose(theirs, results_file(tmp_path / "mice.json", labels))
    assert result.errors.tolist() == [[10, 10], [40, 40]]
    assert result.to_dict()["joints"]["tail"]["accuracy"]["value"] == 50


def test_predictions_may_name_their_pictures(tmp_path):
    entries = [
        {"image_id": f"C:\\flic\\film-{i}.jpg", "keypoints": coco_keypoints(person(i))} for i in (2, 3)
    ]
    (result,) = sp.evaluate_pose(results_file(tmp_path / "theirs.json", entries), pose_sets.flic(tmp_path))
    assert result.accuracy("wrist").value == pytest.approx(200 / 3)
    assert result.calibration_error() is None


def test_an_empty_result_scores_zero_and_a_foreign_one_is_refused(tmp_path):
    flic = pose_sets.flic(tmp_path)
    (result,) = sp.evaluate_pose(results_file(tmp_path / "none.json", []), flic)
    assert (result.found, result.accuracy("wrist").value, result.pcp("forearm", "public").value) == (0, 0, 0)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["joints"]["wrist"]["mean_error"] is None
    foreign = results_file(tmp_path / "other.json", [{"image_id": 5, "keypoints": coco_keypoints(POSE)}])
    with pytest.raises(sp.FormatError, match="pictures that the labels lack, such as '5'"):
        sp.evaluate_pose(foreign, flic)


@pytest.mark.parametrize("ending", ["coco.json", "json", "csv"])
@pytest.mark.parametrize("make", [pose_sets.flic, pose_sets.jhmdb])
def test_our_own_export_scores_as_the_model_does(tmp_path, make, ending):
    dataset, model = sp.read_pose_dataset(make(tmp_path)), standing(15)
    results = [
        replace(
            model.predict(np.zeros((120, 160)), boxes=e.box),
            source=str(e.image),
            frame=e.frame if e.track_id == 0 else None,
        )
        for e in dataset.test
    ]
    sp.write_poses(tmp_path / f"ours.{ending}", results)
    direct, exported = sp.evaluate_pose([model, tmp_path / f"ours.{ending}"], dataset)
    np.testing.assert_allclose(exported.pixel_errors, direct.pixel_errors, atol=0.01)


def test_the_command_prints_tables_and_draws_plots(tmp_path, slempose):
    flic, odd_name = pose_sets.flic(tmp_path), tmp_path / "_costs $5^$.model"
    standing(15).save(odd_name)
    done = slempose(
        "eval", "pose", flic, "--model", "mean-pose", "--model", odd_name, "--plots", tmp_path / "p"
    )
    assert (done.status, done.err) == (0, "")
    assert f"{odd_name}  100.0 ±0.0  100.0 ±0.0  100.0 ±0.0  50.0 ±0.0" in done.out
    assert {path.stem for path in (tmp_path / "p").iterdir()} == {
        *("curves", "pixel-curves", "time", "reliability", "worst-mean-pose", "worst-_costs_5_")
    }
    (result,) = json.loads(slempose("eval", "pose", flic, "--model", odd_name, "--json").out)["results"]
    assert result["joints"]["wrist"]["curve"] == [50] * 20


def test_a_missing_picture_is_named(tmp_path, slempose):
    (pose_sets.pascal(tmp_path) / "images/2007_000001.jpg").unlink()
    done = slempose("eval", "pose", tmp_path, "--model", "mean-pose")
    assert done.status == 1
    assert "2007_000001.jpg: No such file" in done.err


def test_stats(tmp_path, slempose):
    done = slempose("stats", pose_sets.flic(tmp_path), "--json", "--plots", tmp_path / "plots")
    counts = json.loads(done.out)
    assert (counts["train"]["subjects"], counts["test"]["joints"]["nose"], counts["test"]["groups"]) == (
        2,
        3,
        2,
    )
    assert sp.read_image(tmp_path / "plots/average.png")[120, 160].tolist() == [100] * 3
    assert sp.read_image(tmp_path / "plots/joints.png").std() > 0
    assert "subjects          2      3" in slempose("stats", tmp_path).out


def test_stats_plots_any_skeletons_own_joints(tmp_path):
    pose_sets.picture(tmp_path / "a.png")
    (labels := tmp_path / "mice.csv").write_text(
        "bodyparts,snout,snout,tail,tail\ncoords,x,y,x,y\na.png,80,30,80,90"
    )
    scatter, average = map(sp.read_image, sp.plot_dataset(labels, tmp_path / "plots"))
    halves = np.array_split(np.ptp(scatter, axis=2) > 50, 2, axis=1)  # Only the dots have a colour.
    snout, tail = (np.argwhere(half)[:, 0].min() for half in halves)
    assert snout + 100 < tail
    assert (average == 128).all()


def test_own_labels_without_hips_and_our_list_of_results(tmp_path, slempose):
    names, keypoints = UPPER_BODY.names, [value for name in UPPER_BODY.names for value in (*POSE[name], 2)]
    labels = {"images": [{"id": i, "file_name": f"im{i}.png"} for i in range(3)]}
    labels |= {
        "categories": [{"id": 1, "keypoints": names}],
        "annotations": [{"image_id": 0, "category_id": 1, "keypoints": keypoints}],
    }
    labels = results_file(tmp_path / "labels.json", labels)
    for image in range(3):
        pose_sets.picture(tmp_path / f"im{image}.png")
    standing().save(tmp_path / "a.model")
    command = ("pose", tmp_path, "--model", tmp_path / "a.model", "--box", "46,40,74,82", "--out")
    out = tmp_path / "out.coco-results.json"
    assert "given ids by counting" in slempose(*command, out).err
    with pytest.warns(sp.SlemposeWarning, match="no test split"):
        assert sp.evaluate_pose(out, labels)[0].accuracy("wrist").value == 100
    assert slempose(*command, out, "--ids-from", labels).err == ""
    assert [entry["image_id"] for entry in json.loads(out.read_text())] == [0, 1, 2]
    pose_sets.picture(tmp_path / "other.png")
    assert "lists no picture named" in slempose(*command, out, "--ids-from", labels).err
