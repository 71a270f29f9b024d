import contextlib
import os
import resource
import struct
import subprocess
import sys
import wave
from datetime import timedelta
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from slempose import FormatError, InputError, SlemposeWarning
from slempose.io.images import write_image
from slempose.io.outputs import MARK, is_ours
from slempose.io.video import Video, VideoWriter

CLIPS = Path(__file__).parent / "clips"
ENDINGS = [".mp4", ".mov", ".mkv", ".avi", ".webm"]
pytestmark = pytest.mark.filterwarnings("error")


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


def filmed(path, images, *, codec="libx264", sound=None, seconds=0, options=None):
    """As another program would write it, at 10 frames a second. The sound is a beep from 1.0 to 1.2 s."""
    with av.open(str(path), "w") as file:
        picture = file.add_stream(codec, 10, options=options)
        picture.codec_context.height, picture.codec_context.width = images[0].shape[:2]
        track = sound and file.add_stream(sound, 48000, layout="mono")
        for number, image in enumerate(images):
            (each := av.VideoFrame.from_ndarray(image)).pts = number
            file.mux(picture.encode(each))
        file.mux(picture.encode())
        if track:
            times = np.arange(48000 * seconds) / 48000
            samples = np.sin(3000 * times) * (abs(times - 1.1) < 0.1)
            beep = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            beep.sample_rate, beep.pts, beep.time_base = 48000, 0, Fraction(1, 48000)
            file.mux(track.encode(beep) + track.encode())
    return path


def redrawn(source, path, **chosen):
    with VideoWriter(path, (video := Video(source)).fps, sound_from=source) as writer:
        for each in video.frames(**chosen):
            writer.write(each.image, each.time)
    return path


def times_of(path):
    return [each.time for each in Video(path).frames()]


def test_importing_the_package_leaves_pyav_alone():
    subprocess.run([sys.executable, "-c", "import slempose, sys; assert 'av' not in sys.modules"], check=True)


@pytest.mark.parametrize("suffix", ENDINGS)
def test_frames_keep_their_source_number_time_and_colour(tmp_path, suffix):
    frames = list(Video(written(tmp_path / f"é 100%d{suffix}")).frames(start=3, stop=12, step=4))
    assert [(f.number, number_of(f.image)) for f in frames] == [(3, 3), (7, 7), (11, 11)]
    assert [f.time for f in frames] == pytest.approx([0.3, 0.7, 1.1])
    np.testing.assert_allclose(frames[0].image[4, 4], (255, 0, 0), atol=12)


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


@pytest.mark.parametrize("content", [b"", b"not a video" * 50])
def test_what_is_no_video_is_named(tmp_path, content):
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(FormatError, match=r"bad\.mp4"):
        list(Video(tmp_path / "bad.mp4").frames())
    with pytest.raises(FileNotFoundError):
        Video(tmp_path / "missing.mp4")


@pytest.mark.parametrize(
    ("name", "codec"), [("a.webm", "H264"), ("a.mp4", "nonsense"), ("a.mp4", "aac"), ("a.txt", None)]
)
def test_an_unwritable_codec_is_named_and_loses_nothing(tmp_path, name, codec):
    (tmp_path / name).write_text(MARK)
    with pytest.raises(InputError, match="cannot write"):
        written(tmp_path / name, codec=codec)
    assert [path.read_text() for path in tmp_path.iterdir()] == [MARK]


@pytest.mark.parametrize("suffix", ENDINGS)
def test_a_full_disk_is_an_error_and_keeps_the_earlier_video(tmp_path, rng, suffix):
    (path := tmp_path / f"a{suffix}").write_text(MARK)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=rf"too large: .*/a\{suffix}"), contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, before)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, before[1]))
        with VideoWriter(path, 10) as writer:
            for image in rng.integers(256, size=(20, 96, 128, 3), dtype=np.uint8):
                writer.write(image)
    assert [each.read_text() for each in tmp_path.iterdir()] == [MARK]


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


@pytest.mark.parametrize(
    "options", [{"start": -1}, {"step": 0}, {"start": 4, "stop": 4}, {"start": 1.5}, {"stop": timedelta(0)}]
)
def test_bad_ranges(options):
    with pytest.raises(InputError, match="start"):
        Video([frame(0)]).frames(**options)


def test_narrow_pixels_are_shown_as_a_player_shows_them():
    narrow, square = (
        next(Video(CLIPS / f"{name}.mp4").frames()).image for name in ("half-width", "square-pixels")
    )
    assert narrow.shape == square.shape
    assert np.abs(narrow.astype(int) - square).mean() < 6


@pytest.mark.parametrize(("name", "count"), [("trimmed.mp4", 12), ("interlaced.mts", 8), ("av1.mp4", 8)])
def test_whole_files_of_many_kinds_give_all_their_frames_and_no_warning(name, count):
    frames = list(Video(CLIPS / name).frames())
    assert (len(frames), frames[0].time) == (count, 0)
    assert all(each.image.std() > 30 for each in frames)


def test_interlaced_motion_has_no_combs(tmp_path):
    images = np.zeros((6, 64, 128, 3), np.uint8)
    for field in range(12):
        images[field // 2, field % 2 :: 2, 8 * field : 8 * field + 16] = 255
    path = filmed(tmp_path / "a.mts", images, options={"x264-params": "tff=1"})
    frames = list(Video(path).frames())
    assert len(frames) == 6
    for each in frames[1:]:
        assert np.abs(np.diff(each.image[8:-8].astype(int), axis=0)).mean() < 2
        assert each.image[8:-8, 16 * each.number + 12].min() > 200


@pytest.mark.parametrize("name", ["variable-rate.mkv", "variable-rate.mp4"])
def test_uneven_frames_are_drawn_at_their_own_times(tmp_path, name):
    drawn = redrawn(CLIPS / name, tmp_path / "drawn.mp4")
    assert times_of(drawn) == times_of(CLIPS / name)
    with av.open(drawn) as file:
        assert file.duration / 1e6 == pytest.approx(3.32)


def test_fast_frames_with_one_dropped_are_written(tmp_path):
    times = np.delete(np.arange(20), 7) / 240
    with VideoWriter(path := tmp_path / "a.mp4", 19 / 20 * 240.0001) as writer:
        for time in times:
            writer.write(frame(0), time)
    assert times_of(path) == pytest.approx(times, abs=1e-6)


def test_a_stream_that_changes_size_gives_its_real_frames_and_is_drawn_between_bars(tmp_path):
    parts = [frame(5)] * 3, [frame(20)[:, :48]] * 3
    joined = b"".join(filmed(tmp_path / "part.mts", images).read_bytes() for images in parts)
    (path := tmp_path / "joined.mts").write_bytes(joined)
    found = [(each.image.shape[1], number_of(each.image)) for each in Video(path).frames()]
    assert found == [(64, 5)] * 3 + [(48, 20)] * 3
    assert times_of(path) == pytest.approx(np.arange(6) / 10)
    last = list(Video(redrawn(path, tmp_path / "drawn.mp4")).frames())[-1].image
    assert last[40, [2, 32, 61], 1] == pytest.approx([0, 160, 0], abs=6)


@pytest.mark.parametrize(
    ("source", "codec", "sound", "drawn"),
    [
        ("a.mkv", "libx264", "flac", "b.mp4"),
        ("a.mts", "libx264", "ac3", "b.webm"),
        ("a.webm", "libvpx", "libopus", "b.mkv"),
        ("a.mp4", "libx264", "aac", "b.mov"),
    ],
)
def test_sound_that_outlasts_the_picture_is_no_fault_and_stays_in_step(tmp_path, source, codec, sound, drawn):
    path = filmed(tmp_path / source, [frame(n) for n in range(20)], codec=codec, sound=sound, seconds=4)
    with av.open(redrawn(path, tmp_path / drawn, start=timedelta(seconds=0.6))) as file:
        assert file.duration / 1e6 == pytest.approx(1.4, abs=0.1)
        loud = [each.time for each in file.decode(audio=0) if np.abs(each.to_ndarray()).max() > 0.3]
    assert (loud[0], loud[-1]) == pytest.approx((0.4, 0.6), abs=0.04)


def test_jhmdb_is_not_called_truncated(data):
    video = Video(min((data / "jhmdb/videos").glob("*/*.avi")))
    assert len(list(video.numbers())) < video.frame_count


def test_the_default_is_what_browsers_play_and_is_known_as_ours(tmp_path):
    content = (path := written(tmp_path / "a.mp4")).read_bytes()
    with av.open(path) as file:
        context = file.streams[0].codec_context
        assert (context.name, context.pix_fmt) == ("h264", "yuv420p")
    assert content.index(b"moov") < content.index(b"mdat")
    assert all(is_ours(written(tmp_path / f"b{ending}", 1)) for ending in ENDINGS)
    assert not is_ours(CLIPS / "av1.mp4")


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.avi", "MJPG"), ("a.mkv", "FFV1")])
def test_other_codecs(tmp_path, name, codec):
    frames = list(Video(written(tmp_path / name, codec=codec)).frames())
    assert [number_of(each.image) for each in frames] == list(range(20))
    np.testing.assert_allclose(frames[0].image[4, 4], (255, 0, 0), atol=12)


@pytest.fixture
def noise_in(tmp_path, rng):
    def write(ending):
        with VideoWriter(path := tmp_path / f"cut{ending}", 10) as writer:
            for image in rng.integers(256, size=(20, 48, 64, 3), dtype=np.uint8):
                writer.write(image)
        return path, path.read_bytes()

    return write


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_truncated_file_gives_what_decodes_and_one_warning(noise_in, ending):
    path, content = noise_in(ending)
    path.write_bytes(content[: 2 * len(content) // 3])
    with pytest.warns(SlemposeWarning, match=r"cut\.\w+ ends after .* of its 2.00 seconds") as warned:
        assert 8 < len(times_of(path)) < 16
    assert len(warned) == 1


def test_a_damaged_stretch_is_reported_and_passed(noise_in):
    path, content = noise_in(".mp4")
    path.write_bytes(content[: len(content) // 2] + bytes(4000) + content[len(content) // 2 + 4000 :])
    with pytest.warns(SlemposeWarning, match=r"cut\.mp4 is damaged"):
        assert times_of(path)[-1] == 1.9


def test_a_file_with_sound_alone_is_named(tmp_path):
    with wave.open(str(tmp_path / "none.avi"), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(800))
    with pytest.raises(FormatError, match=r"none\.avi has no frame"):
        Video(tmp_path / "none.avi")


def test_frames_past_the_limit_are_refused_unread(monkeypatch):
    monkeypatch.setattr("slempose.io.video.decoding.MAX_PIXELS", 192 * 288)
    with pytest.raises(FormatError, match="more than the limit"):
        Video(CLIPS / "half-width.mp4")


def test_a_range_in_seconds_is_on_the_players_clock_and_fps_retimes(tmp_path):
    video = Video(written(tmp_path / "slow.mp4"), fps=200)
    frames = video.frames(start=timedelta(seconds=0.25), stop=timedelta(seconds=0.9), step=2)
    assert [(each.number, each.time) for each in frames] == [(3, 0.015), (5, 0.025), (7, 0.035)]
