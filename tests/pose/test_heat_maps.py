import itertools

import numpy as np
import pytest

import slempose as sp
from slempose.pose.heatmaps.maps import HeatMaps
from slempose.pose.heatmaps.springs import Springs
from tests.reference import heat_maps as reference

CHAIN = sp.Skeleton(names=["nose", "back", "tail"], parents=[-1, 0, 1])
POSE = np.array([[8.3, 15.6], [15.5, 16.2], [22.7, 15.1]])
ROWS, COLUMNS = 32, 36


def blobs(points, spread=1.5):
    x, y = np.asarray(points, float).T[:, :, None, None]
    return np.exp(-((np.arange(COLUMNS) - x) ** 2 + (np.arange(ROWS)[:, None] - y) ** 2) / (2 * spread**2))


@pytest.fixture
def poses(rng):
    return POSE + rng.normal(0, 0.5, (60, 3, 2)) + rng.normal(0, 2, (60, 1, 2))


@pytest.mark.parametrize("logits", [False, True])
def test_joints_are_found_between_cells(poses, logits):
    maps = np.log(blobs(POSE, 1.0) + 1e-12) if logits else blobs(POSE)
    decoded = sp.decode_heat_maps(maps, CHAIN, poses, logits=logits)
    np.testing.assert_allclose(decoded.keypoints, POSE, atol=0.05)
    assert decoded.confidence.shape == (3,) and decoded.confidence.min() > 0.6


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("spread", [1.0, 2.5])
@pytest.mark.parametrize("gap", [0, 0.4, 1, 1.7])
def test_peaks_at_the_border_stay(poses, logits, spread, gap):
    for pose in (POSE - POSE.min(axis=0) + gap, POSE - POSE.max(axis=0) + (COLUMNS - 1, ROWS - 1) - gap):
        maps = np.log(blobs(pose, spread) + 1e-12) if logits else blobs(pose, spread)
        decoded = sp.decode_heat_maps(maps, CHAIN, poses, logits=logits)
        np.testing.assert_allclose(decoded.keypoints, pose, atol=0.2)


def test_refinement_and_certainty_match_their_twins(rng, instruction_set):
    maps = HeatMaps.from_logits(np.log(blobs(POSE) + 1e-12) + rng.normal(0, 0.5, (3, ROWS, COLUMNS)))
    cells = np.rint(POSE[:, None] + rng.normal(0, 1, (3, 4, 2))).astype(int)
    np.testing.assert_allclose(
        maps.refined(cells, 1.8), reference.mean_shift(maps.chances, cells, 1.8), atol=1e-6
    )
    rough = HeatMaps.from_logits(rng.normal(size=maps.chances.shape), bounded=True)
    expected = reference.mean_shift(rough.chances, cells % 5, 3)
    np.testing.assert_allclose(rough.refined(cells % 5, 3), expected, atol=1e-6)
    for points in (POSE + 1, POSE - 14):
        expected = reference.mass_near(maps.chances, points, 12.3)
        np.testing.assert_allclose(maps.mass_near(points, 12.3), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [np.uint8, np.int8, np.uint16])
def test_integer_maps_are_scaled_by_their_type(poses, kind):
    maps = blobs(POSE.round()) * np.array([0.9, 0.5, 0.1])[:, None, None]
    decoded = sp.decode_heat_maps((maps * np.iinfo(kind).max).round().astype(kind), CHAIN, poses)
    np.testing.assert_allclose(decoded.confidence, [0.9, 0.5, 0.1], atol=0.01)


@pytest.mark.parametrize("offset", [-1e9, 1e6])
def test_an_offset_of_logits_changes_nothing(poses, offset):
    decoded = sp.decode_heat_maps(np.log(blobs(POSE) + 1e-12) + offset, CHAIN, poses, logits=True)
    np.testing.assert_allclose(decoded.keypoints, POSE, atol=0.05)


def test_labels_in_pixels_need_their_stride(poses):
    maps = 0.7 * blobs(POSE)
    maps[2] += 0.75 * blobs([[35, 15]])[0]
    with pytest.raises(sp.InputError, match=r"exceed the maps.*stride="):
        sp.decode_heat_maps(maps, CHAIN, 3 * poses)
    for labels, stride in ((3 * poses, 3), (poses + 500, 1)):
        np.testing.assert_allclose(
            sp.decode_heat_maps(maps, CHAIN, labels, stride=stride).keypoints, POSE, atol=0.1
        )


def test_tensors_are_taken_as_they_come(poses):
    torch = pytest.importorskip("torch")
    maps = torch.tensor(blobs(POSE), dtype=torch.bfloat16, requires_grad=True)
    decoded = sp.decode_heat_map_clip([maps, maps], CHAIN, torch.tensor(poses, requires_grad=True))
    np.testing.assert_allclose(decoded.keypoints, [POSE, POSE], atol=0.05)


def test_the_tree_overrules_a_higher_peak_that_no_pose_has(poses):
    maps = 0.6 * blobs(POSE)
    maps[2] += 0.9 * blobs([[3, 28]])[0]
    decoded = sp.decode_heat_maps(maps, CHAIN, poses)
    np.testing.assert_allclose(decoded.keypoints, POSE, atol=0.1)
    assert decoded.confidence[2] == pytest.approx(0.6, abs=0.03)
    weak = sp.decode_heat_maps(maps, CHAIN, poses, strength=1e-3)
    np.testing.assert_allclose(weak.keypoints[2], [3, 28], atol=0.1)


def test_a_sure_peak_wins_even_in_a_pose_unlike_the_labels(poses):
    odd = np.array([POSE[0], POSE[1], [14, 28]])
    np.testing.assert_allclose(sp.decode_heat_maps(blobs(odd), CHAIN, poses).keypoints, odd, atol=0.1)


def test_a_joint_with_an_empty_map_is_placed_by_its_springs(poses):
    maps = blobs(POSE)
    maps[2] = 0
    decoded = sp.decode_heat_maps(maps, CHAIN, poses)
    assert np.linalg.norm(decoded.keypoints[2] - POSE[2]) < 2 and decoded.confidence[2] == 0


def test_with_rotation_the_springs_hold_whichever_way_the_subject_faces(poses):
    upright = np.array([[18, 6], [18, 13], [18, 20]])
    maps = 0.7 * blobs(upright)
    maps[2] += 0.8 * blobs([[33, 13]])[0] + 0.5 * blobs([[25, 13]])[0]
    as_labelled = sp.decode_heat_maps(maps, CHAIN, poses).keypoints[2]
    any_way = sp.decode_heat_maps(maps, CHAIN, poses, rotation=180).keypoints[2]
    np.testing.assert_allclose([as_labelled, any_way], [[25, 13], [18, 20]], atol=0.2)


def test_a_batch_with_boxes_comes_back_in_pixels(poses):
    boxes = np.array([[0, 0, 4 * COLUMNS, 4 * ROWS], [100, 50, 100 + COLUMNS, 50 + 2 * ROWS]])
    decoded = sp.decode_heat_maps([blobs(POSE)] * 2, CHAIN, poses, boxes=boxes)
    np.testing.assert_allclose(decoded.keypoints[0], 4 * (POSE + 0.5), atol=0.2)
    np.testing.assert_allclose(decoded.keypoints[1], (POSE + 0.5) * (1, 2) + (100, 50), atol=0.1)
    assert sp.decode_heat_maps(np.empty((0, 3, 4, 4)), CHAIN, poses).keypoints.shape == (0, 3, 2)


def test_missing_labels_and_a_single_pose_are_enough(poses):
    poses[::2, 1] = poses[:, 2] = np.nan
    for labels in (poses, POSE[None]):
        np.testing.assert_allclose(sp.decode_heat_maps(blobs(POSE), CHAIN, labels).keypoints, POSE, atol=0.1)


def test_the_pose_is_the_best_of_all(rng):
    springs = Springs.fit(CHAIN, rng.normal(0, 1, (10, 3, 2)))
    logs = HeatMaps.from_logits(rng.normal(0, 0.3, (3, 3, 3))).logs()

    def score(cells):
        held = sum(
            springs.pair_scores(joint, np.subtract(cells[joint], cells[joint - 1])) for joint in (1, 2)
        )
        return held + sum(logs[joint, y, x] for joint, (x, y) in enumerate(cells))

    best = max(map(score, itertools.product(itertools.product(range(3), repeat=2), repeat=3)))
    assert score(springs.best_cells(logs).tolist()) == pytest.approx(best, abs=1e-4)


def test_a_clip_bridges_a_frame_in_which_a_joint_is_mistaken_or_hidden(poses):
    path = POSE + np.linspace(0, 5, 110)[:, None, None]
    maps = np.array([blobs(pose) for pose in path])
    maps[40, 2] = 0.1 * maps[40, 2] + blobs([path[40, 2] + (-2, 9)])[0]
    maps[96, 0] = 0
    alone = sp.decode_heat_maps(maps, CHAIN, poses).keypoints
    together = sp.decode_heat_map_clip(maps, CHAIN, poses).keypoints
    assert np.linalg.norm(alone[40, 2] - path[40, 2]) > 5
    assert np.linalg.norm(together - path, axis=-1).max() < 1
    np.testing.assert_allclose(sp.decode_heat_map_clip(maps[:1], CHAIN, poses).keypoints, alone[:1])


@pytest.mark.parametrize("rival", [0.0, 1.0], ids=["a blank frame", "a second subject"])
def test_a_clip_bridges_a_frame_in_which_the_whole_subject_is_mistaken(poses, rival):
    maps = np.array([0.8 * blobs(POSE)] * 7)
    maps[3] = rival * (maps[3] + blobs(np.add(POSE, (5, 11))))
    assert np.abs(sp.decode_heat_map_clip(maps, CHAIN, poses).keypoints - POSE).max() < 1


def test_a_clip_keeps_a_real_leap(poses):
    path = np.array([POSE] * 4 + [[*POSE[:2], [20, 23]]] * 4)
    decoded = sp.decode_heat_map_clip([blobs(pose) for pose in path], CHAIN, poses)
    np.testing.assert_allclose(decoded.keypoints, path, atol=0.1)


@pytest.mark.parametrize(("logits", "noise"), [(False, 0), (False, 0.01), (True, 0)])
@pytest.mark.parametrize("period", [2, 6])
def test_a_lone_sure_peak_wins_however_fast_it_moves(rng, poses, logits, noise, period):
    path = np.tile(POSE, (12, 1, 1))
    path[:, 2, 1] += 10 * np.cos(2 * np.pi * np.arange(12) / period)
    maps = np.array([0.8 * blobs(pose, 2) for pose in path])
    maps = np.log(maps + 1e-12) if logits else maps + rng.normal(0, noise, maps.shape)
    np.testing.assert_allclose(
        sp.decode_heat_map_clip(maps, CHAIN, poses, logits=logits).keypoints, path, atol=0.2
    )


def test_a_faint_lone_peak_is_not_sure(poses):
    maps = np.array([blobs(POSE)] * 5)
    maps[2, 2] = 0.05 * blobs([POSE[2] + (0, 10)])[0]
    assert np.abs(sp.decode_heat_map_clip(maps, CHAIN, poses).keypoints - POSE).max() < 1


def test_a_clip_may_have_many_joints(rng):
    skeleton = sp.Skeleton(
        names=[f"joint{i}" for i in range(133)], parents=[-1, *(np.arange(132) // 3).tolist()]
    )
    pose = rng.uniform(4, 27, (133, 2))
    maps = np.array([blobs(pose)] * 4)
    maps[2, ::2] = 0
    decoded = sp.decode_heat_map_clip(maps, skeleton, pose + rng.normal(0, 0.3, (5, 133, 2)))
    assert np.abs(decoded.keypoints - pose).max() < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"maps": np.zeros((32, 36, 3))}, "joints before the rows"),
        ({"maps": np.full((3, 4, 4), np.nan)}, "maps holds nan"),
        ({"maps": np.full((3, 4, 4), -7.0)}, "logits=True"),
        ({"maps": np.full((3, 4, 4), -np.inf), "logits": True}, "-inf everywhere"),
        ({"maps": 255 * blobs(POSE)}, "full scale.*logits=True"),
        ({"maps": (255 * blobs(POSE)).astype(int)}, "full scale.*logits=True"),
        ({"maps": np.broadcast_to(0.0, (3, 8193, 10**6))}, "8192 cells a side"),
        ({"labels": POSE[None] / (COLUMNS, ROWS)}, "fractions of the picture"),
        ({"stride": 0}, "stride must be"),
        ({"labels": np.zeros((5, 4, 2))}, "labels must be shaped"),
        ({"labels": np.full((5, 3, 2), np.nan)}, "two labelled joints"),
        ({"labels": np.empty((0, 3, 2))}, "two labelled joints"),
        ({"skeleton": [-1, 0, 1]}, "slempose.Skeleton"),
        ({"boxes": [5, 5, 1, 9]}, "x2 > x1"),
        ({"strength": 0}, "strength"),
    ],
)
def test_bad_input_is_named(poses, change, message):
    with pytest.raises(sp.InputError, match=message):
        sp.decode_heat_maps(**{"maps": blobs(POSE), "skeleton": CHAIN, "labels": poses} | change)


@pytest.mark.parametrize("parents", [[-1.0, 0.0, 1.0], [None, 0, 1]])
def test_parents_are_whole_numbers(parents):
    with pytest.raises(sp.InputError, match="whole numbers, with -1 for the root"):
        sp.Skeleton(names=CHAIN.names, parents=parents)
