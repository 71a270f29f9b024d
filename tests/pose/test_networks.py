"""`fast` and `deep`: their parts, and training on a skeleton of one's own."""

import csv
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from slempose.pose.networks.heading import body_axis, heading
from slempose.pose.networks.views import Augmentation, Patch

import slempose as sp
from slempose.backbones.network import standardise
from slempose.jobs.train import split_examples
from slempose.pose.boxes import torso_boxes
from slempose.pose.networks import people, wiring
from slempose.pose.networks.windows import Window
from slempose.pose.training.run import TrainingRun
from tests.figures import background, draw_person, mean_error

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
    options = {"backbone": str(mice / "backbone"), "rotation": 180, "views": 200, "steps": 220}
    with pytest.MonkeyPatch.context() as patch:  # A coarser grid trains four times as fast.
        patch.setattr("slempose.pose.networks.frozen.TOKENS", 10)
        patch.setattr("slempose.pose.networks.frozen.CELLS", 40)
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
    assert result.accuracy("snout").value >= 75 and result.found == 100


def test_animals_that_share_a_picture_are_each_scored(mouse_model, tmp_path, rng):
    (left, first), (right, second) = draw_mouse(rng, 0.5), draw_mouse(rng, 2.5)
    cv2.imwrite(str(tmp_path / "two.png"), np.hstack([left, right])[..., ::-1])
    rows = [["individuals", *np.repeat(["a", "b"], 8)], ["bodyparts", *np.tile(np.repeat(NAMES, 2), 2)]]
    rows += [["coords", *"xy" * 8], ["two.png", *first.ravel(), *np.add(second, (left.shape[1], 0)).ravel()]]
    (tmp_path / "two.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    model, dataset = sp.load_model(mouse_model), sp.read_pose_dataset(tmp_path / "two.csv")
    assert model._measure(dataset.test)[1][:, 0].max() < 0.3
    with pytest.warns(sp.SlemposeWarning, match="no test split"):
        assert sp.evaluate_pose(model, dataset)[0].accuracy("snout", threshold=30).value == 100


def test_other_backbone_weights_are_refused(mouse_model):
    model = sp.load_model(mouse_model)
    object.__setattr__(model._network, "checksum", "0")
    with pytest.raises(sp.InputError, match="not those that this model was trained on"):
        model.predict(np.zeros((50, 50, 3), np.uint8))


def test_fast_trains_on_own_labels_from_the_bundled_weights(mice, slempose, tmp_path):
    pytest.importorskip("torch")
    finished = slempose("train", "fast", mice, "--steps", 2, "--out", tmp_path / "m")
    assert finished.status == 0 and "snout" in finished.err
    assert "one subject per picture" in finished.err and "exchange left_ear and right_ear" in finished.err
    assert sp.load_model(tmp_path / "m").predict(mice / "0.png").keypoints.shape == (1, 4, 2)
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


def test_pytorch_and_opencv_run_the_same_network(rng):
    """Also shows that fine-tuning starts from the function of the earlier model, and exports it again."""
    torch = pytest.importorskip("torch")
    from slempose.pose.networks.resnet import TrainableNetwork

    bundled = sp.load_model("fast")._network
    crops = [cv2.resize(draw_person(rng)[0], (wiring.SIZE, wiring.SIZE)) for _ in range(6)]
    batch = torch.from_numpy(np.concatenate([standardise(crop) for crop in crops]))
    network = TrainableNetwork(3)
    network.adopt_trained(bundled, {0: 7, 1: 0}, batch)
    with torch.no_grad():
        ours = network.eval()(batch[:1])[0, :2].numpy()
    np.testing.assert_allclose(ours, bundled(crops[0])[[7, 0]], atol=0.15)
    np.testing.assert_allclose(network.export(2)(crops[0]), ours, atol=1e-2)


def test_interrupted_training_ends_where_unbroken_training_does(tmp_path):
    torch = pytest.importorskip("torch")
    from slempose.pose.networks import learning

    def train(run, fail_at=None):
        steps = []

        def batch(random):
            steps.append(None)
            if len(steps) == fail_at:
                raise KeyboardInterrupt
            points = random.uniform(size=(2, 1, 2))
            return torch.from_numpy(random.normal(size=(2, 2, 4, 4))).float(), learning.target_maps(points, 4)

        with learning.seeded(run):
            network = torch.nn.Sequential(torch.nn.Conv2d(2, 1, 1), torch.nn.BatchNorm2d(1))
        learning.fit(network, batch, learning.Schedule(steps=110, rate=0.02), run)
        return len(steps), {name: values.tolist() for name, values in network.state_dict().items()}

    with pytest.raises(KeyboardInterrupt):
        train(TrainingRun(checkpoints=tmp_path), fail_at=105)
    assert train(TrainingRun(checkpoints=tmp_path)) == (10, train(TrainingRun())[1])


def test_a_long_run_does_not_swell_its_weights():
    torch = pytest.importorskip("torch")
    from slempose.pose.networks import learning

    torch.manual_seed(0)
    weights, schedule = torch.nn.Parameter(torch.randn(8, 8, 1, 1)), learning.Schedule(steps=3000, rate=0.03)
    optimiser, before = learning._Optimiser([weights]), weights.norm().item()
    for step in range(schedule.steps):
        weights.grad = torch.randn_like(weights)
        optimiser.step(schedule, step)
    assert weights.norm() < 20 * before


def test_labels_follow_the_pixels_through_every_view(rng):
    image = np.zeros((700, 900, 3), np.uint8)
    points = np.array([[500.0, 300], [380, 340]])
    for point, colour in zip(points.astype(int).tolist(), [(255, 0, 0), (0, 0, 255)], strict=True):
        cv2.circle(image, point, 25, colour, -1)
    patch = Patch.cut(image, Window(np.array([450.0, 320]), 500), points, 64)
    red_is_first = []
    for _ in range(12):
        pixels, shares = Augmentation(size=64, rotation=180, mirror_order=[1, 0], strength=0.01).view(
            patch, rng
        )
        red = cv2.moments(cv2.subtract(pixels[..., 0], 60).astype(np.float32))
        misses = np.linalg.norm(64 * shares - 0.5 - np.divide((red["m10"], red["m01"]), red["m00"]), axis=1)
        assert misses.min() < 0.25
        red_is_first.append(misses.argmin() == 0)
    assert 0 < sum(red_is_first) < 12


def test_a_pose_corrects_its_box():
    framing = sp.load_model("fast")._anatomy.framing
    keypoints = (300, 120) + 80 * framing.template
    keypoints[framing.firmness[:, 0] == 0] = 0  # The arms have no say.
    corrected = framing.corrected(torso_boxes(320, 100, 100), keypoints, np.ones(len(keypoints)))
    np.testing.assert_allclose(corrected, torso_boxes(300, 120, 80), atol=2)


def test_a_limb_at_the_edge_gets_a_wider_look():
    framing, window = sp.load_model("fast")._anatomy.framing, Window(np.array([200.0, 200]), 100)
    inside, raised = np.array([[200.0, 200], [220, 160]]), np.array([[200.0, 200], [220, 151]])
    assert framing.second_look(window, inside, np.ones(2)) is None
    assert framing.second_look(window, raised, np.array([1, 0.1])) is None  # a guess, not a sighting
    wider = framing.second_look(window, raised, np.ones(2))
    assert wider.centre[0] == 200 and wider.centre[1] - wider.side / 2 < 135


def test_a_joint_just_outside_the_view_is_taught_at_its_edge():
    learning = pytest.importorskip("slempose.pose.networks.learning")
    maps = learning.target_maps(np.array([[[0.55, -0.1], [0.55, -0.5], [np.nan, np.nan]]]), 10)[0]
    assert divmod(maps[0].argmax().item(), 10) == (0, 5)
    np.testing.assert_allclose(maps.sum(dim=(1, 2)), [1, 0, 0], atol=1e-6)


def test_a_window_turned_by_the_heading_shows_the_head_at_the_top(rng):
    turned = BODY * np.exp(1j * rng.uniform(0, 7, (30, 1))) + rng.uniform(0, 99, (30, 1))
    poses = np.stack([turned.real, turned.imag], axis=-1)
    poses[::3, 1:3] = np.nan
    poses[1::3, 1:3] = poses[1::3, 2:0:-1]  # Confused sides do not matter.
    axis = body_axis(poses, [0, 2, 1, 3])
    for points in poses:
        crop = Window(points[0], 100, heading(axis, points)).crop(np.zeros((9, 9, 3), np.uint8), 100)
        snout, *_, tail = crop.from_image(points)
        np.testing.assert_allclose(tail - snout, (0, 90), atol=0.01)


def let_the_detector_propose(monkeypatch, xs, margins):
    class Detector:
        threshold = 0.0

        def candidates(self, image):
            return torso_boxes(xs, 50, 40), np.array(margins)

    monkeypatch.setattr(people, "bundled_detector", Detector)


def test_false_alarms_and_doubles_are_dropped(monkeypatch):
    def verify(box):
        x = (box[0] + box[2]) / 2
        return torso_boxes({100: 130, 160: 131}.get(x, x), 50, 40), {100: 0.9, 160: 0.95, 400: 0.05, 600: 1}[
            x
        ]

    let_the_detector_propose(monkeypatch, [100, 160, 400, 600], [9, 8, 7, -50.0])
    boxes, scores = people.find_people(None, verify)
    assert (boxes.tolist(), scores.tolist()) == ([torso_boxes(131, 50, 40).tolist()], [0.95])


@pytest.mark.parametrize(("margin", "presence", "found"), [(1, 0.7, 1), (-1, 0.7, 0), (-1, 0.9, 1)])
def test_the_network_must_be_surer_where_the_detector_doubts(monkeypatch, margin, presence, found):
    let_the_detector_propose(monkeypatch, [100], [margin])
    assert len(people.find_people(None, lambda box: (box, presence))[0]) == found


def test_the_default_is_fast_and_is_unsure_of_a_blank_picture():
    model = sp.load_model()
    poses = model.predict(np.full((300, 300, 3), 128, np.uint8), boxes=[[120, 100, 180, 190]])
    assert model.method == "fast" and poses.confidence.mean() < 0.5


def test_without_pytorch_fast_runs_and_deep_says_what_to_install():
    script = (
        "import sys; sys.modules['torch'] = None; import numpy, slempose as sp;"
        "print(len(sp.load_model().predict(numpy.zeros((99, 99, 3), 'u1'), boxes=[9, 9, 50, 70])));"
        "sp.load_model('deep')"
    )
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.stdout == "1\n" and "needs the 'cnn' extra" in finished.stderr


@pytest.mark.parametrize("name", ["fast", "deep"])
def test_the_bundled_models_find_real_wrists(data, name):
    try:
        model = sp.load_model(name)
    except sp.MissingExtraError as error:
        pytest.skip(str(error))
    assert mean_error(model, sp.read_pose_dataset(data / "flic").test[::130]) < 0.12
