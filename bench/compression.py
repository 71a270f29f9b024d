"""What half precision and projection cost in mAP, through real indexes of the bundled VLAD and its SLEM."""

import tempfile
from pathlib import Path

import numpy as np

import slempose as sp
from bench.harness import data_folder
from bench.vectors import described
from slempose.cli.shared import print_table
from slempose.evaluation.retrieval import mean_average_precision

SETTINGS = [("float32", None), ("float16", None), *(("float16", width) for width in (1024, 512, 256, 128))]


def accuracy(precision: str, dimensions: int | None, learnt_on: str) -> float:
    """The first rows to be added teach the projection; those of another set are then removed."""
    labels, rows = sp.read_retrieval_dataset(data_folder() / "holidays"), described("vlad", "holidays")
    with tempfile.TemporaryDirectory() as folder:
        settings = {"descriptor": "vlad", "precision": precision, "dimensions": dimensions}
        index = sp.Index.create(
            Path(folder),
            vectors=described("vlad", learnt_on)[:: 2 if learnt_on == "negatives" else 1],
            **settings,
        )
        if learnt_on != "holidays":
            index.remove(index.ids)
            index.add(vectors=rows, ids=range(len(rows)))
        scores = np.empty((len(labels.query_rows), len(rows)))
        for row, hits in zip(scores, index.search_many(rows[labels.query_rows], k=len(rows)), strict=True):
            row[[hit.id for hit in hits]] = [hit.score for hit in hits]
    return 100 * mean_average_precision(scores, labels.positives, ignored=labels.ignored)


def main() -> None:
    print_table(
        ["precision", "dimensions", "bytes", "learnt on Holidays", "learnt on 1,500 other pictures"],
        [
            [precision, width or 8192, (width or 8192) * (2 if precision == "float16" else 4)]
            + [
                f"{accuracy(precision, width, name):.2f}"
                for name in ("holidays", "negatives")[: 1 + bool(width)]
            ]
            + ["-"] * (not width)
            for precision, width in SETTINGS
        ],
    )


if __name__ == "__main__":
    main()
