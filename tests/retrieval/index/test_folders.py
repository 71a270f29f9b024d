import os
import shutil

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose import Changes
from slempose.io.video import VideoWriter
from slempose.search.ingest import pending
from tests.retrieval.index.pictures import IDS, Thumbnails, picture, write_picture


def test_ids_are_relative_paths_and_only_visible_pictures_count(path, photos):
    write_picture(photos / ".hidden.png", 7)
    write_picture(photos / ".thumbnails/a.png", 8)
    (photos / "notes.txt").write_text("not a picture")
    index = sp.Index.create(path, images=photos, descriptor=Thumbnails())
    assert index.ids == IDS
    best = index.search(picture(2))[0]
    assert (best.id, best.path, best.score) == (IDS[2], photos / IDS[2], pytest.approx(1))


def test_only_what_changed_is_described(index, photos, described):
    assert index.add(photos) == Changes(unchanged=4)
    os.utime(photos / "b.PNG", (1, 1))
    (photos / IDS[3]).rename(photos / "renamed.png")
    assert index.add(photos) == Changes(moved=1, unchanged=3)
    assert not described
    write_picture(photos / "a.png", 10)
    write_picture(photos / "new.png", 11)
    assert index.add(photos, prune=True) == Changes(added=1, updated=1, unchanged=3)
    assert len(described) == 2
    assert [index.search(picture(seed))[0].id for seed in (10, 11, 3)] == ["a.png", "new.png", "renamed.png"]
    assert len(index) == 5


def test_an_absent_empty_or_foreign_folder_never_empties_it(index, photos):
    photos.rename(photos.with_name("away"))
    with pytest.raises(FileNotFoundError):
        index.add(photos, prune=True)
    photos.mkdir()
    with pytest.raises(sp.InputError, match="the index is unchanged"):
        index.add(photos, prune=True)
    write_picture(photos / "stray.png", 20)
    for _ in range(2):
        with pytest.raises(sp.InputError, match="Is it mounted"):
            index.add(photos, prune=True)
    assert index.ids == IDS
    assert index.add(photos) == Changes(added=1, missing=4)
    assert index.add(photos, prune=True) == Changes(unchanged=1, pruned=4)


@pytest.mark.parametrize("move", [os.rename, lambda *places: shutil.move(*places, shutil.copy)])
def test_a_moved_folder_is_recognised(index, photos, described, move):
    move(photos, moved := photos.with_name("elsewhere"))
    assert index.add(moved, prune=True) == Changes(unchanged=4)
    assert not described
    assert index[IDS[2]].path == moved / IDS[2]


def test_an_index_that_moves_with_its_folder_needs_no_update(index, path, photos, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    photos.rename(disk / "photos")
    assert sp.Index.open(path.rename(disk / "index"))["a.png"].path == disk / "photos/a.png"


def test_a_subfolder_keeps_its_ids_and_prunes_only_itself(index, photos):
    (photos / "a.png").unlink()
    (photos / IDS[3]).unlink()
    assert index.add(photos / "été 2020", prune=True) == Changes(unchanged=1, pruned=1)
    assert index.ids == IDS[:3]


def test_a_parent_folder_takes_over_its_childs_entries(path, photos, described):
    index = sp.Index.create(path, images=photos / "été 2020", descriptor=Thumbnails())
    index.add(photos)
    assert sorted(index) == IDS
    assert len(described) == 4


def test_a_folder_that_moved_and_changed_is_updated(index, photos):
    moved = photos.rename(photos.with_name("moved"))
    write_picture(moved / "a.png", 31)
    assert index.add(moved) == Changes(updated=1, unchanged=3)


def test_an_empty_subfolder_is_not_pruned_until_it_is_deleted(index, photos):
    shutil.rmtree(mount := photos / "été 2020")
    mount.mkdir()
    with pytest.warns(sp.SlemposeWarning, match="2020 is empty"):
        assert index.add(photos, prune=True) == Changes(unchanged=2, missing=2)
    mount.rmdir()
    assert index.add(photos, prune=True) == Changes(unchanged=2, pruned=2)


def test_a_former_name_or_a_link_is_no_duplicate(index, photos):
    (photos / "a.png").rename(photos / "z.png")
    (photos / "a link.png").symlink_to("b.PNG")
    index.add(photos)
    assert index.duplicates() == []
    index.add(shutil.copy(photos / "b.PNG", photos / "copy.png"))
    assert [[hit.id for hit in group] for group in index.duplicates()] == [["b.PNG", "copy.png"]]


def test_bad_files_are_reported_and_the_rest_go_on(index, photos):
    (photos / "a.png").write_bytes((photos / "a.png").read_bytes()[:100])
    (photos / "broken link.jpg").symlink_to("nowhere")
    os.mkfifo(photos / "pipe.png")
    write_picture(photos / "z.png", 5)
    with pytest.warns(sp.SlemposeWarning, match="skipped"):
        changes = index.add(photos, prune=True)
    assert sorted(file.name for file in changes.skipped) == ["a.png", "broken link.jpg", "pipe.png"]
    assert index.ids == [*IDS, "z.png"]
    with pytest.raises(sp.FormatError, match=r"a\.png"):
        index.add(photos / "a.png")


def test_a_name_that_is_not_utf8_survives(index, photos):
    name = os.fsdecode(b"caf\xe9.png")
    try:
        write_picture(photos / name, 9)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    index.add(photos)
    assert index.search(picture(9))[0].path == photos / name
    assert index.add(photos) == Changes(unchanged=5)
    assert index.remove(name) == 1


def test_arrays_and_files_can_be_given_ids(index, photos):
    assert (
        index.add([picture(40), Image.fromarray(picture(41)), photos / "a.png"], ids=[7, "7", "own"]).added
        == 3
    )
    assert [index.search(picture(seed))[0].id for seed in (40, 41)] == [7, "7"]
    assert (index[7].path, index["own"].path) == (None, photos / "a.png")
    with pytest.raises(sp.InputError, match="need ids"):
        index.add(picture(1))
    with pytest.raises(sp.InputError, match="not NoneType"):
        index.add([None], ids=[1])


def test_pages_and_frames_are_entries_that_go_with_their_file(index, photos):
    pages = [Image.fromarray(picture(seed)) for seed in (50, 51)]
    pages[0].save(photos / "scan.tif", save_all=True, append_images=pages[1:])
    with VideoWriter(photos / "clip.avi", 10) as writer:
        for seed in range(60, 66):
            writer.write(picture(seed))
    index.add(photos)
    index.add(photos / "clip.avi", step=2)
    assert index.ids[4:] == ["scan.tif@0", "scan.tif@1", "clip.avi@0", "clip.avi@2", "clip.avi@4"]
    assert index.add(photos / "clip.avi") == Changes(updated=1)
    page, frame = (index.search(picture(seed))[0] for seed in (51, 63))
    assert (page.frame, frame.frame, frame.time) == (1, 3, pytest.approx(0.3))
    sheet = sp.contact_sheet([page, frame]).astype(int)
    for left, seed in ((8, 51), (224, 63)):
        assert np.abs(sheet[8:164, left : left + 208] - picture(seed, (208, 156))).mean() < 12
    assert index.remove(["scan.tif", "clip.avi"]) == 8


def test_an_interrupted_run_resumes(path, photos, described, monkeypatch, threads):
    threads(1)
    monkeypatch.setattr(pending, "COMMIT_SECONDS", 0)
    counting = Thumbnails.entries

    def interrupted(*given):
        if len(described) == 3:
            raise KeyboardInterrupt
        return counting(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Thumbnails, "entries", interrupted)
        sp.update_index(photos, path, descriptor=Thumbnails())
    assert sp.update_index(photos, path) == Changes(added=1, unchanged=3)
    assert len(described) == 4


def test_threads_do_not_change_the_index(path, photos, tmp_path, threads):
    stored = []
    for count in (1, 3):
        threads(count)
        index = sp.Index.create(tmp_path / str(count), images=photos, descriptor=Thumbnails())
        stored.append((index.ids, next(index.path.glob("vectors.*")).read_bytes()))
    assert stored[0] == stored[1]
