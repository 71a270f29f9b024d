"""Contact sheets: hits as captioned thumbnails, to judge a search by eye."""

import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from slempose.errors import InputError, SlemposeWarning, describe
from slempose.io.boxes import check_boxes
from slempose.io.images import ImageLike, Rgb, read_image, write_image
from slempose.search.pictures import around_subject, pictures_of
from slempose.search.records import Hit

MOST_TILES = 600
_COLUMNS = 6
_WIDTH, _HEIGHT, _GAP, _LINE = 208, 156, 8, 16
_PAPER, _BLANK, _INK, _MARK = "white", "#e4e4e4", "#202020", "#ff6a00"


def contact_sheet(
    hits: Sequence[Hit] | Sequence[Sequence[Hit]],
    *,
    query: ImageLike | Hit | None = None,
    box: ArrayLike | None = None,
    caption: Callable[[Hit], str] | None = None,
) -> Rgb:
    """An RGB picture of one search's hits, or of groups of hits, each group starting a row.

    `query`, with its `box` if it had one, is shown first. A verified hit shows where the query lies in it.
    `caption` gives a second line for each hit. At most 600 hits are drawn.
    """
    groups = [[each] if isinstance(each, Hit) else list(each) for each in hits]
    listed = [hit for group in groups for hit in group]
    if len(listed) > MOST_TILES:
        warnings.warn(f"the sheet shows {MOST_TILES} of {len(listed)} hits", SlemposeWarning, stacklevel=2)
    listed = listed[:MOST_TILES]
    thumbnails = dict(_thumbnails(listed))
    tiles = [_tile(thumbnails.get(hit), _label(hit), str(hit.id), caption and caption(hit)) for hit in listed]
    flat = all(isinstance(each, Hit) for each in hits)
    starts = np.cumsum([0] if flat else [0, *map(len, groups)])
    rows = [tiles[first:stop] for first, stop in zip(starts, [*starts[1:], None], strict=True)]
    if isinstance(query, Hit):
        shown = query if box is None else replace(query, box=None, match_box=tuple(np.ravel(box).tolist()))
        rows[0].insert(0, _tile(dict(_thumbnails([shown])).get(shown), "query", str(query.id)))
    elif query is not None:
        name = Path(query).name if isinstance(query, str | Path) else ""
        rows[0].insert(0, _tile(_thumbnail(read_image(query), box), "query", name))
    return _arrange([row[first : first + _COLUMNS] for row in rows for first in range(0, len(row), _COLUMNS)])


def write_sheet(path: Path, hits: Sequence[Any], **options: Any) -> None:
    """`contact_sheet` as a file, which is never one of the pictures that it shows."""
    listed = [
        options.get("query"),
        *(hit for each in hits for hit in ([each] if isinstance(each, Hit) else each)),
    ]
    shown = (each.path if isinstance(each, Hit) else each for each in listed)
    write_image(path, contact_sheet(hits, **options), inputs=shown)


def _label(hit: Hit) -> str:
    return " ".join(filter(None, [f"{hit.score:.3f}", "✓" * hit.verified, hit.stale]))


def _thumbnails(hits: Sequence[Hit]) -> Iterator[tuple[Hit, Image.Image]]:
    """Decodes each file once. A file that is gone leaves its hits blank."""
    files: dict[Path, dict[int | None, list[Hit]]] = defaultdict(lambda: defaultdict(list))
    for hit in hits:
        if hit.path is not None:
            files[hit.path][hit.frame].append(hit)
    for path, frames in files.items():
        try:
            for number, image in pictures_of(path, frames):
                for hit in frames.get(number, []):
                    yield hit, _thumbnail(around_subject(image, hit.box), hit.match_box)
        except (OSError, InputError) as error:
            warnings.warn(f"not on the sheet: {describe(error)}", SlemposeWarning, stacklevel=3)


def _thumbnail(image: Rgb, box: ArrayLike | None) -> Image.Image:
    height, width = image.shape[:2]
    scale = min(_WIDTH / width, _HEIGHT / height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    small = Image.fromarray(image).resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    if box is not None:
        corners = np.clip(check_boxes(box, image.shape)[:1] * scale, -_WIDTH, 2 * _WIDTH)
        ImageDraw.Draw(small).rectangle(corners.ravel().tolist(), outline=_MARK, width=2)
    return small


def _tile(thumbnail: Image.Image | None, score: str, name: str, caption: str | None = None) -> Image.Image:
    tile = Image.new("RGB", (_WIDTH, _HEIGHT + _LINE * (1 + bool(caption)) + 2), _PAPER)
    draw = ImageDraw.Draw(tile)
    draw.rectangle([0, 0, _WIDTH, _HEIGHT - 1], _BLANK)
    if thumbnail is not None:
        tile.paste(thumbnail, ((_WIDTH - thumbnail.width) // 2, (_HEIGHT - thumbnail.height) // 2))
    name = "".join(letter if letter.isprintable() else "?" for letter in name[-80:])
    # A path's end says more than its start.
    while len(name) > 2 and _font().getlength(f"{score}  {name}") > _WIDTH:
        name = f"…{name[2:]}"
    draw.text((0, _HEIGHT + 2), f"{score}  {name}", _MARK if score == "query" else _INK, _font())
    if caption:
        draw.text((0, _HEIGHT + _LINE + 2), caption, _INK, _font())
    return tile


def _arrange(rows: list[list[Image.Image]]) -> Rgb:
    across = _WIDTH + _GAP
    down = max((tile.height for row in rows for tile in row), default=_HEIGHT) - 2 + _GAP
    size = _GAP + across * max(map(len, rows), default=1), _GAP + down * max(1, len(rows))
    sheet = Image.new("RGB", size, _PAPER)
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            sheet.paste(tile, (_GAP + x * across, _GAP + y * down))
    return np.array(sheet)


@functools.cache
def _font() -> ImageFont.FreeTypeFont:
    """Pillow's own font has no accents."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)
