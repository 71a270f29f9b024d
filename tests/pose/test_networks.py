"""`fast` and `deep`: their graphs, framings and ways of finding subjects."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import slempose as sp
from slempose.pose.boxes import torso_boxes
from slempose.pose.heatmaps.springs import Springs
from slempose.pose.networks.framings import ExtentFraming, JointsFraming
from slempose.pose.networks.observations import Observation
from slempose.pose.networks.screening import distinct_subjects, is_subject
from slempose.pose.networks.windows import Window
from tests.figures import mean_error

RELEASED_FAST = Path(__file__).parents[1] / "released/fast.model"
PAIR = sp.Skeleton(names=("head", "tail"), parents=(-1, 0))
SPRINGS = Springs.fit(PAIR, np.array([[[10.0, 10], [20, 30]], [[30, 10], [10, 10]]]))


def observed(points, edges, *, centre=(200, 200), seen=(5, 5), limit=(400, 400)):
    """What a network would give for these cells, in a window of 40 cells of 2 pixels."""
    maps = np.zeros((6, 40, 40), np.float32)
    for row, (x, y) in enumerate([*points, (edges[0], 9), (9, edges[1]), (edges[2], 9), (9, edges[3])]):
        maps[row, y, x] = 30
    visibility = np.broadcast_to(np.float32([*seen, 5])[:, None, None], (3, 10, 10))
    window = Window(np.array(centre, float), 80)
    return Observation.of(window.square, window, np.array(limit, float), SPRINGS, maps, visibility)


def test_the_maps_of_the_edges_give_the_extent_and_the_next_box():
    seen = observed([(10, 10), (20, 30)], (5, 4, 30, 35))
    np.testing.assert_allclose(seen.keypoints, [[181, 181], [201, 221]], atol=0.01)
    np.testing.assert_allclose(ExtentFraming().next_box(seen), [171, 169, 221, 231], atol=0.6)
    assert ExtentFraming().second_look(seen) is None


def test_a_subject_that_is_small_or_reaches_past_its_window_gets_a_second_look():
    closer = ExtentFraming().second_look(observed([(18, 18), (22, 22)], (15, 15, 25, 25)))
    assert closer.side == pytest.approx(1.15 * 22, abs=0.1)
    wider = ExtentFraming().second_look(observed([(10, 10), (20, 30)], (5, 0, 30, 39)))
    assert wider.side > 1.4 * 80


def test_a_joint_is_not_visible_where_the_network_says_so_or_outside_the_picture():
    hidden = observed([(10, 10), (20, 30)], (5, 4, 30, 35), seen=(5, -5))
    outside = observed([(10, 10), (20, 30)], (5, 4, 30, 35), limit=(400, 210))
    assert hidden.visible.round().tolist() == outside.visible.round().tolist() == [1, 0]
    assert outside.extent[3] == 209.5


def test_poses_on_the_same_joints_are_one_subject_but_overlapping_boxes_are_not():
    first = observed([(10, 10), (20, 30)], (5, 4, 30, 35))
    shifted = observed([(15, 25), (5, 5)], (1, 1, 30, 30), centre=(210, 210))  # with the names exchanged
    neighbour = observed([(25, 10), (5, 30)], (5, 4, 30, 35))
    assert distinct_subjects([shifted, first, neighbour], np.array([0.6, 0.9, 0.7])) == [1, 2]


def test_the_network_must_be_surer_where_the_locator_doubts():
    sure, half_hidden, lost = np.full(4, 0.8), np.array([0, 0.8, 0, 0.8]), np.full(4, 0.1)
    assert is_subject(0.9, 0.6, sure) and is_subject(0.33, 0.99, sure) and is_subject(0.33, 0.99, half_hidden)
    assert not (is_subject(0.2, 0.6, sure) or is_subject(1.0, 0.4, sure) or is_subject(1.0, 1.0, lost))


def test_a_pose_corrects_its_torso_box():
    framing = sp.load_model(RELEASED_FAST).decoder.framing
    keypoints = (300, 120) + 80 * framing.template
    keypoints[framing.firmness[:, 0] == 0] = 0  # The arms have no say.
    seen = SimpleNamespace(box=torso_boxes(320, 100, 100), keypoints=keypoints, certainty=np.ones(11))
    np.testing.assert_allclose(framing.next_box(seen), torso_boxes(300, 120, 80), atol=2)


def test_a_limb_at_the_edge_of_a_torsos_window_gets_a_wider_look():
    framing, window = sp.load_model(RELEASED_FAST).decoder.framing, Window(np.array([200.0, 200]), 100)

    def second_look(y, certainty):
        keypoints = np.array([[200.0, 200], [220, y]])
        return framing.second_look(
            SimpleNamespace(window=window, keypoints=keypoints, certainty=np.array([1, certainty]))
        )

    assert second_look(160, 1) is None and second_look(151, 0.1) is None
    wider = second_look(151, 1)
    assert wider.centre[0] == 200 and wider.centre[1] - wider.side / 2 < 135


def test_a_window_turned_by_the_heading_shows_the_head_at_the_top():
    keypoints, window = np.array([[90.0, 60], [30, 140]]), Window(np.array([60.0, 100]), 100)
    seen = SimpleNamespace(window=window, keypoints=keypoints, certainty=np.ones(2))
    turned = JointsFraming(1, 0.1, np.array([1.0, -1])).second_look(seen)
    head, tail = turned.crop(np.zeros((9, 9, 3), np.uint8), 100).from_image(keypoints)
    np.testing.assert_allclose(tail - head, (0, 100), atol=0.01)


def test_a_network_that_does_not_fit_its_skeleton_is_refused():
    model = sp.load_model()
    with pytest.raises(ValueError, match="does not fit its skeleton"):
        type(model)(model.decoder, replace(model.network.graph, outputs=("middle",)))


def test_the_default_is_fast_and_is_unsure_of_a_blank_picture():
    model = sp.load_model()
    poses = model.predict(np.full((300, 300, 3), 128, np.uint8), boxes=[[120, 100, 180, 190]])
    assert model.method == "fast" and poses.confidence.mean() < 0.2


def test_without_pytorch_fast_runs_and_deep_says_what_to_install():
    script = (
        "import sys; sys.modules['torch'] = None; import numpy, slempose as sp;"
        "print(len(sp.load_model().predict(numpy.zeros((99, 99, 3), 'u1'), boxes=[9, 9, 50, 70])));"
        "sp.load_model('deep')"
    )
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.stdout == "1\n" and "needs the 'cnn' extra" in finished.stderr


@pytest.mark.parametrize("name", ["fast", "deep"])
def test_the_bundled_models_find_real_wrists(data, name):
    try:
        model = sp.load_model(name)
    except sp.MissingExtraError as error:
        pytest.skip(str(error))
    assert mean_error(model, sp.read_pose_dataset(data / "flic").test[::130]) < 0.12
