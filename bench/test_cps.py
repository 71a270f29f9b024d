"""CPS: its time stage by stage, its clique ensembles beside LightGBM's, and what pruning costs."""

import time
from collections import Counter

import numpy as np
import pytest

import slempose
from slempose.datasets import read_pose_dataset
from slempose.jobs.reproduce import reproduce
from slempose.jobs.reproduce.table import ReproduceSettings
from slempose.learning.boosting import WINDOW_RUN, BoostedTrees
from slempose.pose.cascade.channels import Channels
from slempose.pose.limbs import grid
from slempose.pose.methods.cps.clique_training import gather, sample_pairs
from slempose.pose.methods.cps.cliques import column_margins, describe_pairs, surviving_pairs
from slempose.pose.methods.cps.cues import ImageCues

SUBJECTS = 100


@pytest.fixture(scope="module")
def model():
    return slempose.load_model("cps")


@pytest.fixture(scope="module")
def lightgbm():
    return pytest.importorskip("lightgbm")


@pytest.fixture(scope="module")
def elbows(model, data):
    """Real rows, subject after subject."""
    examples, random = read_pose_dataset(data / "flic").test[::10][:SUBJECTS], np.random.default_rng(0)
    samples = []
    for example, truth in zip(examples, grid.labelled_sticks(examples), strict=True):
        _, levels, pairs = surviving_pairs(
            model.pruner, Channels.of(slempose.read_image(example.image), example.box)
        )
        samples.append(sample_pairs(pairs, levels[-1], truth, random))
    found = gather(samples)["elbow"]
    count = len(found["rows"]) // WINDOW_RUN * WINDOW_RUN
    return found["rows"][:count]


def test_profile(model, people, mp, report):
    seconds = Counter()

    def timed(stage, work, *arguments):
        started = time.process_time()
        result = work(*arguments)
        seconds[stage] += time.process_time() - started
        return result

    detectors, cascade = model.pruner.detectors, model.pruner.cascade
    model.predict(people[0][0], boxes=[people[0][1].box])
    for image, example in people:
        channels = timed("colour models and planes", Channels.of, image, example.box)
        responses = timed("detectors", detectors.respond, channels.planes)
        survivors = timed("cascade", list, cascade.run(timed("detectors", responses.whole_parts)))[-1]
        cues = timed("cut, superpixels and contours", ImageCues.of, channels)
        pairs = timed(
            "cues of the survivors", describe_pairs, cues, survivors, responses, cascade.geometry.rests
        )
        timed("cliques and decoding", model.cliques.decode, pairs)
    for stage, total in seconds.items():
        report(stage, total / len(people) / mp, "MP")


def as_lightgbm_text(trees: BoostedTrees, features: int) -> str:
    nodes = trees.features.shape[1]
    children = np.arange(1, 2 * nodes + 1)
    children = np.where(children < nodes, children, nodes - 1 - children)  # Leaf i is written as -1 - i.
    names = " ".join(f"f{i}" for i in range(features))
    lines = ["tree", "version=v4", "num_class=1", "label_index=0", f"max_feature_idx={features - 1}"]
    lines += [
        "objective=regression",
        f"feature_names={names}",
        f"feature_infos={'[0:255] ' * features}".strip(),
    ]
    for number in range(len(trees)):
        arrays = {
            "split_feature": trees.features[number],
            "threshold": trees.thresholds[number].clip(max=255),
            "decision_type": np.zeros(nodes, int),
            "left_child": children[::2],
            "right_child": children[1::2],
            "leaf_value": trees.leaves[number],
        }
        lines += ["", f"Tree={number}", f"num_leaves={nodes + 1}", "num_cat=0", "shrinkage=1"]
        lines += [f"{name}={' '.join(map(str, values.tolist()))}" for name, values in arrays.items()]
    return "\n".join([*lines, "", "end of trees", ""])


@pytest.mark.parametrize("kernel", ["floats", "bytes"])
def test_evaluation(kernel, model, elbows, lightgbm, compare):
    trees, rows = model.cliques.by_kind["elbow"], elbows[:32_000].astype(np.float32)
    peer = lightgbm.Booster(model_str=as_lightgbm_text(trees, rows.shape[1]))
    columns = np.ascontiguousarray(rows.T, np.uint8)
    ours = (lambda: trees.margins(rows)) if kernel == "floats" else (lambda: column_margins(trees, columns))
    np.testing.assert_allclose(
        ours(), peer.predict(rows, num_threads=1), atol=1e-4 if kernel == "floats" else 0.03
    )
    compare(ours, {"LightGBM": lambda: peer.predict(rows, num_threads=1)}, rounds=3, at_least=5)


def test_the_cascade_keeps_the_forearms(data, expect):
    _, removed, best = (
        figure.value for figure in reproduce("cascade", ReproduceSettings(data=data)).rows[-1].ours
    )
    expect("removed before the last level", removed, "%", near=99.6, within=0.1)
    expect("public PCP of the best forearm", best, "%", near=94.3, within=1)


@pytest.mark.parametrize(("alpha", "states", "pcp"), [(None, 500, 88.3), (0, 137, 88.1), (0.5, 12, 87.4)])
def test_other_alphas(alpha, states, pcp, model, data, expect):
    model, buffy = model if alpha is None else model.with_pruning(alpha), read_pose_dataset(data / "buffy")
    left = [model.survivors(each.image, box=each.box)[-1].states for each in buffy.test]
    counts = [len(own[limb]) for own in left for limb in ("left_forearm", "right_forearm")]
    expect("left for a forearm", np.mean(counts), "states", near=states, within=2)
    [result] = slempose.evaluate_pose(model, buffy)
    expect("public PCP of forearms", result.pcp("forearm", "public").value, "%", near=pcp, within=1)
