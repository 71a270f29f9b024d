"""The bundled `fast`, end to end: its accuracy, which must stay at the manual's figures, and its cost."""

import subprocess
import sys
import time

import numpy as np
import pytest

import slempose
from bench import pose, whole_body
from bench.harness import peak_megabytes
from bench.mediapipe import one_mp

FIRST_RESULT = "import sys, slempose; slempose.load_model().predict(sys.argv[1])"


@pytest.mark.parametrize(
    ("name", "every", "figure", "target"), [("lsp_test", 2, 80.2, 79), ("coco_test", 4, 61.4, 60)]
)
def test_whole_bodies(data, name, every, figure, target, expect, report):
    if not (path := data / "people" / name).is_dir():
        pytest.skip(f"{path} is missing")
    [result] = whole_body.results_on(path, ["fast"], every)
    expect(
        "limb accuracy", result.whole_body.limb_accuracy().value, "%", near=figure, within=1, at_least=target
    )
    assert report("calibration error", result.calibration_error(), "points", at_most=5) < 10


@pytest.mark.parametrize(("detect", "figure", "target"), [(False, 94.9, 94), (True, 93.6, 93)])
def test_flics_wrists(data, detect, figure, target, expect):
    [result] = pose.results_on("flic", ["fast"], detect=detect)
    expect(
        "within 20% of torso size",
        result.accuracy("wrist").value,
        "%",
        near=figure,
        within=1,
        at_least=target,
    )


@pytest.mark.usefixtures("mp")
def test_time_by_the_number_of_people(data, report):
    """On FLIC's test frames, by the number of people that it finds in each."""
    model, paths = (
        slempose.load_model(),
        dict.fromkeys(e.image for e in slempose.read_pose_dataset(data / "flic").test),
    )
    images = [slempose.read_image(path) for path in list(paths)[::8]]
    counts, seconds = np.array([len(model.predict(image)) for image in images]), []
    for image in images:
        started = time.process_time()
        model.predict(image)
        seconds.append(time.process_time() - started)
    unit = one_mp([image for image, count in zip(images, counts, strict=True) if count == 1])
    alone = np.mean(seconds, where=counts == 1) / unit
    report(
        f"{sum(counts == 1)} pictures of one person; 1 MP is {1000 * unit:.3g} ms", alone, "MP", at_most=0.6
    )
    further = (np.array(seconds)[counts > 1] / unit - alone).sum() / (counts[counts > 1] - 1).sum()
    report("each further person", further, "MP", at_most=0.2)


def test_the_first_result(people, report):
    def seconds() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", FIRST_RESULT, people[0][1].image], check=True)
        return time.perf_counter() - started

    report("import, load and first result", min(seconds() for _ in range(3)), "s", at_most=1.5)
    report("peak memory", peak_megabytes("-c", FIRST_RESULT, people[0][1].image), "MB", at_most=300)
