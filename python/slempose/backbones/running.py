"""Running PyTorch within slempose's limit on threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from slempose.runtime import get_num_threads


def multiplies_bfloat16() -> bool:
    """A CPU that does is twice as fast with that type. Others emulate it slowly."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


@contextmanager
def inference() -> Iterator[None]:
    """Off the main thread, pictures are already being described side by side, so each gets one core."""
    before = torch.get_num_threads()
    torch.set_num_threads(get_num_threads() if threading.current_thread() is threading.main_thread() else 1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(before)
