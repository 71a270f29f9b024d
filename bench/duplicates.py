"""Which altered copies, and which different pictures, count as duplicates with the bundled descriptor."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

import slempose as sp
from bench.harness import data_folder
from bench.vectors import described
from slempose.cli._shared import print_table

_PICTURES = 50
_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)


def recompressed(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cropped(image: Image.Image, share: float) -> Image.Image:
    return ImageOps.crop(image, (round(share * image.width / 2), round(share * image.height / 2)))


ALTERATIONS = {
    "JPEG quality 75": lambda image: recompressed(image, 75),
    "JPEG quality 30": lambda image: recompressed(image, 30),
    "half the size": lambda image: image.reduce(2),
    "30% darker": lambda image: ImageEnhance.Brightness(image).enhance(0.7),
    "5% cropped": lambda image: cropped(image, 0.05),
    "20% cropped": lambda image: cropped(image, 0.2),
}


def main() -> None:
    labels, vectors = sp.read_retrieval_dataset(data_folder() / "holidays"), described("vlad", "holidays")
    rows = labels.query_rows[:: len(labels.query_rows) // _PICTURES]
    images = [Image.fromarray(sp.read_image(labels.database[row])) for row in rows]
    slem, table = sp.load_descriptor("vlad").default_slem(), []
    for name, alter in ALTERATIONS.items():
        scores = slem.similarity(vectors[rows], sp.describe_images("vlad", map(alter, images))).diagonal()
        table.append([f"{name}, % found", *(f"{100 * np.mean(scores >= t):.0f}" for t in _THRESHOLDS)])
    scenes = [path.stem[:4] for path in labels.database]
    with tempfile.TemporaryDirectory() as folder:
        index = sp.Index.create(Path(folder), vectors=vectors, descriptor="vlad")
        found = [
            [{scenes[hit.id] for hit in group} for group in index.duplicates(threshold=t)]
            for t in _THRESHOLDS
        ]
    # The scenes 1031 and 1039 are the same photographs.
    mixed = [sum(len(group) > 1 and group != {"1031", "1039"} for group in groups) for groups in found]
    table.append(
        ["Holidays: groups of one scene", *(len(groups) - n for groups, n in zip(found, mixed, strict=True))]
    )
    table.append(["Holidays: groups that mix scenes", *mixed])
    print_table(["threshold", *map(str, _THRESHOLDS)], table)


if __name__ == "__main__":
    main()
