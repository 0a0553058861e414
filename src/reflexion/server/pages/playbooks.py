"""The read-only page of the playbooks that the server's jobs use."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from reflexion.core.errors import NotFound
from reflexion.core.text import shorten
from reflexion.memory.playbook.contents import counted
from reflexion.server.replies import page
from reflexion.server.routing import Offset, TheCaller, TheService, Words

router = APIRouter()
_ON_A_PAGE = 50


@router.get("/playbooks")
def show(
    request: Request,
    service: TheService,
    caller: TheCaller,
    job: Annotated[str, Query(max_length=200)] = "",
    q: Words = "",
    offset: Offset = 0,
) -> Response:
    """Show the playbook of `job`, or else the first. Examples may hold anyone's tasks, so only an admin sees them."""
    playbooks = service.playbooks
    if job and job not in playbooks:
        raise NotFound(f'this server has no job "{shorten(job, 80)}" with a playbook')
    job = job or next(iter(playbooks), "")
    sections = playbooks[job].sections if job else []
    words = q.casefold().split()
    found = [
        {"section": section.title, "example": example, "is_shown": is_shown}
        for section in (sections if caller.admin else [])
        for is_shown, examples in ((True, section.examples), (False, section.unshown))
        for example in examples
        if all(word in f"{example.prompt} {example.answer}".casefold() for word in words)
    ]
    end = offset + _ON_A_PAGE
    return page(
        request,
        "playbooks",
        job=job,
        jobs=list(playbooks),
        sections=sections,
        size=counted(sections),
        examples=found[offset:end],
        older=found[end:] and end,
    )
