"""The routes under `/api/examples`."""

from fastapi import APIRouter, Request, Response

from reflexion.memory import StoredExample
from reflexion.server.replies import data, paged
from reflexion.server.routing import Limit, Offset, TheirExamples, User, WithLessonStatus, Words

router = APIRouter(prefix="/api/examples", tags=["examples"])


@router.get("", response_model=list[StoredExample])
def list_examples(
    request: Request,
    examples: TheirExamples,
    q: Words = "",
    status: WithLessonStatus = None,
    user: User = None,
    offset: Offset = 0,
    limit: Limit = 50,
) -> Response:
    """A user's examples and the shared ones, newest first. The `Link` header leads to the next page."""
    found = examples.page(user, status, q, offset, limit + 1)
    return paged(request, found, offset, limit)


@router.get("/{example_id}", response_model=StoredExample)
def read_example(example_id: str, examples: TheirExamples) -> Response:
    return data(examples.get(example_id))


@router.post("/{example_id}/approve", response_model=StoredExample)
def approve_example(example_id: str, examples: TheirExamples) -> Response:
    return data(examples.approve(example_id))


@router.post("/{example_id}/retire", response_model=StoredExample)
def retire_example(example_id: str, examples: TheirExamples) -> Response:
    return data(examples.retire(example_id))
