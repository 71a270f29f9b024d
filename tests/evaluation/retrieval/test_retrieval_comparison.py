import json

import numpy as np
import pytest

import slempose as sp
from slempose.datasets.retrieval import from_groups
from slempose.datasets.retrieval.holidays import holidays
from slempose.retrieval.solvers.kernel import Kernel
from slempose.retrieval.solvers.spectrum import Spectrum
from tests.scenes import write_scenes

GROUPS = np.repeat(np.arange(30), 3)


def cluttered(rng, centres):
    """Rows near their centres, but for three dimensions of strong noise that SLEM should learn to ignore."""
    return centres + rng.normal(size=centres.shape) * np.where(np.arange(12) < 3, 8, 0.5)


@pytest.fixture
def pool(rng):
    return cluttered(rng, rng.normal(size=(200, 12)))


@pytest.fixture
def rows(rng):
    return cluttered(rng, rng.normal(size=(30, 12))[GROUPS])


@pytest.fixture
def pictures(tmp_path):
    write_scenes(tmp_path / "negatives", {f"{i}.png": (100 + i, 0) for i in range(6)})
    return write_scenes(tmp_path / "set", {f"{i}/{v}.png": (i, v) for i in range(3) for v in range(2)})


def map_of(slem, rows):
    labels = from_groups("x", rows, GROUPS)
    return sp.mean_average_precision(slem.similarity(rows, rows), labels.positives, ignored=labels.ignored)


@pytest.mark.parametrize("kernel", ["linear", "poly", "gaussian", "intersection"])
@pytest.mark.parametrize(("count", "rank"), [(200, None), (8, None), (200, 6)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_decomposition_gives_slem_at_every_ridge(pool, rows, kernel, count, rank, dtype):
    pool, rows = np.abs(pool[:count]).astype(dtype), np.abs(rows[:9]).astype(dtype)
    settings = Kernel.for_pool(kernel, "auto", pool)
    comparison = Spectrum.of(settings, pool, rank, 0).compare(rows[:4], rows)
    for ridge in settings.ridge("auto", pool.shape) * np.array([1, 100]):
        slem = sp.Slem(kernel=kernel, ridge=ridge, rank=rank).fit(pool)
        np.testing.assert_allclose(comparison.similarity(ridge), slem.similarity(rows[:4], rows), atol=3e-3)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_tuning_finds_a_ridge_that_removes_the_clutter(pool, rows, kernel):
    given = sp.Slem(kernel=kernel)
    tuning = sp.tune_slem(given, pool, rows, groups=GROUPS)
    assert tuning.map > tuning.base_map + 0.3
    assert tuning.by_ridge[tuning.slem.ridge] == pytest.approx(map_of(tuning.slem, rows), abs=1e-3)
    assert tuning.by_ridge[tuning.slem.ridge] > max(tuning.by_ridge.values()) - 0.02
    assert given.ridge == "auto" and not hasattr(given, "ridge_")


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
@pytest.mark.parametrize("count", [8, 200])
def test_tuning_ignores_a_shift(pool, rows, kernel, count):
    near, far = (
        sp.tune_slem(sp.Slem(kernel=kernel), pool[:count] + shift, rows + shift, groups=GROUPS).by_ridge
        for shift in (0, 1e8)
    )
    np.testing.assert_allclose([*far.items()], [*near.items()], rtol=1e-3)


def test_the_lengths_of_vectors_change_no_score(pool, rows, rng):
    def maps(pool, rows):
        methods = ["base", "whitening", "linear", "gaussian", "poly"]
        return [
            s.map for s in sp.evaluate_retrieval(rows, groups=GROUPS, negatives=pool, methods=methods).scores
        ]

    stretched = [each * rng.lognormal(size=(len(each), 1)) for each in (pool, rows)]
    np.testing.assert_allclose(maps(*stretched), maps(pool, rows), atol=1e-3)


def test_tensors_and_data_frames_are_vectors(pool, rows):
    torch, pandas = pytest.importorskip("torch"), pytest.importorskip("pandas")
    maps = {
        sp.evaluate_retrieval(hold(rows), groups=label(GROUPS), negatives=hold(pool), methods="poly")
        .scores[0]
        .map
        for hold, label in [(np.array, list), (torch.tensor, torch.tensor), (pandas.DataFrame, pandas.Series)]
    }
    assert len(maps) == 1


@pytest.mark.parametrize("chosen", ["first", "last", "even", "odd"])
def test_automatic_settings_beat_plain_cosines_on_published_vectors(data, chosen):
    vectors = sp.read_vectors(data / "holidays/Holidays128D.mat")
    names = np.array(vectors.ids)
    groups = np.array([int(name[1:4]) for name in names])
    test = {"first": groups < 300, "last": groups >= 250, "even": groups % 2 == 0, "odd": groups % 2 == 1}[
        chosen
    ]
    methods = ["base", "linear", "gaussian", "poly"]
    dataset = holidays(vectors.values[test], list(names[test]))
    base, *others = sp.evaluate_retrieval(dataset, negatives=vectors.values[~test], methods=methods).scores
    assert min(score.map for score in others) > base.map


def test_tuning_keeps_what_was_given(pool, rows):
    assert sp.tune_slem(sp.Slem(gamma=0.25), pool, rows, groups=GROUPS).slem.gamma_ == 0.25
    assert sp.tune_slem(sp.Slem(ridge=0.5), pool, rows, groups=GROUPS).slem.ridge_ == 0.5


def test_tuning_names_what_is_missing(pool, rows):
    for negatives, groups, cause in [
        (pool, None, "groups="),
        (pool, [0] * 90, "two groups"),
        (pool[:, 1:], GROUPS, "11"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            sp.tune_slem(sp.Slem(kernel="linear"), negatives, rows, groups=groups)


def test_altered_copies_are_smaller_repeatable_and_match_their_source(pictures):
    folder = pictures.parent / "negatives"
    copies, again = sp.altered_copies(folder, count=4), sp.altered_copies(folder, count=4)
    assert len(copies.queries) == 4 and len(copies.database) == 6
    for query, same in zip(copies.queries, again.queries, strict=True):
        assert np.array_equal(query.image, same.image) and 0.2 <= query.image.size / (120 * 160 * 3) <= 0.52
    assert sp.evaluate_retrieval(copies, methods="base").scores[0].map > 0.5


def test_fit_tunes_without_labels(pictures, slempose, tmp_path):
    options = ["--keep-codebook", "--tune-on-copies", pictures, "--out", tmp_path / "own"]
    finished = slempose("fit", "vlad", tmp_path / "negatives", *options)
    assert f"ridge {sp.load_descriptor(tmp_path / 'own').default_slem().ridge:.3g}: mAP" in finished.out


def test_every_method_on_vectors_with_plots(pool, rows, slempose, tmp_path):
    for name, values in {"pool": pool[:70], "rows": rows, "groups": GROUPS}.items():
        np.save(tmp_path / f"{name}.npy", values)
    files = [tmp_path / "rows.npy", "--groups", tmp_path / "groups.npy", "--negatives", tmp_path / "pool.npy"]
    result = json.loads(slempose("eval", "retrieval", *files, "--plots", tmp_path / "plots", "--json").out)
    found = {score["method"]: score["map"] for score in result["scores"]}
    assert list(found) == ["base", "whitening", "svm", "linear", "gaussian", "poly"]
    assert min(found["whitening"], found["svm"], found["linear"]) > found["base"] + 0.1
    assert found["poly"] == pytest.approx(map_of(sp.Slem(normalise=True).fit(pool[:70]), rows))
    assert [s["negatives"] for s in result["by_pool_size"] if s["method"] == "poly"] == [2, 4, 8, 17, 35, 70]
    assert [s["rank"] for s in result["by_rank"] if s["method"] == "poly"] == [16, 64]
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == ["pool-size.png", "rank.png"]


def test_parameters_come_from_the_other_set_alone(pool, rows, rng):
    validation = from_groups("validation", rows, GROUPS)
    noise = from_groups("noise", rng.normal(size=rows.shape), GROUPS)
    (score,) = sp.evaluate_retrieval(noise, negatives=pool, methods="linear", tune_on=validation).scores
    tuned = sp.tune_slem(sp.Slem(kernel="linear", normalise=True), pool, validation).slem
    assert score.parameters == {"ridge": pytest.approx(tuned.ridge)}


def test_an_array_with_groups_is_a_data_set_and_shared_negatives_are_noticed(rows):
    with pytest.warns(sp.SlemposeWarning, match="40 of the data set's rows"):
        result = sp.evaluate_retrieval(
            rows, groups=np.where(GROUPS < 5, -1, GROUPS), negatives=rows[:40], methods="base"
        )
    assert (result.queries, result.database) == (75, 90)


def test_groups_are_labels_or_their_file_wherever_they_are_taken(rows, tmp_path):
    np.save(tmp_path / "rows.npy", rows)
    np.savetxt(tmp_path / "groups.txt", GROUPS, "group %d")
    maps = {
        sp.evaluate_retrieval(vectors, groups=groups).scores[0].map
        for vectors in (rows, tmp_path / "rows.npy")
        for groups in (GROUPS, str(tmp_path / "groups.txt"))
    }
    assert len(maps) == 1


@pytest.mark.parametrize("none", ["-1", "-1.0", "-1.000000000000000000e+00", "nan", "NA", '""'])
@pytest.mark.parametrize("top", [[], ["group"], ["My labels", "group"]])
def test_rows_without_a_group_do_not_match_each_other(tmp_path, top, none):
    np.save(tmp_path / "rows.npy", np.eye(4))
    (tmp_path / "groups.txt").write_text("\n".join([*top, "-10", "-10", none, none]))
    dataset = sp.read_retrieval_dataset(tmp_path / "rows.npy", groups=tmp_path / "groups.txt")
    assert dataset.query_rows.tolist() == [0, 1]


def test_a_data_set_can_be_built_by_hand():
    labels = {"name": "own", "database": np.eye(3), "positives": [[1], [2]]}
    dataset = sp.RetrievalDataset(queries=np.eye(3)[1:], ignored=[[], []], **labels)
    assert sp.evaluate_retrieval(dataset).scores[0].map == 1
    with pytest.raises(sp.InputError, match="for each query"):
        sp.RetrievalDataset(queries=np.eye(3)[1:], ignored=[], **labels)
    with pytest.raises(sp.InputError, match="both be arrays"):
        sp.RetrievalDataset(queries=["a.jpg", "b.jpg"], ignored=[[], []], **labels)


def test_the_collection_can_join_the_pool(pool, rows):
    dataset = from_groups("x", rows, GROUPS)
    (score,) = sp.evaluate_retrieval(dataset, negatives=pool, methods="poly", join_collection=True).scores
    assert score.map == pytest.approx(map_of(sp.Slem(normalise=True).fit(pool).with_collection(rows), rows))


def test_pictures_give_both_tables_and_a_bad_one_is_reported(pictures, slempose):
    (pictures / "bad.jpg").write_bytes(b"broken")
    descriptors = ["--descriptor", "vlad", "--descriptor", "pyramid"]
    finished = slempose(
        "eval", "retrieval", pictures, *descriptors, "--negatives", pictures.parent / "negatives"
    )
    assert finished.status == 1 and "bad.jpg" in finished.err
    lines = [" ".join(line.split()) for line in finished.out.splitlines()]
    assert lines[0] == "set: 6 queries among 7"
    assert {"mAP, % vlad", "stored SLEM 100.0", "mAP, % pyramid", "pyramid SLEM 100.0"} <= set(lines)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": "poly"}, "needs negatives"),
        ({"methods": "magic"}, "a method is one of"),
        ({"methods": "stored"}, "none of the methods"),
        ({"sweeps": True}, "need negatives"),
        ({"negatives": np.ones((4, 5))}, "12 dimensions, but 5"),
        ({"descriptors": "vlad"}, "vlad gives 8192"),
    ],
)
def test_impossible_comparisons_are_explained(rows, options, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.evaluate_retrieval(from_groups("x", rows, GROUPS), **options)
