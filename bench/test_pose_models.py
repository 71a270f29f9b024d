"""Time per person and peak memory of every bundled pose model, with the box given."""

import pytest

import slempose
from bench.harness import peak_megabytes
from slempose.pose.registry import bundled_models

MOST_MP = {
    "fast": 1,
    "deep": 9,
    "ps": 5,
    "cps": 20,
    "llps": 0.7,
    "andriluka": 15,
    "eichner": 15,
    "yang-ramanan": 2,
}
MOST_MEGABYTES = {"ps": 300, "cps": 500}


@pytest.mark.parametrize("name", bundled_models())
def test_time_per_person(name, people, time_in_mp):
    model = slempose.load_model(name)

    def predict():
        for image, example in people:
            model.predict(image, boxes=[example.box])

    time_in_mp(predict, count=len(people), rounds=2, at_most=MOST_MP.get(name))


@pytest.mark.parametrize("name", bundled_models())
def test_memory(name, people, report):
    _, example = people[0]
    box = ",".join(map(str, example.box))
    command = ("-m", "slempose", "pose", example.image, "--model", name, f"--box={box}", "--threads", 1)
    report("peak of the whole command", peak_megabytes(*command), "MB", at_most=MOST_MEGABYTES.get(name))
