"""Entries as small JPEG pictures. No file's own bytes are ever sent, so no metadata or markup is either."""

import io
import threading
from collections import OrderedDict
from collections.abc import Hashable

from PIL import Image

from slempose.io.images import Rgb
from slempose.search import Hit
from slempose.search.pictures import around_subject, picture_of, reduced_picture_of

SMALL, LARGE = 400, 1600
CACHE_BYTES = 64_000_000

_QUALITY = 84


class Thumbnails:
    """Keeps those last used in memory, up to `limit` bytes."""

    def __init__(self, limit: int = CACHE_BYTES) -> None:
        self.size = 0
        self._limit, self._lock = limit, threading.Lock()
        self._kept: OrderedDict[Hashable, bytes] = OrderedDict()

    def of(self, entry: Hit, *, large: bool = False) -> bytes:
        """A small one shows the entry's subject, if it has one; a large one shows the whole picture."""
        box, side = (None, LARGE) if large else (entry.box, SMALL)
        key = entry.file, entry.frame, box, side
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        image = around_subject(picture_of(entry), box) if box else reduced_picture_of(entry, side * 3 // 4)
        content = as_jpeg(image, side)
        with self._lock:
            self.size += len(content) - len(self._kept.pop(key, b""))
            self._kept[key] = content
            while self.size > self._limit:
                self.size -= len(self._kept.popitem(last=False)[1])
        return content


def as_jpeg(image: Rgb, side: int) -> bytes:
    picture, encoded = Image.fromarray(image), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(encoded, "JPEG", quality=_QUALITY)
    return encoded.getvalue()
