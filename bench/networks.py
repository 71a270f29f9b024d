"""What the tree and the time edges add to a network, `deep` from few labels, and false alarms.

Trained models are kept in the cache folder; delete them there to train again.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import slempose
from bench.detector import unseen_negatives
from bench.harness import cache_folder, data_folder
from slempose.cli.shared import print_table
from slempose.pose.boxes import overlaps
from slempose.pose.clips import clips_of
from slempose.pose.examples import Example
from slempose.pose.networks.observations import Observation
from slempose.pose.temporal import Moment
from slempose.pose.training.subjects import extent_of, look_at
from slempose.pose.training.validation import measure
from slempose.runtime import show_progress

KINDS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
IN_A_CROWD = 0.2  # overlap of a person's box with another's


def observed(model, examples: Sequence[Example]) -> list[Observation]:
    def observe(row: int, image: np.ndarray) -> Observation:
        whole = model.input_kind == "subject"
        return model.observe(
            Moment(None, image, None), extent_of(examples[row], people=True) if whole else examples[row].box
        )

    return look_at(examples, observe, model.method)


def without_tree(model, observations: Sequence[Observation]) -> list:
    def own_peaks(pose):
        return replace(
            pose, points=pose.maps.refined(pose.maps.peaks(), model.decoder.springs.bandwidth)[:, 0]
        )

    return [model.decoder.estimate(replace(each, pose=own_peaks(each.pose))) for each in observations]


def print_gains(title: str, model, examples: Sequence[Example], ways: Mapping[str, list]) -> None:
    """Gains are over the first way, with a 95% bootstrap interval over pictures or clips."""
    limbs = [name.endswith(KINDS) for name in model.skeleton.names]
    errors = [measure(model, examples, estimates)[1][:, limbs] for estimates in ways.values()]
    groups = np.unique([each.group for each in examples], return_inverse=True)[1]
    known = np.bincount(groups, np.isfinite(errors[0]).sum(axis=1))
    right = np.array([np.bincount(groups, (each <= 0.2).sum(axis=1)) for each in errors])
    draws = np.random.default_rng(0).integers(len(known), size=(2000, len(known)))
    rows = []
    for name, own in zip(ways, right, strict=True):
        low, high = np.quantile(100 * (own - right[0])[draws].sum(1) / known[draws].sum(1), [0.025, 0.975])
        gain = 100 * (own - right[0]).sum() / known.sum()
        rows.append([name, f"{100 * own.sum() / known.sum():.1f}", f"{gain:+.1f} ({low:+.1f}, {high:+.1f})"])
    print_table([f"{title}, {len(examples)} people", "limb accuracy", "gain"], rows)


def print_trees_gain(title: str, model, examples: Sequence[Example]) -> None:
    seen = observed(model, examples)
    ways = {"own peaks": without_tree(model, seen), "tree": list(map(model.decoder.estimate, seen))}
    print_gains(title, model, examples, ways)


@click.group(help=__doc__)
def main() -> None:
    show_progress(True)


@main.command()
@click.argument("coco", type=Path)
@click.option("--model", "name", default="fast")
def crowds(coco: Path, name: str) -> None:
    """COCO's test people with a torso and ten joints who overlap another, in their labelled boxes."""
    dataset = slempose.read_pose_dataset(coco)
    boxes = {scene.image: scene.extents for scene in dataset.test_scenes}
    whole = [each for each in dataset.test if len(each.joints) >= 10 and "torso" in each.sticks]
    crowded = [
        each for each in whole if (overlaps(each.extent[None], boxes[each.image]) > IN_A_CROWD).sum() > 1
    ]
    print_trees_gain("in a crowd", slempose.load_model(name), crowded)


@main.command()
@click.option("--model", "name", default="fast")
def clips(name: str) -> None:
    """JHMDB's test clips, with boxes made from the labels."""
    examples, model = slempose.read_pose_dataset(data_folder() / "jhmdb").test, slempose.load_model(name)
    seen, together = observed(model, examples), {}
    for rows in clips_of(examples):
        together.update(zip(rows, model.decode([seen[row] for row in rows]), strict=True))
    ways = {
        "own peaks": without_tree(model, seen),
        "tree": list(map(model.decoder.estimate, seen)),
        "tree and time": [together[row] for row in range(len(seen))],
    }
    print_gains(name, model, examples, ways)


@main.command("few-labels")
@click.option("--labels", "counts", type=int, multiple=True, default=[200, 50, 20])
def few_labels(counts: Sequence[int]) -> None:
    """Train `deep` on a random few of FLIC's training labels, and score it on the test side."""
    flic = slempose.read_pose_dataset(data_folder() / "flic")
    order = np.random.default_rng(0).permutation(len(flic.train))
    for count in counts:
        if not (path := cache_folder() / f"deep-{count}.model").exists():
            started = time.process_time()
            slempose.train("deep", replace(flic, train=[flic.train[i] for i in order[:count]]), out=path)
            print(f"{count} labels: trained in {time.process_time() - started:.0f} CPU seconds")
        print_trees_gain(f"{count} labels", slempose.load_model(path), flic.test)


@main.command("false-alarms")
@click.option("--model", "names", multiple=True, default=["fast", "ps"])
def false_alarms(names: Sequence[str]) -> None:
    """Pictures without people, not seen in training, in which a model finds somebody."""
    pictures = [slempose.read_image(path) for path in unseen_negatives(data_folder())]
    for name in names:
        model = slempose.load_model(name)
        print(f"{name}: {sum(len(model.locate(each).boxes) > 0 for each in pictures)} of {len(pictures)}")


if __name__ == "__main__":
    main()
