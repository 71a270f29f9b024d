import numpy as np
import pytest

from slempose.evaluation.pose import metrics


def test_unlabelled_is_left_out_and_unpredicted_is_wrong():
    errors = metrics.joint_errors([[3, 4], [np.nan, 0], [0, 0]], [[0, 0], [0, 0], [np.nan, np.nan]])
    np.testing.assert_array_equal(errors, [5, np.inf, np.nan])
    assert metrics.accuracy_curve(errors).tolist() == [0] * 4 + [50] * 16


def test_the_area_starts_at_one_percent():
    assert metrics.area_under(metrics.accuracy_curve([1.0])) == 100
    assert metrics.area_under(metrics.accuracy_curve([20.0])) == pytest.approx(50 / 19)


@pytest.mark.parametrize(
    ("guess", "expected"),
    [
        ([[0, 5], [10, 4]], [1, 1, 1]),
        ([[0, 0], [10, 8]], [0, 1, 1]),
        ([[4, 4], [14, 4]], [0, 0, 1]),
        ([[0, 6], [10, 6]], [0, 0, 0]),
        ([[10, 0], [0, 0]], [0, 0, 1]),
        ([[np.nan] * 2] * 2, [0, 0, 0]),
    ],
)
def test_the_three_kinds_of_pcp(guess, expected):
    turn = np.array([[0, 1], [-1, 0]])
    for placed in (np.asarray, lambda stick: np.asarray(stick) @ turn + 7):
        truth = placed([[0, 0], [10, 0]])
        assert [
            metrics.correct_parts(placed(guess), truth, kind) for kind in metrics.PCP_VARIANTS
        ] == expected


def test_unordered_sticks_may_be_reversed_in_every_variant():
    assert metrics.correct_parts([[10, 0], [0, 0]], [[0, 0], [10, 0]], "strict", unordered=True) == 1


def test_videopose_pixels_follow_the_box():
    boxes = np.array([[0, 0, 100.0, 100], [0, 0, 200, 200]])
    assert metrics.videopose_pixels(np.full((2, 1), 36.25), boxes).ravel() == pytest.approx([37, 18.5])
