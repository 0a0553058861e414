"""The routes under `/api/runs`, and those for agents that run outside the server."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from reflexion.core.budget import Usage
from reflexion.core.errors import NotFound
from reflexion.core.events import Event, Started
from reflexion.core.result import Result, result_of
from reflexion.core.values import Verdict
from reflexion.journal import RunSummary, codec, exports
from reflexion.journal.journal import events_from
from reflexion.parsing.records.writing import csv_lines, json_lines
from reflexion.server.api import bodies
from reflexion.server.guard import identify
from reflexion.server.replies import data, link
from reflexion.server.routing import Limit, TheirRuns, TheService, User, WithRunStatus, Words
from reflexion.server.runs import CallersRuns

router = APIRouter(prefix="/api", tags=["runs"])
_POLL = 0.25  # seconds between looks for new events
_PING = 15  # seconds between the comments that keep a stream open


@router.get("/jobs", response_model=list[str])
def list_jobs(service: TheService) -> Response:
    """The names of the jobs that the owner has set up."""
    return data(list(service.jobs))


@router.post("/runs", status_code=202, response_model=bodies.Queued, responses={200: {"model": bodies.Run}})
async def start_run(body: bodies.NewRun, runs: TheirRuns) -> Response:
    """Start a run of a job. It survives a restart of the server."""
    task = body.as_task(body.target)
    if body.wait == "no":
        run_id = await run_in_threadpool(runs.submit, body.job, task)
        return data({"run_id": run_id}, 202, {"Location": f"/api/runs/{run_id}"})
    result = await runs.run(body.job, task, answer_first=body.wait == "answer")
    return data(_run_body(await run_in_threadpool(runs.get, result.run_id), result))


@router.get("/runs", response_model=list[RunSummary])
def list_runs(
    request: Request,
    runs: TheirRuns,
    q: Words = "",
    status: WithRunStatus = None,
    user: User = None,
    before: str = "",
    limit: Limit = 50,
) -> Response:
    """List runs, newest first. The `Link` header leads to the next page, even from an empty page of a search."""
    found = runs.page(user, status, q, before, limit)
    headers = {}
    if found.older:
        headers["Link"] = f'<{link(request, before=found.older)}>; rel="next"'
    return data(found.runs, headers=headers)


@router.get("/runs/{run_id}", response_model=bodies.Run)
def read_run(run_id: str, runs: TheirRuns) -> Response:
    """The run so far. It is read from the journal, so it is redacted."""
    run, history = runs.with_events(run_id)
    return data(_run_body(run, result_of(history)))


@router.get("/runs/{run_id}/events", response_class=StreamingResponse)
def follow_run(
    request: Request, run_id: str, runs: TheirRuns, last_event_id: Annotated[int, Header(ge=-1)] = -1
) -> Response:
    """Stream the run's redacted events, from the start or after `Last-Event-ID`, until it stops running.

    They are sent as server-sent events.
    """
    runs.get(run_id)
    return StreamingResponse(_stream(request, runs, run_id, last_event_id + 1), media_type="text/event-stream")


@router.post("/runs/{run_id}/feedback", status_code=202, response_model=bodies.Heard)
def give_feedback(run_id: str, body: bodies.Feedback, runs: TheirRuns) -> Response:
    """Give a person's verdict on the output. With `passed: false` the run tries again, with the comment as a hint."""
    resumed = runs.feedback(run_id, Verdict(body.passed, body.score, body.comment), body.attempt, body.job)
    return data({"run_id": run_id, "resumed": resumed}, 202)


@router.post("/runs/{run_id}/dismiss", status_code=204)
def dismiss_run(run_id: str, runs: TheirRuns) -> None:
    """Take a run out of the queues, and erase its checkpoint."""
    runs.dismiss(run_id)


@router.post("/recall", response_model=bodies.NextAttempt)
async def recall(body: bodies.Recall, runs: TheirRuns) -> Response:
    """Start a run for an agent of your own, and get the lessons for its first attempt."""
    return data((await runs.start_outside(body.as_task(), body.instructions)).to_dict())


@router.post("/runs/{run_id}/attempts", response_model=bodies.NextAttempt)
async def report_attempt(run_id: str, body: bodies.Report, runs: TheirRuns) -> Response:
    """Report your agent's attempt. After a failure you get a reflection, and at the end what was learned."""
    verdict = Verdict(body.passed, body.score, body.feedback)
    usage = body.usage and Usage(**body.usage.model_dump())
    turn = await runs.report(run_id, body.output, verdict, final=body.final, reflection=body.reflection, usage=usage)
    return data(turn.to_dict())


@router.get("/export", response_class=StreamingResponse)
def export_runs(
    runs: TheirRuns, form: Annotated[exports.Format, Query(alias="format")] = "events", user: User = None
) -> Response:
    """Runs as `reflexion runs export` writes them, but newest first."""
    if form == "csv":
        lines = csv_lines
        kind = "text/csv"
        suffix = "csv"
    else:
        lines = json_lines
        kind = "application/jsonl"
        suffix = "jsonl"
    name = {"Content-Disposition": f'attachment; filename="runs-{form}.{suffix}"'}
    return StreamingResponse(lines(runs.export(user, form)), media_type=kind, headers=name)


def _run_body(summary: RunSummary, result: Result) -> dict[str, Any]:
    return result.to_dict() | {"status": summary.status, "task": result.task, "started_at": summary.started_at}


async def _stream(request: Request, runs: CallersRuns, run_id: str, position: int) -> AsyncIterator[str]:
    """Yield the run's events from `position` on as server-sent events, with a ping now and then."""
    started: Started | None = None

    def look() -> tuple[bool, list[Event]]:
        """Return whether the run is still going, and its new events."""
        nonlocal started
        if not identify(runs.service.store, request):  # the token was revoked meanwhile
            return False, []
        try:
            if started:
                return runs.get(run_id).status == "running", events_from(runs.service.store, started, position)
            run, history = runs.with_events(run_id)
        except NotFound:
            return False, []
        assert isinstance(history[0], Started)
        started = history[0]
        return run.status == "running", history[position:]

    running = True
    pinged_at = time.monotonic()
    while running and not request.app.state.stopping:
        running, new_events = await run_in_threadpool(look)
        for event in new_events:
            yield f"id: {position}\ndata: {json.dumps(codec.as_json(event))}\n\n"
            position += 1
        if time.monotonic() - pinged_at > _PING:
            pinged_at = time.monotonic()
            yield ":\n\n"
        if running:
            await asyncio.sleep(_POLL)
