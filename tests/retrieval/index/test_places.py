"""The index knows files by their content, and by where they now are."""

import json
import os
import shutil
import sqlite3

import numpy as np
import pytest

import slempose as sp
from slempose import Changes
from tests.retrieval.index.pictures import IDS, Thumbnails, picture, write_picture


def best_paths(index, *seeds):
    return [index.search(picture(seed))[0].path for seed in seeds]


@pytest.mark.parametrize("prune", [False, True])
def test_a_renamed_subfolder_replaces_its_old_ids(index, photos, described, prune):
    (photos / "été 2020").rename(photos / "summer")
    assert index.add(photos, prune=prune) == Changes(moved=2, unchanged=2)
    assert index.ids == ["a.png", "b.PNG", "summer/c d.png", "summer/e.png"]
    assert (best_paths(index, 3), described) == ([photos / "summer/e.png"], [])
    index.verify()


def test_moves_that_lose_the_time_overwrite_or_swap(index, photos, described):
    shutil.copyfile(photos / IDS[2], photos / "copied.png")
    (photos / IDS[2]).unlink()
    (photos / IDS[3]).rename(photos / "b.PNG")
    assert index.add(photos) == Changes(moved=1, updated=1, unchanged=1)
    for old, new in [("a.png", "held"), ("b.PNG", "a.png"), ("held", "b.PNG")]:
        (photos / old).rename(photos / new)
    assert index.add(photos) == Changes(updated=2, unchanged=1)
    assert best_paths(index, 0, 2, 3) == [photos / name for name in ("b.PNG", "copied.png", "a.png")]
    assert (len(index), described) == (3, [])


def test_each_moved_copy_takes_one_old_id_and_everything_may_move_under_prune(index, photos):
    shutil.copy(photos / "a.png", photos / "copy.png")
    assert index.add(photos) == Changes(added=1, unchanged=4)
    inner = photos.rename(photos.with_name("inner"))
    photos.mkdir()
    inner.rename(photos / "all")
    assert index.add(photos, prune=True) == Changes(moved=5)
    assert index.ids == [f"all/{name}" for name in [*IDS, "copy.png"]]


def test_an_id_of_the_users_follows_its_file(path, photos):
    index = sp.Index.create(path, images=[photos / "a.png"], ids=["mine"], descriptor=Thumbnails())
    (photos / "a.png").rename(photos / "z.png")
    assert index.add(photos, prune=True) == Changes(added=4)
    assert index["mine"].path == photos / "z.png"


def test_an_edit_that_keeps_size_and_time_is_noticed(index, photos):
    before = (photos / "a.png").stat()
    os.utime(write_picture(photos / "a.png", 9), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert index["a.png"].file.state(by_content=True) == "changed"
    assert index.add(photos) == Changes(updated=1, unchanged=3)


def test_a_hit_whose_file_is_gone_or_changed_is_marked(slempose, index, photos):
    (photos / "a.png").unlink()
    write_picture(photos / "b.PNG", 9)
    os.utime(photos / IDS[2], (1, 1))
    assert [index[name].stale for name in IDS] == ["missing", "changed", None, None]
    hits = json.loads(slempose("search", index.path, "--id", IDS[3], "--json").out)["hits"]
    assert {hit["id"]: hit["stale"] for hit in hits} == {"a.png": "missing", "b.PNG": "changed", IDS[2]: None}
    assert "missing" in slempose("search", index.path, "--id", IDS[3]).out


def test_files_of_equal_names_are_all_kept(path, tmp_path):
    index = sp.Index.create(path, descriptor=Thumbnails())
    files = [write_picture(tmp_path / year / "IMG_1.png", int(year)) for year in ("2023", "2024")]
    for expected in (Changes(added=1), Changes(unchanged=1)):
        assert [index.add(file) for file in files] == [expected] * 2
    assert index.ids == ["IMG_1.png", "2024/IMG_1.png"]
    write_picture(files[1], 5)
    assert index.add(files[1].parent, prune=True) == Changes(updated=1)
    assert best_paths(index, 2023, 5) == files


@pytest.mark.parametrize("away", [False, True])
def test_two_disks_with_equal_names_are_both_kept(index, photos, tmp_path, away):
    for seed, name in enumerate(IDS, 20):
        write_picture(tmp_path / "second" / name, seed)
    if away:
        photos.rename(tmp_path / "unmounted")
    assert index.add(tmp_path / "second", prune=True) == Changes(added=4)
    assert index.ids == [*IDS, *(f"second/{name}" for name in IDS)]
    assert best_paths(index, 0, 20) == [photos / "a.png", tmp_path / "second/a.png"]


def test_a_disk_that_shares_half_its_pictures_is_not_taken_for_the_absent_one(index, photos, tmp_path):
    second = photos.rename(tmp_path / "second")
    for seed, name in enumerate(IDS[:2], 20):
        write_picture(second / name, seed)
    assert index.add(second) == Changes(added=2, moved=2)
    assert best_paths(index, 0, 20) == [photos / "a.png", second / "a.png"]


def test_a_backup_is_a_second_set_of_files_but_a_copied_index_takes_its_copy(
    index, photos, tmp_path, described
):
    backup = shutil.copytree(photos, tmp_path / "backup/photos")
    copied = sp.Index.open(shutil.copytree(index.path, tmp_path / "backup/index"))
    assert (index.add(backup), copied.add(backup)) == (Changes(added=4), Changes(unchanged=4))
    assert (copied["a.png"].path, described) == (backup / "a.png", [])


def test_a_linked_folder_is_followed_once(index, photos, tmp_path):
    far = write_picture(tmp_path / "other-disk/far.png", 7)
    for name, target in {"trip": far.parent, "trip again": far.parent, "loop": photos}.items():
        (photos / name).symlink_to(target)
    changes = index.add(photos)
    assert (changes, changes.passed_over) == (Changes(added=1, unchanged=4), {"repeated folders": 2})
    assert index.ids[4:] == ["trip/far.png"]
    assert (index.add(far.parent), index.add(photos)) == (Changes(moved=1), Changes(unchanged=5))


def test_the_files_of_a_link_to_an_absent_disk_are_not_pruned(index, photos, tmp_path):
    (photos / "trip").symlink_to(write_picture(tmp_path / "disk/far.png", 7).parent)
    index.add(photos)
    (tmp_path / "disk").rename(tmp_path / "away")
    with pytest.warns(sp.SlemposeWarning, match="trip is a broken link"):
        assert index.add(photos, prune=True) == Changes(unchanged=4, missing=1)


@pytest.mark.parametrize("litter", [".DS_Store", "Thumbs.db", "lost+found/x", "empty/.keep"])
def test_a_mount_point_with_a_desktops_litter_is_not_pruned(index, photos, litter):
    shutil.rmtree(mount := photos / "été 2020")
    (mount / litter).parent.mkdir(parents=True)
    (mount / litter).touch()
    with pytest.warns(sp.SlemposeWarning, match="2020 is empty"):
        assert index.add(photos, prune=True) == Changes(unchanged=2, missing=2)
    (mount / "notes.txt").touch()
    assert index.add(photos, prune=True) == Changes(unchanged=2, pruned=2)


def test_what_is_passed_over_is_counted_by_kind(slempose, index, photos, tmp_path):
    for name in ("@eaDir/a.png/THUMB.png", "#recycle/old.png", ".hidden.png"):
        write_picture(photos / name, 8)
    for name in ("one.DNG", "two.cr2", "clip.mp4"):
        (photos / name).touch()
    report = json.loads(slempose("index", photos, index.path, "--json").out)
    assert report["passed_over"] == {"thumbnail and bin folders": 2, "raw files": 2, "hidden": 1, "videos": 1}
    assert report["entries"] == 4
    assert "raw files: 2" in slempose("index", photos, index.path).out
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/one.nef").touch()
    assert "holds no images (passed over raw files: 1)" in slempose("index", tmp_path / "raw", index.path).err


def test_patterns_to_exclude_are_remembered(slempose, index, photos):
    assert index.add(photos, exclude="été*") == Changes(unchanged=2, excluded=2)
    write_picture(photos / "été 2021/new.png", 9)
    assert "1 excluded" in slempose("index", photos, index.path, "--exclude", "B.png").out
    assert (index.add(photos), index.info().excluded) == (Changes(unchanged=1), ["été*", "B.png"])
    assert "not among" in slempose("index", photos, index.path, "--stop-excluding", "x").err
    assert index.add(photos, stop_excluding="été*") == Changes(added=3, unchanged=1)


def test_vector_files_are_told_apart_by_content(path, tmp_path, vectors):
    index, files = sp.Index.create(path), [tmp_path / name / "emb.npy" for name in "abc"]
    for file, rows in zip(files, [vectors[:30], vectors[30:], vectors[:30]], strict=True):
        file.parent.mkdir()
        np.save(file, rows)
        os.utime(file, (0, 0))
    assert [index.add(vectors=file) for file in files] == [Changes(added=30)] * 2 + [Changes(unchanged=30)]
    np.save(files[0], -vectors[:30])
    os.utime(files[0], (0, 0))
    assert (index.add(vectors=files[0]), len(index)) == (Changes(updated=30), 60)


def test_tables_that_number_their_rows_do_not_replace_each_other(path, tmp_path):
    index = sp.Index.create(path)
    for name, value in (("a", 0.5), ("b", 0.25), ("b", 0.125), ("a", 0.75)):
        (tmp_path / f"{name}.csv").write_text(f",0,1\n0,{value},1\n1,2,{value}\n")
        index.add(vectors=tmp_path / f"{name}.csv")
    assert sorted(index.ids) == ["0", "1", "b.csv#0", "b.csv#1"]


def test_the_cost_of_an_add_and_a_search_does_not_grow(path, tmp_path, monkeypatch):
    """Counted in SQLite's instructions and in looks at the disk."""
    index, steps, connect, stat = sp.Index.create(path, descriptor=Thumbnails()), [], sqlite3.connect, os.stat

    def counting(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(lambda: steps.append("sql"), 1)
        return database

    monkeypatch.setattr(sqlite3, "connect", counting)
    monkeypatch.setattr(os, "stat", lambda *given, **options: steps.append("disk") or stat(*given, **options))
    costs = []
    for number in range(24):
        file = write_picture(tmp_path / f"{number}/IMG_1.png", number)
        steps.clear()
        index.add(file if number % 2 else file.parent)
        index.search(id="IMG_1.png", k=1)
        costs.append([steps.count("sql"), steps.count("disk")])
    np.testing.assert_allclose(costs[-2:], costs[4:6], rtol=0.02)
