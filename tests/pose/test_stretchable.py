import copy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import slempose as sp
from slempose._core.subgradient import hinge_loss
from slempose.errors import InputError
from slempose.inference import decode_ensemble
from slempose.inference.ensemble import ENSEMBLE_METHODS
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.methods.stretchable import hands
from slempose.pose.methods.stretchable.features import FACTORS, JOINTS
from slempose.pose.methods.stretchable.learning import Binning, LabelledClip
from slempose.pose.methods.stretchable.motion import Motion
from slempose.pose.methods.stretchable.training import StretchableOptions, fit_weights, observe_clips
from slempose.pose.methods.stretchable.weights import Tables, make_tree
from slempose.pose.temporal import Moment
from slempose.pose.training.run import TrainingRun
from tests.figures import draw_person

FRAMES = 6


class Swaying:
    """Stands in for a generator: the same colours at every `time`, and a pose that changes smoothly."""

    def __init__(self, seed, time):
        self._random, self._time = np.random.default_rng(seed), time
        self.integers = self._random.integers

    def uniform(self, low, high, size=None):
        return low + (high - low) * (1 + np.sin(self._random.uniform(0, 7, size) + 0.2 * self._time)) / 2


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, examples = tmp_path_factory.mktemp("clips"), []
    for seed, time in np.ndindex(7, FRAMES):
        image, box, joints = draw_person(Swaying(seed, time))
        path = folder / f"{seed}-{time}.png"
        cv2.imwrite(str(path), image[..., ::-1])
        examples.append(Example(image=path, box=box, joints=joints, group=str(seed), frame=time, track_id=0))
    return PoseDataset(name="swaying", train=examples[:-FRAMES], test=examples[-FRAMES:])


@pytest.fixture(scope="module")
def trained(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("stretchable") / "stretchable.model"
    sp.train("stretchable", clips, out=out, cps=str(Path(__file__).parents[1] / "released/cps.model"))
    return sp.load_model(out)


@pytest.fixture(scope="module")
def observed(trained, clips):
    return observe_clips(trained.pruner, clips.test, "test", TrainingRun())[0]


def mean_error(keypoints, examples):
    """Over the six joints, in pixels; a drawn forearm is 30 long."""
    return np.linalg.norm(
        np.array(keypoints)[:, 1:] - [each.points(JOINTS) for each in examples], axis=2
    ).mean()


def test_it_learns_to_track_drawn_people(trained, clips):
    frames, boxes = [sp.read_image(each.image) for each in clips.test], [[each.box] for each in clips.test]
    tracked = [poses.keypoints[0] for poses in sp.track(frames, model=trained, boxes=boxes)]
    assert mean_error(tracked, clips.test) < 5


@pytest.mark.parametrize("method", ENSEMBLE_METHODS)
def test_every_decoder_finds_the_arms(trained, observed, method):
    model = trained.with_decoder(method)
    estimates = model.decode([model.score(frame) for frame in observed.frames[:3]])
    assert mean_error([each.keypoints for each in estimates], observed.examples[:3]) < 5


def test_the_choice_of_decoder_is_checked_and_saved(trained, tmp_path):
    trained.with_decoder("single_frame").save(tmp_path / "copy.model")
    assert (sp.load_model(tmp_path / "copy.model").decoder, trained.decoder) == (
        "single_frame",
        "single_variable",
    )
    with pytest.raises(InputError, match="single_frame"):
        trained.with_decoder("best")


@pytest.mark.parametrize("joint", [0, 5])
def test_the_solver_scores_a_clip_as_the_decoder_does(trained, observed, rng, joint):
    clip = LabelledClip.of(observed.frames, observed.labels, trained.hand_filters, rng)
    binning = Binning.fit([clip], (), rng)
    weights = rng.normal(size=len(binning.smoothing))
    tables = Tables.of(weights, binning.bins)
    steps = [tables.score_step(step)[joint] for step in clip.steps]
    tree = make_tree(joint, list(map(tables.score_frame, clip.frames)), steps)
    best = decode_ensemble([tree])
    terms = [each for frame in (*tree.scores, *tree.pair_scores, steps) for each in frame]
    lossless = replace(clip, losses=[[0 * own for own in frame] for frame in clip.losses])
    loss, _ = hinge_loss(lossless.tree(joint), list(binning.bins.values()), weights)
    assert loss * len(clip.frames) == pytest.approx(
        best.score - sum(each.flat[0] for each in terms), abs=1e-2
    )


def test_labels_without_hips_still_calibrate(trained, observed):
    hipless = [
        replace(each, joints={name: at for name, at in each.joints.items() if "hip" not in name})
        for each in observed.examples
    ]
    errors = copy.copy(trained).calibrate_on([replace(observed, examples=hipless)])
    assert np.median(errors) < 0.2


def test_unused_features_get_no_weights(observed):
    unused = {"figure", "flow error"}
    _, tables = fit_weights([observed], StretchableOptions(epochs=1), TrainingRun(), unused)
    varying = {
        name
        for factor, names in FACTORS.items()
        for name, row in zip(names, tables.by_factor[factor], strict=True)
        if np.ptp(row)
    }
    assert "skin" in varying and not varying & unused


def test_frames_that_lack_a_joint_are_counted(observed):
    first, *others = observed.examples
    wristless = replace(first, joints={name: at for name, at in first.joints.items() if name != "left_wrist"})
    with pytest.warns(sp.SlemposeWarning, match="1 of 6 frames are left out"):
        fit_weights(
            [replace(observed, examples=[wristless, *others])], StretchableOptions(epochs=1), TrainingRun()
        )


def test_camera_motion_is_taken_out_of_the_figure(rng):
    scene = cv2.GaussianBlur(rng.integers(256, size=(300, 300, 3), dtype=np.uint8), None, 1.5)
    following = np.roll(scene, 4, axis=1)
    following[134:174, 130:170] = scene[130:170, 130:170]
    motion = Motion.of(Moment(None, scene, following), np.array([131.0, 125, 169, 180]))  # 2 pixels a cell
    np.testing.assert_allclose([motion.flow[10, 10], motion.flow[39, 39]], [(2, 0), (0, 2)], atol=0.3)
    assert motion.figure[10, 10] < 0.2 and motion.figure[39, 39] == pytest.approx(np.sqrt(8), abs=0.4)


def test_a_hand_filter_answers_at_any_rotation(rng):
    def arm(step):
        return np.array(
            [cv2.line(np.zeros((40, 40), np.uint8), (20, 20), np.subtract(20, step).tolist(), 255)] * 2
        )

    nodes = np.vstack([(20, 20), np.argwhere(np.ones((9, 9))) * 2 + 11])
    filters = hands.fit_filters([(arm((0, 12)), nodes, 0, 0)] * 20, rng)
    for step in ((12, 0), (-9, -9)):
        assert np.abs(nodes[hands.respond(filters, arm(step), nodes).argmax(axis=1)] - 20).max() <= 1


def test_arms_too_long_for_their_boxes_are_refused(observed):
    frame = replace(
        observed.frames[0], nodes=[np.full((1, 2), 39 * (joint % 2), np.int32) for joint in range(6)]
    )
    frame = replace(frame, detected=[each[:1] for each in frame.detected])
    with pytest.raises(InputError, match="too long"):
        fit_weights(
            [replace(observed, examples=observed.examples[:1], frames=[frame])],
            StretchableOptions(),
            TrainingRun(),
        )


def test_stills_and_other_models_are_refused(drawn, clips):
    with pytest.raises(InputError, match="labelled video"):
        sp.train("stretchable", drawn)
    with pytest.raises(InputError, match="is mean-pose"):
        sp.train("stretchable", clips, cps="mean-pose")


def test_stills_among_clips_are_left_out_with_a_warning(trained, drawn, clips):
    with pytest.warns(sp.SlemposeWarning, match="3 of 5 people are left out of training: they are in stills"):
        [clip] = observe_clips(trained.pruner, [*drawn.train[:3], *clips.test[:2]], "training", TrainingRun())
    assert clip.examples == clips.test[:2]
