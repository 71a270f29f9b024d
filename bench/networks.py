"""Accuracy of `deep` from few labels and on turned frames, and what the tree and the time edges add.

Trained models are kept in the cache folder; delete them there to train again.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import click
import cv2
import numpy as np

import slempose
from bench.detector import unseen_negatives
from bench.harness import cache_folder, data_folder
from slempose.cli._shared import print_table
from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.predictions import Predictions
from slempose.evaluation.pose.result import PoseResult
from slempose.pose.clips import clips_of
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.heatmaps.decoding import MapPose, decode_together
from slempose.pose.locators.hog.detector import bundled_detector
from slempose.pose.networks.windows import Window
from slempose.pose.pictures import pictures_of
from slempose.runtime import progress, show_progress

JOINTS = ("elbow", "wrist")
TURNED_SIDE = 400  # the diagonal of JHMDB's frames
TURNED_EVERY = 4
TURNED_OPTIONS = {"deep": {"views": 2400}, "fast": {"steps": 800}}


def trained(method: str, name: str, dataset: PoseDataset, **options):
    path = cache_folder() / f"{method}-{name}.model"
    if not path.exists():
        started = time.process_time()
        slempose.train(method, dataset, out=path, **options)
        print(f"{path.stem}: trained in {time.process_time() - started:.0f} CPU seconds, features included")
    return slempose.load_model(path)


def read_all(model, examples: Sequence[Example]) -> list[MapPose]:
    readings = {}
    for picture in progress(pictures_of(examples), model.method):
        image = picture.read()
        readings |= {row: model._read_box(image, examples[row].box) for row in picture.rows}
    return [readings[row] for row in range(len(examples))]


def own_peaks(model, readings: Sequence[MapPose]) -> list[MapPose]:
    bandwidth = model._anatomy.springs.bandwidth
    return [replace(each, points=each.maps.refined(each.maps.peaks(), bandwidth)[:, 0]) for each in readings]


def score(model, readings: Sequence[MapPose], dataset: PoseDataset) -> PoseResult:
    boxes = np.array([example.box for example in dataset.test])
    poses = model.assemble([model._as_estimate(each) for each in readings], boxes, np.ones(len(boxes)))
    matches = [(poses, row) for row in range(len(poses))]
    return evaluate_pose(Predictions.gather(model.method, poses.names, poses.limb_names, matches), dataset)[0]


def print_gains(title: str, results: Mapping[str, PoseResult]) -> None:
    """Each row's gain is over the first, with its paired 95% bootstrap interval."""
    base = next(iter(results.values()))
    rows = []
    for name, result in results.items():
        cells = [name]
        for joint in JOINTS:
            ours, theirs = (each._of(joint, each.errors) for each in (result, base))
            gain = result._mean(
                np.where(np.isnan(ours), np.nan, 100.0 * (ours <= 20) - 100.0 * (theirs <= 20))
            )
            cells += [f"{result.accuracy(joint).value:.1f}", "{:+.1f} ({:+.1f}, {:+.1f})".format(*gain)]
        rows.append([*cells, f"{result.acceleration_error('wrist').value:.1f}" if result._is_video else ""])
    print_table([title, "elbow", "gain", "wrist", "gain", "wrist acceleration error" * base._is_video], rows)


@contextmanager
def sharing_tokens() -> Iterator[None]:
    """Heads on one backbone see the same crops, so it need run only once for each."""
    from slempose.backbones.hub import Transformers

    compute, known = Transformers.layered_tokens, {}

    def recall(network, image):
        if (key := hash(image.tobytes())) not in known:
            known[key] = compute(network, image)
        return known[key]

    with patch.object(Transformers, "layered_tokens", recall):
        yield


def write_turned(examples: Sequence[Example], side: str, random: np.random.Generator) -> None:
    """A COCO file without boxes, and its frames, each turned by a random angle."""
    folder = cache_folder() / "jhmdb-turned"
    (folder / side).mkdir(parents=True, exist_ok=True)
    names = list(dict.fromkeys(name for example in examples for name in example.joints))
    images, annotations = [], []
    for picture in pictures_of(examples):
        [row], frame = picture.rows, picture.read()
        crop = Window(Window.whole(frame).centre, TURNED_SIDE, random.uniform(0, 2 * np.pi)).crop(
            frame, TURNED_SIDE
        )
        cv2.imwrite(str(folder / side / f"{row}.png"), crop.image[..., ::-1])
        points = crop.from_image(examples[row].points(names))
        triples = np.nan_to_num(np.column_stack([points, 2 * np.isfinite(points[:, 0])]))
        images.append({"id": row, "file_name": f"{side}/{row}.png", "video_id": examples[row].group})
        annotations.append(
            {"id": row, "image_id": row, "category_id": 1, "keypoints": triples.ravel().tolist()}
        )
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "keypoints": names}]}
    (folder / f"{side}.json").write_text(json.dumps(content))


@click.group(help=__doc__)
def main() -> None:
    show_progress(True)


@main.command("few-labels")
@click.option("--labels", "counts", type=int, multiple=True, default=[200, 50, 20])
@click.option("--also", "others", multiple=True, default=["deep", "fast"], help="Models to put beside them.")
def few_labels(counts: Sequence[int], others: Sequence[str]) -> None:
    """Train on a random few of FLIC's training labels, of which a tenth validates; score on its test set."""
    flic = slempose.read_pose_dataset(data_folder() / "flic")
    order = np.random.default_rng(0).permutation(len(flic.train))
    models = {
        f"{count} labels": trained(
            "deep", str(count), replace(flic, train=[flic.train[i] for i in order[:count]])
        )
        for count in counts
    } | {name: slempose.load_model(name) for name in others}
    with sharing_tokens():
        for name, model in models.items():
            readings = read_all(model, flic.test)
            ways = {"own peaks": own_peaks(model, readings), "tree": readings}
            print_gains(name, {way: score(model, found, flic) for way, found in ways.items()})


@main.command()
@click.option("--model", "names", multiple=True, default=["fast", "deep"])
def clips(names: Sequence[str]) -> None:
    """JHMDB's test clips, with boxes made from the labels."""
    jhmdb = slempose.read_pose_dataset(data_folder() / "jhmdb")
    for name in names:
        model = slempose.load_model(name)
        readings = read_all(model, jhmdb.test)
        together = list(readings)
        for rows in clips_of(jhmdb.test):
            decoded = decode_together([readings[row] for row in rows], model._anatomy.springs)
            for row, reading in zip(rows, decoded, strict=True):
                together[row] = reading
        ways = {"own peaks": own_peaks(model, readings), "tree": readings, "tree and time": together}
        print_gains(name, {way: score(model, found, jhmdb) for way, found in ways.items()})


@main.command()
@click.option("--method", "methods", multiple=True, default=["deep", "fast"])
def turned(methods: Sequence[str]) -> None:
    """JHMDB's 15 joints in every 4th frame, turned at random, without boxes."""
    jhmdb, random = slempose.read_pose_dataset(data_folder() / "jhmdb"), np.random.default_rng(0)
    write_turned(jhmdb.train[::TURNED_EVERY], "train", random)
    write_turned(jhmdb.test[::TURNED_EVERY], "test", random)
    dataset = slempose.read_pose_dataset(cache_folder() / "jhmdb-turned")
    print(f"{len(dataset.train)} training frames, {len(dataset.test)} test frames")
    for method in methods:
        model = trained(method, "turned", dataset, rotation=180, **TURNED_OPTIONS[method])
        [result] = evaluate_pose(model, dataset)
        rows = [
            [kind, *(f"{result.accuracy(kind, threshold=at).value:.1f}" for at in (20, 40))]
            for kind in result.joint_kinds
        ]
        print_table([method, "within 20% of torso size", "within 40%"], rows)


@main.command("false-alarms")
def false_alarms() -> None:
    """Pictures without people that neither the detector nor `fast` was trained on."""
    model, pictures = slempose.load_model("fast"), unseen_negatives(data_folder())
    for name, find in (("detector", bundled_detector().detect), ("detector and fast", model.locate)):
        fired = sum(len(find(slempose.read_image(path))[0]) > 0 for path in pictures)
        print(f"{name}: somebody in {fired} of {len(pictures)}")


if __name__ == "__main__":
    main()
