import numpy as np
import pytest

import slempose as sp
from tests.retrieval.index.pictures import Thumbnails, write_picture


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my índex"


@pytest.fixture
def vectors(rng):
    return (rng.normal(size=(60, 12)) * np.linspace(0.3, 2, 12) + 0.5).astype(np.float32)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    for seed, name in enumerate(["a.png", "b.PNG", "été 2020/c d.png", "été 2020/e.png"]):
        write_picture(folder / name, seed)
    return folder


@pytest.fixture
def described(monkeypatch):
    """Grows by one for each picture that `Thumbnails` describes for an index."""
    calls, original = [], Thumbnails.entries
    monkeypatch.setattr(Thumbnails, "entries", lambda *given: calls.append(1) or original(*given))
    return calls


@pytest.fixture
def index(path, photos, described):
    made = sp.Index.create(path, images=photos, descriptor=Thumbnails())
    described.clear()
    return made
