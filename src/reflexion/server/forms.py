"""What keeps a form from counting twice, or from acting on something that has changed since its page was made."""

import hashlib
import threading
from collections.abc import Callable

from fastapi.responses import RedirectResponse

from reflexion.core.errors import Conflict
from reflexion.journal import RunSummary
from reflexion.memory import StoredLesson
from reflexion.server.caller import Caller

_REMEMBERED = 1000
_one_at_a_time = threading.Lock()
_done: dict[bytes, str] = {}


def once(caller: Caller, stamp: str, fields: object, action: Callable[[], str]) -> RedirectResponse:
    """Do `action`, and go to the address that it gives. The same form with the same `stamp` only goes there again."""
    key = hashlib.sha256(ascii((caller, stamp, fields)).encode()).digest()
    with _one_at_a_time:
        if not stamp or key not in _done:
            _done[key] = action()
        address = _done[key]
        if len(_done) > _REMEMBERED:
            del _done[next(iter(_done))]
    return RedirectResponse(address, 303)


def state_of(subject: RunSummary | StoredLesson) -> str:
    if isinstance(subject, RunSummary):
        return f"{subject.status} {subject.attempts} {subject.seconds}"
    return f"{subject.status} {subject.version}"


def require_unchanged(subject: RunSummary | StoredLesson, seen: str, typed: str = "") -> None:
    if seen and seen != state_of(subject):
        kept = ""
        if typed.strip():
            kept = f". You wrote: {typed.rstrip('.')}"
        raise Conflict(f"this has changed since you opened the page, so nothing was saved; look at it again{kept}")
