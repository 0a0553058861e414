"""Guards against a form that is submitted twice, or from a page that is out of date."""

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
    """Call `action`, and redirect to the address that it returns.

    If the same form is sent again with the same `stamp`, it is only redirected.
    """
    key = hashlib.sha256(ascii((caller, stamp, fields)).encode()).digest()
    with _one_at_a_time:
        if not stamp or key not in _done:
            _done[key] = action()
        address = _done[key]
        if len(_done) > _REMEMBERED:
            del _done[next(iter(_done))]
    return RedirectResponse(address, 303)


def state_of(subject: RunSummary | StoredLesson) -> str:
    """Return a text that changes when `subject` does. A form carries it, so that a stale page can be detected."""
    if isinstance(subject, RunSummary):
        return f"{subject.status} {subject.attempts} {subject.seconds}"
    return f"{subject.status} {subject.version}"


def require_unchanged(subject: RunSummary | StoredLesson, seen: str, typed: str = "") -> None:
    """Raise `Conflict` if `subject` is no longer in the state `seen`. The error repeats what the user `typed`."""
    if seen and seen != state_of(subject):
        kept = ""
        if typed.strip():
            kept = f". You wrote: {typed.rstrip('.')}"
        raise Conflict(f"this has changed since you opened the page, so nothing was saved; look at it again{kept}")
