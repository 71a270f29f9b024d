"""Training `fast` and `deep` on a skeleton of one's own."""

import csv
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import slempose as sp
from slempose.jobs.train import split_examples
from slempose.pose.training.validation import measure
from tests.figures import background

NAMES = ("snout", "left_ear", "right_ear", "tail")
BODY = np.array([45, 15 - 22j, 15 + 22j, -45])
COLOURS = [(255, 40, 40), (255, 255, 60), (255, 255, 60), (60, 220, 255)]


def draw_mouse(random, angle):
    points = complex(*random.uniform((90, 80), (150, 120))) + BODY * np.exp(1j * angle)
    points = np.column_stack([points.real, points.imag])
    image = 80 + background(random) // 6
    for point, colour in zip(points, COLOURS, strict=True):
        cv2.circle(image, point.round().astype(int).tolist(), 8, colour, -1)
    return image, points


@pytest.fixture(scope="module")
def mice(tmp_path_factory):
    """A DeepLabCut file in which every mouse faces right."""
    folder, random = tmp_path_factory.mktemp("mice"), np.random.default_rng(0)
    rows = [["bodyparts", *np.repeat(NAMES, 2)], ["coords", *"xy" * len(NAMES)]]
    for number in range(20):
        image, points = draw_mouse(random, 0.0)
        cv2.imwrite(str(folder / f"{number}.png"), image[..., ::-1])
        rows.append([f"{number}.png", *points.ravel()])
    rows[5][3:5] = "", ""
    with (folder / "CollectedData.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


@pytest.fixture(scope="module")
def mouse_model(mice):
    """A random transformer one layer deep still tells colours apart."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=24, num_hidden_layers=1, num_attention_heads=1, patch_size=8, image_size=80
    )
    transformers.Dinov2Model(config).save_pretrained(mice / "backbone")
    options = {
        "backbone": str(mice / "backbone"),
        "rotation": 180,
        "views": 200,
        "steps": 220,
        "locator_steps": 90,
    }
    with pytest.MonkeyPatch.context() as patch:  # Coarser grids train four times as fast.
        patch.setattr("slempose.pose.methods.deep.TOKENS", 10)
        patch.setattr("slempose.pose.training.networks.locating.BATCH", 6)
        patch.setattr("slempose.pose.training.networks.locating.VIEW", 128)
        sp.train("deep", mice, out=mice / "mouse.model", **options)
    return mice / "mouse.model"


def test_deep_learns_a_skeleton_that_faces_any_way_without_boxes(mouse_model, rng):
    model = sp.load_model(mouse_model)
    assert (model.skeleton.names, model.box_kind) == (NAMES, "subject")
    assert model.skeleton.mirror_pairs == (("left_ear", "right_ear"),)
    for angle in (1.0, 3.0, 4.5):
        image, points = draw_mouse(rng, angle)
        poses = model.predict(image)
        misses = np.linalg.norm(poses.keypoints[0, :, None] - points, axis=-1)
        assert max(misses[0, 0], misses[3, 3], *misses[1:3, 1:3].min(axis=1)) < 9
        assert poses.limbs.shape == (1, 3, 2, 2)
    boxed = model.predict(image, boxes=[[*points.min(0), *points.max(0)]])
    assert np.linalg.norm(boxed.keypoints[0, 0] - points[0]) < 9
    with pytest.raises(sp.InputError, match="around the whole subject"):
        model.predict(image, boxes=[[0, 0, 50, 50]], box_kind="torso")
    assert cv2.imread(f"{mouse_model}.validation.png").std() > 10


def test_its_model_works_in_pose_track_and_eval(mouse_model, mice, slempose, tmp_path, rng):
    out = tmp_path / "found.coco.json"
    assert (
        slempose("pose", mice / "0.png", "--model", mouse_model, "--out", out, "--draw", tmp_path).status == 0
    )
    exported = sp.read_pose_dataset(out)
    assert exported.labelling.names == NAMES
    coco = pytest.importorskip("pycocotools.coco").COCO(str(out))
    assert len(coco.loadRes(json.loads(out.read_text())["annotations"]).anns) == 1

    frames = [draw_mouse(np.random.default_rng(1), 0.1 * step) for step in range(5)]
    tracked = list(sp.track([image for image, _ in frames], model=mouse_model))
    assert [poses.track_ids.tolist() for poses in tracked] == [[0]] * 5
    assert np.abs(tracked[-1].keypoints[0, 0] - frames[-1][1][0]).max() < 9

    with pytest.warns(sp.SlemposeWarning, match="no test split"):
        [result] = sp.evaluate_pose(mouse_model, mice)
    assert result.accuracy("snout").value >= 75 and result.found >= 90


def test_animals_that_share_a_picture_are_each_scored(mouse_model, tmp_path, rng):
    (left, first), (right, second) = draw_mouse(rng, 0.5), draw_mouse(rng, 2.5)
    cv2.imwrite(str(tmp_path / "two.png"), np.hstack([left, right])[..., ::-1])
    rows = [["individuals", *np.repeat(["a", "b"], 8)], ["bodyparts", *np.tile(np.repeat(NAMES, 2), 2)]]
    rows += [["coords", *"xy" * 8], ["two.png", *first.ravel(), *np.add(second, (left.shape[1], 0)).ravel()]]
    (tmp_path / "two.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    model, dataset = sp.load_model(mouse_model), sp.read_pose_dataset(tmp_path / "two.csv")
    assert measure(model, dataset.test)[1][:, 0].max() < 0.3
    snouts = model.predict(tmp_path / "two.png").keypoints[:, 0]
    np.testing.assert_allclose(
        snouts[np.argsort(snouts[:, 0])], [first[0], second[0] + (left.shape[1], 0)], atol=9
    )
    assert len(model.predict(80 + background(rng) // 6)) == 0
    with pytest.warns(sp.SlemposeWarning, match="no test split"):
        assert sp.evaluate_pose(model, dataset)[0].accuracy("snout", threshold=30).value == 100


def test_other_backbone_weights_are_refused(mouse_model):
    model = sp.load_model(mouse_model)
    model.backbone = replace(model.backbone, checksum="0")
    with pytest.raises(sp.InputError, match="are not those"):
        model.predict(np.zeros((50, 50, 3), np.uint8), boxes=[10, 10, 40, 40])


def test_fast_trains_on_own_labels_from_the_bundled_weights(mice, slempose, tmp_path):
    pytest.importorskip("torch")
    finished = slempose("train", "fast", mice, "--steps", 1, "--locator-steps", 1, "--out", tmp_path / "m")
    assert finished.status == 0 and "snout" in finished.err
    assert (
        "a locator that learns from these labels" in finished.err
        and "exchange left_ear and right_ear" in finished.err
    )
    assert sp.load_model(tmp_path / "m").predict(
        mice / "0.png", boxes=[40, 40, 200, 160]
    ).keypoints.shape == (1, 4, 2)
    assert (
        "which is a mean-pose model"
        in slempose("train", "fast", mice, "--start", "mean-pose", "--out", tmp_path / "n").err
    )


def test_what_would_spoil_a_long_run_is_found_before_it(mice, mouse_model, tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"typo\.model"):
        sp.train("fast", mice, start="typo.model")

    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(sp.InputError, match="ask for fewer views"):
        sp.train("deep", mice, backbone=str(mice / "backbone"))

    copy = shutil.copytree(mice, tmp_path / "copy")
    held_out = split_examples(copy)[1][0].image
    held_out.write_bytes(held_out.read_bytes()[:200])
    with pytest.raises(sp.FormatError, match=held_out.name):
        sp.train("deep", copy, backbone=str(mice / "backbone"))
