"""What the server refuses, its limits, and the command."""

import http.client
import io
import os
import signal
import subprocess
import sys
import tempfile
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import ExifTags, Image

import slempose as sp
from slempose.io.images import write_image
from slempose.jobs.collection import OpenCollection
from slempose.web.keys import id_of, key_of
from slempose.web.server import listen
from slempose.web.thumbnails import Thumbnails
from tests.scenes import scene, write_scenes
from tests.web.names import ODD_NAMES

httpx = pytest.importorskip("httpx")
uploads = pytest.importorskip("slempose.web.uploads", exc_type=ImportError)


@pytest.fixture(scope="module")
def client(site):
    with httpx.Client(base_url=site, trust_env=False, timeout=60) as connected:
        yield connected


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Referer": "http://other.example/"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_names_and_origins_are_refused(client, headers):
    for method, route in [("GET", ""), ("GET", "api/entries"), ("POST", "api/duplicates/undo")]:
        assert client.request(method, route, headers=headers).status_code == 403


def test_a_tunnel_may_change_the_port(client):
    answer = client.get("", headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"})
    assert answer.status_code == 200 and "frame-ancestors 'none'" in answer.headers["content-security-policy"]


def test_only_entries_are_served_and_only_while_they_are_unchanged(client, photos, tmp_path):
    write_image(other := tmp_path / "other.png", scene(9))
    assert client.get("api/picture", params={"id": "home/c.png"}).headers["content-type"] == "image/jpeg"
    for route in ("picture", "poses", "entry"):
        for name in (other, photos / "home/c.png", os.path.relpath(other, photos), "home/../home/c.png"):
            assert client.get(f"api/{route}", params={"id": str(name)}).status_code == 404
    assert [client.get(path).status_code for path in ("%2e%2e/app.py", "docs")] == [404, 404]
    (file := photos / "home/c.png").rename(tmp_path / "kept")
    try:
        assert "has gone" in client.get("api/picture", params={"id": "home/c.png"}).json()["detail"]
        file.symlink_to(other)
        for route in ("picture", "poses", "search"):
            assert (
                client.get(f"api/{route}", params={"id": "home/c.png", "box": "0,0,99,99"}).status_code == 410
            )
    finally:
        (tmp_path / "kept").replace(file)


def test_only_redundant_copies_can_be_moved(client, photos):
    answer = client.post("api/duplicates/move", json=["home/c.png"])
    assert "not a redundant copy" in answer.json()["detail"] and (photos / "home/c.png").exists()


@pytest.mark.parametrize(
    "asked",
    ["", "id=nobody", "id=home/c.png&box=1,2", "id=home/c.png&box=a", "id=home/c.png&k=1001", "pose=[]"],
)
def test_a_wrong_address_gets_one_line(client, asked):
    answer = client.get(f"api/search?{asked}")
    assert answer.status_code == 400 and "\n" not in answer.json()["detail"]


def test_an_entry_can_be_mirrored(client, index):
    hits = client.get("api/search?id=home/c.png&mirror=true&k=1").json()["hits"]
    assert [hit["id"] for hit in hits] == ["home/copy.png"]


def test_too_many_bytes_are_refused_before_they_are_sent(site, client, monkeypatch):
    connection = http.client.HTTPConnection(urlsplit(site).netloc, timeout=60)
    connection.request("POST", "/api/search", headers={"Content-Length": str(uploads.MAX_BYTES + 1)})
    answer = connection.getresponse()
    assert answer.status == 413 and b"50 MB" in answer.read()
    connection.close()
    monkeypatch.setattr(uploads, "MAX_BYTES", 10)
    assert client.post("api/search", content=iter([b"of no stated", b" length"])).status_code == 413


def test_too_many_pixels_are_refused_undecoded_and_no_upload_is_kept(client, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Image.new("1", (8000, 7501)).save(huge := io.BytesIO(), "PNG")
    assert "60,000,000 pixels" in client.post("api/search", content=huge.getvalue()[:200]).json()["detail"]
    assert client.post("api/search", content=(photos / "home/c.png").read_bytes()).status_code == 200
    assert not list(tmp_path.iterdir())


def test_every_id_has_a_key_of_its_own():
    ids = [*ODD_NAMES, 5, -5, "5", "=5", "%3D5"]
    assert [id_of(key_of(each)) for each in ids] == ids


def test_the_cache_of_thumbnails_keeps_to_its_limit(index):
    first, *others = (index[each] for each in index.ids)
    thumbnails = Thumbnails(limit := 3 * len(Thumbnails().of(first)))
    often, once = thumbnails.of(first), thumbnails.of(others[0])
    for entry in others[1:]:
        assert thumbnails.of(entry) and thumbnails.of(first) is often and thumbnails.size <= limit
    assert thumbnails.of(others[0]) is not once


def test_a_large_turned_jpeg_gets_an_upright_thumbnail(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(scene(1)).resize((1600, 1200)).save(path := tmp_path / "turned.jpg", exif=exif)
    thumbnail = Image.open(io.BytesIO(Thumbnails().of(sp.Hit(id=0, score=1, path=path))))
    expected = Image.fromarray(sp.read_image(path)).resize((300, 400))
    assert np.abs(np.subtract(thumbnail, expected, dtype=int)).mean() < 4


def test_the_command_serves_on_loopback_until_it_is_interrupted(index, slempose):
    command = [sys.executable, "-m", "slempose", "serve", index.path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = urlsplit(process.stdout.readline().split()[-3])
            assert httpx.get(f"{address.geturl()}api/status", trust_env=False, timeout=60).json()["entries"]
            busy = slempose("serve", index.path, "--port", address.port)
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.communicate()[1], process.returncode) == ("", 0)
    assert busy == (1, "", f"slempose: error: port {address.port} is in use: choose another with --port\n")
    with listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_a_missing_extra_or_source_gets_one_line(index, slempose, monkeypatch):
    for source, problem in [("nowhere", "No such file"), (index["home/c.png"].path, "neither an index nor")]:
        (line,) = slempose("serve", source, "--port", 0).err.splitlines()
        assert problem in line
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    (line,) = slempose("serve", index.path).err.splitlines()
    assert "needs the 'web' extra" in line


def test_a_folder_s_copies_come_back_after_a_restart(tmp_path):
    folder = write_scenes(tmp_path / "new", {"a.png": (1, 0), "copy.png": (1, 0)})

    def wait_for(work):
        while work.running:
            time.sleep(0.01)
        assert work.failure is None

    wait_for((first := OpenCollection(folder, move_to=tmp_path / "aside")).building)
    first.find_duplicates()
    wait_for(first.finding)
    assert first.move_aside(["copy.png"]).count == 1
    wait_for((second := OpenCollection(folder, move_to=tmp_path / "aside")).building)
    assert second.index.ids == ["a.png"] and second.building.result.added == 0
    assert second.undo().count == 1
    wait_for(second.building)
    assert second.index.ids == ["a.png", "copy.png"]
