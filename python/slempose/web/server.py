"""Listening on this machine, and running the page there."""

import errno
import importlib.util
import socket
from typing import TYPE_CHECKING

from slempose.errors import InputError, MissingExtraError
from slempose.jobs.collection import OpenCollection

if TYPE_CHECKING:
    import uvicorn

_LOOPBACK = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """This comes before any other work, so that a missing extra or a busy port is reported at once."""
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn"))):
        raise MissingExtraError.needed_for("the page", "web")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        problem = "is in use" if error.errno == errno.EADDRINUSE else "cannot be used"
        raise InputError(f"port {port} {problem}: choose another with --port") from error
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    return f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"


def make_server(collection: OpenCollection) -> "uvicorn.Server":
    import uvicorn

    from slempose.web.app import make_app

    config = uvicorn.Config(
        make_app(collection), log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=5
    )
    return uvicorn.Server(config)
