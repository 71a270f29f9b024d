import logging
from dataclasses import replace

import numpy as np
import pytest

import slempose as sp
from slempose.io.archive import Stored
from slempose.pose.arms import halves as arms
from slempose.pose.methods.llps.additions import Additions
from slempose.pose.methods.llps.chains import Chains, patches
from slempose.pose.methods.llps.cutting_planes import LlpsTrainer
from slempose.pose.methods.llps.features import GRID, feature_maps
from slempose.pose.methods.llps.model import Llps, LlpsOptions
from slempose.pose.methods.llps.modes import Modes
from slempose.pose.methods.llps.pairing import Arms, Pairing
from slempose.pose.methods.llps.samples import read_crops
from slempose.pose.training.run import TrainingRun
from tests.figures import draw_person, mean_error

IMAGE, BOX, _ = draw_person(np.random.default_rng(3))
QUICK = {"modes": 3, "rounds": 2}


@pytest.fixture(scope="module")
def bundled():
    return sp.load_model("llps")


@pytest.fixture(scope="module")
def trained(drawn):
    return sp.train("llps", drawn, **QUICK)


@pytest.fixture(scope="module")
def mean_pose_error(drawn):
    return mean_error(sp.train("mean-pose", drawn), drawn.test)


def without(example, joint):
    return replace(example, joints={name: at for name, at in example.joints.items() if name != joint})


def test_training_halves_the_error_of_the_mean_pose(trained, drawn, mean_pose_error):
    assert mean_error(trained, drawn.test) < mean_pose_error / 2


def test_mean_cluster_beats_the_mean_pose(drawn, mean_pose_error):
    assert mean_error(sp.train("mean-cluster", drawn, modes=6), drawn.test) < 0.8 * mean_pose_error


def test_one_mode_without_our_additions_trains_and_loads(drawn, mean_pose_error, tmp_path):
    crops = read_crops(drawn.train)
    plain = Additions(colour=False, alignment=False, augmentation=False, sharing=False)
    model = Llps.fit_crops(crops[4:], crops[:4], LlpsOptions(modes=1, rounds=2), plain, TrainingRun())
    model.save(tmp_path / "plain.model")
    assert mean_error(sp.load_model(tmp_path / "plain.model"), drawn.test) < mean_pose_error


def test_an_interrupted_training_resumes_to_the_same_model(trained, drawn, tmp_path, monkeypatch, caplog):
    calls, one_round = [], LlpsTrainer.round

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return one_round(*arguments)

    monkeypatch.setattr(LlpsTrainer, "round", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        sp.train("llps", drawn, out=tmp_path / "resumed.model", **QUICK)
    with caplog.at_level(logging.INFO, "slempose"):
        sp.train("llps", drawn, out=tmp_path / "resumed.model", **QUICK)
    trained.save(tmp_path / "unbroken.model")
    assert len(calls) == 3 and "round 2 of 2" in caplog.text and "validation elbows" in caplog.text
    assert (tmp_path / "resumed.model").read_bytes() == (tmp_path / "unbroken.model").read_bytes()


def test_more_modes_than_the_people_can_fill_are_refused(drawn):
    with pytest.raises(
        sp.InputError, match="32 modes needs at least 64 fully labelled people, and there are 27"
    ):
        sp.train("llps", drawn, modes=32)


def test_missing_joints_are_named(drawn):
    wristless = [without(example, "left_wrist") for example in drawn.train]
    with pytest.raises(sp.InputError, match="left_wrist is missing in 27"):
        sp.train("llps", replace(drawn, train=wristless), modes=2)
    with pytest.warns(sp.SlemposeWarning, match="2 of 8 people are left out: left_wrist"):
        assert len(arms.with_all_joints([*wristless[:2], *drawn.train[:6]])) == 6


def test_the_search_scores_what_the_solver_is_shown(bundled):
    chains = bundled.chains
    maps = feature_maps(IMAGE, BOX, np.zeros(1), bundled.skin_table)[0]
    found = chains.search(maps, np.arange(len(chains)))
    expected = [chains.score(mode, at, patches(maps[0], at)) for mode, at in enumerate(found.cells[0])]
    np.testing.assert_allclose(found.scores[0], expected, atol=1e-4)


def test_points_survive_the_trip_to_cells_and_back(rng):
    points = rng.uniform(50, 150, (7, 2))
    cells = GRID.to_cells(arms.to_halves(points, BOX), 0.1)
    np.testing.assert_allclose(arms.from_halves(GRID.from_cells(cells, 0.1), BOX), points)


def test_the_right_sides_maps_are_those_of_the_mirrored_picture(bundled, rng):
    # Noise gives flat areas a gradient; exactly vertical ones lie on a boundary between HOG's bins.
    image = (IMAGE * 0.8 + rng.integers(0, 40, IMAGE.shape)).astype(np.uint8)
    box = np.array([99.5, 70, 139.5, 130])
    seen, mirrored = (
        feature_maps(np.ascontiguousarray(each), box, np.zeros(1), bundled.skin_table)
        for each in (image, image[:, ::-1])
    )
    assert np.linalg.norm(seen[1] - mirrored[0]) < 0.15 * np.linalg.norm(seen[1])


def test_candidates_that_agree_outvote_a_slightly_better_loner():
    halves = np.tile([[0, -0.5], [0.55, 0], [0.7, 1], [0.7, 1.8]], (4, 1, 1))
    halves[0, 3] = (1.5, 0.5)
    side = Arms(halves, np.array([1, 0.98, 0.98, 0.98]), np.zeros(4, int), np.zeros(4), np.zeros(4))
    chosen, _ = Pairing.counted(np.ones((1, 2, 1))).decide(side, side)
    np.testing.assert_allclose(chosen, halves[1:3], atol=0.01)


def test_people_with_rare_arms_are_drawn_more_often(rng):
    labels = np.repeat([0, 1], [190, 10])
    drawn = np.bincount(Modes(range(100), labels, np.empty(0), np.empty(0)).draw(rng), minlength=100)
    assert drawn.sum() == 100 and drawn[95:].min() > 3 * drawn[:95].max()


@pytest.mark.parametrize("one", [1, True])
def test_pruning_gives_a_copy_that_searches_fewer_modes_and_is_saved(bundled, tmp_path, one):
    def modes_searched(model):
        return len(set(model.candidates(IMAGE, BOX)[0].modes))

    bundled.with_pruning(one).save(tmp_path / "quick.model")
    assert modes_searched(sp.load_model(tmp_path / "quick.model")) == 1 < modes_searched(bundled)
    with pytest.raises(sp.InputError, match="alpha must be from 0 to 1"):
        bundled.with_pruning(1.5)


def test_each_mode_has_its_own_tile(trained):
    tiles = np.split(trained.draw_modes(), QUICK["modes"], axis=1)
    assert tiles[0].dtype == np.uint8 and len({tile[30:].tobytes() for tile in tiles}) == 3


def test_a_window_outside_the_grid_is_refused(bundled):
    state = {**bundled.chains.state(), "windows": bundled.chains.windows + 20}
    with pytest.raises(sp.FormatError, match="leaves the grid"):
        Chains.from_state(Stored(state))


@pytest.mark.parametrize(("name", "most"), [("llps", 0.17), ("yang-ramanan", 0.27), ("mean-cluster", 0.27)])
def test_bundled_models_find_real_arms(data, name, most):
    assert mean_error(sp.load_model(name), sp.read_pose_dataset(data / "flic").test[::50]) < most


def test_a_box_on_mere_texture_gets_little_confidence(bundled, rng):
    noise = rng.integers(0, 256, IMAGE.shape, dtype=np.uint8)
    assert bundled.predict(noise, boxes=[BOX]).confidence.max() < 0.3


def test_a_face_stands_in_for_the_nose(drawn):
    example = without(drawn.train[0], "nose")
    points = arms.labelled_points(replace(example, joints={**example.joints, "face": (1.0, 2.0)}))
    assert points[0].tolist() == [1, 2]
