"""The tracker's cost as a clip grows, and the ensemble decoder beside NumPy."""

import itertools
import resource

import numpy as np
import pytest

from bench.harness import peak_megabytes
from slempose.inference import cover_with_trees, decode_ensemble
from slempose.io.video import Video, VideoWriter
from slempose.pose.registry import bundled_models

SHORT = 40
LADDER = [(0, 1), (2, 3), (4, 5), (0, 2), (2, 4), (1, 3), (3, 5)]


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("model", [name for name in ("fast", "stretchable") if name in bundled_models()])
def test_a_clip_ten_times_as_long(model, data, tmp_path, report):
    """The whole command, with the detector, on VideoPose2's clip played forwards and backwards."""
    images = [frame.image for frame in Video(data / "videopose2_clip").frames()]

    def cost(length):
        with VideoWriter(clip := tmp_path / f"{length}.mp4", 25) as writer:
            for image in itertools.islice(itertools.cycle(images + images[::-1]), length):
                writer.write(image)
        started = children_seconds()
        options = ("--model", model, "--out", tmp_path / "poses.jsonl", "--threads", 1)
        megabytes = peak_megabytes("-m", "slempose", "track", clip, *options)
        return children_seconds() - started, megabytes

    (start, _), (short_time, short_memory), (time, memory) = cost(1), cost(SHORT), cost(10 * SHORT)
    report(f"CPU time, {short_time:.1f} s to {time:.1f} s", time / short_time, "times", at_most=11)
    report(
        f"the same, less the {start:.1f} s that one frame takes",
        (time - start) / (short_time - start),
        "times",
    )
    report(f"memory, {short_memory:.0f} MB to {memory:.0f} MB", memory / short_memory, "times", at_most=1.2)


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
