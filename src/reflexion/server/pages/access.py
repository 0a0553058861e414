"""Signing in and out, and the admin's page of tokens and changes."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from reflexion.core.clock import DAY
from reflexion.core.errors import InputError
from reflexion.server import audit, tokens
from reflexion.server.guard import COOKIE
from reflexion.server.replies import is_own_page, page
from reflexion.server.routing import Offset, Text, TheCaller, TheService
from reflexion.server.service import Service

router = APIRouter()
_ENTRIES = 100


@router.get("/login")
def follow_link(request: Request, service: TheService, code: str = "") -> Response:
    """Sign in with a one-time link's `code`, or else show the sign-in page."""
    if code:
        session = tokens.sign_in(service.store, code, "link")
        if session:
            return _signed_in(request, session, "/")
    if request.state.caller:
        return RedirectResponse("/", 303)
    return page(request, "login", 401 if code else 200, wrong=code and "That link is used up or out of date.")


@router.post("/login")
def sign_in(
    request: Request, service: TheService, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/"
) -> Response:
    session = tokens.sign_in(service.store, token, "token")
    if session:
        return _signed_in(request, session, then if is_own_page(then) else "/")
    return page(request, "login", 401, wrong="That token is unknown, expired or revoked.", then=then)


@router.post("/logout")
def sign_out(request: Request, service: TheService) -> Response:
    tokens.sign_out(service.store, request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/access")
def access(request: Request, service: TheService, caller: TheCaller, offset: Offset = 0) -> Response:
    caller.require_admin("see tokens and the audit log")
    return _access_page(request, service, offset)


@router.post("/tokens")
def create_token(
    request: Request,
    service: TheService,
    caller: TheCaller,
    user: Text = "",
    label: Text = "",
    admin: Annotated[bool, Form()] = False,
    days: Annotated[float | None, Form()] = None,
) -> Response:
    """Make a token and show it. There is no redirect, because the secret must not be in an address."""
    caller.require_admin("make a token")
    if admin == bool(user.strip()):
        raise InputError("a token is for one user or for an admin; give a name, or tick the box, but not both")
    secret = tokens.create(service.store, None if admin else user, label.strip(), days, by=caller)
    return _access_page(request, service, 0, secret)


def _access_page(request: Request, service: Service, offset: int, secret: str = "") -> Response:
    entries = audit.latest(service.store, _ENTRIES + 1, offset)
    older = None
    if len(entries) > _ENTRIES:
        older = offset + _ENTRIES
    listed = tokens.listing(service.store)
    labels = {token.id: token.label for token in listed if token.label}
    return page(request, "access", tokens=listed, labels=labels, entries=entries[:_ENTRIES], older=older, secret=secret)


@router.post("/tokens/{token_id}/revoke")
def revoke(token_id: str, service: TheService, caller: TheCaller) -> Response:
    caller.require_admin("revoke a token")
    tokens.revoke(service.store, token_id, caller)
    return RedirectResponse("/access", 303)


def _signed_in(request: Request, session: str, then: str) -> Response:
    """Return a redirect to `then` that sets the session cookie."""
    response = RedirectResponse(then, 303)
    secure = request.scope["scheme"] == "https"
    secure |= request.headers.get("origin", "").startswith("https:")  # behind a proxy that ends TLS
    response.set_cookie(COOKIE, session, tokens.SESSION_DAYS * DAY, httponly=True, samesite="lax", secure=secure)
    return response
