"""The accuracy of a default index, which has local features. Indexes are kept in the benchmark cache."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import slempose as sp
from bench.alterations import recompressed
from bench.harness import cache_folder, data_folder
from bench.local_codebook import training_pictures
from slempose.evaluation.retrieval.metrics import average_precision
from slempose.io.images import find_images
from slempose.retrieval.descriptors.base import crop
from slempose.search.stages import Stages

_HITS, _CROPS = 1100, 200


def indexed(name: str, pictures: list[Path], descriptor: str = "vlad") -> sp.Index:
    """Each picture's id is its position. An interrupted run resumes."""
    path = cache_folder() / re.sub(r"[^\w+-]", "_", f"{name}-{descriptor}")
    index = sp.Index.open(path) if path.exists() else sp.Index.create(path, descriptor=descriptor)
    index.add(pictures, ids=range(len(pictures)))
    return index


def mean_average_precision(
    index: sp.Index, dataset: sp.RetrievalDataset, stages: Stages | None = None
) -> float:
    """In percent. A match beyond the first 1,100 hits counts as not found."""
    precisions = []
    for query, matches, ignored in zip(dataset.queries, dataset.positives, dataset.ignored, strict=True):
        hits = index.search(crop(sp.read_image(query.image), query.box), k=_HITS, stages=stages)
        ranking, wanted = np.array([hit.id for hit in hits]), np.setdiff1d(matches, ignored)
        ranks = np.flatnonzero(np.isin(ranking[~np.isin(ranking, ignored)], wanted))
        precisions.append(average_precision(ranks, len(wanted)))
    return 100 * float(np.mean(precisions))


def first_hits(index: sp.Index, pictures: list[Path], alter) -> tuple[float, float]:
    """The percentages of altered pictures whose source comes first, and comes first and is verified."""
    random, found = np.random.default_rng(0), []
    for row in np.linspace(0, len(pictures) - 1, _CROPS, dtype=int).tolist():
        (hit,) = index.search(recompressed(alter(Image.open(pictures[row]).convert("RGB"), random), 90), k=1)
        is_source = hit.id == row or hit.path.read_bytes() == pictures[row].read_bytes()
        found.append((is_source, is_source and hit.verified))
    return tuple(100 * np.mean(found, axis=0))


def third(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """A third of each side, anywhere, even where there is only sky."""
    size = np.array(image.size) // 3
    corner = random.integers(0, image.size - size, endpoint=True)
    return image.crop((*corner, *(corner + size)))


def turned(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image.rotate(90 * random.integers(1, 4), expand=True)


def distractors(folders: list[Path], count: int) -> list[Path]:
    """The negatives that the codebook of local features has not seen, and then the pictures of `folders`."""
    negatives = sorted(set(find_images(data_folder() / "negatives")) - set(training_pictures()))
    found = [*negatives, *(path for folder in folders for path in find_images(folder))]
    if len(found) < count:
        raise SystemExit(f"there are only {len(found)} distractors: give more folders with --more")
    return found[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=["holidays", "oxford", "crops", "turned"])
    parser.add_argument("--descriptor", default="vlad")
    parser.add_argument(
        "--steps", action="store_true", help="also without expansion, and without verification"
    )
    parser.add_argument("--distractors", type=int, default=0, metavar="COUNT")
    parser.add_argument(
        "--more", type=Path, nargs="*", default=[], metavar="FOLDER", help="further distractors"
    )
    options = parser.parse_args()
    for what in options.what:
        name = "oxford" if what == "oxford" else "holidays"
        dataset = sp.read_retrieval_dataset(data_folder() / name)
        pictures = [*dataset.database, *distractors(options.more, options.distractors)]
        index = indexed(f"{name}+{options.distractors}", pictures, options.descriptor)
        if what != name:
            first, verified = first_hits(index, dataset.database, third if what == "crops" else turned)
            print(
                f"{what}: {first:.1f}% find their source first, {verified:.1f}% as a verified hit", flush=True
            )
            continue
        for step, count in [("fused", 0), ("verified", 1)] * options.steps + [("default", None)]:
            stages = replace(index.stages, rerankers=index.stages.rerankers[:count])
            print(f"{name}, {step}: mAP {mean_average_precision(index, dataset, stages):.1f}", flush=True)


if __name__ == "__main__":
    main()
