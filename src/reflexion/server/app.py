"""The FastAPI application: its routes, its error responses, and its periodic chores."""

import asyncio
import logging
import mimetypes
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from reflexion.background import checkpoints
from reflexion.core.errors import Conflict, InputError, NotFound, ReflexionError, describe
from reflexion.core.text import shorten
from reflexion.core.threads import call
from reflexion.monitoring import alerts, webhook
from reflexion.server import api, pages
from reflexion.server.caller import Forbidden
from reflexion.server.guard import AccessGuard
from reflexion.server.replies import refusal
from reflexion.server.service import Service

CHORES_EVERY = 15.0  # seconds
_log = logging.getLogger("reflexion")
_STATUSES = {NotFound: 404, Conflict: 409, Forbidden: 403, InputError: 400}


def create(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        chores = asyncio.create_task(_repeat_chores(service))
        with ExitStack() as working:
            for queue in service.queues.values():
                working.enter_context(queue)
            service.gateway.start()
            yield
            await service.gateway.stop()
        chores.cancel()

    # FastAPI's own pages for the API load their scripts from elsewhere.
    app = FastAPI(
        title="reflexion", version=version("reflexion-loop"), lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.state.service = service
    app.state.stopping = False
    for router in api.ROUTERS:
        app.include_router(router, dependencies=[Security(HTTPBearer(auto_error=False))])  # for OpenAPI alone
    for router in pages.ROUTERS:
        app.include_router(router, include_in_schema=False)
    if sys.platform == "win32":  # its registry may call these plain text, which a browser then refuses to use
        mimetypes.add_type("text/javascript", ".js")
        mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (ReflexionError, Forbidden, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(AccessGuard, service.store, service.known_tokens, service.settings.hosts, service.settings.rate)
    return app


def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc'][:3]))}: {fault['msg']}" for fault in error.errors()[:5])
        return refusal(request, 422, shorten("; ".join(faults), 1000))
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None)
    if status:
        return refusal(request, status, str(error))
    _log.warning("%s", describe(error))  # logged and not sent, because it may reveal where the store is
    return refusal(request, 503, "the store or a model cannot be used; the server's log says why")


async def _repeat_chores(service: Service) -> None:
    while True:
        try:
            await call(_do_chores, service)
        except Exception as error:
            _log.warning("alerts and retention wait for the store: %s", describe(error))
        await asyncio.sleep(CHORES_EVERY)


def _do_chores(service: Service) -> None:
    """Reread the tokens, expire old checkpoints, prune old runs, update the alerts, and send the new ones."""
    service.known_tokens.refresh()
    checkpoints.expire(service.journal)
    if service.settings.keep_days:
        service.journal.prune(service.settings.keep_days)
    alerts.update(service.store)
    if service.settings.webhook:
        webhook.send_new(service.store, service.settings.webhook)
