import errno
import json
import os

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
