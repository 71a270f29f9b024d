"""The page on Holidays among 20,000 other real pictures, in wall-clock time.

SLEMPOSE_PAGE_PICTURES and SLEMPOSE_PAGE_SECONDS set other sizes. The index is kept in the benchmark cache.
"""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import slempose as sp
from bench.local_features import distractors, indexed
from slempose.web.keys import key_of

httpx, psutil = pytest.importorskip("httpx"), pytest.importorskip("psutil")

_PICTURES = int(os.environ.get("SLEMPOSE_PAGE_PICTURES", 20_000))
_SECONDS = int(os.environ.get("SLEMPOSE_PAGE_SECONDS", 60))
_CLIENTS, _QUERIES = 4, 12
_SCREEN_IS_FULL = """() => {
    const seen = [...document.querySelectorAll(".tile img")]
        .filter(e => e.getBoundingClientRect().top < innerHeight);
    return seen.length && seen.every(e => e.complete && e.naturalWidth) && performance.now();
}"""


@pytest.fixture(scope="module")
def index(data):
    """Holidays among real distractors, as `python -m bench.local_features` indexes it."""
    if not (data / "people/coco_train").is_dir():
        pytest.skip(f"the pictures of {data / 'people'} are missing")
    pictures = sp.read_retrieval_dataset(data / "holidays").database
    return indexed(f"holidays+{_PICTURES}", [*pictures, *distractors([data / "people"], _PICTURES)])


@pytest.fixture
def server(index):
    """A new one, with no thumbnail made yet: its process and its address."""
    command = [sys.executable, "-m", "slempose", "serve", index.path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-3]
            httpx.get(f"{address}api/status", trust_env=False, timeout=60).raise_for_status()
            yield psutil.Process(process.pid), address
        finally:
            process.terminate()


def connect(address):
    return httpx.Client(base_url=f"{address}api/", trust_env=False, timeout=60)


def search(client, entry, upload):
    asked = {"content": entry.path.read_bytes()} if upload else {"params": {"id": key_of(entry.id)}}
    return client.request("POST" if upload else "GET", "search", **asked).raise_for_status().json()["hits"]


def test_the_first_screen(server, report):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{server[1]}icon.svg")  # The browser's own start is not the page's.
        page.goto(server[1])
        milliseconds = page.wait_for_function(_SCREEN_IS_FULL, polling=20).json_value()
    report("until the first screen has its thumbnails", milliseconds / 1000, "s", at_most=1)


@pytest.mark.parametrize("upload", [False, True], ids=["entry", "file"])
def test_a_search_against_the_library(index, server, report, upload):
    extra = []
    with connect(server[1]) as client:
        for entry in index.browse(count=_QUERIES).entries:
            started = time.perf_counter()
            own = index.search(entry.path, k=30) if upload else index.search(id=entry.id, k=30)
            between = time.perf_counter()
            served = search(client, entry, upload)
            extra.append(time.perf_counter() - between - (between - started))
            assert [hit["key"] for hit in served] == [key_of(hit.id) for hit in own]
    report("longer than the library's search", statistics.median(extra), "s", at_most=0.2)


def test_four_clients(index, server, report):
    """Each searches with entries and with files, and fetches the hits' thumbnails. An error fails."""
    process, address = server
    ids, stop = index.ids, time.monotonic() + _SECONDS

    def keep_searching(first):
        with connect(address) as client:
            for count in itertools.count():
                if time.monotonic() > stop:
                    return count
                entry = index[ids[101 * (first + _CLIENTS * count) % len(ids)]]
                for hit in search(client, entry, upload=count % 2)[:12]:
                    client.get("picture", params={"id": hit["key"]}).raise_for_status()

    megabytes = []
    with ThreadPoolExecutor(_CLIENTS) as pool:
        searches = pool.map(keep_searching, range(_CLIENTS))
        while time.monotonic() < stop:
            megabytes.append(process.memory_info().rss / 1e6)
            time.sleep(0.1)
        report("searches", sum(searches))
    report("at the server's peak", max(megabytes), "MB", at_most=700)
    third = len(megabytes) // 3
    growth = statistics.median(megabytes[-third:]) - statistics.median(megabytes[third:-third])
    report("more in the last third than in the second", growth, "MB", at_most=25)
