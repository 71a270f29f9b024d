import itertools
import json
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from tests.retrieval.index.pictures import Thumbnails, picture

SAVED = Path(__file__).with_name("saved")


@pytest.fixture
def index(path):
    """As the first release wrote it: a low-rank polynomial SLEM, a short list, and a removed entry."""
    return sp.Index.open(shutil.copytree(SAVED / "vectors.index", path))


def run_sql(index, statement, *values):
    with closing(sqlite3.connect(index.path / "index.sqlite")) as database, database:
        return database.execute(statement, values).fetchall()


def damage(file, rng, *, cut=False):
    data = np.fromfile(file, np.uint8)
    places = rng.choice(np.flatnonzero(data), rng.integers(1, 6))
    data[places] = rng.integers(0, 256, len(places))
    data[: rng.integers(len(data)) if cut else None].tofile(file)


def use(path):
    index = sp.Index.open(path)
    json.dumps([hit.to_dict() for hit in index.search(vector=np.ones(6), k=50, exact=True)])
    assert len(index.ids) < 100
    index.duplicates()
    with suppress(sp.MissingExtraError):
        index.search(id="row 3")
        index.add(vectors=np.ones((1, 6)))
    index.remove("row 4")
    index.compact()
    index.verify()


def test_saved_indexes_still_open_and_answer(index, tmp_path):
    expected = json.loads((SAVED / "hits.json").read_text("utf-8"))
    pictures = sp.Index.open(shutil.copytree(SAVED / "pictures.index", tmp_path / "pictures.index"))
    for name, hits in {
        "vectors": index.search(vector=np.arange(6), k=3, exact=True),
        "pictures": pictures.search(picture(1), k=2),
    }.items():
        assert {str(hit.id): hit.score for hit in hits} == pytest.approx(expected[name], abs=0.01)
    pictures.verify()
    use(index.path)


def test_damage_anywhere_gives_a_clear_error_or_none(index, tmp_path, rng):
    files = sorted(file.name for file in index.path.iterdir() if file.stat().st_size)
    refused = 0
    for trial in range(100):
        copy = shutil.copytree(index.path, tmp_path / str(trial))
        target = copy / (files[trial // 2 % len(files)] if trial % 2 else "index.sqlite")
        damage(target, rng, cut=trial % 10 == 9)
        try:
            use(copy)
        except sp.InputError:
            refused += 1
        else:
            assert target.suffix != ".bin", "a checksum missed damage"
    assert refused > 50


@pytest.mark.filterwarnings("ignore::slempose.SlemposeWarning")
def test_a_damaged_list_of_files_gives_a_clear_error_or_none(path, photos, tmp_path):
    sp.Index.create(path, images=photos, descriptor=Thumbnails())
    (photos / "a.png").rename(photos / "renamed.png")
    columns = ["roots.path", "roots.from_index", "entries.source", "entries.removed"]
    columns += [f"sources.{name}" for name in ("root", "file", "size", "digest", "step", "named", "date")]
    for trial, (column, value) in enumerate(itertools.product(columns, [-1, 2.5, "\0", b"\xff", None])):
        index = sp.Index.open(shutil.copytree(path, tmp_path / str(trial)))
        with suppress(sqlite3.IntegrityError):
            run_sql(index, "UPDATE {} SET {} = ?".format(*column.split(".")), value)
        with suppress(sp.InputError):
            index = sp.Index.open(index.path)
            sp.contact_sheet(index.search(picture(1), k=1))
            index.add(photos, prune=True)
            assert "renamed.png" in index or column.startswith("entries.")


@pytest.mark.parametrize("value", [-1, 0, 7, 2**62, 2**63, 10**30, "x", None, 1.5, []])
def test_impossible_numbers_in_the_state_are_refused(index, tmp_path, value):
    ((text,),) = run_sql(index, "SELECT json FROM state")
    for place in ("rows", "removed", "encoder_version", "columns", "width", "dtype", "name", "version"):
        state = json.loads(text)
        (state if place in state and place != "version" else state["columns"][1])[place] = value
        run_sql(index, "UPDATE state SET json = ?", json.dumps(state))
        with pytest.raises(sp.FormatError):
            sp.Index.open(index.path).verify()


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TRIGGER t AFTER INSERT ON entries BEGIN DELETE FROM entries; END",
        "DROP TABLE roots",
        "DELETE FROM state",
        "DELETE FROM entries WHERE id = 'row 5'",
        "UPDATE entries SET id = 1.5 WHERE id = 'row 5'",
        "UPDATE entries SET x1 = 'a', y1 = 0, x2 = 0, y2 = 0",
        "UPDATE entries SET frame = x'00'",
    ],
)
def test_a_tampered_catalogue_is_refused(index, statement):
    run_sql(index, statement)
    with pytest.raises(sp.FormatError, match="damaged"):
        use(index.path)


def test_a_missing_file_or_a_later_version_is_named(index):
    next(index.path.glob("terms.*")).unlink()
    with pytest.raises(sp.FormatError, match=r"terms\.\d+\.bin is missing"):
        sp.Index.open(index.path)
    run_sql(index, "UPDATE state SET json = json_set(json, '$.version', 3)")
    with pytest.raises(sp.FormatError, match="upgrade slempose"):
        sp.Index.open(index.path)


def test_sqlites_own_statistics_are_no_damage(index):
    for _ in ("version 1", "upgraded"):
        run_sql(index, "ANALYZE")
        index.compact()
        sp.Index.open(index.path).verify()
