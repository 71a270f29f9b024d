import copy
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.estimator_checks import check_estimator

from slempose import ExemplarSvm, FormatError, InputError, Whitening
from slempose.io.archive import write_archive
from slempose.retrieval import rows as rows_module
from slempose.retrieval.slem import ARCHIVE_KIND, Slem
from slempose.retrieval.solvers import moments

SETTINGS = [
    {"kernel": "linear"},
    {"kernel": "linear", "rank": 4},
    {"kernel": "poly"},
    {"kernel": "gaussian", "rank": 16},
    {"kernel": "intersection"},
    {"kernel": "poly", "normalise": True},
]


@pytest.fixture(params=SETTINGS, ids=lambda setting: "-".join(map(str, setting.values())))
def slem(request):
    return Slem(**request.param)


@pytest.fixture
def pool(rng):
    return rng.integers(0, 20, (60, 8)).astype(float)


@pytest.fixture
def x(rng):
    return rng.integers(0, 20, (6, 8)).astype(float)


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda rows, t=t: rows.astype(t) for t in ("f2", "f4", ">f8", "g", "u1", "i8")),
        np.asfortranarray,
        read_only,
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        np.ndarray.tolist,
    ],
)
def test_any_real_type_and_layout_gives_the_same_scores(slem, pool, x, convert):
    expected = clone(slem).fit(pool).similarity(x, x)
    given, rows = convert(pool), convert(x)
    np.testing.assert_allclose(slem.fit(given).similarity(rows, rows), expected, atol=1e-4)
    assert np.array_equal(given, pool)
    assert np.array_equal(rows, x)


def test_later_changes_to_the_callers_pool_change_nothing(slem, pool, x):
    before = slem.fit(pool).similarity(x, x)
    pool[:] = 0
    np.testing.assert_array_equal(slem.similarity(x, x), before)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_auto_parameters_follow_the_scale(slem, pool, x, factor, dtype):
    expected = clone(slem).fit(pool).similarity(x, x)
    pool, x = (factor * pool).astype(dtype), (factor * x).astype(dtype)
    np.testing.assert_allclose(slem.fit(pool).similarity(x, x), expected, atol=1e-4)


def test_scores_do_not_depend_on_blocks(slem, pool, rng, monkeypatch):
    queries, database = rng.random((4100, 8)) * 20, rng.random((300, 8)) * 20
    expected = slem.fit(pool).similarity(queries[-9:], database)
    monkeypatch.setattr(rows_module, "_BLOCK_VALUES", 1)
    np.testing.assert_allclose(slem.similarity(queries, database)[-9:], expected, atol=1e-6)


def test_no_rows_give_no_scores(slem, pool, x):
    assert slem.fit(pool).similarity(x[:0], x).shape == (0, 6)
    assert slem.similarity(x, x[:0]).shape == (6, 0)


def test_saving_and_pickling_keep_the_scores_and_allow_more_batches(slem, pool, x, tmp_path):
    slem.fit(pool).save(tmp_path / "pool.slem")
    for restored in (Slem.load(tmp_path / "pool.slem"), pickle.loads(pickle.dumps(slem))):
        assert restored.get_params() == slem.get_params()
        np.testing.assert_allclose(restored.similarity(x, x), slem.similarity(x, x), atol=1e-6)
        assert restored.partial_fit(x).n_samples_seen_ == 66


def leaves(state, path=()):
    for key, value in state.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [(*path, key)]


def test_a_file_with_any_array_cut_short_is_refused(slem, pool, tmp_path):
    state = slem.fit(pool).state()
    for *parents, key in leaves(state):
        damaged = section = copy.deepcopy(state)
        for parent in parents:
            section = section[parent]
        is_array = isinstance(section[key], np.ndarray)
        section[key] = section[key].T[:-1].T[:-1] if is_array else "nonsense"
        write_archive(tmp_path / "bad.slem", ARCHIVE_KIND, damaged)
        with pytest.raises(FormatError, match=r"bad\.slem"):
            Slem.load(tmp_path / "bad.slem")


@pytest.mark.parametrize(
    "setting", [{"kernel": "linear"}, {"kernel": "linear", "rank": 3}, {"gamma": 0.01, "ridge": 0.1}]
)
def test_batches_give_the_same_machine_as_one_fit(setting, pool, x):
    batched = Slem(**setting)
    for batch in np.split(pool, [1, 4, 30]):
        batched.partial_fit(batch)
    np.testing.assert_allclose(
        batched.similarity(x, x), Slem(**setting).fit(pool).similarity(x, x), atol=1e-6
    )


@pytest.mark.parametrize("setting", [{"kernel": "linear"}, {"kernel": "poly", "rank": 20}])
def test_summaries_from_workers_add_up(setting, pool, x):
    whole = Slem(**setting).fit(pool)
    shares = [pickle.loads(pickle.dumps(whole.summarise(batch))) for batch in np.split(pool, 2)]
    merged = copy.copy(whole).fit_summary(shares[0] + shares[1])
    np.testing.assert_allclose(merged.similarity(x, x), whole.similarity(x, x), atol=1e-6)


def test_the_collection_joins_a_copy_with_a_larger_ridge(pool, x):
    slem = Slem(kernel="linear").fit(pool)
    joined = slem.with_collection(x)
    assert (slem.n_samples_seen_, slem.ridge) == (60, "auto")
    assert joined.ridge_ > slem.ridge_
    direct = Slem(kernel="linear", ridge=joined.ridge_).fit(np.vstack([pool, x]))
    np.testing.assert_allclose(joined.transform(x), direct.transform(x), atol=1e-6)


def test_the_linear_machine_works_in_a_pipeline(rng):
    labels = np.arange(80) % 2
    rows = rng.normal(size=(80, 5)) * 0.1 + np.eye(5)[labels]
    pipeline = clone(make_pipeline(Normalizer(), Slem(kernel="linear"), KNeighborsClassifier()))
    assert pipeline.set_params(slem__ridge=0.5).fit(rows[:60], labels[:60]).score(rows[60:], labels[60:]) == 1
    machines = pipeline[:-1].transform(rows)
    assert machines.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(machines, axis=1), 1, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [Slem(), Slem(kernel="linear"), Slem(kernel="intersection", rank=4), Whitening(), ExemplarSvm(steps=50)],
    ids=repr,
)
def test_scikit_learns_own_checks_pass(estimator):
    assert "passed" in {result["status"] for result in check_estimator(estimator)}


def test_a_pipeline_can_give_data_frames(pool, x):
    frame = pytest.importorskip("pandas").DataFrame(x, index=range(10, 16))
    pipeline = clone(make_pipeline(Normalizer(), Slem(kernel="linear")).set_output(transform="pandas"))
    found = pipeline.fit(pool).transform(frame)
    assert list(found.index) == list(frame.index)
    assert list(found.columns) == list(pipeline.get_feature_names_out()) == [f"slem{i}" for i in range(8)]
    slem = Slem(kernel="linear", normalise=True).fit(pool)
    np.testing.assert_allclose(found, slem.transform(x), atol=1e-6)
    with config_context(transform_output="pandas"):
        assert slem.transform(x).columns[0] == "slem0"
        assert isinstance(slem.similarity(x, x), np.ndarray)


def test_tensors_and_data_frames_are_rows(slem, pool, x):
    torch, pandas = pytest.importorskip("torch"), pytest.importorskip("pandas")
    expected = clone(slem).fit(pool).similarity(x, x)
    for hold in [
        lambda rows: torch.tensor(rows).bfloat16(),
        lambda rows: torch.tensor(rows, requires_grad=True),
        lambda rows: pandas.Series(list(rows)),
        lambda rows: pandas.DataFrame(rows).assign(id=np.arange(len(rows))),
    ]:
        np.testing.assert_allclose(slem.fit(hold(pool)).similarity(hold(x), hold(x)), expected, atol=1e-4)


def test_normalised_rows_may_have_any_length(slem, pool, x, rng):
    expected = slem.set_params(normalise=True).fit(pool).similarity(x, x)
    pool, x = (rows * rng.lognormal(0, 3, (len(rows), 1)) for rows in (pool, x))
    np.testing.assert_allclose(slem.fit(pool).similarity(x, x), expected, atol=1e-5)


def test_batches_from_several_threads_all_count(slem, rng):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(slem.partial_fit, rng.random((24, 10, 8))))
    assert slem.n_samples_seen_ == 240


def test_ctrl_c_does_not_wait_for_an_eigendecomposition(pool, monkeypatch):
    finished, main = threading.Event(), threading.get_ident()

    def deaf_as_lapack(*_):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        time.sleep(0.05)
        signal.pthread_kill(main, signal.SIGINT)
        time.sleep(5)
        finished.set()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    monkeypatch.setattr(moments, "_eigenpairs", deaf_as_lapack)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        Slem(kernel="linear", rank=2).fit(pool)
    signal.signal(signal.SIGINT, before)
    assert not finished.is_set()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([[1] * 8, [np.nan] * 8], "row 1 of .* NaN"),
        ([[1] * 7 + [-np.inf]], "row 0 of .* infinity"),
        ([[1e200] * 8], "row 0 of .* beyond"),
        (np.ones((2, 7)), "7 dimensions, but 8"),
        (np.ones(8), r"shape \(rows, dimensions\), not \(8,\)"),
        (np.ones((2, 8), complex), "real numbers"),
        ([[1, 2], [3]], "one length"),
        ("photo.jpg", "real numbers, not str"),
    ],
)
def test_bad_rows_are_refused_by_name_and_change_nothing(slem, pool, x, bad, message):
    before = slem.fit(pool).similarity(x, x)
    for call in (slem.partial_fit, slem.with_collection, lambda rows: slem.similarity(x, rows)):
        with pytest.raises(InputError, match=message):
            call(bad)
    np.testing.assert_array_equal(slem.similarity(x, x), before)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("ridge", value) for value in (0, -1, np.nan, np.inf, "big", None, True, np.ones(2))),
        *(("rank", value) for value in (0, 2.5, "auto")),
        ("gamma", 0),
        ("kernel", "rbf"),
        ("seed", -1),
        ("normalise", "yes"),
    ],
)
def test_impossible_parameters_are_refused_by_name(name, value, pool):
    with pytest.raises(InputError, match=f"^{name} must"):
        Slem(**{name: value}).fit(pool)


def test_other_misuse_is_explained(pool):
    assert not hasattr(Slem(), "ridge_")
    for call, message in [
        (lambda: Slem().similarity(pool, pool), "not fitted"),
        (lambda: Slem().fit(pool[:0]), "no rows"),
        (lambda: Slem().fit(pool).transform(pool), "needs kernel='linear'"),
        (lambda: Slem(kernel="intersection").fit(pool - 1), "needs histograms"),
        (lambda: Slem().set_params(alpha=1), "no parameter 'alpha'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
