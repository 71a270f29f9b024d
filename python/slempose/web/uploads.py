"""Pictures that are dropped on the page. The browser keeps them, and sends them with each request."""

import tempfile
import threading

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from slempose.errors import FormatError
from slempose.io.images import Rgb, picture_info, read_image

MAX_BYTES = 50_000_000
MAX_PIXELS = 60_000_000

_decoding = threading.Lock()  # A picture at the limit needs hundreds of megabytes meanwhile.


async def uploaded_picture(request: Request) -> Rgb | None:
    """The request's body, if it has one."""
    _check_bytes(int(request.headers.get("content-length", 0)))
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        _check_bytes(len(content))
    return await run_in_threadpool(_decode, content) if content else None


def _check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise HTTPException(413, f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")


def _decode(content: bytearray) -> Rgb:
    with _decoding, tempfile.NamedTemporaryFile(prefix="slempose-") as file:
        file.write(content)
        file.flush()
        try:
            width, height, *_ = picture_info(file.name)
            if width * height > MAX_PIXELS:
                raise HTTPException(413, f"the picture has more than the limit of {MAX_PIXELS:,} pixels")
            return read_image(file.name, page=0)
        except FormatError as error:
            raise FormatError(str(error).replace(file.name, "the file")) from error
