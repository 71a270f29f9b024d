"""Search by pose: precision at 5.

A hit is a match if all six labelled arm joints agree within a share of torso size, once each person's
shoulders' midpoint is the origin and their torso size the unit.
"""

import gzip
import hashlib
import json
import tempfile
from pathlib import Path

import click
import numpy as np

import slempose as sp
from bench.harness import cache_folder, data_folder
from slempose.cli.shared import print_table
from slempose.jobs.train import split_examples
from slempose.pose.registry import BUNDLED_FOLDER, DEFAULT_MODEL
from slempose.pose.skeleton import COCO_JOINTS, UPPER_BODY
from slempose.runtime import map_shown, show_progress
from slempose.search import Stages
from slempose.search.pose_descriptor import PoseDescriber, PoseEmbedding
from slempose.search.pose_stages import POSE_STAGES

_ARMS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]


def worst_joint_distances(arms, sizes, asked) -> np.ndarray:
    points = (arms - arms[:, [0, 3]].mean(axis=1, keepdims=True)) / sizes[:, None, None]
    stored = points[~asked].astype(np.float32)
    return np.array([np.linalg.norm(stored - query, axis=2).max(axis=1) for query in points[asked]])


def best_five(queries, entries, stages=POSE_STAGES, **settings) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        index = sp.Index.create(Path(folder), vectors=entries, **settings)
        return np.array(
            [[hit.id for hit in index.search(vector=each, k=5, stages=stages)] for each in queries]
        )


def print_precisions(distances, hits, tolerances) -> None:
    hits |= {"the best possible": np.argsort(distances)[:, :5]}
    found = {name: np.take_along_axis(distances, rows, 1) for name, rows in hits.items()} | {
        "chance": distances
    }
    print_table(
        ["precision at 5, %", *(f"within {tolerance:.0%}" for tolerance in tolerances)],
        [[name, *(f"{100 * np.mean(each <= t):.1f}" for t in tolerances)] for name, each in found.items()],
    )


def predicted_vectors(name: str, people) -> np.ndarray:
    """As an index would store them, but with each person's box given. They are kept in the cache."""
    file = BUNDLED_FOLDER / f"{name}.model" if name in sp.bundled_models() else Path(name)
    path = (
        cache_folder()
        / f"pose-vectors-{len(people)}-{hashlib.sha256(file.read_bytes()).hexdigest()[:16]}.npy"
    )
    if not path.exists():
        describer = PoseDescriber(model := sp.load_model(name))

        def describe(person):
            return describer.vectors_of(model.predict(person.image, boxes=person.box, box_kind="torso"))[0]

        np.save(path, list(map_shown(describe, people, "predicting")))
    return np.load(path)


@click.group(help=__doc__)
def main() -> None:
    show_progress(True)


@main.command()
@click.option("--model", default=DEFAULT_MODEL, help="A name or a file.")
@click.option("--validation", is_flag=True, help="Search for the films that training holds out instead.")
def flic(model: str, validation: bool) -> None:
    """Predicted poses of FLIC's test people, among those of its training people."""
    dataset, skeleton = sp.read_pose_dataset(data_folder() / "flic"), sp.load_model(model).skeleton
    people = [*dataset.train, *([] if validation else dataset.test)]
    queries = set(split_examples(dataset)[1] if validation else dataset.test)
    asked = np.array([each in queries for each in people])
    predicted = predicted_vectors(model, people)
    points = np.array([each.points(skeleton.names) for each in people])
    labelled = PoseEmbedding.for_skeleton(skeleton).vectors(points, np.ones(points.shape[:2]))
    stored = predicted[~asked]
    hits = {
        "the pose descriptor": best_five(predicted[asked], stored),
        "with a linear SLEM": best_five(predicted[asked], stored, Stages(), negatives=stored),
        "on labelled joints": best_five(labelled[asked], labelled[~asked]),
    }
    arms = np.array([each.points(_ARMS) for each in people])
    sizes = np.array([each.size(UPPER_BODY.size_joints) for each in people])
    print_precisions(worst_joint_distances(arms, sizes, asked), hits, (0.15, 0.2))


@main.command()
def upper_body() -> None:
    """Labelled upper bodies of LSP's test people, among the labelled people of its extension and of COCO."""
    queries, *entries = map(_labelled_bodies, ("lsp_test", "lsp_extended", "coco_train"))
    points = np.concatenate([queries, *entries])
    asked, joint = np.arange(len(points)) < len(queries), COCO_JOINTS.index
    embedding = PoseEmbedding.for_skeleton(sp.Skeleton(names=COCO_JOINTS, parents=(-1, *[0] * 16)))
    stored, hits = embedding.vectors(points[~asked], np.ones(points[~asked].shape[:2])), {}
    for part, first_hidden in {"to the hips": "left_knee", "arms only": "left_hip"}.items():
        queries[:, joint(first_hidden) :] = np.nan
        vectors = embedding.vectors(queries, np.ones(queries.shape[:2]))
        hits |= {
            part: best_five(vectors, stored),
            f"{part}, plain cosine": best_five(vectors, stored, Stages()),
        }
    diagonals = (
        points[:, [joint("left_shoulder"), joint("right_shoulder")]]
        - points[:, [joint("right_hip"), joint("left_hip")]]
    )
    sizes = np.linalg.norm(diagonals, axis=2).mean(axis=1)
    print_precisions(
        worst_joint_distances(points[:, list(map(joint, _ARMS))], sizes, asked), hits, (0.2, 0.3)
    )


def _labelled_bodies(name: str) -> np.ndarray:
    """(people, 17, 2), of those whose arms and hips are all labelled."""
    with gzip.open(data_folder() / f"people/{name}.json.gz") as file:
        joints = np.array([each["keypoints"] for each in json.load(file)["annotations"]], float).reshape(
            -1, 17, 3
        )
    needed = [COCO_JOINTS.index(name) for name in (*_ARMS, "left_hip", "right_hip")]
    return np.where(joints[..., 2:] > 0, joints[..., :2], np.nan)[joints[:, needed, 2].all(axis=1)]


if __name__ == "__main__":
    main()
