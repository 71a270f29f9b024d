"""Search by pose on FLIC: precision at 5, with predicted poses as queries and as entries.

A hit is a match if all six labelled arm joints agree within a share of torso size, once each person's
shoulders' midpoint is the origin and their torso size the unit. Test people are searched for among the
training people. With --validation, the films that training holds out are searched for among the others.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import slempose as sp
from bench.harness import data_folder
from bench.pose import cached_predictions
from slempose.cli._shared import print_table
from slempose.jobs.train import split_examples
from slempose.pose.registry import DEFAULT_MODEL
from slempose.pose.skeleton import UPPER_BODY
from slempose.runtime import show_progress
from slempose.search.pose_descriptor import PoseEmbedding

_ARMS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]
_TOLERANCES = (0.15, 0.2)


def aligned(examples) -> np.ndarray:
    points = np.array(
        [each.points(_ARMS) / each.size(UPPER_BODY.size_joints) for each in examples], np.float32
    )
    return points - points[:, [0, 3]].mean(axis=1, keepdims=True)


def worst_joint_distances(queries, entries) -> np.ndarray:
    stored = aligned(entries)
    return np.array([np.linalg.norm(stored - query, axis=2).max(axis=1) for query in aligned(queries)])


def best_five(queries, entries, **settings) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        index = sp.Index.create(Path(folder), vectors=entries, **settings)
        return np.array([[hit.id for hit in hits] for hits in index.search_many(queries, k=5)])


@click.command(help=__doc__)
@click.option("--model", default=DEFAULT_MODEL, help="A name or a file.")
@click.option("--validation", is_flag=True)
def main(model: str, validation: bool) -> None:
    show_progress(True)
    flic, skeleton = sp.read_pose_dataset(data_folder() / "flic"), sp.load_model(model).skeleton
    parts = [replace(flic, name="flic-train", test=flic.train), *([] if validation else [flic])]
    people = np.array([example for part in parts for example in part.test])
    predicted = [cached_predictions(model, part, detect=False, fresh=False) for part in parts]
    keypoints, confidence = (
        np.concatenate([getattr(p, name) for p in predicted]) for name in ("keypoints", "confidence")
    )
    held_out = set(split_examples(flic)[1])
    asked = (
        np.array([each in held_out for each in people])
        if validation
        else np.arange(len(people)) >= len(flic.train)
    )

    embedding = PoseEmbedding.for_skeleton(skeleton)
    weighted, equal = (embedding.vectors(keypoints, each) for each in (confidence, np.ones_like(confidence)))
    labelled = embedding.vectors(
        np.array([each.points(skeleton.names) for each in people]), np.ones_like(confidence)
    )
    distances, stored = worst_joint_distances(people[asked], people[~asked]), weighted[~asked]
    hits = {
        "the pose descriptor": best_five(weighted[asked], stored),
        "without confidences": best_five(equal[asked], equal[~asked]),
        "with linear SLEM": best_five(weighted[asked], stored, negatives=stored),
        "with polynomial SLEM": best_five(weighted[asked], stored, negatives=stored, slem=sp.Slem(rank=256)),
        "on labelled joints": best_five(labelled[asked], labelled[~asked]),
        "the best possible": np.argsort(distances)[:, :5],
    }
    found = {name: np.take_along_axis(distances, rows, 1) for name, rows in hits.items()} | {
        "chance": distances
    }
    print_table(
        ["precision at 5, %", *(f"within {tolerance:.0%}" for tolerance in _TOLERANCES)],
        [[name, *(f"{100 * np.mean(each <= t):.1f}" for t in _TOLERANCES)] for name, each in found.items()],
    )


if __name__ == "__main__":
    main()
