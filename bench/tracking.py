"""How well the tracker finds and follows JHMDB's labelled people, and how well it finds cuts.

Each clip is one shot with one labelled person, so a cut within a clip is false, and every join of two
clips from different videos is a true one. Other people are not labelled, so other boxes may be right.
"""

import itertools
import time
from collections import Counter
from collections.abc import Sequence

import click
import numpy as np

import slempose
from bench.harness import data_folder
from slempose.cli._shared import print_table
from slempose.evaluation.pose.matching import MIN_OVERLAP
from slempose.io.video import Frame, Video
from slempose.pose.boxes import overlaps
from slempose.pose.clips import clips_of, frames_of
from slempose.pose.examples import Example
from slempose.pose.tracking.motion import View, is_cut
from slempose.pose.tracking.sightings import found_sightings

Clip = Sequence[Example]


def follow(clips: Sequence[Clip], model: slempose.PoseModel, every: int) -> list[object]:
    counts: Counter[str] = Counter()
    started = time.process_time()
    for clip in clips:
        ids = []
        seen = found_sightings(Video(frames_of(clip)).frames(), model, None, every=every, max_subjects=None)
        for example, sighting in zip(clip, seen, strict=True):
            overlap = overlaps(example.box[None], sighting.boxes)[0]
            if (overlap >= MIN_OVERLAP).any():
                ids.append(sighting.identities[overlap.argmax()])
            counts["others"] += (overlap < MIN_OVERLAP).sum()
        counts.update(frames=len(clip), found=len(ids), switches=np.count_nonzero(np.diff(ids)))
    milliseconds = 1000 * (time.process_time() - started) / counts["frames"]
    return [
        every,
        f"{100 * counts['found'] / counts['frames']:.1f}",
        counts["switches"],
        f"{counts['others'] / counts['frames']:.2f}",
        f"{milliseconds:.1f}",
    ]


def count_cuts(clips: Sequence[Clip], step: int) -> list[object]:
    within, ends = [], {}
    for clip in clips:
        views = [View(Frame(0, 0, image)) for image in itertools.islice(frames_of(clip), 0, None, step)]
        within += [is_cut(*pair) for pair in itertools.pairwise(views)]
        # A clip's name is its source video's, and then six or more fields of its own.
        ends[clip[0].group.rsplit("_", 8)[0]] = views[0], views[-1]
    joins = [is_cut(first[1], second[0]) for first, second in itertools.permutations(ends.values(), 2)]
    return [step, f"{sum(joins)} of {len(joins)}", f"{sum(within)} in {len(within)}"]


@click.command(help=__doc__)
@click.option("--split", type=click.Choice(["train", "test"]), default="test")
@click.option("--model", default="fast", help="Only its way of finding people matters; no pose is scored.")
@click.option("--detect-every", multiple=True, default=[10])
def main(split: str, model: str, detect_every: Sequence[int]) -> None:
    examples = getattr(slempose.read_pose_dataset(data_folder() / "jhmdb"), split)
    clips = [[examples[row] for row in rows] for rows in clips_of(examples)]
    print_table(["step", "cuts found", "false cuts"], (count_cuts(clips, step) for step in (1, 5)))
    print()
    rows = (follow(clips, slempose.load_model(model), every) for every in detect_every)
    print_table(
        ["detect every", "frames found, %", "id switches", "other boxes per frame", "CPU ms per frame"], rows
    )


if __name__ == "__main__":
    main()
