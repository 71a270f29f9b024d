import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import slempose as sp
from slempose.io.video import VideoWriter
from slempose.jobs.suggest import suggest_frames
from slempose.pose.methods.mean_pose import MeanPose

SHADES = [20] * 12 + [120] + [20] * 6 + [230] * 11


@pytest.fixture
def clip(tmp_path):
    with VideoWriter(tmp_path / "day 1.mp4", 25) as writer:
        for shade in SHADES:
            writer.write(np.full((48, 64, 3), shade, np.uint8))
    return tmp_path / "day 1.mp4"


class BlindInTheLight(sp.Locator):
    def locate(self, image):
        count = int(image.mean() < 200)
        return sp.Detections(np.array([[10.0, 5, 40, 45]] * count).reshape(-1, 4), np.ones(count))


def test_varied_frames_come_first_and_none_comes_twice(clip, slempose, tmp_path):
    arguments = (
        "suggest",
        clip,
        "--out",
        tmp_path / "project",
        "--count",
        3,
        "--joint",
        "no",
        "--joint",
        "a: b",
        "--json",
    )
    [first] = json.loads(slempose(*arguments).out)
    assert sorted(SHADES[number] for number in first["frames"]) == [20, 120, 230]
    assert abs(sp.read_image(Path(first["folder"], "img12.png")).mean() - 120) < 3
    assert yaml.safe_load((tmp_path / "project/config.yaml").read_text())["bodyparts"] == ["no", "a: b"]

    (labels := Path(first["folder"], "CollectedData_Ann.csv")).write_text("mine")
    (tmp_path / "project/config.yaml").write_text("mine")
    [second] = json.loads(slempose(*arguments).out)
    assert len(second["frames"]) == 3 and not set(second["frames"]) & set(first["frames"])
    assert labels.read_text() == (tmp_path / "project/config.yaml").read_text() == "mine"


def test_a_model_picks_the_frames_that_it_doubts_and_fills_in_its_guesses(clip, tmp_path):
    pandas = pytest.importorskip("pandas")
    model = sp.load_model("mean-pose").with_locator(BlindInTheLight())
    [doubted] = suggest_frames([clip], tmp_path, count=2, model=model)
    assert [SHADES[number] for number in doubted.frames] == [230, 230]

    [rest] = suggest_frames([clip], tmp_path, count=99, model=model)
    assert (doubted.guesses.name, rest.guesses.name) == ("machinelabels-iter0.h5", "machinelabels-iter1.h5")
    table = pandas.read_hdf(rest.guesses)
    assert len(table) == 28 and table.index[0] == "labeled-data/day 1/img00.png"
    assert table.columns.names == ["scorer", "bodyparts", "coords"]
    expected = model.predict(tmp_path / table.index[0]).keypoints[0]
    np.testing.assert_allclose(table.iloc[0].to_numpy().reshape(-1, 3)[:, :2], expected, atol=0.01)
    with pytest.raises(sp.InputError, match="has no frame that is not yet in"):
        suggest_frames([clip], tmp_path, model=model)


def test_a_model_for_another_skeleton_is_refused_before_any_work(clip, tmp_path):
    pytest.importorskip("tables")
    (tmp_path / "config.yaml").write_text("bodyparts: [snout, tail]")
    with pytest.raises(sp.InputError, match="another skeleton"):
        suggest_frames([clip], tmp_path, model=MeanPose(np.zeros((7, 2))))
    assert not (tmp_path / "labeled-data").exists()


def test_a_bad_video_is_reported_and_the_rest_go_on(clip, slempose, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    finished = slempose("suggest", tmp_path / "bad.mp4", clip, "--out", tmp_path / "project")
    assert finished.status == 1 and "bad.mp4" in finished.err
    assert len(list((tmp_path / "project/labeled-data/day 1").iterdir())) == 20
