"""The parts of the networks' trainer, each against a plain way of doing the same."""

from pathlib import Path

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

import slempose as sp  # noqa: E402
from slempose.backbones.graph import INPUT, Graph, Layer, Shape  # noqa: E402
from slempose.backbones.runner import Runner, in_eight_bits  # noqa: E402
from slempose.pose.training.networks import winograd  # noqa: E402
from slempose.pose.training.networks.box_loss import box_loss  # noqa: E402
from slempose.pose.training.networks.descent import Muon, Schedule, descend  # noqa: E402
from slempose.pose.training.networks.pose_loss import PoseLoss, Targets  # noqa: E402
from slempose.pose.training.networks.samples import Sample, cut_samples  # noqa: E402
from slempose.pose.training.networks.scenes import PackedScene, SceneAugmentation, SceneView  # noqa: E402
from slempose.pose.training.networks.starts import random_weights  # noqa: E402
from slempose.pose.training.networks.trainable import TrainableGraph  # noqa: E402
from slempose.pose.training.networks.views import Augmentation, outline_of  # noqa: E402
from slempose.pose.training.run import TrainingRun  # noqa: E402

PAIR = sp.Skeleton(names=("left", "right"), parents=(-1, 0), mirror_pairs=(("left", "right"),))


def every_operation(random):
    def convolve(name, source, shape, activation="", **geometry):
        filters, biases = random_weights(random)(name, shape)
        return Layer(name, "convolve", (source,), activation, filters, biases + 0.1, **geometry)

    layers = (
        convolve("stem", INPUT, (8, 3, 3), "relu", stride=2),
        Layer("pooled", "pool", ("stem",)),
        convolve("tiled", "pooled", (8, 8, 3), "hardswish"),
        convolve("each", "tiled", (8, 1, 5), "gelu", groups=8, dilation=2),
        Layer("mean", "mean", ("each",)),
        convolve("gate", "mean", (8, 8, 1), "hardsigmoid"),
        Layer("gated", "multiply", ("each", "gate")),
        Layer("placed", "shift", ("gated",), biases=random.normal(size=(8, 5, 5)).astype(np.float32)),
        Layer("enlarged", "enlarge", ("placed",)),
        Layer("sum", "add", ("enlarged", "stem"), "relu"),
        convolve("out", "sum", (2, 8, 1)),
    )
    return Graph(Shape(3, 20), layers, ("out",))


@pytest.mark.parametrize("side", [4, 5, 10, 16, 20])
def test_winograd_convolves_and_differentiates_as_pytorch_does(side):
    torch.manual_seed(side)
    maps, filters = (
        torch.randn(2, side, side, 3, requires_grad=True),
        torch.randn(3, 3, 3, 4, requires_grad=True),
    )
    ours = winograd.convolve(maps, filters, winograd.tile_for(side, side))
    plain = torch.conv2d(maps.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1), padding=1).permute(0, 2, 3, 1)
    gradients = [torch.autograd.grad(each.square().sum(), (maps, filters)) for each in (ours, plain)]
    torch.testing.assert_close((ours, gradients[0]), (plain, gradients[1]), atol=2e-2, rtol=1e-3)


@pytest.mark.parametrize("frozen", [(), ("pooled", "stem")])
def test_pytorch_and_onnx_runtime_run_the_same_graph(frozen, rng):
    """Also shows that training starts from the earlier function, and exports it again."""
    graph, sample = every_operation(rng), rng.normal(size=(6, 20, 20, 3)).astype(np.float32)
    [expected], network = Runner(graph)(sample), TrainableGraph(graph, sample, frozen)
    np.testing.assert_allclose(network(sample)[0].detach().permute(0, 2, 3, 1), expected, atol=1e-3)
    np.testing.assert_allclose(Runner(network.graph())(sample)[0], expected, atol=1e-2)


def test_eight_bits_change_the_outputs_little(rng):
    graph = sp.load_model().locator.network.graph.giving(["blocks.1.1"])
    sample = rng.uniform(-2, 2, (2, 32, 32, 3)).astype(np.float32)
    [exact], [rounded] = Runner(graph)(sample), Runner(in_eight_bits(graph, sample))(sample)
    assert 0 < (exact - rounded).std() < 0.25 * exact.std()


def test_interrupted_training_ends_where_unbroken_training_does(tmp_path):
    def train(run, fail_at=None):
        steps, random = [], np.random.default_rng(0)

        def loss(random):
            steps.append(None)
            if len(steps) == fail_at:
                raise KeyboardInterrupt
            return {"size": network(random.normal(size=(2, 20, 20, 3)).astype(np.float32))[0].square().mean()}

        network = TrainableGraph(
            every_operation(random), random.normal(size=(2, 20, 20, 3)).astype(np.float32)
        )
        descend("network", network, loss, Schedule(steps=104), run)
        return len(steps), {name: values.tolist() for name, values in network.state_dict().items()}

    with pytest.raises(KeyboardInterrupt):
        train(TrainingRun(checkpoints=tmp_path), fail_at=103)
    assert train(TrainingRun(checkpoints=tmp_path)) == (4, train(TrainingRun())[1])


def test_a_long_run_does_not_swell_its_weights():
    torch.manual_seed(0)
    weights, schedule = torch.nn.Parameter(torch.randn(1, 1, 8, 8)), Schedule(steps=3000, rate=0.03)
    optimiser, before = Muon([weights]), weights.norm().item()
    for step in range(schedule.steps):
        weights.grad, optimiser.param_groups[0]["lr"] = torch.randn_like(weights), schedule.rates(step)[0]
        optimiser.step()
    assert weights.norm() < 20 * before


def two_discs():
    image, points = np.zeros((700, 900, 3), np.uint8), np.array([[500.0, 300], [380, 340]])
    for point, colour in zip(points.astype(int).tolist(), [(255, 0, 0), (0, 0, 255)], strict=True):
        cv2.circle(image, point, 25, colour, -1)
    return image, points, np.array([300.0, 220, 580, 420])


def test_labels_follow_the_pixels_through_every_view(rng):
    image, points, box = two_discs()
    sample = Sample.cut(image, box, points, 64, visible=np.array([1.0, 0]))
    augmentation, red_is_first = Augmentation(size=64, rotation=180, mirror_order=[1, 0], strength=0.01), []
    for _ in range(12):
        view = augmentation.place(sample, rng)
        red = cv2.moments(cv2.subtract(augmentation.render(sample, view, rng)[..., 0], 60).astype(np.float32))
        misses = np.linalg.norm(
            64 * view.points - 0.5 - np.divide((red["m10"], red["m01"]), red["m00"]), axis=1
        )
        assert misses.min() < 0.25 and view.visible[misses.argmin()] == 1
        assert np.ptp(view.extent.reshape(2, 2), axis=0).max() == pytest.approx(1 / 1.15, abs=0.02)
        red_is_first.append(misses.argmin() == 0)
    assert 0 < sum(red_is_first) < 12


def test_boxes_follow_the_pixels_through_every_scene(rng):
    image, points, _ = two_discs()
    image[..., 2] = 0
    scene = PackedScene.of(
        image, [outline_of(np.tile(points[0], 2) + np.array([-25, -25, 25, 25]), points[:1])], True, 200**2
    )
    checked = 0
    for _ in range(20):
        view = SceneAugmentation(size=96, rotation=180, zoom=1.5).view([scene, scene], rng)
        for x, y in view.boxes.reshape(-1, 2, 2).mean(axis=1).astype(int):
            assert view.pixels[y, x].max() > 40
            checked += 1
    assert checked > 10


def test_a_missing_label_means_unseen_unless_its_data_set_never_has_one(tmp_path):
    cv2.imwrite(str(path := Path(tmp_path, "a.png")), two_discs()[0])

    def example(hidden=(), **joints):
        return sp.Example(
            image=path, box=None, extent=np.array([0, 0, 99.0, 99]), joints=joints, hidden=frozenset(hidden)
        )

    marked = [
        example(left=(5, 5)),
        example(["left"], left=(5, 5), right=(9, 9)),
        example(left=(5, 5), right=(-9, 9)),
    ]
    without_right = [example(left=(5, 5)), example(["left"], left=(5, 5))]
    guessing = [example(left=(5, 5), right=(9, 9))]
    samples = cut_samples(marked + without_right + guessing, [0, 0, 0, 1, 1, 2], PAIR, 32, people=False)
    expected = [[1, 0], [0, 1], [1, 0], [1, np.nan], [0, np.nan], [np.nan, np.nan]]
    np.testing.assert_array_equal([each.visible for each in samples], expected)


def pose_losses(peaks, points, *, knows_sides=True):
    maps = torch.zeros(1, 7, 10, 10)
    for joint, (x, y) in enumerate(peaks):
        maps[0, joint] = -0.5 * ((torch.arange(10) - x) ** 2 + (torch.arange(10)[:, None] - y) ** 2)
    flags = np.array([True]), np.array([knows_sides])
    targets = Targets(np.array([points]), np.full((1, 4), np.nan), np.ones((1, 2)), *flags)
    return PoseLoss(PAIR, 1)([maps, torch.zeros(1, 3, 5, 5)], targets)["joints"].item()


def test_a_joint_just_outside_the_view_is_taught_at_its_edge():
    losses = [pose_losses([(5, y), (0, 0)], [(0.55, -0.1), (np.nan, np.nan)]) for y in range(-1, 9)]
    assert np.argmin(losses) <= 1
    assert pose_losses([(5, 5), (0, 0)], [(0.55, -0.5), (np.nan, np.nan)]) == 0


def test_exchanged_sides_cost_nothing_only_where_the_labels_do_not_know_them():
    points, right, exchanged = [(0.25, 0.55), (0.75, 0.55)], [(2, 5), (7, 5)], [(7, 5), (2, 5)]
    assert pose_losses(exchanged, points, knows_sides=False) == pytest.approx(pose_losses(right, points))
    assert pose_losses(exchanged, points) > pose_losses(right, points) + 5


def test_the_box_loss_is_least_for_the_true_box_and_spares_unlabelled_places():
    box, known = np.array([[16.0, 8, 48, 56]]), np.ones((64, 64), bool)
    outputs = torch.zeros(1, 5, 8, 8, requires_grad=True)
    optimiser = torch.optim.Adam([outputs], 0.1)
    known[:, 56:] = False
    for _ in range(80):
        optimiser.zero_grad()
        sum(box_loss(outputs, [SceneView(None, box, known)]).values()).backward()
        optimiser.step()
    np.testing.assert_allclose(32 * outputs[0, 1:, 3, 3].detach().exp(), [12, 20, 20, 28], rtol=0.1)
    assert outputs[0, 0, 3, 3] > 1 and outputs[0, 0, 0, 0] < -1 and outputs[0, 0, 0, 7] == 0
