"""Posting alerts to a webhook. Each is sent until the webhook accepts it, or refuses it for good."""

import json
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from sqlalchemy import select

from reflexion.core.ambient import warn
from reflexion.core.errors import InputError
from reflexion.monitoring.bodies import Body, body_for
from reflexion.store import Store
from reflexion.store.tables import alerts

_TIMEOUT = 10
_MAY_PASS = (408, 429)
# Discord's firewall refuses urllib's own User-Agent.
_HEADERS = {"Content-Type": "application/json", "User-Agent": "reflexion"}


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
    """Post the unsent alerts, oldest first. Stop at a fault that may pass, and leave the rest for the next call."""
    with store.reading() as connection:
        unsent = connection.execute(select(alerts).filter_by(sent=False).order_by(alerts.c.raised_at)).all()
    for alert in unsent:
        fields = {"kind": alert.kind, "subject": alert.subject, "raised_at": alert.raised_at}
        if not _post(url, body_for(url, alert.message, fields)):
            return
        with store.writing() as connection:
            connection.execute(alerts.update().filter_by(kind=alert.kind, subject=alert.subject), {"sent": True})


def _post(url: str, body: Body) -> bool:
    """Post `body`, and return whether that settled it: it was accepted, or refused for good.

    The address is often a secret. So no warning has it, nor the server's own words, which may repeat it.
    """
    request = urllib.request.Request(url, json.dumps(body).encode(), _HEADERS)
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT).close()
    except HTTPError as error:
        error.close()
        if 400 <= error.code < 500 and error.code not in _MAY_PASS:
            warn(f"the webhook refused an alert (status {error.code}), so it is given up; check the webhook's address")
            return True
        cause = f"status {error.code}"
    except OSError as error:
        cause = str(getattr(error, "reason", error))
    except HTTPException:
        cause = "its answer cannot be read"
    else:
        return True
    warn(f"the webhook did not take an alert ({cause}); it will be sent again")
    return False
