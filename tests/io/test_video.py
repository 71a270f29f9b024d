import contextlib
import os
import resource
import struct

import cv2
import numpy as np
import pytest

from slempose import FormatError, InputError, SlemposeWarning
from slempose.io.images import write_image
from slempose.io.video import CODECS, Video, VideoWriter


def frame(number):
    """Its brightness is its number, and its top left corner is red."""
    image = np.full((48, 64, 3), 8 * number, np.uint8)
    image[:16, :16] = (255, 0, 0)
    return image


def number_of(image):
    return round(image[24:, 24:].mean() / 8)


def written(path, count=20, **options):
    with VideoWriter(path, 10, **options) as writer:
        for number in range(count):
            writer.write(frame(number))
    return path


@pytest.mark.parametrize("suffix", CODECS)
def test_frames_keep_their_source_number_time_and_colour(tmp_path, suffix):
    frames = list(Video(written(tmp_path / f"é 100%d{suffix}")).frames(start=3, stop=12, step=4))
    assert [(f.number, number_of(f.image)) for f in frames] == [(3, 3), (7, 7), (11, 11)]
    assert [f.time for f in frames] == pytest.approx([0.3, 0.7, 1.1])
    np.testing.assert_allclose(frames[0].image[4, 4], (255, 0, 0), atol=12)


@pytest.mark.skipif(cv2.getVersionMajor() < 5, reason="OpenCV 4 takes only UTF-8 names")
def test_a_name_that_is_not_utf8(tmp_path):
    assert len(list(Video(written(tmp_path / os.fsdecode(b"caf\xe9.avi"))).frames())) == 20


@pytest.mark.parametrize(("turns", "cosine", "sine"), [(1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_rotated_phone_video_comes_out_upright(tmp_path, turns, cosine, sine):
    path = written(tmp_path / "phone.mp4", 2)
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", cosine << 16, sine << 16, 0, -sine << 16, cosine << 16)
    path.write_bytes(content)
    image = next(Video(path).frames()).image
    assert np.abs(image.astype(int) - np.rot90(frame(0), -turns)).mean() < 4


def test_uneven_frames_keep_their_own_times(tmp_path):
    path = written(tmp_path / "uneven.mkv", 4)
    content = path.read_bytes()
    block_at = lambda milliseconds: b"\x81" + struct.pack(">h", milliseconds)  # noqa: E731
    assert content.count(block_at(200)) == 1
    path.write_bytes(content.replace(block_at(200), block_at(130)))
    assert [f.time for f in Video(path).frames()] == pytest.approx([0, 0.1, 0.13, 0.3])


def test_a_truncated_file_gives_what_decodes_and_a_warning(tmp_path):
    path = written(tmp_path / "cut.avi")
    content = path.read_bytes()
    path.write_bytes(content[: (content.index(b"movi") + len(content)) // 2])
    with pytest.warns(SlemposeWarning, match=r"cut\.avi ends after \d+ of the 20"):
        frames = list(Video(path).frames())
    assert [number_of(f.image) for f in frames[:6]] == list(range(6))


@pytest.mark.parametrize("content", [b"", b"not a video" * 50])
def test_what_is_no_video_is_named(tmp_path, content):
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(FormatError, match=r"bad\.mp4"):
        list(Video(tmp_path / "bad.mp4").frames())
    with pytest.raises(FileNotFoundError):
        Video(tmp_path / "missing.mp4")


def test_a_sound_file_without_frames_is_named(tmp_path):
    path = tmp_path / "none.avi"
    cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48)).release()
    with pytest.raises(FormatError, match=r"none\.avi has no frame"):
        list(Video(path).frames())


@pytest.mark.parametrize("codec", ["avc1", "H264"])
def test_h264_gives_a_video_or_an_error(tmp_path, codec):
    """Some builds of OpenCV can encode it. The others write nothing, and do not say so."""
    try:
        path = written(tmp_path / "a.mp4", codec=codec)
    except InputError as error:
        assert "mp4v in .mp4" in str(error) and not list(tmp_path.iterdir())
    else:
        assert len(list(Video(path).frames())) == 20


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "H264"), ("a.mp4", "nonsense"), ("a.txt", None)])
def test_an_unwritable_codec_names_those_that_work_and_loses_nothing(tmp_path, name, codec):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match=r"mp4v in \.mp4"):
        written(tmp_path / name, codec=codec)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("suffix", CODECS)
def test_a_full_disk_is_an_error_and_keeps_the_earlier_video(tmp_path, rng, suffix):
    (path := tmp_path / f"a{suffix}").write_text("earlier")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="disk may be full"), contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, before)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, before[1]))
        with VideoWriter(path, 10) as writer:
            for image in rng.integers(256, size=(20, 96, 128, 3), dtype=np.uint8):
                writer.write(image)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_odd_sizes_lose_no_pixels(tmp_path):
    with VideoWriter(tmp_path / "odd.mp4", 10) as writer:
        writer.write(frame(0)[:47, :63])
    assert next(Video(tmp_path / "odd.mp4").frames()).image.shape == (48, 64, 3)


def test_a_folder_is_in_natural_order_and_a_bad_frame_keeps_its_number(tmp_path):
    for number in (1, 2, 10):
        write_image(tmp_path / f"f{number}.png", frame(number))
    (tmp_path / "f3.png").write_bytes(b"")
    with pytest.warns(SlemposeWarning, match=r"f3\.png"):
        found = [(f.number, f.time, number_of(f.image)) for f in Video(tmp_path, fps=2).frames()]
    assert found == [(0, 0, 1), (1, 0.5, 2), (3, 1.5, 10)]


def test_a_reused_buffer_is_copied():
    def camera(buffer):
        for number in range(3):
            buffer[:] = frame(number)
            yield buffer

    assert [number_of(f.image) for f in list(Video(camera(frame(0))).frames())] == [0, 1, 2]


@pytest.mark.parametrize("options", [{"start": -1}, {"step": 0}, {"start": 4, "stop": 4}, {"start": 1.5}])
def test_bad_ranges(options):
    with pytest.raises(InputError, match="start"):
        Video([frame(0)]).frames(**options)
