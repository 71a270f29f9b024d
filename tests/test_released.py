"""Files that a release wrote must open in every later one, and give what they gave then.

`python -m tests.test_released` records the results of new files in released/, and never changes old ones.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from tests.figures import draw_person

FOLDER = Path(__file__).with_name("released")
RECORD = FOLDER / "results.json"
FILES = sorted(path for path in FOLDER.iterdir() if path.suffix in (".model", ".slem", ".descriptor"))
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


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_it_opens_and_gives_the_same(path):
    try:
        found = result(path)
    except sp.MissingExtraError as error:
        pytest.skip(str(error))
    expected = json.loads(RECORD.read_text())[path.name]
    if path.suffix == ".model":
        # Another CPU or OpenCV may tip a near tie, and move one arm.
        assert np.median(np.linalg.norm(found - expected, axis=1)) < 1.5
    else:
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0 if path.suffix == ".slem" else 0.02)


def test_every_method_has_a_file():
    assert {f"{name}.model" for name in sp.bundled_models()} <= {path.name for path in FILES}


if __name__ == "__main__":
    results = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    results |= {
        path.name: result(path).astype(float).round(6).tolist() for path in FILES if path.name not in results
    }
    lines = (f"{json.dumps(name)}: {json.dumps(results[name])}" for name in sorted(results))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
