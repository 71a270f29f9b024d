from dataclasses import replace

import numpy as np
import pytest

import slempose as sp
from slempose.cli import main
from slempose.datasets.pose.geometry import sides_exchanged
from slempose.jobs.demo import PICTURES as PICTURES_FOLDER
from slempose.jobs.explain import draw_explanations
from slempose.pose.explanation.sheets import RAMP, sheet_of
from slempose.pose.joint_names import ARM_KINDS

MAPS = ["pose", "scores", "max-marginals"]
PICTURES = {
    "ps": MAPS,
    "andriluka": [*MAPS, "marginals"],
    "cps": [*MAPS, "cascade"],
    "stretchable": MAPS,
    "llps": [*MAPS, "modes"],
    "yang-ramanan": MAPS,
    "mean-cluster": ["pose", "modes"],
    "mean-pose": ["pose"],
}


@pytest.fixture(scope="module")
def example(drawn):
    return drawn.test[0]


@pytest.fixture(scope="module")
def explained(example):
    return {name: sp.load_model(name).explain(example.image, boxes=[example.box])[0] for name in PICTURES}


@pytest.mark.parametrize("name", PICTURES)
def test_each_method_draws_what_it_computes_and_the_truth(explained, example, name):
    plain, labelled = explained[name].draw(), explained[name].draw(truth=example)
    assert list(plain) == PICTURES[name]
    for kind, picture in plain.items():
        assert picture.dtype == np.uint8 and len(labelled[kind]) > len(picture)  # The key has grown.


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("ps", "right_forearm"),
        ("cps", "right_forearm"),
        ("stretchable", "right_elbow"),
        ("llps", "right_elbow"),
        ("yang-ramanan", "right_elbow"),
    ],
)
def test_max_marginals_peak_at_the_predicted_elbow(explained, example, name, part):
    found = explained[name]
    values = found.max_marginals[part]
    _, row, column = np.unravel_index(values.argmax(), values.shape)
    elbow = found.pose.keypoints[0, found.pose.names.index("right_elbow")]
    assert np.linalg.norm(found.placements[part].to_image((column, row)) - elbow) < 0.25 * np.ptp(
        example.box[::2]
    )
    assert found.scores[part].shape == values.shape


def test_every_part_of_the_winning_mode_reaches_its_score(explained):
    found = explained["llps"]
    for side, choice in found.modes.items():
        peaks = [values.max() for part, values in found.max_marginals.items() if part.startswith(side)]
        np.testing.assert_allclose(peaks, [choice.scores[choice.mode]] * 7, atol=0.02)
        assert np.isinf(choice.scores[choice.chances.argmin()])


def test_a_level_knows_what_it_removed(explained):
    first, *_, last = explained["cps"].levels
    assert 0.5 < first.removed["left_forearm"] < last.removed["left_forearm"]
    assert last.removed["head"] == 1 - len(last.states["head"]) / 153_600
    survivor = last.limbs["left_forearm"][0]
    assert all(level.keeps("left_forearm", survivor) for level in explained["cps"].levels)
    assert not first.keeps("head", survivor)


def test_the_cascades_picture_is_grey_where_states_are_removed(explained, example):
    sheet = sp.load_model("cps").draw_cascade(example.image, box=example.box)
    np.testing.assert_array_equal(sheet, explained["cps"].draw()["cascade"])
    assert 0.01 < np.mean(np.ptp(sheet, axis=2) > 20) < 0.25


def test_the_command_writes_each_subjects_pictures(example, tmp_path):
    box = ",".join(map(str, example.box))
    command = ["pose", str(example.image), "--box", box, "--box", box, "--explain", str(tmp_path / "inside")]
    assert main([*command, "--model", "mean-cluster"]) == 0
    assert sorted(path.name.removeprefix(example.image.name) for path in (tmp_path / "inside").iterdir()) == [
        f"-{subject}-{kind}.png" for subject in (0, 1) for kind in ("modes", "pose")
    ]


def test_labels_of_other_pictures_are_refused(example, slempose, tmp_path):
    labels = tmp_path / "CollectedData.csv"
    labels.write_text(f"bodyparts,head,head,tail,tail\ncoords,x,y,x,y\n{example.image},10,10,30,30\n")
    options = ["--model", "mean-cluster", "--box=9,9,40,50", "--explain", tmp_path / "in", "--labels", labels]
    assert slempose("pose", example.image, *options).status == 0
    assert "labels none of these" in slempose("pose", PICTURES_FOLDER / "astronaut.jpg", *options).err


def test_a_networks_heat_map_peaks_at_its_joint():
    found = sp.load_model().explain(PICTURES_FOLDER / "astronaut.jpg")[0]
    [heat] = found.scores["nose"]
    peak = found.placements["nose"].to_image(np.unravel_index(heat.argmax(), heat.shape)[::-1])
    assert np.linalg.norm(peak - found.pose.keypoints[0, 0]) < 0.15 * np.ptp(found.pose.boxes[0, ::2])
    assert "scores" in found.draw() and found.own_sides


def test_only_the_subjects_own_labels_are_drawn(explained, example, tmp_path):
    found = explained["mean-pose"]
    other = replace(example, joints={name: (x + 150, y) for name, (x, y) in example.joints.items()})
    for labelled, truth in (([other, example], example), ([other], None)):
        draw_explanations(tmp_path / "a", [found], labelled)
        np.testing.assert_array_equal(
            sp.read_image(tmp_path / "a-0-pose.png"), found.draw(truth=truth)["pose"]
        )


def test_maps_without_any_live_state_are_still_drawn(explained):
    dead = {part: np.full_like(values, -np.inf) for part, values in explained["ps"].scores.items()}
    assert replace(explained["ps"], scores=dead).draw()["scores"].any()


def test_a_sheet_widens_for_its_key():
    sheet = sheet_of([np.zeros((20, 20, 3), np.uint8)], ["a"], 3, [(RAMP.tolist(), "a long line of text")])
    assert sheet.shape[1] > 150 and (sheet == RAMP[0]).all(axis=2).any()


def test_the_truth_takes_the_sides_that_the_model_names(explained, example):
    turned = replace(example, joints=sides_exchanged(example.joints, ARM_KINDS), true_sides=example.joints)
    for own_sides in (False, True):
        found = replace(explained["stretchable"], own_sides=own_sides)
        assert np.array_equal(*(found.draw(truth=each)["scores"] for each in (turned, example))) == own_sides


def test_bad_labels_are_named(explained):
    found = explained["cps"]
    with pytest.raises(sp.InputError, match=r"slempose\.Example"):
        found.draw(truth=found.pose)
    with pytest.raises(sp.InputError, match="choose from torso"):
        found.levels[0].keeps("nose", [[0, 0], [1, 1]])
    with pytest.raises(sp.InputError, match="finite"):
        found.levels[0].keeps("head", np.full((2, 2), np.nan))


def test_an_explanation_prints_what_it_holds(explained):
    assert repr(explained["mean-cluster"]) == "<Explanation with pose, modes (2)>"
