import errno
import json
import os
import shutil
from pathlib import Path

import pytest

import slempose as sp
from slempose.jobs import duplicates
from slempose.search.duplicates import MOVED_LIST
from tests.retrieval.local.photos import indexed, photo, save


@pytest.fixture
def folder(tmp_path):
    large, small = photo("cat", 128), photo("cat", 96)
    return save(tmp_path / "photos", {"cat.png": large, "été/same cat.png": large, "small.jpg": small})


@pytest.fixture
def index(folder):
    return indexed(folder)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix in (".png", ".jpg"))
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_mtime_ns) for path in files
    }


def refuse_links(*_):
    raise OSError(errno.EXDEV, "another disk")


@pytest.mark.parametrize("link", [os.link, refuse_links])
def test_copies_move_aside_and_come_back(slempose, index, folder, tmp_path, monkeypatch, link):
    monkeypatch.setattr(os, "link", link)
    before, aside = contents(folder), tmp_path / "aside"
    status, out, _ = slempose("duplicates", index.path, "--move-to", aside, "--json")
    assert (status, len(json.loads(out)["moved"])) == (0, 2)
    assert list(contents(folder)) == ["cat.png"]
    assert contents(folder) | contents(aside) == before
    assert slempose("duplicates", index.path, "--move-to", aside).out == "no duplicates\n"
    assert slempose("duplicates", "--undo", aside)[:2] == (0, "put back 2 files\n")
    assert (contents(folder), list(aside.iterdir())) == (before, [])
    assert "nothing was moved" in slempose("duplicates", index.path, "--undo", aside).err


def test_nothing_is_replaced_in_either_direction(slempose, index, folder, tmp_path):
    aside = save(tmp_path / "aside", {"small.jpg": photo("rocket", 32)})
    stranger, small = contents(aside)["small.jpg"], contents(folder)["small.jpg"]
    slempose("duplicates", index.path, "--move-to", aside)
    newcomer = contents(save(folder, {"small.jpg": photo("coins", 32)}))["small.jpg"]
    status, out, err = slempose("duplicates", "--undo", aside)
    assert (status, out) == (1, "put back 1 file\n")
    assert "another file is there" in err
    assert contents(aside) == {"small.jpg": stranger, "small-2.jpg": small}
    assert contents(folder)["small.jpg"] == newcomer
    (folder / "small.jpg").unlink()
    assert slempose("duplicates", "--undo", aside).status == 0
    assert contents(folder)["small.jpg"] == small


@pytest.mark.parametrize(
    ("name", "spoil", "problem", "moved"),
    [
        ("cat.png", lambda path: path.unlink(), "is missing", []),
        ("cat.png", lambda path: path.write_bytes(path.read_bytes()[::-1]), "is changed", []),
        ("small.jpg", lambda path: photo("coins", 32).save(path), "it is changed", ["été/same cat.png"]),
        (
            "cat.png",
            lambda path: (path.unlink(), path.symlink_to("été/same cat.png")),
            "another name",
            ["small.jpg"],
        ),
    ],
)
def test_both_files_are_checked_just_before_a_move(index, folder, tmp_path, name, spoil, problem, moved):
    groups, errors = index.duplicates(), []
    spoil(folder / name)
    duplicates.move_aside(
        index, groups, tmp_path / "aside", on_error=lambda _, error: errors.append(str(error))
    )
    assert problem in errors[0]
    assert list(contents(tmp_path / "aside")) == moved


def test_an_interrupted_move_can_be_undone(index, folder, tmp_path, monkeypatch):
    def link_once(source, target):
        if contents(tmp_path / "aside"):
            raise KeyboardInterrupt
        link(source, target)

    before, link = contents(folder), os.link
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "link", link_once)
        duplicates.move_aside(index, index.duplicates(), tmp_path / "aside")
    assert len(duplicates.undo(tmp_path / "aside")) == 1
    assert contents(folder) == before


@pytest.mark.parametrize("link", [os.link, refuse_links])
@pytest.mark.parametrize("run_again", [False, True])
def test_a_file_that_a_kill_left_in_both_places_is_put_back(
    index, folder, tmp_path, monkeypatch, link, run_again
):
    before, aside = contents(folder), tmp_path / "aside"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "link", link)
        patch.setattr(Path, "unlink", unlink_failing_in(folder, KeyboardInterrupt))
        duplicates.move_aside(index, index.duplicates(), aside)
    assert (contents(folder), len(contents(aside))) == (before, 1)
    if run_again:
        assert len(duplicates.move_aside(index, index.duplicates(), aside)) == 2
    duplicates.undo(aside)
    assert (contents(folder), list(aside.iterdir())) == (before, [])


def unlink_failing_in(folder, error, unlink=Path.unlink):
    def failing(path, **options):
        if folder in path.parents:
            raise error
        unlink(path, **options)

    return failing


def test_a_read_only_collection_leaves_nothing_in_the_folder(slempose, index, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "unlink", unlink_failing_in(folder, OSError(errno.EROFS, "read-only")))
    assert slempose("duplicates", index.path, "--move-to", tmp_path / "aside").status == 1
    assert (len(contents(folder)), contents(tmp_path / "aside")) == (3, {})


def test_undoing_waits_for_a_collection_that_is_away(slempose, index, folder, tmp_path):
    before, aside = contents(folder), tmp_path / "aside"
    slempose("duplicates", index.path, "--move-to", aside)
    (folder / "été").rmdir()
    away = folder.rename(tmp_path / "away")
    status, out, err = slempose("duplicates", "--undo", aside)
    assert (status, out, folder.exists()) == (1, "put back 0 files\n", False)
    assert "missing or empty" in err
    away.rename(folder)
    assert slempose("duplicates", "--undo", aside).status == 0
    assert contents(folder) == before


def test_a_link_to_the_moved_file_is_not_taken_for_the_file(index, folder, tmp_path):
    aside = tmp_path / "aside"
    duplicates.move_aside(index, index.duplicates(), aside)
    moved = contents(aside)
    (folder / "small.jpg").symlink_to(aside / "small.jpg")
    (folder / "été").rmdir()
    (folder / "été").symlink_to(aside / "été")
    assert duplicates.undo(aside, on_error=lambda *_: None) == []
    assert contents(aside) == moved


def test_no_link_is_broken_and_a_file_is_kept_rather_than_a_link(folder, tmp_path):
    (folder / "favourite.jpg").symlink_to("small.jpg")
    (folder / "a.png").symlink_to(shutil.copy2(folder / "cat.png", tmp_path / "elsewhere.png"))
    index = indexed(folder)
    moves = duplicates.move_aside(index, index.duplicates(), tmp_path / "aside")
    assert {move.original.name for move in moves} == {"a.png", "same cat.png"}
    assert set(contents(folder)) == {"cat.png", "small.jpg", "favourite.jpg"}
    duplicates.undo(tmp_path / "aside")
    assert (folder / "a.png").readlink() == tmp_path / "elsewhere.png"


def test_other_pictures_in_the_folder_still_have_duplicates(index, tmp_path):
    duplicates.move_aside(index, index.duplicates(), tmp_path / "desktop")
    later = indexed(save(tmp_path / "desktop/later", dict.fromkeys(["a.png", "b.png"], photo("coins", 64))))
    assert len(later.duplicates()) == 1
    with pytest.raises(sp.InputError, match="holds indexed pictures"):
        duplicates.move_aside(later, later.duplicates(), tmp_path / "desktop")


def test_files_moved_within_the_collection_never_count_as_the_copy_to_keep(index, folder):
    duplicates.move_aside(index, index.duplicates(), folder / "aside")
    index.add(folder)
    assert index.duplicates() == []


def test_a_folder_with_pictures_to_keep_is_refused(slempose, index, folder):
    before = contents(folder)
    for target in (folder, folder / "été", folder.parent, index.path / "aside"):
        assert slempose("duplicates", index.path, "--move-to", target).status == 1
    assert slempose("duplicates", index.path, "--move-to", folder / "new", "--similar").status == 2
    assert contents(folder) == before


@pytest.mark.parametrize("line", ["[", '{"file": "../photos/cat.png", "from": "/cat.png"}', '{"file": 1}'])
def test_a_damaged_list_moves_nothing(tmp_path, line):
    (tmp_path / MOVED_LIST).write_text(line)
    with pytest.raises(sp.FormatError, match="damaged"):
        duplicates.undo(tmp_path)
