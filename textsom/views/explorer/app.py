"""The ASGI application: the API under /api, its OpenAPI description, and the static client."""

import mimetypes
import os
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response

import textsom
from textsom.analysis.notes import collect_notes
from textsom.errors import InputError, TextsomError
from textsom.views.explorer import (
    classifiers,
    codebooks,
    documents,
    maps,
    overview,
    searches,
    selections,
    tables,
    tabulation,
    topics,
    words,
)
from textsom.views.explorer.access_control import (
    BODY_TOO_LARGE_MESSAGE,
    MAX_REQUEST_BYTES,
    AccessControlMiddleware,
)
from textsom.views.explorer.schemas import ErrorSchema
from textsom.views.explorer.source_provider import SourceProvider, StaleSelectionError

_PAGE_DIRECTORY = Path(__file__).with_name("page")


def create_app(
    directory: str | os.PathLike[str],
    *,
    hosts: Iterable[str] = (),
    token: str | None = None,
    synonyms: str | os.PathLike[str] | None = None,
) -> FastAPI:
    """Create the explorer application.

    Parameters
    ----------
    directory : str or path
        Directory of a collection or a study.
    hosts : iterable of str
        Allowed Host header names, in addition to loopback.
    token : str, optional
        If set, it is required as a bearer token on every path but the client's static files.
    synonyms : str or path, optional
        A synonym file for the searches that have no rules of their own.

    Returns
    -------
    FastAPI
        The application, wrapped in access control and a request size limit.
    """
    app = FastAPI(
        title="textsom",
        version=textsom.__version__,
        description="Search, select and profile the rows of one collection or study. Requests "
        "need the header `Authorization: Bearer TOKEN`, unless the server runs with `--no-token`.",
        dependencies=[Depends(_collect_request_notes)],
        docs_url=None,
        redoc_url=None,
        # Otherwise OpenTelemetry variables set for other services would export users' queries.
        telemetry={"auto_configure": False},
        responses={"4XX": {"model": ErrorSchema, "description": "The request is invalid."}},
    )
    app.state.provider = SourceProvider(directory, synonyms)
    for module in (
        searches,
        documents,
        selections,
        tabulation,
        tables,
        maps,
        topics,
        words,
        overview,
        codebooks,
        classifiers,
    ):
        app.include_router(module.router, prefix="/api")
    # The Windows registry may map .js to text/plain, which browsers refuse to execute.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=_PAGE_DIRECTORY, html=True))
    app.add_exception_handler(TextsomError, _handle_error)
    app.add_exception_handler(RequestValidationError, _handle_error)
    app.add_exception_handler(413, _handle_error)
    # Access control checks Content-Length; this middleware limits bodies without that header.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    public_paths = ["/", *(f"/{path.name}" for path in _PAGE_DIRECTORY.iterdir())]
    app.add_middleware(AccessControlMiddleware, hosts=hosts, token=token, public_paths=public_paths)
    return app


async def _collect_request_notes() -> AsyncIterator[None]:
    """Keep a request's notes, which quote users' data, for its response and out of the log."""
    with collect_notes():
        yield


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error_details = (
            f"{'.'.join(map(str, e['loc']))[:80]}: {e['msg']}" for e in error.errors()[:3]
        )
        status, detail = 422, f"The request does not match the schema. {'; '.join(error_details)}."
    elif isinstance(error, StaleSelectionError):
        status, detail = 409, str(error)
    elif isinstance(error, TextsomError):
        status, detail = 400 if isinstance(error, InputError) else 503, str(error)
    else:
        status, detail = 413, BODY_TOO_LARGE_MESSAGE
    body = ErrorSchema(detail=detail.encode(errors="replace").decode()).model_dump_json()
    return Response(body, status, media_type="application/json")
