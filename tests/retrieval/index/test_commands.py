import json
import os
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.cli import main
from tests.retrieval.index.pictures import Thumbnails, picture


def test_index_and_search_with_the_bundled_descriptor(slempose, path, photos, tmp_path):
    Image.fromarray(cv2.resize(picture(0), (120, 90))).save(photos / "smaller a.jpg", quality=85)
    Image.new("RGB", (50, 50), "grey").save(photos / "blank.png")
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    status, out, err = slempose("index", photos, path)
    assert (status, out) == (1, f"{path} has 6 entries: 6 added, 1 skipped\n")
    assert "cut.jpg" in err
    assert "blank.png has no features" in err

    Image.fromarray(np.hstack([picture(99), picture(2)[:, ::-1]])).save(query := tmp_path / "query.png")
    options = "--box", "160,0,320,120", "--mirror", "-k", 2, "--sheet", tmp_path / "hits.png"
    lines = slempose("search", path, query, *options).out.splitlines()
    assert (len(lines), lines[1].split()[:5]) == (3, ["1", "1.000", "été", "2020/c", "d.png"])
    assert Image.open(tmp_path / "hits.png").size == (656, 188)
    hits = json.loads(slempose("search", path, "--id", "a.png", "--json").out)["hits"]
    assert (len(hits), hits[0]["path"]) == (5, str(photos / "smaller a.jpg"))


def test_missing_files_stay_until_pruned(slempose, path, photos, tmp_path):
    sp.Index.create(path, images=photos, descriptor=Thumbnails())
    (photos / "a.png").unlink()
    assert "4 entries: 3 unchanged, 1 missing (--prune" in slempose("index", photos, path).out
    status, _, err = slempose("search", path, photos / "b.PNG", "--sheet", tmp_path / "sheet.jpg")
    assert (status, "not on the sheet" in err) == (0, True)
    assert "would replace" in slempose("search", path, photos / "b.PNG", "--sheet", photos / "b.PNG").err
    report = json.loads(slempose("index", photos, path, "--prune", "--verify", "--json").out)
    assert (report["pruned"], report["entries"]) == (1, 3)


def test_vector_files_with_a_kernel(slempose, path, tmp_path, vectors):
    np.save(negatives := tmp_path / "negatives.npy", vectors[20:])
    rows = [
        f'"=photo, {i}";' + ";".join(map(str, row)).replace(".", ",") for i, row in enumerate(vectors[:20])
    ]
    (table := tmp_path / "saved.CSV").write_text("My vectors\r\n\r\n" + "\r\n".join(rows), "utf-8-sig")
    arguments = "index", table, path, "--negatives", negatives, "--kernel", "poly", "--rank", 16
    assert slempose(*arguments).status == 0
    assert "20 unchanged" in slempose(*arguments).out
    np.save(tmp_path / "queries.npy", vectors[:2])
    lines = slempose("search", path, tmp_path / "queries.npy", "-k", 2, "--json").out.splitlines()
    expected = (
        sp.Slem(kernel="poly", rank=16, normalise=True)
        .fit(vectors[20:])
        .similarity(vectors[:2], vectors[:20])
    )
    for line, row in zip(lines, expected, strict=True):
        best = {f"=photo, {i}": row[i] for i in np.argsort(-row)[:2]}
        assert {hit["id"]: hit["score"] for hit in json.loads(line)["hits"]} == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(("options", "kernel"), [((), "intersection"), (("--dimensions", 3), "linear")])
def test_a_rank_does_not_change_the_default_kernel(slempose, path, photos, options, kernel):
    slempose("index", photos, path, "--descriptor", "bow", "--negatives", photos, "--rank", 2, *options)
    assert sp.Index.open(path).snapshot().encoder.slem.kernel == kernel


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("index nowhere new", 1, "nowhere: No such file"),
        ("index v.npy photos", 1, "not a slempose index"),
        ("index v.npy made --precision float16", 1, "made with precision=float32, not precision=float16"),
        ("index v.npy new --kernel poly", 2, "need --negatives"),
        ("index photos/a.png new --prune", 1, "needs one"),
        ("index photos new --descriptor sift", 1, "not a descriptor's name"),
        ("search new v.npy", 1, "no such index"),
        ("search made", 2, "QUERY or --id"),
        ("search made --id 99", 1, "no entry 99"),
        ("search made photos/a.png", 1, "takes no pictures"),
        ("search made v.npy --mirror", 2, "need a picture"),
        ("duplicates made --sheet out.xyz", 1, "extension"),
    ],
)
def test_a_mistake_gets_one_line(slempose, photos, vectors, monkeypatch, arguments, status, message):
    monkeypatch.chdir(photos.parent)
    np.save("v.npy", vectors)
    sp.update_index("v.npy", "made")
    finished = slempose(*arguments.split())
    assert (finished.status, finished.err.count("\n")) == (status, 1)
    assert message in finished.err
    assert not (photos.parent / "new").exists()


def test_info_and_remove(slempose, index, photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    info = json.loads(slempose("info", index.path, "--json").out)
    assert (info["entries"], info["folders"], info["descriptor"]) == (4, [str(photos)], "thumbnails")
    assert "local features  no" in slempose("info", index.path).out
    assert "no entry, file or folder 'été'" in slempose("remove", index.path, "a.png", "été").err
    assert "1 entries: 3 removed" in slempose("remove", index.path, "été 2020/", "photos/b.PNG").out
    assert (index.ids, len(list(photos.rglob("*.*")))) == (["a.png"], 4)


def test_no_output_replaces_a_photo(slempose, index, photos):
    drawn = photos / "drawn.png"
    assert slempose("search", index.path, "--id", "a.png", "--sheet", drawn).status == 0
    index.add(photos)
    for target in (photos / "b.PNG", drawn):
        before = target.read_bytes()
        assert (
            "would replace" in slempose("search", index.path, "--id", "a.png", "-k", 1, "--sheet", target).err
        )
        assert "would replace" in slempose("fit", "vlad", photos, "--out", target).err
        assert target.read_bytes() == before
    assert "not be replaced" in slempose("fit", "vlad", photos, "--out", index.path / "index.sqlite").err


def test_the_sheet_is_written_though_nobody_reads_the_table(index, tmp_path, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed:
        monkeypatch.setattr(sys, "stdout", closed)
        assert main(["search", str(index.path), "--id", "a.png", "--sheet", str(tmp_path / "hits.png")]) == 0
    assert (tmp_path / "hits.png").exists()


def test_the_sheet_draws_where_the_query_lies(index):
    plain, marked = (
        sp.contact_sheet([replace(index["a.png"], match_box=box)]) for box in (None, (40, 30, 80, 90))
    )
    rows, columns = np.nonzero((plain != marked)[:164].any(axis=2))
    assert np.subtract([columns.min(), rows.min(), columns.max(), rows.max()], 8) == pytest.approx(
        [52, 39, 104, 117], abs=1
    )


@pytest.mark.parametrize("kind", ["npz", "parquet", "safetensors"])
def test_embedding_files(slempose, path, tmp_path, vectors, kind):
    file, names = tmp_path / f"e.{kind}", [f"item {row}" for row in range(60)]
    if kind == "npz":
        np.savez(file, embeddings=vectors, ids=names)
    elif kind == "parquet":
        table = pytest.importorskip("pyarrow").table({"id": names, "embedding": list(vectors)})
        pytest.importorskip("pyarrow.parquet").write_table(table, file)
    else:
        pytest.importorskip("safetensors.numpy").save_file({"embeddings": vectors}, file)
    assert "60 entries: 60 added" in slempose("index", file, path).out
    assert sp.Index.open(path).search(vector=vectors[7])[0].id == (7 if kind == "safetensors" else "item 7")


def test_a_data_frames_ids_are_no_dimension(path, vectors):
    frame = pytest.importorskip("pandas").DataFrame(vectors).assign(id=np.arange(100, 160))
    index = sp.Index.create(path, vectors=frame)
    assert (index.info().dimensions, index.search(vector=vectors[7])[0].id) == (12, "107")
