"""The page's files and routes, behind the guard. Every refusal is `{"detail": one line}`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from slempose.errors import MissingExtraError, describe
from slempose.jobs.collection import OpenCollection
from slempose.web.guard import Guard
from slempose.web.routes import JsonAnswer, router
from slempose.web.thumbnails import Thumbnails

# Each may hold a decoded picture. A browser makes six requests at a time.
_THREADS = 6


def make_app(collection: OpenCollection) -> FastAPI:
    app = FastAPI(openapi_url=None, lifespan=_with_few_threads)
    app.state.collection, app.state.thumbnails = collection, Thumbnails()
    app.include_router(router)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    app.add_middleware(Guard)
    for kind in (HTTPException, RequestValidationError, ValueError, OSError, MemoryError, MissingExtraError):
        app.add_exception_handler(kind, _refuse)
    return app


@asynccontextmanager
async def _with_few_threads(_: FastAPI) -> AsyncIterator[None]:
    current_default_thread_limiter().total_tokens = _THREADS
    yield


async def _refuse(_: Request, error: Exception) -> JsonAnswer:
    if isinstance(error, HTTPException):
        return JsonAnswer({"detail": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JsonAnswer({"detail": f"{' '.join(map(str, first['loc'][:2]))}: {first['msg']}"}, 400)
    return JsonAnswer({"detail": describe(error)}, 400 if isinstance(error, ValueError) else 500)
