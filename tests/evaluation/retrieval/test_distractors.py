import json

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.datasets.retrieval import from_groups
from slempose.evaluation.retrieval import distractors as module
from slempose.evaluation.retrieval import evaluate_distractors, mean_average_precision
from slempose.evaluation.retrieval.methods import cosine
from slempose.evaluation.retrieval.synthetic import synthetic_blocks
from tests.retrieval.index.pictures import picture, write_picture


@pytest.fixture
def labelled(rng):
    rows = np.repeat(rng.normal(size=(15, 8)), 3, axis=0) + 0.5 * rng.normal(size=(45, 8))
    return from_groups("made up", rows, np.arange(45) // 3)


def test_streaming_equals_ranking_everything_at_once(labelled, rng, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_VALUES", 1)
    negatives, distractors = rng.normal(size=(60, 8)), rng.normal(size=(700, 8))
    given = np.concatenate([distractors, negatives[:5], labelled.database[:2]])
    with pytest.warns(sp.SlemposeWarning, match="7 distractors were left out"):
        result = evaluate_distractors(
            labelled, given, negatives=negatives, methods=["base", "linear", "poly"]
        )
    for method, curve in result.maps.items():
        assert list(curve) == [0, 100, 300, 700]
        similarity = (
            cosine if method == "base" else sp.Slem(kernel=method, normalise=True).fit(negatives).similarity
        )
        for count in (0, 700):
            scores = similarity(labelled.queries, np.concatenate([labelled.database, distractors[:count]]))
            assert curve[count] == pytest.approx(
                mean_average_precision(scores, labelled.positives, ignored=labelled.ignored)
            )


def test_synthetic_ones_follow_the_real_and_the_svm_stops_early(labelled, rng, monkeypatch):
    monkeypatch.setattr(module, "_LAST_MARK_FOR_SVM", 20)
    negatives, distractors = rng.normal(size=(2, 20, 8))
    result = evaluate_distractors(labelled, distractors, negatives=negatives, count=1200)
    assert (result.real, list(result.maps["svm2"])) == (20, [0, 20])
    assert list(result.maps["poly"]) == [0, 20, 100, 300, 1000, 1200]
    assert result.maps["poly"][1200] < result.maps["poly"][20]
    named = evaluate_distractors(labelled, distractors, negatives=negatives, count=30, methods="svm2")
    assert list(named.maps["svm2"]) == [0, 20, 30]
    with pytest.raises(sp.InputError, match="need negatives"):
        evaluate_distractors(labelled, distractors, rank=4)
    with pytest.raises(sp.InputError, match="every distractor"):
        evaluate_distractors(labelled, negatives, negatives=negatives, methods=["base"])
    with pytest.raises(sp.InputError, match="5 dimensions"):
        evaluate_distractors(labelled, distractors[:, :5], methods=["base"])


def test_synthetic_rows_keep_the_real_ones_moments(rng):
    real = rng.normal(size=(500, 30)) * np.linspace(0.5, 2, 30) + 1
    made = next(synthetic_blocks(real, 20_000))
    np.testing.assert_allclose(made.mean(axis=0), real.mean(axis=0), atol=0.08)
    np.testing.assert_allclose(made.std(axis=0), real.std(axis=0), rtol=0.1)


def test_a_block_of_unreadable_distractors_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_VALUES", 1)
    write_picture(tmp_path / "good.png", 0)
    (tmp_path / "bad.png").write_bytes(b"broken")
    dataset = from_groups("x", sp.describe_images("bow", [picture(1), picture(2)]), [0, 0])
    # With blocks of 256, one of the two has no good picture.
    pictures = [tmp_path / "bad.png"] * 256 + [tmp_path / "good.png"]
    with pytest.warns(sp.SlemposeWarning, match="skipped"):
        result = evaluate_distractors(dataset, pictures, descriptor="bow")
    assert (result.real, len(result.unreadable)) == (1, 256)


def test_the_command_takes_folders_and_plots(slempose, tmp_path):
    for seed, name in enumerate(["set/a/1", "set/a/2", "set/b/1", "set/b/2", "others/1", "others/2"]):
        write_picture(tmp_path / f"{name}.png", seed)
    options = "--distractors", tmp_path / "others", "--count", 150, "--method", "base", "--plots", tmp_path
    result = json.loads(slempose("eval", "retrieval", tmp_path / "set", *options, "--json").out)
    assert (result["real"], list(result["maps"]["base"])) == (2, ["0", "2", "100", "150"])
    assert Image.open(tmp_path / "distractors.png").width > 500
    assert "150 (148 synthetic)" in slempose("eval", "retrieval", tmp_path / "set", *options).out
    (tmp_path / "others/bad.png").write_bytes(b"broken")
    status, out, err = slempose("eval", "retrieval", tmp_path / "set", *options)
    assert status == 1 and "bad.png" in err and "148 synthetic" in out
