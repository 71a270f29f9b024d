"""Fixtures that time slempose beside a peer in the same run, and a summary of what they found."""

import ctypes
import statistics
import time
from collections import Counter, defaultdict

import pytest

import slempose
from bench import harness
from bench.mediapipe import one_mp
from slempose.datasets import read_pose_dataset

_FIGURES = pytest.StashKey[list]()
_EARLIER = pytest.StashKey[dict]()
_PEOPLE = 16


def _or_skip(find):
    try:
        return find()
    except harness.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(autouse=True)
def one_thread():
    """Every benchmark starts on one thread, BLAS and OpenCV included."""
    slempose.set_num_threads(1)


@pytest.fixture(scope="session")
def data():
    return _or_skip(harness.data_folder)


@pytest.fixture(scope="session")
def vlfeat():
    return ctypes.CDLL(str(_or_skip(harness.vlfeat_library)))


@pytest.fixture(scope="session")
def people(data):
    """(image, example) for people spread evenly over FLIC's test set."""
    test = read_pose_dataset(data / "flic").test
    return [(slempose.read_image(e.image), e) for e in test[:: len(test) // _PEOPLE][:_PEOPLE]]


@pytest.fixture(scope="session")
def mp(people):
    """One MP in seconds, measured now: MediaPipe's whole job on a still picture, finding the person too."""
    _or_skip(harness.mediapipe_python)
    return one_mp([image for image, _ in people])


@pytest.fixture
def report(request):
    """Adds a figure to the summary and to the saved run. A missed target is shown, and fails nothing."""

    def add(what, value, unit="", *, at_least=None, at_most=None):
        figure = {"benchmark": request.node.name, "what": what, "value": float(value), "unit": unit}
        if at_least is not None:
            figure |= {"target": f"at least {at_least:g}", "met": bool(value >= at_least)}
        if at_most is not None:
            figure |= {"target": f"at most {at_most:g}", "met": bool(value <= at_most)}
        request.config.stash.setdefault(_FIGURES, []).append(figure)
        return value

    return add


@pytest.fixture
def expect(report):
    """`report` for a result that is the same in every run. It fails unless that is `within` of `near`.

    A gain fails too, so that the figure here and the one in the manual are brought up to date.
    """

    def check(what, value, unit="", *, near, within=0.5, at_least=None, at_most=None):
        report(what, value, unit, at_least=at_least, at_most=at_most)
        assert value == pytest.approx(near, abs=within), what
        return value

    return check


@pytest.fixture
def compare(benchmark, report):
    """Times `ours` and each of the `peers`, by name, in turns; returns how many times faster ours is.

    Times are medians by the wall clock. The target `at_least` applies to the first peer.
    """

    def run(ours, peers, *, rounds=5, at_least=None):
        seconds = defaultdict(list)

        def time_peers():
            for name, peer in peers.items():
                started = time.perf_counter()
                peer()
                seconds[name].append(time.perf_counter() - started)

        benchmark.pedantic(ours, setup=time_peers, rounds=rounds)
        ratios = {}
        for name, times in seconds.items():
            theirs = statistics.median(times)
            target = None if ratios else at_least
            what = f"against {name} ({1000 * theirs:.3g} ms)"
            ratios[name] = report(what, theirs / benchmark.stats["median"], "times faster", at_least=target)
        return ratios

    return run


@pytest.fixture
def time_in_mp(benchmark, report, mp):
    """Times `work`, which handles `count` people or frames; returns its least CPU time for one, in MP."""

    def run(work, *, count=1, rounds=3, at_most=None):
        seconds = []

        def timed():
            started = time.process_time()
            work()
            seconds.append((time.process_time() - started) / count)

        benchmark.pedantic(timed, rounds=rounds)
        what = f"{1000 * min(seconds):.3g} ms each; 1 MP is {1000 * mp:.3g} ms"
        return report(what, min(seconds) / mp, "MP", at_most=at_most)

    return run


def pytest_benchmark_update_json(config, benchmarks, output_json):
    output_json["figures"] = config.stash.get(_FIGURES, [])


def pytest_benchmark_compare_machine_info(config, benchmarksession, machine_info, compared_benchmark):
    """The only hook that sees the saved run that this one is compared with."""
    config.stash[_EARLIER] = dict(_keyed(compared_benchmark.get("figures", [])))


def _keyed(figures):
    """By benchmark and position in it, since a figure's description may hold a time."""
    counts = Counter()
    for figure in figures:
        counts[figure["benchmark"]] += 1
        yield (figure["benchmark"], counts[figure["benchmark"]]), figure


def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(_FIGURES, []):
        terminalreporter.section("ratios and targets")
    for key, figure in _keyed(figures):
        line = "{benchmark}: {value:.4g} {unit}, {what}".format(**figure)
        if earlier := config.stash.get(_EARLIER, {}).get(key):
            line += f"  (was {earlier['value']:.4g})"
        if "target" in figure:
            line += f"  [{'met' if figure['met'] else 'MISSED'}: {figure['target']}]"
        terminalreporter.line(line, red=not figure.get("met", True))
