"""The descriptors of the retrieval data, for the benchmarks of the index. They come from slempose's cache."""

import functools

import numpy as np

import slempose as sp
from bench.harness import data_folder
from slempose.io.images import find_images

SPOC = "spoc,precision=bfloat16"


@functools.cache
def described(descriptor: str, name: str):
    """The vectors of every second picture of "negatives", or of the database of "holidays" or "oxford"."""
    folder = data_folder() / name
    pictures = find_images(folder)[::2] if name == "negatives" else sp.read_retrieval_dataset(folder).database
    return sp.describe_images(descriptor, pictures)


def negatives_and_distractors(descriptor: str):
    """Half of the unrelated pictures; and the other half, with Oxford's."""
    negatives, others = np.array_split(
        np.random.default_rng(0).permutation(described(descriptor, "negatives")), 2
    )
    return negatives, np.random.default_rng(0).permutation(
        np.vstack([others, described(descriptor, "oxford")])
    )
