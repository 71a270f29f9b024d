"""The index at a million entries. Its files, about 8 GB, are made once and kept in the benchmark cache."""

import itertools
import json
import resource
import shutil
import subprocess
import sys
import time
import timeit

import numpy as np
import pytest

import slempose as sp
from bench.harness import cache_folder, peak_megabytes
from bench.vectors import SPOC, described, negatives_and_distractors
from slempose.evaluation.retrieval.synthetic import synthetic_blocks
from slempose.retrieval.rows import unit_rows
from tests.dask_cluster import local_client

ROWS, WIDTH, BATCH = 1_000_000, 512, 500
_BLOCK = 10_000
_KERNEL_RANK = 512


def random_rows(count, seed):
    return np.random.default_rng(seed).random((count, WIDTH), np.float32) - np.float32(0.5)


def vector_file(name, blocks, count):
    path = cache_folder() / name
    if not path.exists():
        rows = np.lib.format.open_memmap(path.with_suffix(".part"), "w+", np.float32, (count, WIDTH))
        for first, block in zip(range(0, count, _BLOCK), blocks, strict=False):
            rows[first : first + _BLOCK] = block
        path.with_suffix(".part").rename(path)
    return path


def random_file(count):
    return vector_file(
        f"random-{count}.npy", (random_rows(_BLOCK, seed) for seed in itertools.count(1)), count
    )


def build_linear(count, path):
    """In a fresh process; returns its peak memory beyond the mapped input, in MB."""
    shutil.rmtree(path, ignore_errors=True)
    arguments = random_file(count), path, "--negatives", random_file(_BLOCK), "--threads", 1
    return peak_megabytes("-m", "slempose", "index", *arguments) - 4e-6 * WIDTH * count


@pytest.fixture(scope="module")
def linear():
    if not (path := cache_folder() / "linear.index").exists():
        build_linear(ROWS, path)
    return sp.Index.open(path)


@pytest.fixture(scope="module")
def polynomial(data):
    """Synthetic rows made from real SPoC vectors, and real queries that none of them was made from."""
    if not (path := cache_folder() / "polynomial.index").exists():
        negatives, real = negatives_and_distractors(SPOC)
        source = vector_file("spoc.npy", synthetic_blocks(real, _BLOCK), ROWS)
        sp.Index.create(path, vectors=source, slem=sp.Slem(kernel="poly", rank=_KERNEL_RANK).fit(negatives))
        source.unlink()
    if not any(path.glob("codes.*")):
        sp.Index.open(path).build_shortlist(queries=described(SPOC, "holidays")[::2])
    return sp.Index.open(path), described(SPOC, "holidays")[1::2]


def ids_of(results):
    return np.array([[hit.id for hit in hits] for hits in results])


def numpy_best_ten(queries, vectors):
    batches = np.array_split(queries, -(-len(queries) // 128))
    return [np.argpartition(batch @ vectors.T, -10)[:, -10:].copy() for batch in batches]


def shared(found, expected):
    return 100 * np.mean([np.isin(row, wanted) for row, wanted in zip(found, expected, strict=True)])


def test_building(benchmark, report, tmp_path):
    def cpu_seconds(count, path):
        random_file(count), random_file(_BLOCK)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        megabytes = build_linear(count, path)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        report(f"beyond the mapped input, for {count:,} rows", megabytes, "MB")
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    # What a run costs whatever its size would flatter the ratio, so it is taken off both sides.
    fixed = cpu_seconds(_BLOCK, tmp_path / "index")
    small = cpu_seconds(ROWS // 10, tmp_path / "index")
    large = benchmark.pedantic(cpu_seconds, (ROWS, cache_folder() / "linear.index"))
    report(
        f"the CPU time for ten times the rows ({large:.1f} s, {small:.1f} s)",
        large / small,
        "times",
        at_most=11,
    )
    per_row = (large - fixed) / (ROWS - _BLOCK) / ((small - fixed) / (ROWS // 10 - _BLOCK))
    report("the same without start-up", 10 * per_row, "times")


@pytest.mark.parametrize(("count", "rounds", "target"), [(1, 31, 3), (BATCH, 3, 1.5)])
def test_exact_search(compare, expect, linear, count, rounds, target):
    faiss = pytest.importorskip("faiss")
    faiss.omp_set_num_threads(1)
    snapshot, queries, found = linear.snapshot(), random_rows(count, 0), {}
    flat = faiss.IndexFlatIP(WIDTH)
    flat.add(snapshot.columns["vectors"])
    encoded = unit_rows(snapshot.encoder.slem.encode(queries))
    peers = {
        "faiss IndexFlatIP": lambda: found.update(faiss=flat.search(encoded, 10)[1]),
        "NumPy": lambda: numpy_best_ten(encoded, snapshot.columns["vectors"]),
    }
    # The target is against the faster of the two, which depends on the CPU.
    peers = dict(sorted(peers.items(), key=lambda peer: timeit.timeit(peer[1], number=1)))
    if count == 1:
        words = np.ones(ROWS * WIDTH // 8, np.int64)
        peers["only reading a byte for each value"] = words.max
    for _ in range(3):  # Makes the eight-bit copies.
        linear.search_many(queries[:1])
    compare(lambda: found.update(ours=linear.search_many(queries)), peers, rounds=rounds, at_least=target)
    expect("of faiss's hits", shared(ids_of(found["ours"]), found["faiss"]), "%", near=100, within=0.1)


def test_memory_of_one_query(report, linear):
    peak = peak_megabytes("-m", "slempose", "search", linear.path, "--id", 0)
    report("beyond the mapped vectors", peak - 4e-6 * WIDTH * ROWS, "MB", at_most=300)


@pytest.mark.parametrize("together", [False, True], ids=["one at a time", "a batch"])
def test_short_list(compare, expect, polynomial, together):
    pytest.importorskip("faiss")
    (index, queries), found = polynomial, {}
    for exact in (False, True):  # Reads the files.
        index.search_many(queries[:1], exact=exact)

    def search(exact):
        batches = [queries] if together else queries[::40, None]
        found[exact] = ids_of(hits for batch in batches for hits in index.search_many(batch, exact=exact))

    compare(
        lambda: search(False),
        {"the exact scan": lambda: search(True)},
        rounds=1 if together else 3,
        at_least=20,
    )
    if together:
        expect("of the exact best 10", shared(found[False], found[True]), "%", near=97.2, within=1.5)


def test_kills(report, tmp_path, pytestconfig):
    """Fails, unlike a missed timing, if anything committed is lost."""
    command = [sys.executable, "tests/retrieval/index/kills.py", tmp_path / "index", "200"]
    seen = json.loads(
        subprocess.run(command, cwd=pytestconfig.rootpath, check=True, stdout=subprocess.PIPE).stdout
    )
    detail = f"{seen['inside a transaction']} of them inside a transaction, over {seen['edits']} edits"
    report(f"with nothing committed lost; {detail}", seen["kills"], "kills", at_least=200)


def test_two_workers(report, data, tmp_path):
    pytest.importorskip("distributed")
    pictures, seconds = sorted((data / "holidays/jpg").iterdir())[:400], []
    with local_client(2) as client:
        sp.Index.create(tmp_path / "warm", images=pictures[:32], client=client)
        for workers in (2, 1):
            client.cluster.scale(workers)
            while len(client.nthreads()) != workers:
                time.sleep(0.1)
            started = time.perf_counter()
            sp.Index.create(tmp_path / str(workers), images=pictures, client=client)
            seconds.append(time.perf_counter() - started)
    what = f"than one worker ({seconds[1]:.1f} s), indexing {len(pictures)} pictures"
    report(what, seconds[1] / seconds[0], "times faster", at_least=1.7)
