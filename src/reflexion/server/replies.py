"""Responses: JSON for programs, and pages for people."""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any
from urllib.parse import urlencode, urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from reflexion.core.text import as_text, clip, encodable, harmless, plain, plural, shorten
from reflexion.figures.intervals import wilson
from reflexion.monitoring.answer import percent
from reflexion.server.forms import state_of

_OPENAI_CODES = {401: "invalid_api_key", 404: "not_found", 413: "request_too_large", 429: "rate_limit_exceeded"}
_FOR_PROGRAMS = ("/api/", "/metrics", "/openapi.json", "/healthz")


def data(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Return `value` as a JSON response."""
    return Response(json.dumps(plain(value)), status, headers, "application/json")


def paged(request: Request, found: Sequence[Any], offset: int, limit: int) -> Response:
    """Return the first `limit` items of `found` as JSON. If there are more, the `Link` header leads to them."""
    more = {}
    if len(found) > limit:
        more = {"Link": f'<{link(request, offset=offset + limit)}>; rel="next"'}
    return data(found[:limit], headers=more)


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    """Render `template` as an HTML response."""
    caller = getattr(request.state, "caller", None)
    text = _PAGES.get_template(f"{template}.html").render(request=request, caller=caller, **values)
    return Response(encodable(harmless(text)), status, media_type="text/html")


def refusal(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """Return an error response: JSON for the API, and otherwise the error page or the sign-in page."""
    if request.scope["path"].startswith("/v1/"):
        status = 400 if status == 422 else status
        return data(openai_error(status, message), status, headers)
    if request.scope["path"].startswith(_FOR_PROGRAMS):
        return data({"detail": message}, status, headers)
    referer = urlsplit(request.headers.get("referer", ""))
    came_from = f"{referer.path}?{referer.query}".rstrip("?")
    back = ""
    if request.method == "POST" and is_own_page(came_from):
        back = came_from
    if status != 401:
        response = page(request, "error", status, message=message, back=back)
    elif back:
        unsaved = "You were signed out, so that was not saved. Sign in and send it again; what you typed is kept."
        response = page(request, "login", status, wrong=unsaved, then=back)
    else:
        response = page(request, "login", status, wrong=False, then=link(request).rstrip("?"))
    response.headers.update(headers or {})
    return response


def is_own_page(address: str) -> bool:
    """Whether `address` is a path on this server, with or without a query, to which it is safe to send a browser."""
    return bool(re.fullmatch(r"(/|(/(?!login|tokens)\w+){1,2})(\?[\w%&=+.*~-]*)?", address, re.ASCII))


def openai_error(status: int, message: str) -> dict[str, Any]:
    """Return the body of an error in the shape that OpenAI's clients read."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": _OPENAI_CODES.get(status)}}


def link(request: Request, **changes: object) -> str:
    """Return the request's address with `changes` made to its query. Empty parameters are dropped."""
    changes = {"retired": None} | changes  # it reports what a form did, once
    query = {name: value for name, value in {**request.query_params, **changes}.items() if value}
    return f"{request.scope['path']}?{urlencode(query, errors='replace')}"


def _when(at: float) -> Markup:
    moment = datetime.fromtimestamp(at, UTC)
    return Markup('<time datetime="{}">{} UTC</time>').format(moment.isoformat("T", "seconds"), f"{moment:%F %H:%M}")


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    if seconds >= 120:
        return f"{seconds / 60:,.1f} min"
    return f"{seconds:,.1f} s"


def compact(value: float) -> str:
    """Format `value` with a suffix, as in "1.5k"."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def money(dollars: float) -> str:
    if dollars >= 1:
        return f"${dollars:,.2f}"
    if 0 < dollars < 0.001:
        return f"${dollars:.6f}"
    return f"${dollars:.4f}"


def _interval(hits: float, total: float) -> str:
    low, high = wilson(round(hits), round(total))
    return f"{percent(low)} to {percent(high)}"


_PAGES = Environment(
    loader=PackageLoader("reflexion.server"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_PAGES.globals.update(
    link=link, interval=_interval, plural=plural, state_of=state_of, stamp=lambda: secrets.token_hex(8)
)
_PAGES.filters.update(when=_when, duration=duration, money=money, shorten=shorten, clip=clip, text=as_text)
_PAGES.filters.update(number="{:,.0f}".format, percent=percent, folder=lambda path: PurePath(path).name)
_PAGES.filters.update(compact=compact)
_PAGES.tests.update(owned_by=lambda user, caller: caller.owns(user))
