from pathlib import Path

import click

from slempose.cli.shared import PATH, json_option, print_json, print_table, report_failure, threads_option
from slempose.jobs.suggest import MAX_FRAMES, suggest_frames
from slempose.jobs.track.plan import find_videos
from slempose.pose.registry import load_model


@click.command("suggest")
@click.argument("videos", nargs=-1, required=True, type=PATH, metavar="VIDEO...")
@click.option("--out", required=True, type=PATH, metavar="FOLDER", help="A DeepLabCut project, new or not.")
@click.option("--count", type=click.IntRange(1, MAX_FRAMES), default=20, help="Frames from each video.")
@click.option("--model", metavar="NAME|FILE", help="Take frames that this model doubts, with its guesses.")
@click.option("--joint", "joints", multiple=True, metavar="NAME", help="For a new project. Repeatable.")
@json_option
@threads_option
def command(
    videos: tuple[Path, ...], out: Path, count: int, model: str | None, joints: tuple[str, ...], as_json: bool
) -> int:
    """Pick the frames of videos that are most worth labelling."""
    found = [Path(str(each)) for each in find_videos(videos)]
    estimator = None if model is None else load_model(model)
    made = suggest_frames(found, out, count=count, model=estimator, joints=joints, on_error=report_failure)
    rows = [
        {"video": str(each.video), "folder": str(each.folder), "frames": each.frames}
        | {"guesses": each.guesses and str(each.guesses)}
        for each in made
    ]
    if as_json:
        print_json(rows)
    elif made:
        cells = ([each.folder, len(each.frames), each.guesses and each.guesses.name] for each in made)
        print_table(["folder", "new frames", "model-labelled guesses"], cells)
    return int(len(made) < len(found))
