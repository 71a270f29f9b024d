import csv
import json
import os
import resource
import signal
import time

import av
import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.cli import main
from slempose.io.images import write_image
from slempose.io.outputs import MARK
from slempose.io.video import Video, VideoWriter
from slempose.pose.clips import clips_of
from tests.actors import BLUE, RED, Poser, Spotter, Sure, frame
from tests.dask_cluster import local_client
from tests.streams import served


@pytest.fixture
def model(monkeypatch):
    spotter = Spotter()
    monkeypatch.setattr("slempose.cli.track.load_models", lambda *_: spotter)
    return spotter


@pytest.fixture
def poser(monkeypatch, tmp_path):
    """Also works in the test's own folder, and without a display."""
    found = Poser()
    monkeypatch.setattr("slempose.cli.track.load_models", lambda *_: found)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    return found


def interrupt_after(model, count, action=signal.default_int_handler):
    def estimate(image, box):
        if model.estimates == count:
            action(signal.SIGINT, None)
        return type(model).estimate(model, image, box)

    model.estimate = estimate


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
    out, drawn = tmp_path / "out.json", tmp_path / "drawn.avi"
    command = ("track", clip(tmp_path / "a.mkv", 40), "--out", out, "--draw", drawn, "--threads", 1)
    interrupt_after(model, 30)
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
    assert [(path.name, len(records(path))) for path in tmp_path.glob("results/*.jsonl")] == [("b.jsonl", 12)]


def test_ffmpeg_adds_no_line_of_its_own(tmp_path, model, capfd):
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
    boxes.write_text("1,5,21,35\n" * 13)
    assert "boxes for 13 frames, but the video has 12" in slempose(*command).err


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--draw", "out.mp4", "--codec", "zzzz"], "its usual one is libx264"),
        (["--draw", "a.mkv"], "would replace"),
        (["--out", "absent/out.csv"], "there is no folder"),
        (["--angle", "nose,neck,left_wrist"], "needs 'neck'"),
        (["--angles", "a.csv", "--out", "a.csv"], "two outputs"),
        (["--plot", "a.pdf"], "must end in .png"),
        (["--keep", "7"], "no track 7"),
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
    (error,) = slempose(*command, "--draw", drawn).err.splitlines()
    assert "none for frame 11" in error
    assert "would replace" in slempose(*command, "--out", boxes).err
    assert (drawn.read_text(), boxes.read_text()) == (MARK, "1,5,21,35\n" * 11)


def test_the_coco_export_of_a_folder_is_labelled_video(tmp_path, slempose, model):
    for t in (8, 9, 10):
        write_image(tmp_path / f"{t}.png", frame({RED: 50}))
    slempose("track", tmp_path, "--frames", "--out", out := tmp_path / "out.coco.json")
    examples = sp.read_pose_dataset(out).test
    assert [example.image.name for example in examples] == ["8.png", "9.png", "10.png"]
    assert clips_of(examples) == [[0, 1, 2]]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--start", "2s", "--stop", "0:01"],
        ["--start", "soon"],
        ["--angle", "left_toe"],
        ["--live", "--smooth", "2"],
        ["--from", "a.jsonl", "--max-subjects", "2"],
    ],
)
def test_wrong_usage(slempose, arguments):
    assert slempose("track", "a.mp4", *arguments).status == 2


def test_a_run_that_fails_or_is_interrupted_keeps_the_checkpoint_and_the_earlier_outputs(
    tmp_path, slempose, model
):
    outputs = {"--out": tmp_path / "p.csv", "--draw": tmp_path / "d.mp4", "--angles": tmp_path / "a.csv"}
    command = ["track", video := clip(tmp_path / "a.mkv", 40), "--threads", 1, *np.ravel([*outputs.items()])]
    assert slempose(*command).status == 0
    whole = [path.read_bytes() for path in outputs.values()]
    interrupt_after(model, model.estimates + 30)
    assert slempose(*command).status == 130
    progress = (checkpoint := tmp_path / "p.csv.0.checkpoint").read_bytes()
    video.unlink()
    assert slempose(*command).status == 1
    assert checkpoint.read_bytes() == progress
    assert [path.read_bytes() for path in outputs.values()] == whole
    assert len(list(tmp_path.iterdir())) == 4


def test_a_second_run_does_not_spoil_the_first(tmp_path, slempose, model):
    for name in "ab":
        (tmp_path / name).mkdir()
        clip(tmp_path / name / "clip.mp4")
    second = []

    def run_second(*_):
        del model.estimate
        second.append(main(["track", str(tmp_path / "b/clip.mp4"), "--draw", str(tmp_path / "drawn")]))

    interrupt_after(model, 3, run_second)
    first = slempose("track", tmp_path / "a/clip.mp4", "--draw", tmp_path / "drawn", "--threads", 1)
    assert (first.status, second) == (0, [1])
    assert "another run is writing" in first.err
    assert [len(list(Video(path).frames())) for path in (tmp_path / "drawn").iterdir()] == [12]


def test_standard_output_gets_records_alone_after_what_it_holds(tmp_path, model, capfd):
    os.write(1, b'{"frame": "earlier"}\n')
    assert main(["track", str(clip(tmp_path / "a.mkv", 2)), "--format", "jsonl", "--out", "/dev/stdout"]) == 0
    assert [json.loads(line)["frame"] for line in capfd.readouterr().out.splitlines()] == ["earlier", 0, 1]


def test_a_drawing_can_go_into_a_pipe(tmp_path, model, capfdbinary):
    assert main(["track", str(clip(tmp_path / "a.mkv")), "--draw", "/dev/stdout"]) == 0
    (tmp_path / "piped.mp4").write_bytes(capfdbinary.readouterr().out)
    assert len(list(Video(tmp_path / "piped.mp4").frames())) == 12


@pytest.mark.parametrize(("flag", "name"), [("--draw", "d.mp4"), ("--out", "p.csv")])
def test_a_full_disk_is_blamed_on_the_output(tmp_path, slempose, model, flag, name):
    video, before = clip(tmp_path / "a.mkv"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        done = slempose("track", video, flag, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    (line,) = done.err.splitlines()
    assert done.status == 1 and line.startswith(f"slempose: error: {tmp_path / name}") and "too large" in line


def test_angles_in_a_table_a_summary_and_a_plot(tmp_path, slempose, poser):
    done = slempose(
        "track", clip(tmp_path / "=a.mkv").name, "--angles", "a.csv", "--plot", "a.png", "--start", "1s"
    )
    with (tmp_path / "a.csv").open() as file:
        assert list(csv.reader(file)) == [
            ["source", "frame", "time", "track_id", "left_elbow", "right_elbow"],
            ["'=a.mkv", "10", "1.0", "0", "90.0", "180.0"],
            ["'=a.mkv", "11", "1.1", "0", "90.0", "180.0"],
        ]
    assert ["0", "left_elbow", "90.0", "90.0", "0.0", "2", "0"] in map(str.split, done.out.splitlines())
    assert "is blank where" not in done.out
    assert Image.open("a.png").format == "PNG"


def test_an_angle_that_is_always_blank_is_explained(tmp_path, slempose, poser, monkeypatch):
    monkeypatch.setattr(Poser, "calibration", Sure(0.45))
    assert "is blank where" in slempose("track", clip(tmp_path / "a.mkv"), "--angle", "left_elbow").out


def test_slow_motion_is_retimed_but_drawn_as_it_plays(tmp_path, slempose, poser):
    slempose(
        "track",
        clip(tmp_path / "a.mkv"),
        "--fps",
        100,
        "--stop",
        "0:00.3",
        "--out",
        "p.jsonl",
        "--draw",
        "d.mp4",
    )
    assert [record["time"] for record in records(tmp_path / "p.jsonl")] == [0, 0.01, 0.02]
    assert [each.time for each in Video("d.mp4").frames()] == [0, 0.1, 0.2]


@pytest.mark.parametrize("stored", [["p.jsonl"], ["p.csv"], ["p.coco.json"], ["p.csv", "--format", "dlc"]])
def test_stored_results_are_edited_and_drawn_without_tracking(tmp_path, slempose, poser, stored):
    with VideoWriter("a.mp4", 10) as writer:
        for t in range(8):
            writer.write(frame({RED: 20 + 4 * (t == 4), BLUE: 150}))
    slempose("track", "a.mp4", "--out", *stored)
    (tmp_path / "a.mp4").rename("moved.mp4")
    estimates, edits = poser.estimates, ("--keep", 0, "--swap-sides", "--smooth", 2, "--start", 1)
    done = slempose("track", "moved.mp4", "--from", stored[0], *edits, "--out", "e.jsonl", "--draw", "d.mp4")
    assert (done.status, poser.estimates) == (0, estimates)
    edited = sp.read_poses("e.jsonl")
    assert [(poses.frame, poses.time, poses.ids()) for poses in edited] == [
        (t, t / 10, [0]) for t in range(1, 8)
    ]
    assert edited[3].keypoints[0, edited[3].names.index("right_wrist")] == pytest.approx((52, 59), abs=1.1)
    assert len(list(Video("d.mp4").frames())) == 7


def test_stored_results_of_a_longer_video_are_refused(tmp_path, slempose, poser):
    slempose("track", clip(tmp_path / "long.mkv"), "--out", "p.jsonl")
    assert "ends before it" in slempose("track", clip(tmp_path / "short.mkv", 5), "--from", "p.jsonl").err


def test_a_stream_counts_its_dropped_frames_and_leaks_no_password(tmp_path, slempose, poser):
    interrupt_after(poser, 2, lambda *_: time.sleep(0.4))
    with served([frame({RED: 20 + t}) for t in range(20)]) as url:
        done = slempose(
            "track", url, "--live", "--out", "p.jsonl", "--draw", "drawn", "--angles", "a.csv", "--json"
        )
    (summary,) = json.loads(done.out)
    assert done.status == 0 and summary["dropped_frames"] == 20 - len(records(tmp_path / "p.jsonl")) > 5
    assert "has ended" in done.err
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == 3
    assert not any(
        b"s3cret" in each
        for each in (done.out.encode(), done.err.encode(), *map(type(tmp_path).read_bytes, files))
    )


def test_ctrl_c_finishes_a_recording(tmp_path, slempose, poser):
    (out := tmp_path / "p.json").write_text("[]")
    interrupt_after(poser, 2, lambda number, _: signal.raise_signal(number))
    with served([frame({RED: 20})] * 40, stall=True) as url:
        done = slempose("track", url, "--out", out, "--draw", "d.mp4", "--plot", "a.png")
    with av.open("d.mp4") as drawn:
        assert (done.status, len(json.loads(out.read_text())), drawn.streams[0].frames) == (130, 3, 3)
    assert (tmp_path / "a.png").exists()


def test_a_missing_camera_is_one_line(slempose, poser):
    done = slempose("track", 9999, "--live", "--out", "p.csv")
    assert (done.status, done.err.count("\n"), os.listdir()) == (1, 1, [])  # noqa: PTH208
    assert "cannot open camera 9999" in done.err


def test_a_cluster_gives_the_results_and_the_warnings_of_a_local_run(tmp_path, slempose, poser):
    pytest.importorskip("distributed")
    (tmp_path / "clips").mkdir()
    content = clip(tmp_path / "clips/a.mkv", 30).read_bytes()
    (tmp_path / "clips/cut.mkv").write_bytes(content[: 3 * len(content) // 4])
    alone = slempose("track", "clips", "--out", "alone.jsonl")
    estimates = poser.estimates
    with local_client(1, processes=False) as client:
        address = client.scheduler.address
        spread = slempose("track", "clips", "--out", "spread.jsonl", "--draw", "drawn", "--cluster", address)
    assert (spread.status, spread.out, poser.estimates) == (0, alone.out, estimates)
    assert "cut.mkv ends after" in spread.err
    assert records(tmp_path / "spread.jsonl") == records(tmp_path / "alone.jsonl")
    assert len(list(Video("drawn/a.mp4").frames())) == 30
    assert not list(tmp_path.glob("*.checkpoint"))
