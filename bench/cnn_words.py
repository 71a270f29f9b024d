"""What a spatial pyramid gains on Holidays, for two ways to count a network's channels as words."""

import functools

import click
import numpy as np

import slempose as sp
from bench.harness import data_folder
from slempose.backbones.loading import load_network
from slempose.backbones.spec import NetworkSpec
from slempose.cli.shared import print_table
from slempose.evaluation.retrieval.methods import cosine, intersection
from slempose.evaluation.retrieval.metrics import precisions_by
from slempose.io.images import find_images
from slempose.retrieval.descriptors.base import resize, size_for_area
from slempose.retrieval.descriptors.pooled import channel_counts
from slempose.retrieval.descriptors.words import pyramid
from slempose.retrieval.rows import spread_rows

WORDS = 512
COUNTINGS = {
    "every activation": lambda grid: grid,
    "the strongest channel at each position": lambda grid: np.eye(WORDS)[grid.argmax(axis=2)],
}


def grid_of(path):
    network, image = load_network(NetworkSpec("timm/resnet18.a1_in1k")), sp.read_image(path)
    return network.run(resize(image, size_for_area(image.shape, 320 * 240))).grid


def percents(dataset, rows, pool):
    def score(similarity, columns=None):
        return f"{100 * precisions_by(similarity, dataset.with_vectors(rows[:, :columns])).mean():.1f}"

    def slem(columns=None):
        return score(sp.Slem(kernel="intersection").fit(pool[:, :columns]).similarity, columns)

    return [score(functools.partial(cosine, columns=WORDS)), score(intersection), slem(), slem(WORDS)]


@click.command(help=__doc__)
@click.option("--negatives", default=750, help="How many, evenly spaced.")
@click.option("--queries", default=300)
def main(negatives, queries):
    dataset = sp.read_retrieval_dataset(data_folder() / "holidays").thinned(queries, 3 * queries)
    pictures = find_images(data_folder() / "negatives")
    pool = [pictures[row] for row in spread_rows(len(pictures), negatives)]
    grids = [[*map(grid_of, paths)] for paths in (dataset.database, pool)]
    rows = []
    for name, count in COUNTINGS.items():
        histograms = (np.array([pyramid(channel_counts(count(grid), 4)) for grid in each]) for each in grids)
        rows.append([name, *percents(dataset, *histograms)])
    print_table(["mAP, %", "bag of words", "pyramid kernel", "pyramid SLEM", "SLEM on the bag alone"], rows)


if __name__ == "__main__":
    main()
