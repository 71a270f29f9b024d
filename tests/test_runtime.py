import multiprocessing.pool
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from slempose.runtime import map_parallel


def best_score(seed=0, parts=3):
    scores = np.random.default_rng(seed).standard_normal((parts, 24, 80, 80), np.float32)
    edges = [None, *[sp.inference.Edge()] * (parts - 1)]
    return sp.inference.max_product(scores, range(-1, parts - 1), edges).score


def run_python(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )


def test_the_pool_works_in_a_forked_child(threads):
    threads(3)
    expected = best_score()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(best_score).get(timeout=120) == expected


def test_the_core_links_no_openmp_runtime():
    """A second one in the process, as PyTorch and faiss bring, crashes on macOS."""
    binary = Path(sp._core.__file__).read_bytes()
    assert b"pthread_" in binary  # so the names of what it links can be seen
    assert not re.findall(rb"lib[gi]?omp|GOMP_|__kmpc_", binary)


def test_callers_on_many_threads_share_the_pool(threads):
    threads(1)
    expected = [best_score(seed) for seed in range(6)]
    threads(4)
    with multiprocessing.pool.ThreadPool(3) as pool:
        assert pool.map(best_score, range(6)) == expected


def test_kernels_release_the_gil_and_stop_at_ctrl_c(threads):
    threads(2)
    scores = np.zeros((20, 1024, 32, 32), np.float32)
    edge = (np.ones((1024, 2)), np.zeros((1024, 2)), 0, np.zeros((1, 1024, 1024), np.float32))
    calling, stop = threading.Event(), threading.Event()

    def press_ctrl_c():
        calling.wait()
        time.sleep(0.3)
        if not stop.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    presser = threading.Thread(target=press_ctrl_c)
    presser.start()
    finished = []
    # `extend` keeps the result even if the signal is only noticed after the call has returned.
    call = map(sp._core.dense.max_product, [(scores, list(range(-1, 19)), [None, *[edge] * 19])], [True])
    try:
        with pytest.raises(KeyboardInterrupt):
            calling.set()
            finished.extend(call)
    finally:
        stop.set()
        presser.join()
    assert not finished
    assert np.isfinite(best_score())


def test_map_parallel_keeps_order_reads_lazily_and_passes_errors_on(threads):
    threads(3)
    numbers = iter(range(1000))
    results = map_parallel(lambda number: 1 / (5 - number), numbers)
    assert [next(results) for _ in range(5)] == [1 / 5, 1 / 4, 1 / 3, 1 / 2, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert next(numbers) < 20


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", 10**6])
def test_impossible_thread_counts_are_refused(count):
    with pytest.raises(sp.InputError, match="number of threads"):
        sp.set_num_threads(count)


def test_import_is_light_and_obeys_the_environment():
    code = """if True:
        import sys, slempose
        heavy = {"matplotlib", "torch", "transformers", "faiss", "distributed", "sklearn"} & set(sys.modules)
        print(slempose.get_num_threads(), slempose._core.widest_lanes(), heavy)"""
    assert run_python(code, SLEMPOSE_NUM_THREADS="3", SLEMPOSE_SIMD="0").stdout == "3 4 set()\n"
    mistaken = run_python(code, SLEMPOSE_NUM_THREADS="many")
    assert (mistaken.returncode, "ignored SLEMPOSE_NUM_THREADS=many" in mistaken.stderr) == (0, True)
