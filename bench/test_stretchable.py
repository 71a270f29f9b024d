"""The video model's accuracy, and its time per person and frame: in all, and for each decoder."""

from functools import partial

import pytest

import slempose
from bench.stretchable import cached_run, decoded
from slempose.datasets import read_pose_dataset
from slempose.inference import decode_ensemble
from slempose.inference.ensemble import ENSEMBLE_METHODS
from slempose.pose.clips import clips_of, frames_of
from slempose.pose.methods.stretchable.model import DUAL_ROUNDS
from slempose.pose.methods.stretchable.training import observe_clips
from slempose.pose.training.run import TrainingRun


@pytest.fixture(scope="module")
def model():
    return slempose.load_model("stretchable")


@pytest.fixture(scope="module")
def clip(data):
    """The examples of JHMDB's first test clip with 30 frames or more."""
    test = read_pose_dataset(data / "jhmdb").test
    return [test[row] for row in next(rows for rows in clips_of(test) if len(rows) >= 30)[:30]]


@pytest.fixture(scope="module")
def trees(model, clip):
    frames = observe_clips(model.pruner, clip, "timed", TrainingRun())[0].frames
    return model.trees([model.score(frame) for frame in frames])


def test_accuracy(model, data, expect):
    jhmdb = read_pose_dataset(data / "jhmdb")
    clips = observe_clips(model.pruner, jhmdb.test, "test", cached_run())
    [result] = slempose.evaluate_pose(decoded("stretchable", model, clips, jhmdb.test), jhmdb)
    for joint, figure in (("elbow", 66.9), ("wrist", 53.6)):
        expect(f"{joint}s", result.accuracy(joint).value, "%", near=figure, within=1)


def test_tracking(model, clip, time_in_mp):
    frames, boxes = list(frames_of(clip)), [[example.box] for example in clip]
    time_in_mp(
        lambda: list(slempose.track(frames, model=model, boxes=boxes)), count=len(clip), rounds=2, at_most=25
    )


@pytest.mark.parametrize("method", ENSEMBLE_METHODS)
def test_decoding(method, trees, time_in_mp):
    rounds = 3 if method in ("independent", "single_variable") else 1
    decode = partial(decode_ensemble, trees, method=method, rounds=DUAL_ROUNDS)
    time_in_mp(
        decode, count=len(trees[0].scores), rounds=rounds, at_most=1 if method == "single_variable" else None
    )
