"""SLEM at its automatic settings beside plain cosines, on Holidays and Oxford.

The paper's tables, with tuned parameters, are those of `slempose reproduce`.
"""

import click
import numpy as np

import slempose as sp
from bench.harness import data_folder
from slempose.cli.shared import print_table
from slempose.datasets.retrieval.holidays import holidays
from slempose.io.images import find_images
from slempose.retrieval.rows import spread_rows
from slempose.runtime import show_progress

METHODS = ("base", "linear", "gaussian", "poly")


def percents(dataset, **options):
    plain = sp.evaluate_retrieval(dataset, methods=METHODS, **options)
    joined = sp.evaluate_retrieval(dataset, methods="linear", join_collection=True, **options)
    return [f"{100 * score.map:.1f}" for score in (*plain.scores, *joined.scores)]


def published_vectors():
    """The first 300 groups are searched, and the pictures of the other 200 are the negatives."""
    vectors = sp.read_vectors(data_folder() / "holidays/Holidays128D.mat")
    names = np.array(vectors.ids)
    searched = names < "130000"
    dataset = holidays(vectors.values[searched], list(names[searched]))
    return ["Holidays128D.mat", *percents(dataset, negatives=vectors.values[~searched])]


@click.command(help=__doc__)
@click.option("--descriptor", "descriptors", multiple=True, help="[default: only Holidays128D.mat]")
@click.option("--negatives", default=500, help="How many, evenly spaced.")
def main(descriptors, negatives):
    show_progress(True)
    pictures = find_images(data_folder() / "negatives")
    pool = [pictures[row] for row in spread_rows(len(pictures), negatives)]
    rows = [
        [f"{descriptor}, {name}", *percents(data_folder() / name, descriptors=descriptor, negatives=pool)]
        for descriptor in descriptors
        for name in ("holidays", "oxford")
    ]
    print_table(["mAP, %", *METHODS, "linear, collection joined"], rows or [published_vectors()])


if __name__ == "__main__":
    main()
