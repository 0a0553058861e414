"""The forms by which an admin decides on what end users' feedback proposed."""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from reflexion.core.errors import Conflict
from reflexion.memory import StoredLesson
from reflexion.memory.proposals import Proposed, wording_of
from reflexion.server.routing import Text, TheCaller, TheService

router = APIRouter(prefix="/proposals")
_Ids = Annotated[list[Annotated[str, Field(pattern="^[0-9a-f]{12}$")]], Form(min_length=1, max_length=500)]


def seal_of(proposed: Proposed) -> str:
    """Return a digest of the text that the admin was shown. A user may edit their own lesson meanwhile."""
    return hashlib.sha256(wording_of(proposed).encode(errors="replace")).hexdigest()


@router.post("/approve")
def approve(service: TheService, caller: TheCaller, ids: _Ids, seen: Text) -> Response:
    caller.require_admin("approve a proposal for all")
    proposals = service.lessons.proposals
    shown = proposals.get(ids[0])
    if seal_of(shown) != seen:
        raise Conflict("this proposal has changed since you opened the page, so nothing was saved; look at it again")
    shared = proposals.share(shown, ids, caller.name)
    kind = "lesson" if isinstance(shared, StoredLesson) else "example"
    service.audit(caller, f"{kind} approved for all", shared.id)
    return RedirectResponse(f"/review?approved={kind}s", 303)


@router.post("/reject")
def reject(service: TheService, caller: TheCaller, ids: _Ids) -> Response:
    caller.require_admin("reject a proposal")
    service.lessons.proposals.reject(ids, caller.name)
    service.audit(caller, "proposal rejected", ids[0])
    return RedirectResponse("/review", 303)
