"""`train fast` on real animals, without boxes: the projects in SLEMPOSE_DATA/animals.

Trained models are kept in the cache folder; delete them there to train again.
"""

import logging
import resource
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from scipy.optimize import linear_sum_assignment

import slempose
from bench.harness import cache_folder, data_folder
from slempose.pose.examples import half_spans
from slempose.pose.pictures import map_examples

FLIES_TEST_START = 1000


def trained(name: str, dataset: slempose.PoseDataset, options: dict) -> slempose.PoseModel:
    path = cache_folder() / "-".join([name, *map(str, options.values()), "fast.model"])
    if not path.exists():
        started = time.process_time()
        slempose.train("fast", dataset, out=path, **options)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"trained in {(time.process_time() - started) / 60:.1f} CPU minutes and {peak:.1f} GB")
    return slempose.load_model(path)


def held_out(project: str, is_test) -> slempose.PoseDataset:
    whole = slempose.read_pose_dataset(data_folder() / "animals" / project)
    train, test = ([each for each in whole.train if is_test(each.image) == side] for side in (False, True))
    return replace(
        whole, train=train, test=test, scenes=[each for each in whole.scenes if not is_test(each.image)]
    )


def best_poses(model: slempose.PoseModel, examples) -> list[slempose.Poses]:
    found = dict(map_examples(lambda row, image: model.predict(image), examples))
    return [found[row] for row in range(len(examples))]


def fly_project(options: dict) -> tuple[Path, slempose.PoseDataset, slempose.PoseModel]:
    folder = data_folder() / "animals/flies_pair"
    whole = slempose.read_pose_dataset(folder / "clip.slp")
    # train.json names these frames, but as pictures that would first have to be cut from the video.
    train = [each for each in whole.train if each.frame in range(0, FLIES_TEST_START, 20)]
    return (
        folder,
        whole,
        trained("flies", replace(whole, train=train, scenes=[]), {"rotation": 180} | options),
    )


@click.group(help=__doc__)
@click.option("--steps", type=int, help="In place of the default.")
@click.option("--locator-steps", type=int, help="In place of the default.")
@click.pass_context
def main(context: click.Context, **options: int | None) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    context.obj = {name: value for name, value in options.items() if value}


@main.command()
@click.pass_obj
def openfield(options: dict) -> None:
    """One mouse from above: the mean error on the test frames."""
    names = (data_folder() / "animals/mouse_openfield/test_frames.txt").read_text().split()
    stems = {name.rpartition("/")[2].partition(".")[0] for name in names}
    dataset = held_out("mouse_openfield", lambda path: path.stem in stems)
    model = trained("openfield", dataset, {"rotation": 180} | options)
    pairs = list(zip(best_poses(model, dataset.test), dataset.test, strict=True))
    misses = [
        np.linalg.norm(poses.keypoints[0] - e.points(poses.names), axis=1) for poses, e in pairs if len(poses)
    ]
    extra = sum(len(poses) > 1 for poses, _ in pairs)
    print(f"found in {len(misses)} of {len(pairs)} frames, and more than once in {extra}")
    print(f"mean error {np.nanmean(misses):.2f} px")


@main.command()
@click.pass_obj
def reaching(options: dict) -> None:
    """Whether the tongue is said to be visible in the right frames. Every fourth frame is held out."""
    pictures = sorted({each.image for each in held_out("mouse_reaching", lambda _: False).train})
    dataset = held_out("mouse_reaching", set(pictures[::4]).__contains__)
    model = trained("reaching", dataset, options)
    [name] = [each for each in model.skeleton.names if each.lower() == "tongue"]
    seen = [poses.seen[:1, poses.names.index(name)].any() for poses in best_poses(model, dataset.test)]
    right = sum(said == (name in each.joints) for said, each in zip(seen, dataset.test, strict=True))
    print(f"the tongue's presence is right in {right} of {len(seen)} frames")


@main.command()
@click.pass_obj
def flies(options: dict) -> None:
    """Two flies, tracked through the 500 frames that training did not see."""
    folder, whole, model = fly_project(options)
    truth: dict[int, dict] = {}
    for each in whole.test:
        truth.setdefault(each.frame, {})[each.track_id] = each.points(model.skeleton.names)
    found, right, exchanges, last_ids = [], [], 0, {}
    for poses in slempose.track(folder / "clip.mp4", model=model, start=FLIES_TEST_START, max_subjects=2):
        flies_ids, labels = list(truth[poses.frame]), np.array(list(truth[poses.frame].values()))
        body = [model.skeleton.names.index(name) for name in ("head", "abdomen")]
        lengths = 2 * half_spans(labels[:, body])
        misses = np.linalg.norm(labels[:, None] - poses.keypoints, axis=-1) / lengths[:, None, None]
        costs = np.nanmean(misses, axis=-1) if len(poses) else np.empty((len(labels), 0))
        matches = {
            row: column
            for row, column in zip(*linear_sum_assignment(costs), strict=True)
            if costs[row, column] < 0.5
        }
        for row, fly in enumerate(flies_ids):
            found.append(row in matches)
            known = np.isfinite(labels[row, :, 0])
            right += [*(misses[row, matches[row], known] <= 0.1)] if row in matches else [False] * known.sum()
            if row in matches:
                identity = poses.track_ids[matches[row]]
                exchanges += last_ids.setdefault(fly, identity) != identity
                last_ids[fly] = identity
    print(f"found {np.mean(found):.1%}; changes of id {exchanges}")
    print(f"joints within a tenth of the length {np.mean(right):.1%}")


if __name__ == "__main__":
    main()
