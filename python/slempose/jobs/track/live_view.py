"""A window that shows frames as they are tracked."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PIL import Image

from slempose.io.images import Rgb

_SCREEN_SHARE = 0.8


@contextmanager
def live_view(title: str, on_close: Callable[[], None]) -> Iterator[Callable[[Rgb], None] | None]:
    """A function that shows a frame; None without a display."""
    try:
        import tkinter

        from PIL import ImageTk

        window = tkinter.Tk()
    except Exception as error:  # Python may lack Tk, whose own error has no other base.
        logging.getLogger("slempose").info(f"there is no live view: {error}")
        window = None
    if window is None:
        yield None
        return
    window.title(title)
    window.protocol("WM_DELETE_WINDOW", on_close)
    window.bind("<Escape>", lambda _: on_close())
    label = tkinter.Label(window, borderwidth=0)
    label.pack()
    room = _SCREEN_SHARE * window.winfo_screenwidth(), _SCREEN_SHARE * window.winfo_screenheight()
    shown: list[object] = []  # Tk does not keep its picture alive.

    def show(image: Rgb) -> None:
        picture = Image.fromarray(image)
        picture.thumbnail(room, Image.Resampling.BILINEAR)
        label.configure(image=(photo := ImageTk.PhotoImage(picture)))
        shown[:] = [photo]
        window.update()

    try:
        yield show
    finally:
        window.destroy()
