"""One browser, and one small index of each kind, for all the page's tests."""

import os
import shutil
import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime

import numpy as np
import pytest

import slempose as sp
from slempose.io.images import write_image
from slempose.io.video import VideoWriter
from slempose.jobs.collection import OpenCollection
from slempose.jobs.demo import PICTURES
from slempose.web.server import address_of, listen, make_server
from tests.scenes import write_scenes
from tests.web.names import ODD_NAMES


@contextmanager
def _serving(source, **options):
    pytest.importorskip("fastapi")
    pytest.importorskip("uvicorn")
    with listen(0) as listener, closing(OpenCollection(source, **options)) as collection:
        server = make_server(collection)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield address_of(listener)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve():
    """A function that serves an index or a folder until the test ends, and gives the address."""
    with ExitStack() as stack:
        yield lambda source, **options: stack.enter_context(_serving(source, **options))


@pytest.fixture(scope="package")
def photos(tmp_path_factory):
    """Scene 1 twice in 2019, and in 2021 scene 2 with a copy and a scene for each odd name."""
    folder = tmp_path_factory.mktemp("web") / "photos"
    scenes = {
        "italy/a.png": (1, 0),
        "italy/rome/b.png": (1, 4),
        "home/c.png": (2, 0),
        "home/copy.png": (2, 0),
    }
    scenes |= {name: (3 + number, 0) for number, name in enumerate(ODD_NAMES)}
    write_scenes(folder, scenes)
    for name in scenes:
        date = datetime(2019 if name.startswith("italy") else 2021, 5, 2).timestamp()
        os.utime(folder / name, (date, date))
    return folder


@pytest.fixture(scope="package")
def index(photos):
    return sp.Index.create(photos.with_name("index"), images=photos)


@pytest.fixture(scope="package")
def site(index):
    with _serving(index.path) as address:
        yield address


@pytest.fixture(scope="package")
def people(tmp_path_factory):
    """An index of a picture with two people, and of a video whose second frame has one."""
    folder = tmp_path_factory.mktemp("people") / "people"
    folder.mkdir()
    person = sp.read_image(PICTURES / "astronaut.jpg")[::2, ::2]
    write_image(folder / "two.png", np.hstack([person, person[:, ::-1]]))
    with VideoWriter(folder / "clip.avi", 5) as writer:
        writer.write(np.zeros_like(person))
        writer.write(np.ascontiguousarray(person))
    return sp.Index.create(folder.with_name("index"), images=folder, descriptor="pose")


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as started:
        playwright.expect.set_options(timeout=30_000)
        yield started.new_page(viewport={"width": 1000, "height": 700})


@pytest.fixture
def page(browser):
    """The browser's one tab. A script's error, or a request to anywhere else, fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "Content Security Policy" in message.text and faults.append(message.text),
        "request": lambda sent: (
            sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url)
        ),
    }
    for event, listener in listeners.items():
        browser.on(event, listener)
    yield browser
    browser.goto("about:blank")
    for event, listener in listeners.items():
        browser.remove_listener(event, listener)
    assert not faults
