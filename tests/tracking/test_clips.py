import itertools
import tracemalloc

import cv2
import numpy as np
import pytest

import slempose as sp
from slempose.io.images import write_image
from slempose.io.video import Frame
from slempose.pose.locators import Detections
from slempose.pose.tracking.motion import ScaledFrame, is_cut
from tests.actors import BLUE, GREEN, RED, Poser, Spotter, Sure, WindowReporter, box_at, frame


def places(results):
    """For each frame, the left edge of each track's box."""
    return [dict(zip(p.track_ids.tolist(), p.boxes[:, 0].round().tolist(), strict=True)) for p in results]


def tracked(script, kind=Spotter, **options):
    return places(sp.track(map(frame, script), model=kind(), **options))


either_way = pytest.mark.parametrize("kind", [Spotter, Poser])


@either_way
@pytest.mark.parametrize("live", [False, True])
def test_boxes_follow_between_rare_searches(kind, live):
    model, script = kind(), [{RED: 10 + 2 * t, BLUE: 200 - t} for t in range(41)]
    results = list(sp.track(map(frame, script), model=model, live=live))
    assert (model.searches, model.estimates) == (5, 82)
    assert [(poses.frame, poses.time) for poses in results] == [(t, t / 25) for t in range(41)]
    for found, true in zip(places(results), script, strict=True):
        assert found == pytest.approx({0: true[RED], 1: true[BLUE]}, abs=2)


@either_way
@pytest.mark.parametrize("every", [1, 4, 10])
def test_ids_survive_a_crossing(kind, every):
    script = [{RED: 50 + 2 * t, BLUE: 170 - 2 * t} for t in range(61)]
    for found, true in zip(tracked(script, kind, detect_every=every), script, strict=True):
        assert set(found) <= {0, 1}
        if abs(true[RED] - true[BLUE]) > 40:
            assert found == pytest.approx({0: true[RED], 1: true[BLUE]}, abs=3)


@either_way
def test_a_short_gap_keeps_the_id_and_a_long_one_does_not(kind):
    script = [{RED: 100}] * 15 + [{}] * 20 + [{RED: 110}] * 20 + [{}] * 80 + [{RED: 110}] * 15
    assert [list(found) for found in tracked(script, kind)] == [[0]] * 15 + [[]] * 20 + [[0]] * 20 + [
        []
    ] * 80 + [[1]] * 15


def test_flow_carries_someone_whom_the_detector_has_lost_for_a_while():
    model = Spotter()
    model.locator.most_searches = 1
    assert [len(p) for p in sp.track([frame({RED: 100})] * 12, model=model, detect_every=2)] == [1] * 7 + [
        0
    ] * 5


def test_a_model_that_sees_for_itself_keeps_someone_whom_the_locator_has_lost():
    model = Poser()
    model.locator.most_searches = 1
    script = [{RED: 50 + t} for t in range(30)] + [{}] * 5 + [{RED: 85}] * 10 + [{GREEN: 85}] * 10
    found = places(sp.track(map(frame, script), model=model, detect_every=2))
    assert found == [pytest.approx({0: each[RED]} if RED in each else {}, abs=1) for each in script]


def test_a_doubtful_pose_that_the_locator_misses_is_given_up():
    model = Poser()
    model.calibration = Sure(0.2)
    model.locator.most_searches = 1
    assert [len(p) for p in sp.track([frame({RED: 100})] * 8, model=model, detect_every=4)] == [1] * 4 + [
        0
    ] * 4


@pytest.mark.parametrize(("speed", "count"), [(3, 1), (0, 0)])
def test_a_box_that_the_model_rejects_starts_a_track_only_if_it_moves(speed, count):
    model = Poser()
    model.locate = lambda image: Detections(np.empty((0, 4)), np.empty(0))
    tracker = sp.Tracker(model)
    assert [len(tracker.update(frame({RED: 50 + speed * t}))) for t in range(8)][3:] == [count] * 5


def test_a_fast_pan_is_no_cut():
    wide = cv2.resize(np.random.default_rng(0).integers(256, size=(8, 24, 3), dtype=np.uint8), (720, 240))
    before, panned, other = (ScaledFrame(Frame(0, 0, wide[:, x : x + 240])) for x in (0, 32, 480))
    assert not is_cut(before, panned)
    assert is_cut(before, other)


@either_way
def test_someone_else_in_the_same_place_gets_a_new_id(kind):
    script = [{RED: 100}] * 12 + [{}] * 3 + [{GREEN: 100}] * 12
    assert [list(found) for found in tracked(script, kind)] == [[0]] * 12 + [[]] * 3 + [[1]] * 12


@either_way
def test_a_cut_starts_afresh_unless_the_subjects_are_counted(kind):
    frames = [frame({RED: 30, BLUE: 150})] * 7 + [frame({RED: 150, GREEN: 90, BLUE: 30}, wall=1)] * 7
    first = [{0: 30, 1: 150}] * 7
    assert places(sp.track(frames, model=kind())) == first + [{2: 150, 3: 90, 4: 30}] * 7
    assert places(sp.track(frames, model=kind(), max_subjects=2)) == first + [{0: 150, 1: 30}] * 7


def test_there_are_never_more_tracks_than_subjects_and_whoever_returns_gets_theirs_back():
    script = [{RED: 30, BLUE: 150}] * 5 + [{BLUE: 150}] * 70 + [{RED: 200, BLUE: 150, GREEN: 60}] * 12
    found = tracked(script, Poser, max_subjects=2)
    assert (found[40], found[-1]) == ({1: 150}, {0: 200, 1: 150})


def test_a_crossing_is_listed_as_a_likely_exchange_and_keeping_apart_is_not():
    def exchanges(speed):
        script = [{RED: 50 + speed * t, BLUE: 170 - speed * t} for t in range(61)]
        return sp.likely_exchanges(sp.track(map(frame, script), model=Poser()))

    (crossing,) = exchanges(2)
    assert crossing.track_ids == (0, 1) and 25 <= crossing.frame <= 36
    assert exchanges(0) == []


def test_frames_without_anybody_are_kept():
    results = list(sp.track([frame({})] * 9, model=Spotter(), start=1, stop=8, step=3, smooth=1))
    assert [(poses.frame, poses.keypoints.shape) for poses in results] == [(t, (0, 7, 2)) for t in (1, 4, 7)]


def test_given_boxes_keep_their_rows_as_ids():
    frames, absent = [frame({})] * 3, [np.nan] * 4
    per_frame = [[box_at(10), box_at(50)], [absent, box_at(60)], []]
    assert places(sp.track(frames, model=Spotter(), boxes=per_frame)) == [{0: 10, 1: 50}, {1: 60}, {}]
    assert places(sp.track(frames, model=Spotter(), boxes=per_frame, start=1)) == [{1: 60}, {}]
    assert places(sp.track(frames, model=Spotter(), boxes=[box_at(10)])) == [{0: 10}] * 3
    with pytest.raises(sp.InputError, match="none for frame 2"):
        list(sp.track(frames, model=Spotter(), boxes=per_frame[:2]))


def test_smoothing_removes_a_jump_and_leaves_steady_motion():
    true = 10.0 + 2 * np.arange(60)
    seen = true + 40 * (np.arange(60) == 31)
    results = sp.track([frame({})] * 60, model=Spotter(), boxes=[[box_at(x)] for x in seen], smooth=2)
    errors = np.abs([poses.keypoints[0, 0, 0] for poses in results] - true)
    assert errors.max() < 2
    assert errors[:26].max() < 1e-9


@pytest.mark.parametrize("count", [1, 3])
def test_a_temporal_model_sees_overlapping_windows_that_stop_at_a_cut(count, threads):
    threads(count)
    frames = [frame({}, wall=int(t >= 13)) for t in range(23)]
    model = WindowReporter()
    results = sp.track(frames, model=model, boxes=[[box_at(t)] for t in range(23)])
    own, windows, neighbours = np.array([poses.keypoints[0, :3] for poses in results]).swapaxes(0, 1)
    assert own[:, 0].tolist() == list(range(23))
    expected = [[0, 6]] * 5 + [[3, 11]] * 5 + [[8, 12]] * 3 + [[13, 16]] * 2 + [[13, 21]] * 5 + [[18, 22]] * 3
    assert windows.tolist() == expected
    assert neighbours.tolist() == [[t not in (0, 13), t not in (12, 22)] for t in range(23)]
    assert model.estimates == 23


def test_memory_does_not_grow_with_length():
    def peak(length):
        tracemalloc.start()
        for _ in sp.track((frame({RED: 50}) for _ in range(length)), model=WindowReporter(), smooth=1):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(12)  # imports and caches
    assert peak(200) < 1.2 * peak(50)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("frames")
    for t in range(70):
        write_image(path / f"{t}.bmp", frame({RED: 10 + 2 * t, BLUE: 200 - t}, wall=int(t >= 60)))
    return path


@pytest.mark.parametrize(
    ("kind", "smooth", "done"),
    [(Spotter, 0, 1), (WindowReporter, 0, 43), (WindowReporter, 1, 56), (Poser, 0, 62)],
)
def test_an_interrupted_run_resumes_with_the_same_result(tmp_path, folder, kind, smooth, done):
    options = {"smooth": smooth, "detect_every": 4, "checkpoint": tmp_path / "progress"}
    whole, resumed = kind(), kind()
    expected = [poses.to_dict() for poses in sp.track(folder, model=whole, **options | {"checkpoint": None})]
    interrupted = sp.track(folder, model=kind(), **options)
    assert len(list(itertools.islice(interrupted, done))) == done
    interrupted.close()
    with options["checkpoint"].open("ab") as file:
        file.write(b'{"poses": {"keyp')
    assert [poses.to_dict() for poses in sp.track(folder, model=resumed, **options)] == expected
    assert resumed.estimates <= whole.estimates - 30 * (done > 1)


def test_a_checkpoint_of_other_settings_or_another_file_is_not_used(tmp_path, folder):
    path = tmp_path / "progress"
    list(sp.track(folder, model=Spotter(), stop=4, checkpoint=path))
    with pytest.warns(sp.SlemposeWarning, match="starting afresh"):
        assert [p.frame for p in sp.track(folder, model=Spotter(), stop=4, step=2, checkpoint=path)] == [0, 2]
    path.write_text("my notes")
    with pytest.raises(sp.FormatError, match="not a checkpoint"):
        list(sp.track(folder, model=Spotter(), checkpoint=path))
    assert path.read_text() == "my notes"


def test_tiny_frames_and_changing_sizes():
    frames = [np.zeros((1, 1, 3), np.uint8)] * 2 + [np.zeros((2, 900), np.uint8)] * 2
    model = Spotter()
    model.locator.most_searches = 0
    assert [poses.image_size for poses in sp.track(frames, model=model)] == [(1, 1)] * 2 + [(900, 2)] * 2
    assert list(sp.track([], model=model)) == []


@pytest.mark.parametrize(
    "options",
    [
        {"smooth": -1},
        {"max_subjects": 0},
        {"detect_every": 1.5},
        {"step": 0},
        {"boxes": [1, 2, 3]},
        {"fps": 0},
        {"box_kind": "head"},
    ],
)
def test_bad_options_fail_at_the_call(options):
    with pytest.raises(sp.InputError, match=next(iter(options))):
        sp.track([frame({})], model=Spotter(), **options)
