import json

import pytest

from slempose import read_pose_dataset
from slempose.cli import main
from slempose.io.images import write_image
from slempose.io.outputs import MARK
from slempose.io.video import Video, VideoWriter
from slempose.pose.clips import clips_of
from tests.actors import RED, Spotter, frame


@pytest.fixture
def model(monkeypatch):
    spotter = Spotter()
    monkeypatch.setattr("slempose.cli.track.load_model", lambda _: spotter)
    return spotter


def clip(path, length=12):
    with VideoWriter(path, 10) as writer:
        for t in range(length):
            writer.write(frame({RED: 20 + 2 * t} if t >= 4 else {}))
    return path


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_records_and_an_annotated_video(tmp_path, slempose, model):
    out, drawn = tmp_path / "out.jsonl", tmp_path / "drawn.mp4"
    done = slempose("track", clip(tmp_path / "a.mkv"), "--out", out, "--draw", drawn, "--step", 2, "--json")
    assert json.loads(done.out) == [
        {"source": str(tmp_path / "a.mkv"), "frames": 6, "empty_frames": 2, "tracks": 1}
    ]
    found = [(record["frame"], record["time"], len(record["subjects"])) for record in records(out)]
    assert found == [(t, t / 10, t >= 4) for t in range(0, 12, 2)]
    assert (Video(drawn).fps, len(list(Video(drawn).frames()))) == (5, 6)
    assert {path.name for path in tmp_path.iterdir()} == {"a.mkv", "out.jsonl", "drawn.mp4"}


def test_ctrl_c_leaves_valid_output_and_the_next_run_resumes(tmp_path, slempose, model):
    def interrupt(image, box):
        if model.estimates == 30:
            raise KeyboardInterrupt
        return Spotter.estimate(model, image, box)

    out, drawn = tmp_path / "out.json", tmp_path / "drawn.avi"
    command = ("track", clip(tmp_path / "a.mkv", 40), "--out", out, "--draw", drawn, "--threads", 1)
    model.estimate = interrupt
    assert slempose(*command).status == 130
    assert len(json.loads(out.read_text())) == len(list(Video(drawn).frames())) == 34
    del model.estimate
    assert slempose(*command).status == 0
    assert len(json.loads(out.read_text())) == len(list(Video(drawn).frames())) == 40
    assert model.estimates < 42


def test_a_bad_video_is_reported_and_the_rest_go_on(tmp_path, slempose, model):
    (tmp_path / "a.mp4").touch()
    clip(tmp_path / "b.MKV")
    done = slempose("track", tmp_path, "--out", tmp_path / "results")
    assert done.status == 1
    assert "a.mp4 is not a video" in done.err
    assert [(path.name, len(records(path))) for path in (tmp_path / "results").iterdir()] == [("b.jsonl", 12)]


def test_opencv_adds_no_line_of_its_own(tmp_path, model, capfd):
    (path := tmp_path / "a.mp4").write_text("no video")
    assert main(["track", str(path)]) == 1
    assert capfd.readouterr().err == f"slempose: error: {path} is not a video, or is too damaged to open\n"


def test_a_folder_of_frames_with_a_file_of_boxes(tmp_path, slempose, model):
    for t in range(3):
        write_image(tmp_path / f"{t}.png", frame({}))
    (boxes := tmp_path / "boxes.csv").write_text("x1,y1,x2,y2\n1,5,21,35\n2,5,22,35\n3,5,23,35\n")
    assert "add --frames" in slempose("track", tmp_path).err
    slempose(
        "track", tmp_path, "--frames", "--boxes", boxes, "--fps", 2, "--out", out := tmp_path / "out.jsonl"
    )
    assert [(r["time"], r["subjects"][0]["box"][0]) for r in records(out)] == [(0, 1), (0.5, 2), (1, 3)]


def test_a_line_of_boxes_too_many_gets_a_warning(tmp_path, slempose, model):
    command = ("track", clip(tmp_path / "a.mkv"), "--stop", 2, "--boxes", boxes := tmp_path / "boxes.csv")
    boxes.write_text("1,5,21,35\n" * 12)
    assert slempose(*command).err == ""
    boxes.write_text("0,1,2,3\n" + "1,5,21,35\n" * 12)  # A data frame's header.
    assert "boxes for 13 frames, but the video has 12" in slempose(*command).err


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--draw", "out.mp4", "--codec", "zzzz"], "its usual one is libx264"),
        (["--draw", "a.mkv"], "would replace"),
        (["--out", "absent/out.csv"], "there is no folder"),
        (["--out", "out.xlsx"], "names no format"),
        (["--start", "500", "--out", "out.csv"], "no readable frame from 500 on"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(tmp_path, slempose, model, monkeypatch, arguments, problem):
    monkeypatch.chdir(tmp_path)
    done = slempose("track", clip(tmp_path / "a.mkv"), *arguments)
    assert done.status == 1
    assert problem in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["a.mkv"]


def test_a_skipped_frame_makes_the_status_one(tmp_path, slempose, model):
    write_image(tmp_path / "0.png", frame({}))
    (tmp_path / "1.png").touch()
    done = slempose("track", tmp_path, "--frames", "--out", out := tmp_path / "out.jsonl")
    assert (done.status, len(records(out))) == (1, 1)
    assert "skipped: frame 1" in done.err


def test_a_failed_run_destroys_nothing(tmp_path, slempose, model):
    (boxes := tmp_path / "boxes.csv").write_text("1,5,21,35\n" * 11)
    (drawn := tmp_path / "drawn.avi").write_text(MARK)
    command = ("track", clip(tmp_path / "a.mkv"), "--boxes", boxes)
    warning, error = slempose(*command, "--draw", drawn).err.splitlines()
    assert "goes on to frame 11" in warning
    assert "none for frame 11" in error
    assert "would replace" in slempose(*command, "--out", boxes).err
    assert (drawn.read_text(), boxes.read_text()) == (MARK, "1,5,21,35\n" * 11)


def test_the_coco_export_of_a_folder_is_labelled_video(tmp_path, slempose, model):
    for t in (8, 9, 10):
        write_image(tmp_path / f"{t}.png", frame({RED: 50}))
    slempose("track", tmp_path, "--frames", "--out", out := tmp_path / "out.coco.json")
    examples = read_pose_dataset(out).test
    assert [example.image.name for example in examples] == ["8.png", "9.png", "10.png"]
    assert clips_of(examples) == [[0, 1, 2]]
