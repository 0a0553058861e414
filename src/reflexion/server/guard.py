"""The checks that every request passes before routing. A route needs a token or a session unless `_OPEN` lists it."""

import math
import re
import time
from collections.abc import Sequence

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reflexion.core.errors import StoreError
from reflexion.core.limits import CHAT_REQUEST_BYTES, REQUEST_BYTES, TooDeep, require_shallow_text
from reflexion.server import tokens
from reflexion.server.caller import Caller
from reflexion.server.gateway.outages import Impatient
from reflexion.server.replies import refusal
from reflexion.store import Store

COOKIE = "reflexion_session"
_OPEN = re.compile(r"/login|/healthz|/static/\w+\.\w+")
_CHAT = "/v1/chat/completions"
_WITHOUT_A_STORE = (_CHAT, "/v1/models")
_IDENTIFY_SECONDS = 2.0
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class AccessGuard:
    """Middleware that checks each request's host, caller, rate, origin and size, and adds security headers."""

    def __init__(
        self, app: ASGIApp, store: Store, known_tokens: tokens.KnownTokens, hosts: Sequence[str], rate: int
    ) -> None:
        self._app = app
        self._store = store
        self._known_tokens = known_tokens
        self._impatient = Impatient(_IDENTIFY_SECONDS)
        self._hosts = {*_LOOPBACK, *(_without_port(host) for host in hosts)}
        self._callers = _Limiter(rate)
        self._strangers = _Limiter(rate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        try:
            await self._admit(request)
            body = [await _body(request)]
        except HTTPException as error:
            response = refusal(request, error.status_code, error.detail, error.headers)
            return await response(scope, receive, send_with_headers)
        except ClientDisconnect:
            return None

        async def receive_again() -> Message:
            if body:
                return {"type": "http.request", "body": body.pop()}
            return await receive()

        return await self._app(scope, receive_again, send_with_headers)

    async def _admit(self, request: Request) -> None:
        """Set `request.state.caller`, or raise `HTTPException` if the request must be refused."""
        host = request.headers.get("host", "").lower()
        if _without_port(host) not in self._hosts:
            raise HTTPException(400, "this server does not go by that name; its owner can add it with --allow-host")
        try:
            caller = request.state.caller = await self._identify(request)
        except StoreError:
            raise HTTPException(503, "the store cannot be reached; try again later") from None
        if caller and caller.admin and request.scope["path"].startswith("/v1/"):
            pass  # one token stands for all of a product's users, so their rate is the product's to limit
        elif caller:
            self._callers.take(caller.user or f"\n{caller.token_id}")
        else:
            self._strangers.take(request.client.host if request.client else "")
        if not caller and not _OPEN.fullmatch(request.scope["path"]):
            message = "sign in, or send a token as Authorization: Bearer; reflexion token create makes one"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if request.method not in ("GET", "HEAD") and "authorization" not in request.headers:
            # Against cross-site requests: browsers send an Origin with each such request, and no page can forge it.
            origin = request.headers.get("origin", "").lower()
            if origin.partition("://")[2] != host and (origin or caller):
                raise HTTPException(403, "that request did not come from this server's pages; a program needs a token")

    async def _identify(self, request: Request) -> Caller | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if request.scope["path"] not in _WITHOUT_A_STORE or scheme.lower() != "bearer":
            return await run_in_threadpool(identify, self._store, request)
        try:
            return await self._impatient.ask(self._known_tokens.look_up, secret)
        except StoreError:
            caller = self._known_tokens.recall(secret)
            if not caller:
                raise
            return caller


def identify(store: Store, request: Request) -> Caller | None:
    """Return the caller that the request's token or session cookie belongs to, or None.

    If there is an Authorization header, the cookie is ignored. Otherwise a made-up header would get a cookie past the
    origin check.
    """
    if "authorization" in request.headers:
        scheme, _, secret = request.headers["authorization"].partition(" ")
        if scheme.lower() == "bearer":
            return tokens.identify(store, secret, "token")
        return None
    if COOKIE in request.cookies:
        return tokens.identify(store, request.cookies[COOKIE], "session")
    return None


class _Limiter:
    """A rate limiter. Each key may make a burst of `rate` requests, and then `rate` a minute."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._gap = 60 / rate
        self._paid_until: dict[str, float] = {}

    def take(self, key: str) -> None:
        """Count one request for `key`, or raise a 429 error if it is over the limit."""
        now = time.monotonic()
        if len(self._paid_until) > 10_000:
            self._paid_until = dict(sorted(self._paid_until.items(), key=lambda item: item[1])[5_000:])
        until = max(self._paid_until.get(key, now), now) + self._gap
        wait = until - now - 60
        if wait > 1e-6:
            message = f"the limit is {self._rate:,} requests a minute; try again in {math.ceil(wait)} s"
            raise HTTPException(429, message, {"Retry-After": str(math.ceil(wait))})
        self._paid_until[key] = until


async def _body(request: Request) -> bytes:
    """Read the request's body, and refuse one that is too large or nested too deeply."""
    limit = CHAT_REQUEST_BYTES if request.scope["path"] == _CHAT else REQUEST_BYTES
    too_large = HTTPException(413, f"a request may have {limit:,} bytes; send less")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    try:
        require_shallow_text(bytes(body), "the request")
    except TooDeep as error:
        raise HTTPException(400, str(error)) from None
    return bytes(body)


def _without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host.lower())
