"""Live tracking on JHMDB beside MediaPipe's video mode; angles there and on LSP; and how well cuts are found.

Each clip is one shot with one labelled person, who is tracked where a torso box overlaps theirs by 0.3.
MediaPipe gives no such box, so frames with a torso near the label's are counted too. Of the people found,
the one whose shoulders and hips are nearest has their joints scored, and a frame without anybody is wrong.
Sides are named by their place in the picture.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import slempose
from bench.harness import cache_folder, data_folder
from bench.mediapipe import MediaPipe
from slempose.cli.shared import print_table
from slempose.evaluation.pose.matching import MIN_OVERLAP
from slempose.io.video import Frame
from slempose.pose.angles import PERSON_ANGLES, joint_angles
from slempose.pose.boxes import overlaps
from slempose.pose.clips import clips_of, frames_of
from slempose.pose.examples import Example
from slempose.pose.skeleton import COCO_JOINTS
from slempose.pose.tracking.motion import ScaledFrame, is_cut

Clip = Sequence[Example]

LIMBS = COCO_JOINTS[5:]  # shoulders to ankles, each left and then right
TORSO, WRISTS, MIRRORED = [0, 1, 6, 7], [4, 5], np.arange(len(LIMBS)) ^ 1
ANGLES = {name: joints for name, joints in PERSON_ANGLES.items() if name.endswith(("elbow", "knee"))}
NEAR_TORSO = 0.5  # torso sizes between the middles of the labelled torso and of one that counts as near
STAGE, STRIP, REST = (240, 400), 140, 6  # rows and columns; columns; frames


class Found(NamedTuple):
    """The scored person in each frame; NaN where there is none."""

    points: np.ndarray  # (frames, limb joints, 2)
    angles: np.ndarray  # (frames, angles)
    ids: np.ndarray
    overlap: np.ndarray  # of the labelled torso box with the best one found; NaN if the method gives no boxes
    others: np.ndarray


def plain_angles(points: np.ndarray) -> np.ndarray:
    """With nothing left blank but for joints that are NaN."""
    places = points @ [1, 1j]
    first, middle, last = (places[:, [LIMBS.index(each[i]) for each in ANGLES.values()]] for i in range(3))
    return abs(np.angle((first - middle) * (last - middle).conj(), deg=True))


def ours(examples: Clip, results: Iterable[slempose.Poses]) -> Found:
    rows = []
    for example, poses in zip(examples, results, strict=True):
        if not len(poses):
            rows.append((np.full((len(LIMBS), 2), np.nan), np.full(len(ANGLES), np.nan), -1, 0.0, 0))
            continue
        columns = [poses.names.index(name) if name in poses.names else -1 for name in LIMBS]
        known = np.array(columns) >= 0
        points = np.where(known[:, None], poses.keypoints[:, columns], np.nan)
        angles = joint_angles(
            LIMBS, points, poses.confidence[:, columns] * known, poses.visible[:, columns], ANGLES
        )
        row = np.nan_to_num(torso_distance(points, example.points(LIMBS)), nan=np.inf).argmin()
        shared = overlaps(example.box[None], poses.boxes)[0]
        own_angles = [each[row] for each in angles.values()]
        rows.append((points[row], own_angles, poses.ids()[shared.argmax()], shared.max(), len(poses) - 1))
    return Found(*map(np.array, zip(*rows, strict=True)))


def theirs(clips: Sequence[Clip], name: str, *, stills: bool = False) -> Iterator[Found]:
    """An angle is blank where MediaPipe gives one of its joints a visibility below one half."""
    if not (cache := cache_folder() / f"mediapipe-{name}-{sum(map(len, clips))}.npz").exists():
        with MediaPipe(video=not stills) as peer:
            frames = (enumerate(frames_of(clip)) for clip in clips)
            found = [[peer.find(image, new_clip=not n)[0][5:] for n, image in each] for each in frames]
        np.savez(cache, *found)
    for marks in np.load(cache).values():
        seen = np.where(marks[..., 2:] >= 0.5, marks[..., :2], np.nan)
        none = np.zeros(len(marks))
        yield Found(marks[..., :2], plain_angles(seen), none, none + np.nan, none)


def torso_distance(points: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.linalg.norm((points - truth)[..., TORSO, :].mean(axis=-2), axis=-1)


def by_position(found: Found) -> Found:
    backs = found.points[:, 0, 0] < found.points[:, 1, 0]
    twins = [list(ANGLES).index(LIMBS[MIRRORED[LIMBS.index(name)]]) for name in ANGLES]
    return found._replace(
        points=np.where(backs[:, None, None], found.points[:, MIRRORED], found.points),
        angles=np.where(backs[:, None], found.angles[:, twins], found.angles),
    )


def frame_scores(clip: Clip, found: Found) -> dict[str, np.ndarray]:
    """Each has time first, and NaN where there is nothing to score."""
    truth = np.array([example.points(LIMBS) for example in clip])
    sizes = np.linalg.norm(truth[:, [0, 1]] - truth[:, [7, 6]], axis=-1).mean(axis=1)
    misses = (found.points - truth) / sizes[:, None, None]
    tracked = found.overlap >= MIN_OVERLAP
    true_angles = plain_angles(truth)
    return {
        "tracked": np.where(np.isnan(found.overlap), np.nan, tracked),
        "near": torso_distance(found.points, truth) < NEAR_TORSO * sizes,
        "changes": np.diff(found.ids[tracked]) != 0,
        "others": found.others,
        "right": np.where(np.isnan(truth[..., 0]), np.nan, np.linalg.norm(misses, axis=-1) <= 0.2),
        "acceleration": np.linalg.norm(np.diff(misses[:, WRISTS], 2, axis=0), axis=-1),
        "angle error": abs(found.angles - true_angles),
        "blank": np.where(np.isnan(true_angles), np.nan, np.isnan(found.angles)),
    }


def scores(clips: Sequence[Clip], found: Iterable[Found]) -> dict[str, np.ndarray]:
    each = list(itertools.starmap(frame_scores, zip(clips, found, strict=True)))
    return {key: np.concatenate([one[key] for one in each]) for key in each[0]}


def figures(own: dict[str, np.ndarray], peer: dict[str, np.ndarray]) -> dict[str, float]:
    """Errors are also given where both methods answer, so that neither gains by leaving hard frames out."""

    def shared(key: str) -> np.ndarray:
        return own[key][np.isfinite(own[key] + peer[key])]

    return {
        "frames tracked, %": 100 * own["tracked"].mean(),
        "frames with a torso near the label's, %": 100 * own["near"].mean(),
        "changes of id": own["changes"].sum(),
        "other people a frame": own["others"].mean(),
        "limb accuracy, %": 100 * np.nanmean(np.nanmean(own["right"].reshape(-1, 6, 2), axis=(0, 2))),
        "wrist acceleration error, % of torso size": 100 * np.nanmean(own["acceleration"]),
        "the same, where both answer": 100 * shared("acceleration").mean(),
        "median error of elbow and knee angles, degrees": np.nanmedian(own["angle error"]),
        "the same angles, where both answer": np.median(shared("angle error")),
        "angles left blank, %": 100 * np.nanmean(own["blank"]),
    }


def print_figures(title: str, methods: dict[str, dict[str, np.ndarray]], only: str = "") -> None:
    first, *_, peer = methods.values()
    columns = [figures(each, first if each is peer else peer) for each in methods.values()]
    rows = ([key, *(f"{column[key]:.2f}" for column in columns)] for key in columns[0] if only in key)
    print_table([title, *methods], rows)
    print()


def count_cuts(clips: Sequence[Clip], step: int) -> list[int]:
    """A cut within a clip is false, and every join of two clips from different videos is a true one."""
    within, ends = [], {}
    for clip in clips:
        views = [
            ScaledFrame(Frame(0, 0, image)) for image in itertools.islice(frames_of(clip), 0, None, step)
        ]
        within += [is_cut(*pair) for pair in itertools.pairwise(views)]
        # A clip's name is its source video's, and then six or more fields of its own.
        ends[clip[0].group.rsplit("_", 8)[0]] = views[0], views[-1]
    joins = [is_cut(first[1], second[0]) for first, second in itertools.permutations(ends.values(), 2)]
    return [step, sum(joins), len(joins), sum(within), len(within)]


def staged_ids(clips: Sequence[Clip], model: slempose.PoseModel) -> list[list[object]]:
    """Real people in staged motion: a strip of each clip, around its person, slides over a grey stage."""

    def ids_at_the_ends(*paths: tuple[Clip, Sequence[float]]) -> list[list[int | None]]:
        """For each clip, the id that its person has before and after. Later ones are in front."""
        tracker, actors, found = slempose.Tracker(model), [], []
        for clip, _ in paths:
            images = list(frames_of(clip))
            middle = np.mean([(example.box[0] + example.box[2]) / 2 for example in clip])
            left = int(np.clip(middle - STRIP / 2, 0, images[0].shape[1] - STRIP))
            strips = [image[: STAGE[0], left : left + STRIP] for image in images + images[::-1]]
            actors.append((itertools.cycle(strips), middle - left))
        for places in zip(*(path for _, path in paths), strict=True):
            stage = np.full((STAGE[0], STAGE[1] + STRIP, 3), 128, np.uint8)
            for (strips, _), x in zip(actors, map(int, places), strict=True):
                strip = next(strips)
                stage[: len(strip), x : x + STRIP] = strip
            poses = tracker.update(stage[:, : STAGE[1]])
            middles = poses.boxes[:, ::2].mean(axis=1)
            gaps = [abs(middles - x - offset) for (_, offset), x in zip(actors, places, strict=True)]
            found.append([poses.ids()[gap.argmin()] if (gap < STRIP / 4).any() else None for gap in gaps])
        return [[before, after] for before, after in zip(found[REST - 1], found[-1], strict=True)]

    far = STAGE[1] - STRIP
    across = np.r_[np.zeros(REST), np.linspace(0, far, 45), np.full(REST, far)]
    away = np.r_[np.full(REST, far), np.linspace(far, STAGE[1], 15), np.full(10, STAGE[1])]
    pairs = zip(clips[::2], clips[1::2], strict=False)
    trials = {
        "crossing another": [
            each for a, b in pairs for each in ids_at_the_ends((a, across), (b, far - across))
        ],
        "leaving and returning": [ids_at_the_ends((clip, np.r_[away, away[::-1]]))[0] for clip in clips],
    }
    seen = {name: [ids for ids in each if None not in ids] for name, each in trials.items()}
    return [[name, len(trials[name]), len(each), sum(a == b for a, b in each)] for name, each in seen.items()]


def jhmdb_clips(split: str) -> list[Clip]:
    examples = getattr(slempose.read_pose_dataset(data_folder() / "jhmdb"), split)
    return [[examples[row] for row in rows] for rows in clips_of(examples)]


def tracked_scores(clips: Sequence[Clip], model: slempose.PoseModel, *, live: bool) -> dict[str, np.ndarray]:
    results = (slempose.track(frames_of(clip), model=model, fps=30, live=live) for clip in clips)
    return scores(clips, map(by_position, map(ours, clips, results)))


@click.command(help=__doc__)
@click.option("--split", type=click.Choice(["train", "test"]), default="test")
@click.option("--model", "name", default="fast")
@click.option("--every", default=1, help="Use only every so many clips.")
@click.option("--lsp", type=Path, help="LSP's labels as a COCO file; every second picture is used.")
@click.option(
    "--staged", is_flag=True, help="Instead, count the ids kept through staged crossings and exits."
)
def main(split: str, name: str, every: int, lsp: Path | None, staged: bool) -> None:
    model, clips = slempose.load_model(name), jhmdb_clips(split)[::every]
    if staged:
        print_table(
            ["live", "people", "found before and after", "with the same id"], staged_ids(clips, model)
        )
        return
    methods = {
        "live": tracked_scores(clips, model, live=True),
        "with look-ahead": tracked_scores(clips, model, live=False),
        "MediaPipe": scores(clips, map(by_position, theirs(clips, f"jhmdb-{split}"))),
    }
    print_figures(f"JHMDB {split}, {sum(map(len, clips))} frames", methods)
    print_table(
        ["step", "cuts found", "of joins", "false cuts", "in frames"],
        (count_cuts(clips, step) for step in (1, 5)),
    )
    if lsp:
        people = slempose.read_pose_dataset(lsp).test[:: 2 * every]
        people = [replace(each, joints=each.true_sides or each.joints) for each in people]
        own = scores([people], [ours(people, map(model.predict, frames_of(people)))])
        peer = scores([people], theirs([people], lsp.parent.name, stills=True))
        print()
        print_figures(
            f"{lsp.parent.name}, {len(people)} pictures", {name: own, "MediaPipe": peer}, only="angles"
        )


if __name__ == "__main__":
    main()
