"""Whole pictures: the detector's time per frame, and what a second thread gains on a folder."""

import shutil
import subprocess
import sys

import cv2

from slempose.pose.locators.hog.detector import bundled_detector


def test_detector(people, time_in_mp):
    frames = [cv2.resize(image, (720, 480)) for image, _ in people]
    detector = bundled_detector()
    time_in_mp(lambda: [detector.locate(frame) for frame in frames], count=len(frames), at_most=3)


def test_two_threads_on_a_folder(data, tmp_path, compare):
    (tmp_path / "in").mkdir()
    for path in sorted((data / "flic/images").iterdir())[::16]:
        shutil.copy(path, tmp_path / "in")

    def on(threads):
        arguments = ["pose", "in", "--model", "ps", "--box=300,150,420,330", "--threads", str(threads)]
        command = [sys.executable, "-m", "slempose", *arguments]
        return lambda: subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    compare(on(2), {"one thread": on(1)}, rounds=2, at_least=1.8)
