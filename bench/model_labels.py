"""Model-labels the people in ordinary photos, as a COCO file for `slempose train fast`.

python -m bench.model_labels $DATA/negatives/flickr8k labelled.json
"""

import json
from pathlib import Path

import click
import numpy as np

import slempose
from slempose.io.images import find_images
from slempose.pose.boxes import overlaps
from slempose.pose.locators.hog.detector import bundled_detector
from slempose.runtime import map_parallel, progress, show_progress

LEAST_MARGIN = -8.0  # below the detector's threshold: it misses many people who do not stand as in films
MOST_CANDIDATES = 3
PROMISING, SURE = 0.75, 0.7
TRUNK = ("nose", "left_shoulder", "right_shoulder")


def boxes_in(path: Path, finder) -> list[list[float]]:
    image = slempose.read_image(path)
    detector = bundled_detector()
    proposed, margins = detector.candidates(image)
    boxes = np.empty((0, 4))
    for box in proposed[margins >= detector.threshold + LEAST_MARGIN][:MOST_CANDIDATES]:
        box, presence = finder._verify(image, box, finder._anatomy.framing)
        if presence >= PROMISING and not (overlaps(box[None], boxes) > 0.3).any():
            boxes = np.vstack([boxes, box])
    return boxes.tolist()


def label(path: Path, boxes: list[list[float]], teacher) -> list[dict]:
    """A COCO annotation for each person. Joints of which the teacher is unsure stay unlabelled."""
    poses = teacher.predict(path, boxes=boxes)
    sure = poses.confidence >= SURE
    kept = sure[:, [poses.names.index(name) for name in TRUNK]].all(axis=1) & (sure.mean(axis=1) > 0.6)
    triples = np.dstack([poses.keypoints.round(1), np.full(sure.shape, 2)]) * sure[..., None]
    return [
        {"keypoints": person.ravel().tolist(), "bbox": [x1 - (w := x2 - x1) / 2, y1 - 1.2 * w, 2 * w, 3 * w]}
        for person, (x1, y1, x2, _) in zip(triples[kept], poses.boxes[kept].tolist(), strict=True)
    ]


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--finder", default="fast", help="The model that picks and corrects the detector's boxes.")
@click.option("--teacher", default="deep")
@click.option("--most", type=int, help="Use only so many photos.")
def main(photos: Path, out: Path, finder: str, teacher: str, most: int | None) -> None:
    show_progress(True)
    models = slempose.load_model(finder), slempose.load_model(teacher)
    paths = find_images(photos)[:most]
    found = map_parallel(lambda path: label(path, boxes_in(path, models[0]), models[1]), paths)
    labels = progress(found, "labelling", len(paths))
    people = [{"image_id": image, **person} for image, each in enumerate(labels) for person in each]
    content = {
        "info": {"description": f"Model-labelled by slempose's {teacher}"},
        "images": [{"id": i, "file_name": str(path.absolute())} for i, path in enumerate(paths)],
        "categories": [{"id": 1, "name": "person", "keypoints": models[1].skeleton.names}],
        "annotations": [{"id": i, "category_id": 1, **person} for i, person in enumerate(people)],
    }
    out.write_text(json.dumps(content))
    print(f"{len(people)} people in {len(paths)} photos")


if __name__ == "__main__":
    main()
