"""Posting alerts to a webhook. Each is sent once, or repeatedly until the webhook accepts it."""

import json
import urllib.request
from http.client import HTTPException
from urllib.parse import urlsplit

from sqlalchemy import select

from reflexion.core.ambient import warn
from reflexion.core.errors import InputError
from reflexion.store import Store
from reflexion.store.tables import alerts

_TIMEOUT = 10


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        """Refuse the redirect, so that alerts go only to the address that the owner chose."""


def require_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        usable = False
    if not usable or not url.isascii() or " " in url or not url.isprintable():
        raise InputError("the webhook must be an http:// or https:// address, without a user name or spaces")


def send_new(store: Store, url: str) -> None:
    with store.reading() as connection:
        unsent = connection.execute(select(alerts).filter_by(sent=False).order_by(alerts.c.raised_at)).all()
    for alert in unsent:
        body = {"text": alert.message, "kind": alert.kind, "subject": alert.subject, "raised_at": alert.raised_at}
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT).close()
        except (OSError, HTTPException) as error:  # the address is often a secret, and stays out of the message
            warn(f"the webhook did not take an alert ({getattr(error, 'reason', error)}); it will be sent again")
            return
        with store.writing() as connection:
            connection.execute(alerts.update().filter_by(kind=alert.kind, subject=alert.subject), {"sent": True})
