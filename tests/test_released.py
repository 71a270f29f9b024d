"""Files that a release wrote must open in every later one, and give what they gave then.

`python -m tests.test_released` records the results of new files in released/, and never changes old ones.
"""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import slempose as sp
from tests.figures import draw_person

FOLDER = Path(__file__).with_name("released")
RECORD = FOLDER / "results.json"
FILES = {
    path.relative_to(FOLDER).as_posix(): path
    for path in sorted(FOLDER.rglob("*"))
    if path.suffix in (".model", ".slem", ".descriptor")
}
FOUND = json.loads((FOLDER / "found.json").read_text())
"""What the release's models gave for the demo's astronaut, without a box."""
IMAGE, BOX, _ = draw_person(np.random.default_rng(7))


def result(path):
    if path.suffix == ".model":
        return sp.load_model(path).predict(IMAGE, boxes=[BOX]).keypoints[0]
    if path.suffix == ".slem":
        slem = sp.Slem.load(path)
        rows = np.cos(np.arange(4 * slem.n_features_in_)).reshape(4, -1) ** 2
        return slem.similarity(rows, rows)
    descriptor = sp.load_descriptor(path)
    rows = np.array([descriptor.describe(view) for view in (IMAGE, IMAGE[::-1], IMAGE[40:, 30:])])
    slem = descriptor.default_slem()
    return rows @ rows.T if slem is None else slem.similarity(rows, rows)


@pytest.mark.parametrize("name", FILES)
def test_it_opens_and_gives_the_same(name):
    path = FILES[name]
    try:
        found = result(path)
    except sp.MissingExtraError as error:
        pytest.skip(str(error))
    expected = json.loads(RECORD.read_text())[name]
    if path.suffix == ".model":
        np.testing.assert_allclose(found, expected, atol=1)
    else:
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0 if path.suffix == ".slem" else 0.02)


@pytest.mark.skipif(cv2.__version__.startswith("4."), reason="the people were recorded with OpenCV 5")
@pytest.mark.parametrize("name", FOUND)
def test_a_model_finds_the_same_people_before_and_after_it_is_saved_again(name, tmp_path):
    sp.load_model(FILES[name]).save(tmp_path / name)
    for path in (FILES[name], tmp_path / name):
        poses = sp.load_model(path).predict(Path(sp.__file__).parent / "pictures/astronaut.jpg")
        for field, expected in FOUND[name].items():
            np.testing.assert_allclose(getattr(poses, field).ravel(), np.ravel(expected), atol=1)


def test_every_method_has_a_file():
    assert {f"{name}.model" for name in sp.bundled_models()} <= FILES.keys()


if __name__ == "__main__":
    results = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    results |= {
        name: result(path).astype(float).round(6).tolist()
        for name, path in FILES.items()
        if name not in results
    }
    lines = (f"{json.dumps(name)}: {json.dumps(results[name])}" for name in sorted(results))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
