import logging
import time
import traceback
from pathlib import Path

import numpy as np
import pytest

from slempose import InputError, SlemposeWarning
from slempose.io.video import Video, public_name
from tests.streams import served

pytestmark = pytest.mark.filterwarnings("error")


def greys(count):
    noise = np.random.default_rng(0).integers(3, size=(96, 128, 3), dtype=np.uint8)
    return [noise + 4 * number for number in range(count)]


def test_a_slow_reader_gets_the_newest_frames_and_the_rest_are_counted(caplog):
    caplog.set_level(logging.INFO, "slempose")
    with served(greys(30)) as url:
        video, numbers = Video(url), []
        for frame in video.frames():
            assert frame.image.mean() == pytest.approx(1 + 4 * frame.number, abs=1.5)
            numbers.append(frame.number)
            time.sleep(0.2)
    assert numbers[-1] == 29
    assert 15 < video.dropped == 30 - len(numbers)
    assert caplog.messages == [f"{video.name} has ended"]


def test_a_stall_ends_the_frames_with_a_warning(monkeypatch):
    with served(greys(30), stall=True) as url:
        video = Video(url)
        monkeypatch.setattr("slempose.io.video.live.STALL_SECONDS", 0.5)
        with pytest.warns(SlemposeWarning, match=r"127\.0\.0\.1:\d+/live stalled"):
            assert len(list(video.frames())) + video.dropped >= 25


def test_a_server_that_sends_nothing_is_given_up(monkeypatch):
    monkeypatch.setattr("slempose.io.video.live.STALL_SECONDS", 0.2)
    with served([], stall=True) as url, pytest.raises(InputError, match="does not answer"):
        Video(url)


@pytest.mark.parametrize("spelt", [str, Path])
def test_a_refused_login_is_not_repeated(spelt):
    with served([]) as url, pytest.raises(InputError, match="401") as refusal:
        Video(spelt(url.replace("coach", "guest")))
    assert refusal.value.__context__ is None
    assert "s3cret" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://me:s3cret@camera:554/main", "rtsp://camera:554/main"),
        ("RTSP://me:s3/c#r?e@t@camera/main", "rtsp://camera/main"),
        ("http://camera/video.cgi?usr=me&pwd=s3cret", "http://camera/video.cgi"),
        ("http://camera/video.cgi?usr=me&pwd=s3@cret", "http://..."),
        ("rtsp://camera/user=me&password=s3cret&channel=1", "rtsp://camera/user=me&password=..."),
        ("holiday@sea.mp4", "holiday@sea.mp4"),
    ],
)
def test_names_hold_no_password(url, name):
    assert public_name(url) == name


def test_a_missing_camera_and_an_unknown_kind_of_url_are_named():
    with pytest.raises(InputError, match="cannot open camera 9999"):
        Video(9999)
    with pytest.raises(InputError, match=r"cannot open unknown://camera: .* rtsp"):
        Video("unknown://me:s3cret@camera")
