import json

import cv2
import numpy as np
import pytest
from PIL import Image

import slempose as sp
from tests.retrieval.index.pictures import Thumbnails, picture


def test_index_search_and_duplicates_with_the_bundled_descriptor(slempose, path, photos, tmp_path):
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

    groups = json.loads(
        slempose("duplicates", path, "--threshold", 0.95, "--json", "--sheet", tmp_path / "same.png").out
    )["groups"]
    assert [[hit["id"] for hit in group] for group in groups] == [["a.png", "smaller a.jpg"]]
    assert Image.open(tmp_path / "same.png").size == (440, 188)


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
    expected = sp.Slem(kernel="poly", rank=16).fit(vectors[20:]).similarity(vectors[:2], vectors[:20])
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
