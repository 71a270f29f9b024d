"""The tracker's time beside MediaPipe's video mode, its cost as a clip grows, and the ensemble decoder."""

import itertools
import resource
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest

import slempose
from bench import animals, tracking
from bench.harness import peak_megabytes
from bench.mediapipe import MediaPipe
from slempose.inference import cover_with_trees, decode_ensemble
from slempose.io.video import Video, VideoWriter

SHORT, TIMED, WARM_UP = 60, 120, 5
LADDER = [(0, 1), (2, 3), (4, 5), (0, 2), (2, 4), (1, 3), (3, 5)]


@pytest.fixture(scope="module")
def person(data):
    """Frames of one person: a goalkeeper of JHMDB's, played forwards and backwards."""
    clip = min(data.glob("jhmdb/videos/catch/Goal_Keeping_Tips_catch_u*.avi"))
    images = [frame.image for frame in Video(clip).frames()]

    def frames(count, width=640, height=480):
        rows = round(images[0].shape[1] * height / width)
        fitted = [cv2.resize(image[:rows], (width, height)) for image in images]
        return list(itertools.islice(itertools.cycle(fitted + fitted[::-1]), count))

    return frames


def written(path, frames):
    with VideoWriter(path, 30) as writer:
        for image in frames:
            writer.write(image)
    return path


def tracker_seconds(frames):
    """The CPU time for a frame, and the subjects in one."""
    tracker = slempose.Tracker()
    for image in frames[:WARM_UP]:
        tracker.update(image)
    started = time.process_time()
    subjects = [len(tracker.update(image)) for image in frames[WARM_UP:]]
    return (time.process_time() - started) / len(subjects), np.mean(subjects)


def test_a_frame_of_one_person(person, mp, report):
    frames, ours, theirs = person(TIMED), [], []
    for _ in range(3):
        seconds, subjects = tracker_seconds(frames)
        ours.append(seconds)
        with MediaPipe(video=True) as peer:
            theirs.append(np.mean([peer.find(image)[1] for image in frames][WARM_UP:]))
    what = f"{1000 * min(ours):.3g} ms for {subjects:.2f} people; MediaPipe {1000 * min(theirs):.3g} ms"
    report(what, min(theirs) / min(ours), "times faster", at_least=1.5)


def test_each_further_person(person, mp, report):
    four = [np.tile(image, (2, 2, 1)) for image in person(TIMED, 320, 240)]
    (alone, few), (crowd, many) = (min(map(tracker_seconds, [each] * 3)) for each in (person(TIMED), four))
    report(f"from {few:.2f} people to {many:.2f}", (crowd - alone) / (many - few) / mp, "MP", at_most=0.2)


def test_two_flies(data, time_in_mp):
    """Trains their model, unless `python -m bench.animals flies` has."""
    folder, _, model = animals.fly_project({})
    frames = [frame.image for frame in itertools.islice(Video(folder / "clip.mp4").frames(), TIMED)]

    def follow():
        tracker = slempose.Tracker(model, max_subjects=2)
        return [tracker.update(image) for image in frames]

    time_in_mp(follow, count=TIMED, at_most=0.4)


def test_the_whole_command_on_full_hd(person, tmp_path, report):
    """By the wall clock, on two threads, with the start-up."""
    clip = written(tmp_path / "clip.mp4", frames := person(600, 1920, 1080))
    outputs = ["--out", tmp_path / "poses.jsonl", "--draw", tmp_path / "drawn.mp4", "--threads", "2"]
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "slempose", "track", clip, *outputs], check=True)
    report(
        "1080p H.264, drawn", len(frames) / (time.perf_counter() - started), "frames a second", at_least=30
    )


def test_cuts(data, expect):
    _, found, joins, false, _ = tracking.count_cuts(tracking.jhmdb_clips("test"), step=1)
    expect("cuts found", 100 * found / joins, "%", near=100)
    expect("false cuts", false, near=0)


def test_live_tracking_on_jhmdb(data, mp, report):
    clips = tracking.jhmdb_clips("test")
    own = tracking.tracked_scores(clips, slempose.load_model(), live=True)
    peer = tracking.scores(clips, map(tracking.by_position, tracking.theirs(clips, "jhmdb-test")))
    ours, theirs = tracking.figures(own, peer), tracking.figures(peer, own)
    for name, value in ours.items():
        report(f"{name}; MediaPipe {theirs[name]:.2f}", value)
    assert ours["frames tracked, %"] >= 92
    assert ours["changes of id"] <= 3


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("model", ["fast", "stretchable"])
def test_a_clip_ten_times_as_long(model, person, tmp_path, report):
    """The whole command."""

    def cost(length):
        clip, started = written(tmp_path / f"{length}.mp4", person(length)), children_seconds()
        options = ("--model", model, "--out", tmp_path / "poses.jsonl", "--threads", 1)
        megabytes = peak_megabytes("-m", "slempose", "track", clip, *options)
        return children_seconds() - started, megabytes

    (start, _), (short_time, short_memory), (long_time, memory) = cost(1), cost(SHORT), cost(10 * SHORT)
    report(f"CPU time, {short_time:.1f} s to {long_time:.1f} s", long_time / short_time, "times", at_most=11)
    growth = (long_time - start) / (short_time - start)
    report(f"the same, less the {start:.1f} s that one frame takes", growth, "times")
    report(f"memory, {short_memory:.0f} MB to {memory:.0f} MB", memory / short_memory, "times", at_most=1.1)


@pytest.fixture(scope="module")
def trees():
    """Ten frames of six joints with 500 candidates, and random scores."""
    random = np.random.default_rng(0)
    scores, pairs, steps = (
        random.random(shape, np.float32) for shape in [(10, 6, 500), (10, 7, 500, 500), (9, 6, 500, 500)]
    )
    return cover_with_trees(scores, LADDER, pairs, steps)


def test_single_variable_agreement(trees, compare):
    def messages_alone():
        for tree in trees:
            for table in itertools.chain(*tree.pair_scores, tree.time_scores):
                (table + table[0]).max(axis=1)
                (table + table[:, :1]).max(axis=0)

    compare(lambda: decode_ensemble(trees), {"the same messages in NumPy": messages_alone})


@pytest.mark.parametrize("method", ["independent", "single_variable", "single_frame"])
def test_decoder_time_per_frame(trees, method, time_in_mp):
    at_most = 1 if method == "single_variable" else None
    time_in_mp(lambda: decode_ensemble(trees, method=method), count=10, at_most=at_most)
