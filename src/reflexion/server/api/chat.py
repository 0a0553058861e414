"""The gateway's routes, which follow OpenAI's API."""

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from reflexion.background import end_users
from reflexion.core import events
from reflexion.core.errors import Unavailable
from reflexion.core.values import Task
from reflexion.server.api.bodies import EndUserFeedback
from reflexion.server.gateway.chat_job import ChatJob
from reflexion.server.gateway.client import Client
from reflexion.server.gateway.requests import ChatRequest
from reflexion.server.replies import data
from reflexion.server.routing import TheCaller, TheirRuns, TheService

router = APIRouter(prefix="/v1", tags=["gateway"])
_RECORD_SECONDS = 30  # to wait for a run that is still being checked


class _Served(Response):
    """A response that the run itself writes to the client."""

    def __init__(self, job: ChatJob, request: ChatRequest, task: Task) -> None:
        super().__init__()
        self._job = job
        self._request = request
        self._task = task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._job.serve(self._request, self._task, Client(receive, send))


@router.post("/chat/completions")
async def chat(request: Request, service: TheService, caller: TheCaller) -> Response:
    """Answer a chat request in OpenAI's form, with a job's name as the model. The reply's `id` is the run's."""
    asked = ChatRequest.read(await request.body())
    job = service.gateway.job_for(asked.body.get("model"))
    return _Served(job, asked, job.task_of(asked, caller.acting_for(asked.body.get("user"))))


@router.get("/models")
async def models(service: TheService) -> Response:
    """List the jobs that answer chat requests."""
    listed = [{"id": name, "object": "model", "created": 0, "owned_by": "reflexion"} for name in service.gateway.jobs]
    return data({"object": "list", "data": listed})


@router.post("/feedback")
def feedback(body: EndUserFeedback, service: TheService, runs: TheirRuns) -> Response:
    """Take an end user's grade, comment or corrected answer, and say what was learned. The model is not asked again."""
    heard = end_users.heard(body.passed, body.comment or "", body.correction or "")
    if not service.gateway.journal.wait_for(body.id, _RECORD_SECONDS):
        raise Unavailable("a run that got feedback is not recorded yet")
    news = runs.hear(body.id, heard)
    return data(
        {
            "id": body.id,
            "object": "feedback",
            "repeated": not news,
            "example_id": next((event.example_id for event in news if isinstance(event, events.Kept)), None),
            "learned": [
                {"id": event.lesson.id, "text": event.lesson.text}
                for event in news
                if isinstance(event, events.Learned)
            ],
            "not_learned": [event.reason for event in news if isinstance(event, events.NotLearned)],
        }
    )
