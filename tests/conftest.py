import os
import signal
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

from slempose import _core
from slempose.cli import main
from tests.figures import drawn_people

Finished = namedtuple("Finished", "status out err")


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_interrupts():
    """A shell starts background jobs with the signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SLEMPOSE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("SLEMPOSE_DATA"):
        pytest.skip("SLEMPOSE_DATA is not set")
    return Path(os.environ["SLEMPOSE_DATA"])


@pytest.fixture(
    params=[lanes for lanes in (16, 8, 4) if lanes <= _core.widest_lanes()], ids="{} lanes".format
)
def instruction_set(request):
    """Runs a test once with each width of vector that the CPU has."""
    before = _core.widest_lanes()
    _core.limit_lanes(request.param)
    yield request.param
    _core.limit_lanes(before)


@pytest.fixture
def threads():
    """A function that sets the number of threads until the test ends."""
    before = _core.num_threads()
    yield _core.set_num_threads
    _core.set_num_threads(before)


@pytest.fixture
def slempose(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A small data set of drawn people."""
    return drawn_people(tmp_path_factory.mktemp("drawn"))
