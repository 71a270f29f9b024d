"""Learns the bundled codebook of local features: `python -m bench.local_codebook FILE`."""

import sys
from pathlib import Path

import numpy as np

import slempose as sp
from bench.harness import data_folder
from slempose.io.images import find_images
from slempose.retrieval.local import LocalCoder
from slempose.retrieval.local.codebook import Codebook
from slempose.retrieval.local.features import find_features
from slempose.runtime import map_parallel

_FEATURES_PER_PICTURE = 400


def training_pictures() -> list[Path]:
    """Every tenth of the negatives."""
    return find_images(data_folder() / "negatives")[::10]


def main(out: Path) -> None:
    def descriptors(path: Path) -> np.ndarray:
        return find_features(sp.read_image(path), _FEATURES_PER_PICTURE).descriptors

    LocalCoder(Codebook.learn(np.concatenate(list(map_parallel(descriptors, training_pictures()))))).save(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
