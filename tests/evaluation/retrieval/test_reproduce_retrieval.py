import numpy as np
import pytest

import slempose as sp
from slempose.datasets.retrieval import from_groups
from slempose.evaluation.retrieval.grid import cross_tuned
from slempose.evaluation.retrieval.metrics import precisions_by
from slempose.jobs.reproduce import reproduce, retrieval
from slempose.jobs.reproduce.table import ReproduceSettings
from tests.scenes import write_scenes


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Small sets of groups, on which a bag of words stands in for every network."""
    write_scenes(tmp_path / "negatives", {f"{i}.png": (100 + i, 0) for i in range(8)})
    for name, first in (("holidays", 0), ("oxford", 10)):
        write_scenes(tmp_path / name, {f"{i}/{v}.png": (first + i, v) for i in range(2) for v in range(2)})
    stand_in = {"pyramid": "pyramid", "channel-pyramid": "pyramid,levels=1"}
    monkeypatch.setattr(
        retrieval, "load_descriptor", lambda name: sp.load_descriptor(stand_in.get(name, "bow"))
    )
    return ReproduceSettings(data=tmp_path, train=False)


@pytest.mark.parametrize(
    ("name", "last_row", "last_column", "published"),
    [
        ("retrieval", "polynomial SLEM", "Oxford, FC", 46.0),
        ("pyramids", "pyramid SLEM", "Oxford, CNN words", 45.0),
        ("pool-size", "8 negatives", "polynomial SLEM, ms", None),
        ("distractors", "8 distractors", "polynomial SLEM", None),
    ],
)
def test_every_table_is_filled_and_says_what_differs(settings, name, last_row, last_column, published):
    table = reproduce(name, settings)
    last = table.to_dict()["rows"][-1]
    assert (last["name"], last["figures"][last_column]["published"]) == (last_row, published)
    assert all(len(row.ours) == len(table.columns) and 25 < row.ours[0].value <= 100 for row in table.rows)
    assert "Holidays has 4 queries among 4 pictures here" in table.differences[0]


def test_the_exemplar_svm_joins_unless_training_is_skipped(settings):
    table = reproduce("distractors", ReproduceSettings(data=settings.data))
    assert table.columns[1] == "exemplar SVM, order 2" not in reproduce("distractors", settings).columns


def test_a_missing_folder_is_named_before_any_is_read(tmp_path):
    for name in ("holidays", "oxford", "negatives"):
        with pytest.raises(sp.InputError, match=f"no folder {name}"):
            reproduce("pyramids", ReproduceSettings(data=tmp_path))
        (tmp_path / name).mkdir()


def test_each_set_is_scored_at_the_other_sets_parameters(rng):
    scales, groups = np.array([8, 8, 1, 1, 1, 1]), np.arange(60) // 3
    pool = rng.normal(size=(100, 6)) * scales
    # In one set the large dimensions are noise, and in the other they are the signal.
    rows = [
        rng.normal(size=(20, 6))[groups] * a + rng.normal(size=(60, 6)) * b
        for a, b in ((1, scales / 3), (scales, 1))
    ]
    sets, slem = [from_groups("set", each, groups) for each in rows], sp.Slem(kernel="linear")
    tuned = [sp.tune_slem(slem, pool, each).slem for each in sets]
    assert tuned[0].ridge_ < tuned[1].ridge_
    expected = [precisions_by(other.similarity, each) for other, each in zip(tuned[::-1], sets, strict=True)]
    np.testing.assert_allclose(cross_tuned(slem, pool, sets), expected, atol=1e-6)
