"""Groups of copies. Each member is compared with the best, so no chain of small steps joins two pictures."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from slempose.retrieval.local.copies import Overlap
from slempose.runtime import map_shown
from slempose.search.duplicates.collection import Collection
from slempose.search.duplicates.comparer import Comparer
from slempose.search.duplicates.extras import read_extras
from slempose.search.duplicates.links import Rows, components
from slempose.search.records import Hit

Copies = dict[int, Overlap | None]
"""Rows, the best first, each other with its overlap with the best."""

_CLOSE = 0.93  # Sizes within this ratio count as equal.
_MOST_FINER = 1.5


def group_copies(collection: Collection, pairs: Rows, comparer: Comparer) -> list[Copies]:
    neighbours = defaultdict(list)
    for first, second in pairs.tolist():
        neighbours[first].append(second)
        neighbours[second].append(first)

    def groups_among(rows: Rows) -> Iterator[Copies]:
        free, overlap = set(rows.tolist()), functools.lru_cache(4096)(comparer.overlap)
        for row in sorted(free, key=collection.preference):
            if row not in free:
                continue
            copies = _gather(row, neighbours, free, overlap)
            if (best := _best(copies, collection)) != row:
                # Those that were found stay within reach, whatever their own neighbours are.
                neighbours[best] += copies
                copies = max(_gather(best, neighbours, free, overlap), copies, key=lambda each: row in each)
            free -= copies.keys()
            if len(copies) > 1:
                yield copies

    found = map_shown(lambda rows: list(groups_among(rows)), components(pairs), "comparing pictures")
    return [copies for groups in found for copies in groups]


def is_redundant(copy: Hit, best: Hit, overlap: Overlap) -> bool:
    """Whether the best copy shows all that this one does, in the same tones and about as finely."""
    if copy.frame is not None:  # A page cannot be moved without the rest of its file.
        return False
    # The dates also tell apart two shots of a still scene, which can agree in every pixel that matters.
    if not read_extras(best.path).cover(read_extras(copy.path)):
        return False
    is_as_fine = overlap.shared[1] <= _MOST_FINER**2 * overlap.shared[0]
    return overlap.same_tones and is_as_fine and not overlap.shows_more(1)


def _gather(
    first: int,
    neighbours: dict[int, list[int]],
    free: set[int],
    overlap: Callable[[int, int], Overlap | None],
) -> Copies:
    """The copies of a row among its neighbours, and among theirs in turn."""
    copies: Copies = {first: None}
    seen, waiting = {first}, deque(neighbours[first])
    while waiting:
        if (row := waiting.popleft()) in free and row not in seen:
            seen.add(row)
            if found := overlap(first, row):
                copies[row] = found
                waiting += neighbours[row]
    return copies


def _best(copies: Copies, collection: Collection) -> int:
    """By the pixels that are not padding, how much they show, least padding, extras, bytes and age."""

    def merits(row: int) -> tuple[float, float, float]:
        """As ratios to those of the row that the others were compared with."""
        if (overlap := copies[row]) is None:
            return 1, 1, 1
        pixels = (overlap.shared[1] + overlap.further[1]) / (overlap.shared[0] + overlap.further[0])
        frame = collection.pixels(row) / collection.pixels(next(iter(copies)))
        return pixels, pixels * overlap.shared[0] / overlap.shared[1], pixels / frame

    if len(copies) == 1:
        return next(iter(copies))
    extras = {row: sum(map(bool, read_extras(collection.entries[row].path))) for row in copies}
    table = {row: (*merits(row), extras[row], collection.file_size(row)) for row in copies}
    for merit in range(5):
        highest = max(each[merit] for each in table.values())
        table = {row: each for row, each in table.items() if each[merit] >= _CLOSE * highest}
    return min(table, key=collection.seniority)
