import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from slempose import InputError
from slempose.io.archive import write_archive
from slempose.io.atomic import replacing
from slempose.io.images import read_image, write_image
from slempose.io.outputs import protecting, writing
from slempose.io.text import read_json

BLACK, WHITE = np.zeros((8, 8, 3), np.uint8), np.full((8, 8, 3), 255, np.uint8)


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "earlier.json"
    path.write_text("[1]")
    return path


def write(path, content=b"new", **options):
    with writing(path, **options) as file:
        file.write(content)


@pytest.mark.parametrize("ending", ["jpg", "PNG", "tif", "webp", "gif", "avif", "jp2", "bmp", "ppm"])
def test_our_own_pictures_are_replaced_and_no_others(tmp_path, ending):
    write_image(path := tmp_path / f"a.{ending}", BLACK)
    write_image(path, WHITE)
    assert read_image(path).min() > 250
    Image.fromarray(BLACK).save(path)
    with pytest.raises(InputError, match="did not draw"):
        write_image(path, WHITE)
    assert read_image(path).max() < 5


@pytest.mark.parametrize("name", ["photo.jpg", "photo", "photo.model"])
def test_a_photo_is_safe_from_any_output_under_any_name(tmp_path, name):
    Image.fromarray(BLACK).save(photo := tmp_path / name, "JPEG")
    (link := tmp_path / "link.csv").symlink_to(photo)
    before = photo.read_bytes()
    for path in (photo, link):
        with pytest.raises(InputError, match="did not draw"):
            write_archive(path, "thing", {})
    assert photo.read_bytes() == before


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_under_another_name(earlier, link):
    link(other := earlier.with_name("other"), earlier)
    with pytest.raises(InputError, match="is an input"):
        write(other, inputs=[None, "fast", earlier])


def test_what_a_job_has_read_is_protected_until_it_ends(earlier):
    with protecting():
        read_json(earlier)
        with pytest.raises(InputError, match="is an input"):
            write(earlier)
    write(earlier)
    assert earlier.read_text() == "new"


def test_a_failed_write_leaves_the_old_file_and_names_it(earlier):
    with pytest.raises(OSError, match=r"earlier\.json"), writing(earlier) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert earlier.read_text() == "[1]" and list(earlier.parent.iterdir()) == [earlier]


def test_errors_name_the_output(tmp_path):
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "missing" / "a.csv", tmp_path / "folder", "/dev/full"):
        with pytest.raises(OSError) as raised:
            write(path)
        assert raised.value.filename == str(path)


def test_a_link_is_written_through_and_a_private_file_stays_private(earlier):
    earlier.chmod(0o600)
    (link := earlier.with_name("link")).symlink_to(earlier)
    write(link)
    assert link.is_symlink() and earlier.read_text() == "new" and earlier.stat().st_mode & 0o777 == 0o600


def test_two_writers_never_mix_their_bytes(earlier):
    with replacing(earlier) as first:
        first.write(b"first")
        write(earlier, b"the second")
        assert earlier.read_text() == "the second"
    assert earlier.read_text() == "first" and list(earlier.parent.iterdir()) == [earlier]


def test_the_next_write_removes_what_a_killed_one_left(earlier):
    killed = "import os, runpy, sys\nwith runpy.run_path(sys.argv[1])['replacing'](sys.argv[2]): os._exit(9)"
    subprocess.run([sys.executable, "-c", killed, sys.modules[replacing.__module__].__file__, earlier])
    assert len(list(earlier.parent.iterdir())) == 2 and earlier.read_text() == "[1]"
    write(earlier)
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_pipe_is_written_into():
    source, sink = os.pipe()
    write(f"/dev/fd/{sink}")
    assert os.read(source, 9) == b"new"
    os.close(source)
    os.close(sink)


def test_a_descriptor_that_appends_goes_on_appending(earlier):
    with earlier.open("ab") as file:
        write(f"/dev/fd/{file.fileno()}")
    assert earlier.read_text() == "[1]new"
