"""Altered copies of some of Holidays' pictures, among all of them: how many are found, and what else."""

from collections import Counter

import numpy as np
from PIL import Image

import slempose as sp
from bench.alterations import ALTERATIONS
from bench.harness import cache_folder, data_folder
from bench.local_features import indexed
from slempose.cli.shared import print_table

_ORIGINALS = 50


def measure() -> dict[str, float]:
    """Percentages, and last a count."""
    pictures = list(sp.read_retrieval_dataset(data_folder() / "holidays").database)
    # Holidays has a few photographs twice.
    first_with_bytes: dict[bytes, int] = {}
    origins = [first_with_bytes.setdefault(path.read_bytes(), row) for row, path in enumerate(pictures)]
    (folder := cache_folder() / "copies").mkdir(exist_ok=True)
    copies = {}
    for row in np.linspace(0, len(pictures) - 1, _ORIGINALS, dtype=int).tolist():
        for number, (name, alter) in enumerate(ALTERATIONS.items()):
            if not (path := folder / f"{row}-{number}.jpg").exists():
                alter(Image.open(pictures[row]).convert("RGB")).save(path, quality=85)
            copies[len(pictures)] = name
            pictures.append(path)
            origins.append(origins[row])

    groups = [[member.id for member in group] for group in indexed("copies", pictures).duplicates()]
    found = Counter(
        copies[row] for group in groups for row in group if row in copies and origins[row] in group
    )
    mixed = sum(len({origins[row] for row in group}) > 1 for group in groups)
    return {f"found: {name}": 100 * found[name] / _ORIGINALS for name in ALTERATIONS} | {
        "found: all": 100 * found.total() / len(copies),
        "groups that hold only copies": 100 * (1 - mixed / len(groups)),
        "groups": len(groups),
    }


if __name__ == "__main__":
    print_table(["", "%"], [(name, f"{value:.1f}") for name, value in measure().items()])
