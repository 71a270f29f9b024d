"""Both jobs on the bundled pictures."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from slempose.io.images import Rgb, read_image, write_image
from slempose.pose.drawing import draw_poses
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.search import Hit, Index
from slempose.search.sheet import contact_sheet

PICTURES = Path(__file__).parents[1] / "pictures"
PEOPLE = ("astronaut.jpg", "photographer.jpg")
_SOUGHT = "cat.jpg"


@dataclass(frozen=True)
class Demo:
    poses: list[Poses]
    hits: list[Hit]
    written: list[Path]


def run_demo(folder: Path) -> Demo:
    """Draws poses and the hits of one search into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    model = load_model()
    poses = [model.predict(PICTURES / name) for name in PEOPLE]
    overlay = np.hstack([draw_poses(PICTURES / name, each) for name, each in zip(PEOPLE, poses, strict=True)])

    query = _another_view(read_image(PICTURES / _SOUGHT))
    with (
        tempfile.TemporaryDirectory() as scratch,
        Index.create(Path(scratch, "index"), images=PICTURES) as index,
    ):
        hits = index.search(query, k=5)

    pictures = {folder / "poses.jpg": overlay, folder / "search.jpg": contact_sheet(hits, query=query)}
    for path, picture in pictures.items():
        write_image(path, picture)
    return Demo(poses, hits, list(pictures))


def _another_view(image: Rgb) -> Rgb:
    """A tilted, grey detail, which shares no pixel with the original."""
    height, width = image.shape[:2]
    tilted = Image.fromarray(image).convert("L").rotate(8, Image.Resampling.BICUBIC)
    return read_image(tilted.crop((width // 8, height // 8, width * 7 // 8, height * 7 // 8)))
