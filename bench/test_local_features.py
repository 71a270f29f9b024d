"""What local features cost, and that the default index is as accurate as the manual says.

The large indexes, about 8 GB, are made once and kept in the benchmark cache.
"""

import shutil
import statistics
import time

import numpy as np
import pytest

import slempose as sp
from bench import duplicates
from bench.harness import cache_folder, peak_megabytes
from bench.local_features import first_hits, indexed, mean_average_precision, third, turned
from slempose.retrieval.local import FEATURES_COLUMN
from slempose.retrieval.local.codebook import WORDS
from slempose.retrieval.local.stored import ROW
from slempose.search.duplicates import links
from slempose.search.store.sources import Entry
from slempose.search.store.writer import writing


@pytest.fixture(scope="module")
def holidays(data):
    dataset = sp.read_retrieval_dataset(data / "holidays")
    return indexed("holidays+0", list(dataset.database)), dataset


def enlarged(index, count):
    """The index and synthetic repeats of it, with vectors and words shifted so as to match no other."""
    path = cache_folder() / f"holidays-repeated-{count}"
    if not path.exists():
        shutil.copytree(index.path, path)
    large, columns = sp.Index.open(path), index.snapshot().columns
    with writing(large.path, large.snapshot, 0) as writer:
        for first in range(len(large), count, len(index)):
            shift, rows = first // len(index), slice(count - first)
            features = columns[FEATURES_COLUMN][rows].copy()
            fields = features.view(ROW)
            fields["words"] = (fields["words"] + 2 * shift) % WORDS
            block = {"vectors": np.roll(columns["vectors"][rows], shift, axis=1), FEATURES_COLUMN: features}
            writer.stage(block, [Entry(first + row) for row in range(len(features))])
            writer.commit()
    return large


def cpu_seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def test_indexing(holidays, tmp_path, report):
    pictures = [sp.read_image(path) for path in holidays[1].database[::8]]
    index = sp.Index.create(tmp_path / "index", images=pictures[0], ids="first")
    seconds = cpu_seconds(lambda: index.add(pictures, ids=range(len(pictures))))
    report("of CPU time for a decoded picture", 1000 * seconds / len(pictures), "ms", at_most=60)


@pytest.mark.parametrize(
    ("count", "most_seconds", "most_megabytes"), [(20_000, 0.3, 500), (200_000, 1, None)]
)
def test_a_query(holidays, report, count, most_seconds, most_megabytes):
    index, queries = enlarged(holidays[0], count), [query.image for query in holidays[1].queries[::30]]
    assert index.search(queries[0])[0].verified
    seconds = statistics.median(cpu_seconds(index.search, query) for query in queries)
    report(f"of CPU time among {count:,} pictures", seconds, "s", at_most=most_seconds)
    peak = peak_megabytes("-m", "slempose", "search", index.path, queries[0], "--threads", 1)
    report("at the command's peak", peak, "MB", at_most=most_megabytes)
    assert report("on disk for a picture", index.info().size / count / 1000, "kB", at_most=40) < 40


def test_duplicates_take_linear_time(holidays, report):
    def seconds(count):
        snapshot = enlarged(holidays[0], count).snapshot()
        return cpu_seconds(links.by_features, snapshot, snapshot.live > 0)

    report(
        "times as long to find pairs among ten times the pictures",
        seconds(200_000) / seconds(20_000),
        at_most=15,
    )


@pytest.mark.parametrize(("name", "expected", "target"), [("holidays", 91.4, 90), ("oxford", 68.6, 60)])
def test_mean_average_precision(data, report, name, expected, target):
    dataset = sp.read_retrieval_dataset(data / name)
    found = mean_average_precision(indexed(f"{name}+0", list(dataset.database)), dataset)
    assert report(name, found, "mAP", at_least=target) == pytest.approx(expected, abs=1)


def test_a_turned_picture_finds_its_source(holidays, report):
    first = first_hits(holidays[0], holidays[1].database, turned)[0]
    assert report("of the turned pictures", first, "%") == pytest.approx(99.5, abs=1)


def test_a_crop_finds_its_source(holidays, report):
    first = first_hits(holidays[0], holidays[1].database, third)[0]
    assert report("of the crops", first, "%", at_least=90) == pytest.approx(92.0, abs=2)


def test_copies_are_found_and_nothing_else(data, report):
    found = duplicates.measure()
    assert report("of the copies", found["found: all"], "%", at_least=92) == pytest.approx(98.9, abs=2)
    assert report("of the groups", found["groups that hold only copies"], "%", at_least=95) > 97
