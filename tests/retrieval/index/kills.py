"""Kills a process that edits an index, at random moments, and compares what is left with brute force.

Run as `python kills.py FOLDER COUNT`, so that it forks from a process without threads.
"""

import itertools
import json
import os
import signal
import sys
import time
import traceback
from collections import Counter

import numpy as np

import slempose as sp
from slempose.retrieval.rows import unit_rows

_QUERY = unit_rows(np.arange(1, 257))


def edit(number, scores):
    """The edit with this number, as a method's name and its arguments, and the scores that it leaves."""
    rng = np.random.default_rng(number)
    ids = rng.choice(400, 120, replace=False).tolist()
    if number % 7 == 6:
        return "compact", {}, scores
    if number % 3 == 2:
        return "remove", {"ids": [i for i in ids if i in scores]}, {i: scores[i] for i in scores.keys() - ids}
    rows = rng.normal(size=(len(ids), len(_QUERY)))
    return (
        "add",
        {"vectors": rows, "ids": ids},
        scores | dict(zip(ids, unit_rows(rows) @ _QUERY, strict=True)),
    )


def keep_editing(folder, first, scores, pipe):
    try:
        index = sp.Index.open(folder, wait=0)
        for number in itertools.count(first):
            method, arguments, scores = edit(number, scores)
            getattr(index, method)(**arguments)
            os.write(pipe, b".")
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def holds(found, scores):
    return found.keys() == scores.keys() and all(abs(found[i] - scores[i]) < 1e-5 for i in found)


def main(folder, count):
    sp.Index.create(folder)
    rng, number, scores, seen = np.random.default_rng(0), 0, {}, Counter()
    for _ in range(count):
        acknowledged, pipe = os.pipe()
        if not (child := os.fork()):
            keep_editing(folder, number, scores, pipe)
        os.close(pipe)
        with os.fdopen(acknowledged, "rb", buffering=0) as reports:
            # The first edit shows how long one takes, so that the kill lands anywhere in the next two.
            started = time.monotonic()
            done = len(reports.read(1))
            time.sleep(rng.uniform(0, 2 * (time.monotonic() - started)))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL, "the writer failed by itself"
            done += len(reports.read())
        for _ in range(done):
            scores, number = edit(number, scores)[2], number + 1
        seen["inside a transaction"] += os.path.exists(f"{folder}/index.sqlite-journal")  # noqa: PTH110
        index = sp.Index.open(folder)
        index.verify()
        found = {hit.id: hit.score for hit in index.search(vector=_QUERY, k=1000)}
        if not holds(found, scores):
            # Killed between its commit and its report.
            scores, number = edit(number, scores)[2], number + 1
            assert holds(found, scores), f"after edit {number}, the index is in no committed state"
        seen["kills"] += 1
    print(json.dumps({**seen, "edits": number}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
