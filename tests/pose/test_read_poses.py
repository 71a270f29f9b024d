"""Every format gives back what it keeps, to us and to the programs that labs use."""

import csv
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from slempose.export import EXPORTERS

NAMES, LINKS = ("snout", "=1+1", "tail"), (("snout", "=1+1"), ("=1+1", "tail"))
RELEASED = Path(__file__).parents[1] / "released/poses"
LIBRARIES = {"dlc-h5": "tables", "slp": "sleap_io"}


def frame_of(number, ids):
    """The tail is hidden, and in frame 3 the snout has no place."""
    keypoints = np.array([[10.25, 20], [30, 40.5], [50, 60]]) + np.reshape(ids, (-1, 1, 1)) + number
    keypoints[:, 0] = np.nan if number == 3 else keypoints[:, 0]
    visible = np.tile([number != 3, 1.0, 0.0], (len(ids), 1))
    boxes = np.tile([5.0, 5, 90, 90], (len(ids), 1))
    return sp.Poses(
        keypoints=keypoints,
        confidence=0.75 * visible,
        visible=visible,
        limbs=keypoints[:, [[0, 1], [1, 2]]],
        scores=np.full(len(ids), 0.5),
        boxes=boxes,
        extents=boxes + 1,
        names=NAMES,
        limb_names=NAMES[1:],
        links=LINKS,
        image_size=(160, 120),
        source="-clip.mp4",
        frame=number,
        time=number / 4,
        track_ids=np.array(ids, np.int64),
    )


CLIP = [frame_of(number, ids) for number, ids in enumerate([[], [7], [2, 7], [2], []])]


@pytest.fixture
def written(tmp_path):
    def write(file_format, results=CLIP, name=None):
        pytest.importorskip(LIBRARIES.get(file_format, "numpy"))
        path = tmp_path / (name or f"poses{EXPORTERS[file_format].ending}")
        sp.write_poses(path, results, file_format=file_format)
        return path

    return write


def assert_same(results, expected, fields):
    for result, truth in zip(results, expected, strict=True):
        for field in fields.split():
            np.testing.assert_equal(getattr(result, field), getattr(truth, field), err_msg=field)


@pytest.mark.parametrize(
    ("file_format", "kept"),
    [
        ("json", "names source time image_size scores boxes extents limbs limb_names links"),
        ("jsonl", "names source time image_size scores boxes extents limbs limb_names links"),
        ("csv", "names source time"),
        ("coco", "names source time image_size scores extents limbs limb_names links"),
        ("coco-results", "source scores extents"),
        ("dlc", "names"),
        ("dlc-h5", "names"),
        ("slp", "names source scores limbs limb_names links"),
    ],
)
def test_a_clip_comes_back(written, file_format, kept):
    expected = [poses for poses in CLIP if len(poses) or file_format != "coco-results"]
    with pytest.warns(match="counting") if file_format == "coco-results" else nullcontext():
        path = written(file_format)
    assert_same(sp.read_poses(path), expected, f"keypoints confidence visible frame track_ids {kept}")


@pytest.mark.parametrize("file_format", EXPORTERS)
def test_pictures_come_back_under_any_name(written, file_format):
    pictures = [
        replace(CLIP[2], source=f"é, a/{n}.jpg", frame=None, time=None, track_ids=None) for n in (1, 2)
    ]
    path = written(file_format, pictures, None if file_format in LIBRARIES else "poses.txt")
    assert_same(sp.read_poses(path), pictures, "keypoints source frame track_ids")


@pytest.mark.parametrize("file_format", EXPORTERS)
def test_no_results_and_no_subjects(written, file_format):
    with pytest.raises(sp.InputError, match="no results") if "dlc" in file_format else nullcontext():
        assert sp.read_poses(written(file_format, [])) == []
    assert not any(sp.read_poses(written(file_format, [replace(CLIP[0], source="1.jpg", frame=None)])))


@pytest.mark.parametrize("name", ["json", "jsonl", "csv", "coco.json", "coco-results.json"])
def test_the_releases_files(name):
    first = next(poses for poses in sp.read_poses(RELEASED / f"poses.{name}") if len(poses))
    assert (first.source, first.frame, first.ids()) == ("clip.mp4", 1, [4])
    assert first.keypoints[0, first.names.index("nose")].tolist() == [58.86, 25.26]
    assert first.visible[0, first.names.index("left_wrist")] == 1
    assert ("left_elbow", "left_wrist") in first.links
    assert sp.draw_poses(np.zeros((120, 160, 3), np.uint8), first).any()


@pytest.mark.parametrize("file_format", ["dlc", "dlc-h5", "slp"])
@pytest.mark.parametrize("ids", [[0], [2, 7]])
def test_movement_reads_points_and_tracks_at_their_frames(written, file_format, ids):
    loaders = pytest.importorskip("movement.io.load_poses")
    results = [frame_of(number, ids) for number in (2, 4)]
    data = (loaders.from_sleap_file if file_format == "slp" else loaders.from_dlc_file)(
        written(file_format, results)
    )
    # Its newer releases name these in the singular.
    data = data.rename({name: name[:-1] for name in data.dims if name in ("individuals", "keypoints")})
    points = data.position.transpose("time", "individual", "keypoint", "space").values
    assert points.shape == (5, len(ids), 3, 2) and np.isnan(points[[0, 1, 3]]).all()
    np.testing.assert_array_equal(points[[2, 4], :, :2], [poses.keypoints[:, :2] for poses in results])
    assert (data.confidence.isel(time=2, keypoint=0) == 0.75).all()
    assert not (data.confidence.isel(keypoint=2) > 0).any()
    assert len(ids) == 1 or data.individual.values.tolist() == ["track_2", "track_7"]


def test_sleap_reads_the_skeleton_the_tracks_and_what_is_seen(written):
    project = pytest.importorskip("sleap_io").load_slp(str(written("slp")))
    assert project.skeleton.edge_names == list(LINKS)
    assert [each.track.name for each in project[2].predicted_instances] == ["track_2", "track_7"]
    np.testing.assert_array_equal(project[2][1].numpy(), [*CLIP[2].keypoints[1, :2], [np.nan] * 2])


def test_a_table_too_wide_for_pandas_to_append_to(written):
    crowd = replace(frame_of(0, range(101)), image_size=None)
    assert_same(sp.read_poses(written("dlc-h5", [crowd])), [crowd], "keypoints track_ids")


@pytest.mark.parametrize("file_format", ["coco", "dlc", "slp"])
def test_a_joint_outside_the_picture_is_not_seen(written, file_format):
    (poses,) = sp.read_poses(written(file_format, [replace(frame_of(0, [0]), image_size=(20, 120))]))
    assert poses.visible.tolist() == [[1, 0, 0]]


@pytest.mark.parametrize("file_format", ["csv", "dlc"])
def test_no_cell_is_a_formula(written, file_format):
    cells = {cell for row in csv.reader(written(file_format).read_text().splitlines()) for cell in row}
    assert "'=1+1" in cells and not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_a_deeplabcut_table_takes_one_video(written):
    with pytest.raises(sp.InputError, match="a file for each video"):
        written("dlc", [CLIP[0], replace(CLIP[1], source="other.mp4")])


def test_a_csv_as_a_spreadsheet_saves_it(written):
    text = (path := written("csv")).read_text().replace(",", ";").replace(".", ",").replace(",mp4", ".mp4")
    path.write_text(f"\ufeffMy clip;;\n{text};;;;;;;;\n")
    assert_same(sp.read_poses(path), CLIP, "keypoints frame time")
    header, *rows = text.splitlines()
    path.write_text("\n".join([header, *sorted(rows, key=lambda row: row.split(";")[4])]))
    with pytest.raises(sp.FormatError, match="sort by source and frame"):
        sp.read_poses(path)


@pytest.mark.parametrize("file_format", ["json", "jsonl", "csv", "coco", "dlc-h5", "slp"])
def test_a_file_cut_short_is_named(written, file_format):
    path = written(file_format)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 3])
    with pytest.raises(sp.FormatError, match=path.name):
        sp.read_poses(path)
