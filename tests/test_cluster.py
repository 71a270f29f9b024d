import functools
import json
import os
import signal
import sys

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.cluster import spread
from slempose.search import pool
from slempose.search.ingest import images as add_images
from tests.dask_cluster import local_client
from tests.retrieval.index.pictures import Thumbnails, picture, write_picture


@pytest.fixture(scope="module")
def client():
    pytest.importorskip("distributed")
    with local_client(2) as connected:
        yield connected


@pytest.fixture
def photos(tmp_path):
    for seed in range(30):
        write_picture(tmp_path / f"photos/{seed:02}.png", seed)
    return tmp_path / "photos"


def process_of(_):
    return os.getpid()


def test_work_runs_in_other_processes_and_errors_come_back(client):
    assert set(spread(process_of, range(40), client)) <= set(client.run(os.getpid).values())
    with pytest.raises(ValueError, match="'x'"):
        list(spread(int, ["1", "x"], client))


def test_an_adaptive_cluster_without_workers_is_given_a_task_to_grow_for():
    pytest.importorskip("distributed")
    with local_client(0, processes=False) as empty:
        empty.cluster.adapt(minimum=0, maximum=1, interval="20ms", wait_count=500)
        empty.wait_for_workers = functools.partial(empty.wait_for_workers, timeout=30)
        assert list(spread(int, ["1", "2"], empty)) == [1, 2]


@pytest.mark.parametrize("slem", [sp.Slem(kernel="linear"), sp.Slem(kernel="poly", rank=16)])
def test_a_pool_merges_from_partial_sums(client, rng, monkeypatch, slem):
    monkeypatch.setattr(pool, "BATCH_ROWS", 64)
    negatives, rows = rng.random((300, 10)), rng.random((6, 10))
    merged = sp.fit_slem(slem, negatives, client=client)
    assert merged.n_samples_seen_ == 300
    np.testing.assert_allclose(
        merged.similarity(rows, rows), slem.fit(negatives).similarity(rows, rows), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:.*only the first is used")
def test_a_pool_of_pictures_is_the_same_as_on_one_machine(client, tmp_path):
    first, *pages = (Image.fromarray(picture(seed)) for seed in range(3))
    first.save(tmp_path / "scan.tif", save_all=True, append_images=pages)
    write_picture(tmp_path / "photo.png", 4)
    for where in (None, client):
        assert sp.fit_slem(sp.Slem(), tmp_path, descriptor="bow", client=where).n_samples_seen_ == 2


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_shards_give_the_same_hits(client, rng, tmp_path, kernel):
    rows = rng.random((500, 10), np.float32)
    rows[250:] = rows[:250]
    slem = sp.Slem(kernel=kernel).fit(rng.random((50, 10)))
    index = sp.Index.create(tmp_path / "index", vectors=rows, slem=slem, client=client)
    index.remove(range(0, 500, 7))
    assert index.search_many(rows[:9], k=150, client=client) == index.search_many(rows[:9], k=150)
    assert index.search(id=1, client=client) == index.search(id=1)


def test_commands_take_an_address_and_relative_paths(client, slempose, photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    for extra in sorted(photos.iterdir())[3:]:
        extra.unlink()
    (photos / "cut.png").write_bytes(b"\x89PNG")
    results = []
    for name, option in (("here", ()), ("there", ("--cluster", client.scheduler.address))):
        made = slempose("index", "photos", name, "--descriptor", "bow", "--negatives", "photos", *option)
        found = slempose("search", name, "photos/01.png", "--json", *option)
        pose = (
            "pose",
            "photos",
            "--model",
            "mean-pose",
            "--box",
            "50,30,90,90",
            "--json",
            "--draw",
            f"{name}.d",
        )
        posed = slempose(*pose, *option)
        assert (made.status, posed.status, len(list(photos.parent.glob(f"{name}.d/*")))) == (1, 1, 3)
        results.append((json.loads(found.out), json.loads(posed.out)))
    assert results[0] == results[1]


def test_a_worker_killed_in_the_middle_changes_nothing(client, photos, tmp_path, monkeypatch):
    alone = sp.Index.create(tmp_path / "alone", images=photos, descriptor=Thumbnails())
    before, accept = set(client.run(os.getpid).values()), add_images._Adder._accept

    def accept_and_kill(adder, task):
        if task.source.id == "03.png":
            os.kill(min(before), signal.SIGKILL)
        accept(adder, task)

    monkeypatch.setattr(add_images, "_FILES_PER_TASK", 1)
    monkeypatch.setattr(add_images._Adder, "_accept", accept_and_kill)
    shared = sp.Index.create(tmp_path / "shared", images=photos, descriptor=Thumbnails(), client=client)
    assert min(before) not in client.run(os.getpid, on_error="ignore").values()
    assert shared.ids == alone.ids
    assert [shared.search(id=name) for name in shared] == [alone.search(id=name) for name in alone]


def test_a_wrong_client_or_a_missing_extra_is_named(monkeypatch):
    pytest.importorskip("distributed")
    with pytest.raises(sp.InputError, match="Dask client"):
        list(spread(int, [], 2))
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(sp.MissingExtraError, match="cluster"):
        list(spread(int, [], 2))
