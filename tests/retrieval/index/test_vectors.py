import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slempose as sp
from slempose.retrieval import byte_copies
from slempose.retrieval.rows import unit_rows
from slempose.search.ingest import vectors as add_vectors


def ids_of(hits):
    return [hit.id for hit in hits]


def assert_ranked(found, similarity, k, atol=2e-4):
    for hits, row in zip(found, similarity, strict=True):
        scores = [hit.score for hit in hits]
        np.testing.assert_allclose(scores, np.sort(row)[::-1][:k], atol=atol)
        np.testing.assert_allclose(scores, row[ids_of(hits)], atol=atol)


@pytest.mark.parametrize("rank", [None, 8])
@pytest.mark.parametrize("kernel", ["linear", "poly", "gaussian", "intersection"])
def test_hits_are_the_slems_own_ranking(path, rng, kernel, rank):
    negatives, stored, queries = (rng.random((count, 12), np.float32) for count in (80, 150, 9))
    stored[:5] = negatives[:5]
    slem = sp.Slem(kernel=kernel, rank=rank).fit(negatives)
    sp.Index.create(path, vectors=stored, slem=slem)
    index = sp.Index.open(path)
    assert_ranked(index.search_many(queries, k=7), slem.similarity(queries, stored), 7)
    others = slem.similarity(stored[[3]], stored)
    others[0, 3] = -1
    assert_ranked([index.search(id=3, k=7)], others, 7)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_half_precision_halves_the_vectors_and_keeps_the_scores(path, vectors, kernel):
    slem = sp.Slem(kernel=kernel).fit(vectors[30:])
    index = sp.Index.create(path, vectors=vectors[:30], slem=slem, precision="float16")
    assert next(path.glob("vectors.*")).stat().st_size == vectors[:30].nbytes // 2
    assert_ranked(index.search_many(vectors[:4], k=5), slem.similarity(vectors[:4], vectors[:30]), 5, 3e-3)


def test_projection_keeps_the_directions_that_the_collection_uses(path, rng):
    rows = rng.normal(size=(90, 5)) @ rng.normal(size=(5, 40))
    index = sp.Index.create(path, vectors=rows[:50], dimensions=6)
    index.add(vectors=rows[50:])
    assert next(path.glob("vectors.*")).stat().st_size == 90 * 6 * 4
    assert_ranked(index.search_many(rows[-3:], k=5), unit_rows(rows[-3:]) @ unit_rows(rows).T, 5)


def test_negatives_and_the_collection_make_the_pool(path, vectors):
    index = sp.Index.create(path, vectors=vectors[:30], negatives=vectors[30:], join_collection=True)
    slem = sp.Slem(kernel="linear", normalise=True).fit(vectors[30:]).with_collection(vectors[:30])
    assert_ranked(index.search_many(vectors[:3], k=4), slem.similarity(vectors[:3], vectors[:30]), 4)


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_a_slem_that_the_index_fits_ignores_the_rows_lengths(path, vectors, rng, kernel):
    rows, unit = vectors * rng.uniform(0.1, 10, (60, 1)), unit_rows(vectors)
    index = sp.Index.create(path, vectors=rows[:30], slem=sp.Slem(kernel=kernel), negatives=rows[30:])
    expected = sp.Slem(kernel=kernel).fit(unit[30:]).similarity(unit[:3], unit[:30])
    assert_ranked(index.search_many(rows[:3], k=9), expected, 9)


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_agree_with_brute_force(path, seed):
    rng = np.random.default_rng(seed)
    names = [*range(40), *map(str, range(40))]
    index, reader, model = sp.Index.create(path), sp.Index.open(path), {}
    for _ in range(30):
        chosen = [names[i] for i in rng.choice(len(names), rng.integers(1, 30), replace=False)]
        if (action := rng.random()) < 0.55:
            rows = rng.normal(size=(len(chosen), 6))
            changes = index.add(vectors=rows, ids=chosen)
            known = sum(name in model for name in chosen)
            assert (changes.added, changes.updated) == (len(chosen) - known, known)
            model = {n: v for n, v in model.items() if n not in chosen} | dict(zip(chosen, rows, strict=True))
        elif action < 0.9:
            present = [name for name in chosen if model.pop(name, None) is not None]
            assert index.remove(present) == len(present)
        else:
            index.compact()
        query = rng.normal(size=6)
        best = sorted(model, key=lambda name: -unit_rows(model[name]) @ query)[:12]
        assert ids_of(reader.search(vector=query, k=12)) == best
        assert reader.ids == list(model)
    reader.verify()


def test_eight_bit_copies_change_no_hit_of_a_later_or_earlier_snapshot(path, rng, monkeypatch):
    monkeypatch.setattr(byte_copies, "_FEWEST_VALUES", 1)
    rows = rng.normal(size=(3000, 16))
    index = sp.Index.create(path, vectors=rows[:1500])
    earlier, first = index.snapshot(), index.search(vector=rows[0], k=2)
    index.add(vectors=rows[1500:])
    index.remove(0)
    similarity = unit_rows(rows[:128]) @ unit_rows(rows).T
    similarity[:, 0] = -1
    assert_ranked(index.search_many(rows[:128], k=2), similarity, 2, 1e-6)
    monkeypatch.setattr(index, "snapshot", lambda: earlier)
    assert index.search(vector=rows[0], k=2) == first


def test_there_are_never_more_hits_than_entries(path, vectors):
    index = sp.Index.create(path)
    assert index.search(vector=vectors[0]) == []
    index.add(vectors=vectors[:3])
    assert len(index.search(vector=vectors[0], k=10**12)) == 3
    assert index.search_many(vectors[:0]) == []
    index.remove([0, 1, 2])
    index.compact()
    assert index.search_many(vectors[:2]) == [[], []]
    index.add(vectors=vectors[:1])
    assert index.ids == [3]


def test_any_real_array_is_taken_and_left_as_it_was(path, vectors):
    whole = np.round(vectors * 10)
    index = sp.Index.create(path, vectors=whole)
    expected = index.search_many(whole[::2])
    for given in (whole.astype(">f8"), whole.astype(int), np.asfortranarray(whole), whole.astype("f2")):
        given.flags.writeable = False
        index.add(vectors=given, ids=np.arange(60))
        assert list(map(ids_of, index.search_many(given[::2]))) == list(map(ids_of, expected))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index, x: index.add(vectors=np.where(np.arange(60)[:, None] == 7, np.nan, x)), "row 7"),
        (lambda index, x: index.add(vectors=x[:, :5]), "5 dimensions, but 12"),
        (lambda index, x: index.add(vectors=x[:2], ids=["a", "a"]), "'a' is given twice"),
        (lambda index, x: index.add(vectors=x[:2], ids=["a"]), "1 ids for 2"),
        (lambda index, x: index.add(vectors=x[:1], ids=[1.5]), "not 1.5"),
        (lambda index, x: index.add(vectors=x[:2], ids=range(2**63 - 1, 2**63 + 1)), "64-bit"),
        (lambda index, x: index.add(vectors=x[:1], ids=["\ud800"]), "not valid text"),
        (lambda index, x: index.add(np.zeros((9, 9, 3), np.uint8), ids="a"), "takes no pictures"),
        (lambda index, x: index.add(), "either images or vectors"),
        (lambda index, x: index.remove([0, "nobody"]), "no entry 'nobody'"),
        (lambda index, x: index.search(id=99), "no entry 99"),
        (lambda index, x: index.search(vector=x), "search_many"),
        (lambda index, x: index.search(vector=x[0], k=0), "k must be"),
        (lambda index, x: index.search(vector=x[0], id=0), "exactly one"),
        (lambda index, x: index.search(vector=x[0] * np.inf), "NaN or infinity"),
        (lambda index, x: index.duplicates(threshold=2), "threshold"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(path, vectors, call, message):
    index = sp.Index.create(path, vectors=vectors)
    before = {file.name: file.read_bytes() for file in path.iterdir()}
    with pytest.raises(sp.InputError, match=message):
        call(index, vectors)
    assert {file.name: file.read_bytes() for file in path.iterdir()} == before


def test_a_failure_in_a_late_batch_commits_nothing(path, vectors, monkeypatch):
    monkeypatch.setattr(add_vectors, "_MOST_BATCH_ROWS", 16)
    slem = sp.Slem(kernel="poly").fit(vectors)
    index = sp.Index.create(path, vectors=vectors[:2], slem=slem, precision="float16")
    vectors[50, 0] = 1e6
    with pytest.raises(sp.InputError, match="half precision"):
        index.add(vectors=vectors, ids=range(60))
    assert index.ids == [0, 1]
    index.verify()


@pytest.mark.parametrize(
    "settings",
    [
        {"dimensions": 13},
        {"precision": "double"},
        {"slem": sp.Slem()},
        {"join_collection": True},
        {"ids": [1]},
    ],
)
def test_a_refused_index_leaves_no_folder(path, vectors, settings):
    with pytest.raises(sp.InputError):
        sp.Index.create(path, vectors=vectors, **settings)
    assert not path.exists()


def test_create_overwrites_nothing_and_open_creates_nothing(path, vectors, photos):
    with pytest.raises(FileNotFoundError):
        sp.Index.open(path)
    with pytest.raises(sp.FormatError, match="not a slempose index"):
        sp.Index.open(photos)
    sp.Index.create(path, vectors=vectors)
    for taken in (path, photos, photos / "a.png"):
        with pytest.raises(FileExistsError):
            sp.Index.create(taken)
    assert len(sp.Index.open(path)) == 60


def test_a_changed_vector_file_keeps_its_ids_and_loses_rows_only_by_pruning(path, tmp_path, vectors):
    np.save(file := tmp_path / "v.npy", vectors[:5])
    assert sp.update_index(file, path) == sp.Changes(added=5)
    assert sp.update_index(file, path) == sp.Changes(unchanged=5)
    index = sp.Index.open(path)
    index.add(vectors=vectors[[20]])
    np.save(file, vectors[:6])
    assert sp.update_index(file, path) == sp.Changes(added=1, updated=5)
    assert index.ids == [5, 0, 1, 2, 3, 4, "v.npy#5"]
    np.save(file, vectors[10:13])
    assert sp.update_index(file, path) == sp.Changes(updated=3, missing=3)
    (tmp_path / "moved").mkdir()
    moved = file.rename(tmp_path / "moved/v.npy")
    assert sp.update_index(moved, path, prune=True) == sp.Changes(updated=3, pruned=3)
    assert (index.ids, index.search(vector=vectors[12])[0].id) == ([5, 0, 1, 2], 2)


def test_files_of_one_name_do_not_replace_each_other(path, tmp_path, vectors):
    index = sp.Index.create(path)
    for batch in range(3):
        (tmp_path / str(batch)).mkdir()
        np.save(file := tmp_path / f"{batch}/v.npy", vectors[: batch + 1])
        assert index.add(vectors=file) == sp.Changes(added=batch + 1)
        file.unlink()
        np.save(reused := tmp_path / "batch.npy", vectors[[batch]])
        assert index.add(vectors=reused, ids=[f"own {batch}"]) == sp.Changes(added=1)
    assert index.ids[:5] == [0, "own 0", "v.npy (2)#0", "v.npy (2)#1", "own 1"]
    assert len(index) == 9


def test_a_refitted_slem_or_pool_is_not_taken_for_the_old_one(tmp_path, vectors):
    np.save(file := tmp_path / "v.npy", vectors)
    for name, setting in {
        "slem": lambda rows: sp.Slem().fit(rows),
        "negatives": lambda rows: np.save(tmp_path / "pool.npy", rows) or tmp_path / "pool.npy",
    }.items():
        for _ in range(2):
            sp.update_index(file, tmp_path / name, **{name: setting(vectors[:30])})
        with pytest.raises(sp.InputError, match="need a new index"):
            sp.update_index(file, tmp_path / name, **{name: setting(vectors[30:])})


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_zero_rows_score_zero(path, vectors, kernel):
    vectors[:2] = 0
    index = sp.Index.create(path, vectors=vectors[:9], slem=sp.Slem(kernel=kernel).fit(vectors[9:]))
    assert {hit.score for hit in index.search(id=0) + index.search(vector=vectors[0])} == {0}
    assert {hit.score for hit in index.search(id=5) if hit.id < 2} == {0}


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_threshold_of_one_finds_all_equal_rows(path, vectors, precision):
    index = sp.Index.create(path, vectors=np.tile(vectors, (2, 1)), precision=precision)
    assert len(index.duplicates(threshold=1)) == 60


def test_it_pickles_and_serves_several_threads(path, vectors):
    index = sp.Index.create(path, vectors=vectors)
    expected = [index.search(vector=row) for row in vectors[:16]]
    copy = pickle.loads(pickle.dumps(index))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda row: copy.search(vector=row), vectors[:16])) == expected


def test_duplicates_are_grouped_across_blocks_and_chains(path, rng):
    rows = rng.normal(size=(700, 64))
    rows[[5, 650, 699]] = rows[5] + 0.05 * rng.normal(size=(3, 64))
    rows[[100, 101]] = rows[100]
    rows[200:250] = rows[200]
    index = sp.Index.create(path, vectors=rows)
    assert list(map(ids_of, index.duplicates())) == [list(range(200, 250)), [5, 650, 699], [100, 101]]
    index.remove(101)
    assert list(map(len, index.duplicates(threshold=0.9999))) == [50]
