"""Every bundled pose model's time, end to end and in a given box, and its peak memory."""

import pytest

import slempose
from bench.harness import peak_megabytes
from slempose.pose.registry import bundled_models

MOST_MP_IN_A_BOX = {
    "deep": 9,
    "ps": 5,
    "cps": 1.5,
    "llps": 0.7,
    "andriluka": 15,
    "eichner": 15,
    "yang-ramanan": 2,
}
MOST_MEGABYTES = {"ps": 300, "cps": 500}


@pytest.mark.parametrize("name", bundled_models())
def test_time_end_to_end(name, people, time_in_mp):
    """MediaPipe's job: a whole picture, and no box. Ours poses everybody in it, and MediaPipe one person."""
    model = slempose.load_model(name)
    time_in_mp(lambda: [model.predict(image) for image, _ in people], count=len(people), rounds=2)


@pytest.mark.parametrize("name", bundled_models())
def test_time_in_a_given_box(name, people, time_in_mp):
    """Less than MediaPipe's job, so MP is only a unit here."""
    model = slempose.load_model(name)

    def predict():
        for image, example in people:
            model.predict(image, boxes=[example.box])

    time_in_mp(predict, count=len(people), rounds=2, at_most=MOST_MP_IN_A_BOX.get(name))


@pytest.mark.parametrize("name", bundled_models())
def test_memory(name, people, report):
    _, example = people[0]
    box = ",".join(map(str, example.box))
    command = ("-m", "slempose", "pose", example.image, "--model", name, f"--box={box}", "--threads", 1)
    report("peak of the whole command", peak_megabytes(*command), "MB", at_most=MOST_MEGABYTES.get(name))
