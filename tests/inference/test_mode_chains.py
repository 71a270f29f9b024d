import numpy as np
import pytest

from slempose._core.mode_chains import best_layouts, layout_patches
from tests.reference.mode_chains import all_layouts, patch

ROWS, COLS, PARTS = 6, 12, 3


def problem(rng, side=3):
    corners = rng.integers(0, (COLS, ROWS), (2, PARTS, 2))
    return {
        "filters": rng.normal(size=(2, 4, side, side, 8)).astype(np.float32),
        "templates": np.array([[0, 0], [1, 0], [2, 0], [1, 1]]),
        "dilations": np.array([1, 3]),
        "windows": np.concatenate([corners, rng.integers(1, (COLS + 1, ROWS + 1) - corners)], axis=-1),
        "stiffness": rng.uniform(0, 1, (2, PARTS, 2, 2)).astype(np.float32),
        "rest": rng.uniform(-3, 3, (2, PARTS, 2, 2)).astype(np.float32),
        "maps": rng.normal(size=(2, 2, ROWS, COLS, 8)).astype(np.float32),
        "modes": np.array([1, 0]),
        "bonus": rng.normal(size=(2, PARTS, ROWS, COLS)).astype(np.float32),
    }


def enumerate_layouts(given, level, mode):
    own = {name: given[name][mode] for name in ("filters", "windows", "stiffness", "rest")}
    shared = {name: given[name] for name in ("templates", "dilations")}
    return all_layouts(**own, **shared, maps=given["maps"][level], bonus=given["bonus"][level])


@pytest.mark.parametrize("seed", range(12))
def test_layouts_and_peaks_match_enumeration(seed, instruction_set):
    given = problem(np.random.default_rng(seed), side=1 + 2 * (seed % 3))
    scores, cells, shifts = best_layouts(**given)
    for level, place in np.ndindex(scores.shape):
        mode = given["modes"][place]
        places, total = enumerate_layouts(given, level, mode)
        assert scores[level, place] == pytest.approx(total.max(), abs=1e-3)
        for part, best in enumerate(np.unravel_index(total.argmax(), total.shape)):
            assert cells[level, place, part].tolist() == places[part][best].tolist()
            marginals = total.max(axis=tuple({*range(PARTS)} - {part}))
            marginals = marginals.reshape(given["windows"][mode, part, :1:-1])
            row, col = np.unravel_index(best, marginals.shape)
            for axis, (line, at) in enumerate([(marginals[row], col), (marginals[:, col], row)]):
                expected = 0
                if 0 < at < len(line) - 1:
                    curve, slope, _ = np.polyfit([-1, 0, 1], line[at - 1 : at + 2], 2)
                    expected = -slope / (2 * curve)
                assert shifts[level, place, part, axis] == pytest.approx(expected, abs=1e-3)


def test_no_bonus_is_a_bonus_of_zero_and_threads_change_nothing(rng, threads):
    given = problem(rng)
    expected = best_layouts(**given | {"bonus": 0 * given["bonus"]})
    threads(3)
    np.testing.assert_equal(best_layouts(**given | {"bonus": np.zeros((0, 0, 0, 0))}), expected)


def test_patches_are_zero_outside_the_map(rng):
    given = problem(rng)
    cells, maps = np.array([[0, 0], [COLS - 1, 2], [5, ROWS - 1]]), given["maps"][0]
    found = layout_patches(given["templates"], given["dilations"], maps, cells, 5)
    expected = [patch(maps[m], *cells[part], 5, given["dilations"][m]) for part, m in given["templates"]]
    np.testing.assert_array_equal(found, expected)


def test_nan_features_still_give_cells_inside_the_windows(rng):
    given = problem(rng)
    cells = best_layouts(**given | {"maps": given["maps"] * np.nan})[1]
    np.testing.assert_array_equal(cells[0], given["windows"][given["modes"], :, :2])


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("windows", lambda a: a + np.array([0, 0, COLS, 0]), "leaves the map"),
        ("windows", lambda a: a - np.array([0, ROWS, 0, 0]), "leaves the map"),
        ("windows", lambda a: a * 0, "empty"),
        ("modes", lambda a: a + 1, "no such mode"),
        ("templates", lambda a: a + 1, "does not exist"),
        ("dilations", lambda a: a * 0, "dilation"),
        ("filters", lambda a: a[:, :3], "do not fit"),
        ("filters", lambda a: a[:, :, :2, :2], "odd side"),
        ("rest", lambda a: a[:, :2], "anchor and a link"),
        ("bonus", lambda a: a[:1], "bonus"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(rng, name, spoil, message):
    given = problem(rng)
    with pytest.raises(ValueError, match=message):
        best_layouts(**given | {name: spoil(given[name])})
