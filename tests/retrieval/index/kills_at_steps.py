"""Kills a writer of local features before each of its flushes and deletions in turn.

Run as a module with a folder, so that it forks from a process without threads.
"""

import itertools
import json
import os
import shutil
import signal
import sys
import traceback
import zlib
from pathlib import Path

import numpy as np

import slempose as sp
from slempose.retrieval.local import BLOCK_ROWS
from tests.retrieval.index.pictures import Thumbnails, picture, write_picture

EDITS = {
    "add local features": lambda index: index.add_local_features(),
    "fill a block of the inverted file": lambda index: index.add([picture(1), picture(2)], ids=["a", "b"]),
    "compact": lambda index: index.compact(),
}


def contents(path):
    index = sp.Index.open(path)
    index.verify()
    columns = index.snapshot().columns
    return list(index.ids), {name: zlib.crc32(columns[name]) for name in columns if name != "keys"}


def is_killed(edit, path, step):
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL), "the writer failed by itself"
        return bool(status)
    steps = itertools.count()

    def fatal(call):
        return lambda *given: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == step else call(*given)

    os.fsync, os.unlink = fatal(os.fsync), fatal(os.unlink)
    try:
        edit(sp.Index.open(path))
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def main(folder):
    sp.set_num_threads(1)
    path, kills = folder / "index", {}
    index = sp.Index.create(path, descriptor=Thumbnails(), local_features=False)
    index.add(write_picture(folder / "photos/first.png", 0).parent)
    index.add(vectors=np.ones((BLOCK_ROWS - 2, 48)))
    index.remove(0)
    for name, edit in EDITS.items():
        earlier, before = shutil.copytree(path, folder / name), contents(path)
        edit(index)
        after = contents(path)
        assert after != before
        for step in itertools.count():
            trial = shutil.copytree(earlier, folder / "trial")
            killed = is_killed(edit, trial, step)
            if (left := contents(trial)) == before:
                edit(sp.Index.open(trial))
                left = contents(trial)
            assert left == after, f"killed at step {step} of: {name}"
            shutil.rmtree(trial)
            if not killed:
                kills[name] = step
                break
    print(json.dumps(kills))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
