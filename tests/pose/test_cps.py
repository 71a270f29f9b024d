from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import slempose as sp
from slempose.errors import InputError
from slempose.pose.cascade.channels import Channels
from slempose.pose.cascade.detectors import pad_planes, window_rows
from slempose.pose.cascade.level_training import fit_cascade
from slempose.pose.limbs import grid
from slempose.pose.methods.cps import training
from slempose.pose.skeleton import STICKS
from slempose.pose.training.run import TrainingRun
from tests.figures import mean_error

SMALL = {"detector_rounds": 30, "clique_rounds": 40, "states": 100}


@pytest.fixture(scope="module")
def trained(drawn, tmp_path_factory):
    """Interrupted at the last stage, and resumed without the pictures being looked at again."""
    out = tmp_path_factory.mktemp("cps") / "cps.model"

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "fit_cliques", interrupt)
        with pytest.raises(KeyboardInterrupt):
            sp.train("cps", drawn, out=out, **SMALL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "look_at", None)
        sp.train("cps", drawn, out=out, **SMALL)
    return sp.load_model(out)


def planes_of(example):
    return Channels.of(sp.read_image(example.image), example.box).planes


def test_it_learns_drawn_people(trained, drawn):
    assert mean_error(trained, drawn.test) < 0.5 * mean_error(sp.train("mean-pose", drawn), drawn.test)


def test_each_level_refines_the_survivors_of_the_last(trained, drawn):
    example = drawn.test[0]
    levels = trained.survivors(example.image, box=example.box)
    assert [level.grid for level in levels[:3]] == [(12, 10, 10), (24, 10, 10), (24, 10, 20)]
    assert isinstance(levels[-1], sp.CascadeLevel) and levels[-1].grid == (24, 80, 80)
    for coarse, fine in pairwise(levels):
        for name in STICKS:
            holders = fine.states[name] // np.floor_divide(fine.grid, coarse.grid)
            assert set(map(tuple, holders)) <= set(map(tuple, coarse.states[name]))
            assert fine.margins[name].max() == 0 and len(fine.limbs[name]) <= SMALL["states"]
    misses = np.linalg.norm(levels[-1].limbs["left_forearm"] - example.sticks["left_forearm"], axis=2)
    assert misses.max(axis=1).min() < 6


def test_another_alpha_needs_no_training_and_is_saved(trained, drawn, tmp_path):
    def states(model):
        return len(model.survivors(drawn.test[0].image, box=drawn.test[0].box)[0].states["left_forearm"])

    trained.with_pruning(1).save(tmp_path / "harsh.model")
    harsh = sp.load_model(tmp_path / "harsh.model")
    assert states(harsh) == 12 < states(trained.with_pruning([1, 1, 1, 1, -1, 1]))
    assert mean_error(harsh, drawn.test[:3]) < 0.15
    for wrong in (1.1, np.nan, "0", None, [0, 0]):
        with pytest.raises(InputError, match="alpha must be"):
            trained.with_pruning(wrong)


def test_a_mirrored_window_reads_the_mirrored_picture(drawn):
    planes = planes_of(drawn.test[0])
    order = [group + -angle % 12 for group in (0, 12, 24) for angle in range(12)] + list(
        range(36, len(planes))
    )
    states = np.array([(angle, 40, 50) for angle in range(24)])
    mirrored = np.column_stack([-states[:, 0] % 24, states[:, 1], grid.SIDE - 1 - states[:, 2]])
    np.testing.assert_array_equal(
        window_rows(pad_planes(planes), "forearm", states, False),
        window_rows(pad_planes(planes[order, :, ::-1]), "forearm", mirrored, True),
    )


def test_survivors_of_an_empty_picture_need_a_box(trained):
    with pytest.raises(InputError, match="give a box"):
        trained.survivors(np.zeros((100, 100, 3), np.uint8))
    with pytest.raises(InputError, match="one box"):
        trained.survivors(np.zeros((100, 100, 3), np.uint8), box=[[0, 0, 9, 9]] * 2)


def test_too_few_subjects_are_refused(drawn):
    with pytest.raises(InputError, match="needs at least 16"):
        sp.train("cps", replace(drawn, train=drawn.train[:8]))


@pytest.mark.parametrize("mirrored", [False, True])
def test_dense_and_strided_maps_match_single_windows(trained, drawn, rng, mirrored):
    detector = trained.pruner.detectors.by_kind["hand"]
    padded = pad_planes(planes_of(drawn.test[0]))
    dense, strided = (detector.respond(padded, mirrored, stride) for stride in (1, 2))
    states = rng.permutation(np.argwhere(dense.scores > -np.inf))[:200] + np.array([0, dense.top, dense.left])
    expected = detector.trees.margins(window_rows(padded, "hand", states, mirrored))
    np.testing.assert_allclose(dense.at(states), expected, atol=0.03)
    np.testing.assert_array_equal(strided.scores[:, ::2, ::2], dense.scores[:, ::2, ::2])


def test_detectors_that_fit_a_few_subjects_perfectly_still_give_a_cascade(trained, drawn):
    """Their scores are many times as wide as usual."""
    examples = drawn.train[:4]
    subjects = training.level_samples(trained.pruner.detectors, examples)
    for subject in subjects:
        subject.maps = [replace(each, scores=100 * each.scores) for each in subject.maps]
    cascade = fit_cascade(
        grid.labelled_sticks(examples), subjects[:2], subjects[2:], 0.998, 100, TrainingRun()
    )
    assert np.ptp(cascade.geometry.score_ranges, axis=1).max() > 50
    *_, survivors = cascade.run(subjects[0].maps)
    assert np.abs(survivors[grid.HEAD].states - subjects[0].truth[grid.HEAD]).max(axis=1).min() <= 2
