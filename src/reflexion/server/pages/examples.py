"""The pages of examples, and their forms."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from reflexion.server.replies import page
from reflexion.server.routing import Back, Offset, TheirExamples, User, WithLessonStatus, Words

router = APIRouter(prefix="/examples")
_ON_A_PAGE = 50


@router.get("")
def list_examples(
    request: Request,
    examples: TheirExamples,
    q: Words = "",
    status: WithLessonStatus = None,
    user: User = None,
    offset: Offset = 0,
) -> Response:
    found = examples.page(user, status, q, offset, _ON_A_PAGE + 1)
    return page(request, "examples", examples=found[:_ON_A_PAGE], older=found[_ON_A_PAGE:] and offset + _ON_A_PAGE)


@router.get("/{example_id}")
def show(request: Request, example_id: str, examples: TheirExamples) -> Response:
    return page(request, "example", example=examples.get(example_id))


# An example's text never changes under its id, so these need no guard against a page that is out of date.
@router.post("/{example_id}/approve")
def approve(example_id: str, examples: TheirExamples, to_review: Back = False) -> Response:
    examples.approve(example_id)
    return RedirectResponse("/review" if to_review else f"/examples/{example_id}", 303)


@router.post("/{example_id}/retire")
def retire(example_id: str, examples: TheirExamples, to_review: Back = False) -> Response:
    examples.retire(example_id)
    return RedirectResponse("/review" if to_review else f"/examples/{example_id}", 303)
