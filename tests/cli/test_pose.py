import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.cli.shared import print_table
from slempose.jobs.demo import PICTURES
from tests.pose_sets import picture

GIVEN = ("--model", "mean-pose", "--box", "46,40,74,82")


def test_one_picture_prints_its_joints(tmp_path, slempose):
    picture(path := tmp_path / "a.png")
    expected = sp.load_model("mean-pose").predict(path, boxes=[46, 40, 74, 82])
    assert json.loads(slempose("pose", path, *GIVEN, "--json").out) == [expected.to_dict()]
    assert f"left_wrist      {expected.keypoints[0, 3, 0].round(2)}" in slempose("pose", path, *GIVEN).out


@pytest.mark.parametrize("count", [1, 3])
def test_a_folder_as_people_have_them(tmp_path, slempose, threads, count):
    threads(count)
    photos, out = tmp_path / "mes photos", tmp_path / "out.jsonl"
    for name in ("été.JPG", "deep/er.webp", ".hidden.jpg", "cut.jpg"):
        picture(photos / name)
    (photos / "cut.jpg").write_bytes((photos / "cut.jpg").read_bytes()[:200])
    (photos / "notes.txt").write_text("no picture")
    Image.new("RGB", (1, 1)).save(photos / "dot.png")
    page = Image.new("L", (160, 120))
    page.save(photos / "scan.tif", save_all=True, append_images=[page])

    for _ in range(2):  # The first run's overlays are no input to the second.
        done = slempose("pose", photos, *GIVEN, "--draw", photos / "drawn", "--out", out)
        assert done.status == 1
        assert "pictures: 4, subjects: 4, failed: 2" in done.out
    cut, dot = done.err.splitlines()
    assert "cut.jpg is not a readable image" in cut
    assert "dot.png: the box 46,40,74,82 lies outside the 1 x 1 image" in dot
    records = [json.loads(line) for line in out.read_text(encoding="utf-8").splitlines()]
    assert [(record["source"].removeprefix(f"{photos}/"), record["frame"]) for record in records] == [
        *[("deep/er.webp", None), ("scan.tif", 0), ("scan.tif", 1), ("été.JPG", None)]
    ]
    drawn = sorted(str(path.relative_to(photos / "drawn")) for path in (photos / "drawn").rglob("*.*"))
    assert drawn == ["deep/er.webp.jpg", "scan.tif-page0.jpg", "scan.tif-page1.jpg", "été.JPG"]
    assert sp.read_image(photos / "drawn/été.JPG").std() > 5


def test_an_empty_room_gives_no_poses_and_says_what_to_do(tmp_path, slempose):
    done = slempose(
        "pose", PICTURES / "bricks.jpg", PICTURES / "coffee.jpg", "--out", out := tmp_path / "out.json"
    )
    assert [record["subjects"] for record in json.loads(out.read_text())] == [[], []]
    assert done.status == 0
    assert "give --box" in done.out


def test_another_models_locator_finds_the_subjects(slempose):
    photo = PICTURES / "astronaut.jpg"
    expected = sp.load_model("mean-pose").with_locator(sp.load_model("fast")).predict(photo)
    done = slempose("pose", photo, "--model", "mean-pose", "--locator", "fast", "--json")
    assert len(expected) == 1 and json.loads(done.out) == [expected.to_dict()]


def test_a_file_name_stays_on_its_line(tmp_path, slempose):
    for name in ("a\n\x1b[2J.png", "b\udce9\x85.png"):
        picture(tmp_path / name)
    _, first, second, _ = slempose("pose", tmp_path, *GIVEN).out.splitlines()
    assert r"a\u000a\u001b[2J.png" in first and r"b\udce9\u0085.png" in second
    records = json.loads(slempose("pose", tmp_path, *GIVEN, "--json").out)
    assert [record["source"] for record in records] == sorted(map(str, tmp_path.iterdir()))


def test_a_phone_photo_is_measured_upright(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(np.zeros((160, 120, 3), np.uint8)).save(tmp_path / "phone.jpg", exif=exif)
    (poses,) = sp.predict_files(tmp_path, model=sp.load_model("mean-pose"), boxes=[130, 10, 150, 40])
    assert poses.image_size == (160, 120)


def test_nothing_is_overwritten_by_mistake(tmp_path, slempose):
    picture(photo := tmp_path / "a.png")
    (out := tmp_path / "out.csv").write_text("earlier")
    before = photo.read_bytes()
    assert "would replace" in slempose("pose", photo, *GIVEN, "--draw", tmp_path).err
    assert "would replace" in slempose("pose", photo, *GIVEN, "--out", photo, "--format", "csv").err
    assert slempose("pose", tmp_path / "absent.jpg", *GIVEN, "--out", out).status == 1
    assert (photo.read_bytes(), out.read_text()) == (before, "earlier")


def test_the_users_pictures_in_the_folder_for_overlays_are_inputs_and_stay(tmp_path, slempose):
    photo = Image.new("RGB", (160, 120))
    (tmp_path / "picks").mkdir()
    for name in ("a.jpg", "picks/b.jpg", "raw.dng"):
        photo.save(tmp_path / name, "JPEG")
    for _ in range(2):
        done = slempose("pose", tmp_path, *GIVEN, "--draw", tmp_path / "picks")
        assert (done.status, done.err) == (0, "left out: raw files (1)\n") and "pictures: 2," in done.out
    photo.save(tmp_path / "b.jpg")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.jpg")}
    for folder in (tmp_path, tmp_path / "b.jpg"):
        done = slempose("pose", folder, *GIVEN, "--draw", tmp_path / "picks")
        assert done.status == 1 and "would replace" in done.err
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.jpg")}


def test_the_model_is_no_output(tmp_path, slempose):
    picture(tmp_path / "a.png")
    sp.load_model("mean-pose").save(model := tmp_path / "m.model")
    done = slempose("pose", tmp_path, "--model", model, "--out", model, "--format", "csv")
    assert done.status == 1 and "is an input" in done.err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_leaves_the_complete_file_and_nothing_else(tmp_path, slempose, monkeypatch, stop):
    def stopping(items, *_):
        yield next(items)
        signal.raise_signal(stop)

    for name in ("a.png", "b.png"):
        picture(tmp_path / name)
    slempose("pose", tmp_path, *GIVEN, "--out", tmp_path / "p.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("slempose.jobs.pose.progress", stopping)
    earlier = signal.signal(stop, signal.default_int_handler if stop == signal.SIGINT else signal.SIG_DFL)
    done = slempose("pose", tmp_path, *GIVEN, "--out", tmp_path / "p.csv")
    signal.signal(stop, earlier)
    assert done.status == 128 + stop
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_standard_output_is_appended_to_and_gets_only_records(tmp_path):
    picture(photo := tmp_path / "a.png")
    (records := tmp_path / "all.jsonl").write_text("1\n")
    with records.open("a") as file:
        arguments = ["pose", photo, *GIVEN, "--format", "jsonl", "--out", "/dev/stdout"]
        subprocess.run([sys.executable, "-m", "slempose", *arguments], stdout=file, check=True)
    earlier, record = map(json.loads, records.read_text().splitlines())
    assert (earlier, record["source"]) == (1, str(photo))


def test_a_closed_pipe_does_not_stop_the_command(monkeypatch):
    source, sink = os.pipe()
    os.close(source)
    with os.fdopen(sink, "w") as closed:
        monkeypatch.setattr(sys, "stdout", closed)
        print_table(["header"], [["row"]])
        assert os.path.samestat(os.fstat(sink), Path(os.devnull).stat())


def test_in_python_a_bad_file_raises_unless_it_is_handled(tmp_path):
    (tmp_path / "bad.jpg").write_text("no picture")
    model, skipped = sp.load_model("mean-pose"), []
    with pytest.raises(sp.FormatError, match=r"bad\.jpg"):
        list(sp.predict_files(tmp_path, model=model))
    assert (
        list(sp.predict_files(tmp_path, model=model, on_error=lambda path, _: skipped.append(path.name)))
        == []
    )
    assert skipped == ["bad.jpg"]


@pytest.mark.parametrize(
    ("arguments", "status", "problem"),
    [
        (["--box", "1,2,3"], 2, "not four numbers"),
        (["clip.mp4", "--model", "mean-pose"], 1, "for video, use slempose track"),
        (["--draw", "overlay.jpg"], 2, "takes a folder"),
        (["--format", "csv"], 2, "go with --out"),
        (["--model", "absent"], 1, "not a bundled model"),
        (["--model", "mean-pose"], 1, "there are no images in"),
    ],
)
def test_mistakes_give_one_line(tmp_path, slempose, arguments, status, problem):
    done = slempose("pose", tmp_path, *arguments)
    assert (done.status, len(done.err.splitlines())) == (status, 1)
    assert problem in done.err


def test_labels_on_several_pages_of_one_file_are_refused(tmp_path):
    page = Image.new("L", (160, 120))
    page.save(tmp_path / "scan.tif", save_all=True, append_images=[page])
    first, second = sp.predict_files(tmp_path, model="mean-pose", boxes=[46, 40, 74, 82])
    sp.write_poses(path := tmp_path / "out.coco.json", first)
    assert len(sp.read_pose_dataset(path).test) == 1
    sp.write_poses(path, [first, second])
    with pytest.raises(sp.FormatError, match="several pages"):
        sp.read_pose_dataset(path)


def test_a_picture_can_come_through_a_pipe():
    source, sink = os.pipe()
    with os.fdopen(sink, "wb") as pipe:
        Image.new("RGB", (60, 80)).save(pipe, "PNG")
    (poses,) = sp.predict_files(f"/dev/fd/{source}", model="mean-pose", boxes=[10, 10, 40, 50])
    os.close(source)
    assert poses.image_size == (60, 80)


def test_overlays_beside_their_pictures_are_no_inputs_of_the_next_run(tmp_path):
    Image.new("RGB", (60, 80)).save(tmp_path / "a.bmp")
    for _ in range(2):
        (poses,) = sp.predict_files(tmp_path, model="mean-pose", boxes=[10, 10, 40, 50], draw=tmp_path)
        assert poses.source.endswith("a.bmp")
