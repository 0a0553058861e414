"""The pages of runs, the review queue, and their forms."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from reflexion.background import end_users, review
from reflexion.core.events import Heard
from reflexion.core.result import result_of
from reflexion.core.values import Task, Verdict
from reflexion.server import forms
from reflexion.server.pages.proposals import seal_of
from reflexion.server.pages.story import chapters
from reflexion.server.replies import page
from reflexion.server.routing import (
    Back,
    Text,
    TheirExamples,
    TheirLessons,
    TheirRuns,
    TheService,
    User,
    WithRunStatus,
    Words,
)

router = APIRouter()
_TO_REVIEW = 10  # of each kind at a time
_REJECTED = 3  # the users of a chat may reject thousands, and what they teach comes as proposals


@router.get("/runs")
def list_runs(
    request: Request,
    service: TheService,
    runs: TheirRuns,
    q: Words = "",
    status: WithRunStatus = None,
    user: User = None,
    before: str = "",
) -> Response:
    return page(request, "runs", found=runs.page(user, status, q, before), jobs=list(service.jobs))


@router.post("/runs")
def start(runs: TheirRuns, task: Text = "", job: Text = "", user: Text = "", stamp: Text = "") -> Response:
    def submit() -> str:
        return f"/runs/{runs.submit(job or None, Task(task, user=user or None))}"

    return forms.once(runs.caller, stamp, (task, job, user), submit)


@router.get("/runs/{run_id}")
def show(request: Request, run_id: str, service: TheService, runs: TheirRuns) -> Response:
    run, history = runs.with_events(run_id)
    story: dict[str, Any] = {"result": result_of(history), "chapters": chapters(history), "inner": runs.within(run_id)}
    story["heard"] = [event for event in history if isinstance(event, Heard)]
    shown = [one for chapter in story["chapters"] for one in (*chapter.brief.lessons, *chapter.brief.examples)]
    story["playbook"] = service.playbook_with(shown, run.job)
    story["had_other_memory"] = any(not one.id for one in shown)
    kept = review.kept(service.journal, [run_id]).get(run_id)
    return page(request, "run", 200, run=run, kept=kept, service=service, events=len(history), **story)


@router.post("/runs/{run_id}/feedback")
def feedback(
    run_id: str,
    runs: TheirRuns,
    passed: Annotated[bool, Form()],
    comment: Text = "",
    attempt: Annotated[int | None, Form()] = None,
    job: Text = "",
    to_review: Back = False,
    stamp: Text = "",
    seen: Text = "",
) -> Response:
    def give() -> str:
        forms.require_unchanged(runs.get(run_id), seen, comment)
        goes_on = runs.feedback(run_id, Verdict(passed, feedback=comment.strip()), attempt, job)
        if to_review and (passed or not goes_on):
            return "/review"
        return f"/runs/{run_id}"

    return forms.once(runs.caller, stamp, (run_id, passed, comment, attempt, job), give)


@router.post("/runs/{run_id}/rate")
def rate(
    run_id: str,
    runs: TheirRuns,
    passed: Annotated[bool, Form()],
    comment: Text = "",
    correction: Text = "",
    to_review: Back = False,
) -> Response:
    """Give a chat's reply the feedback that its user could. The same feedback twice changes nothing."""
    runs.hear(run_id, end_users.heard(passed, comment, correction))
    return RedirectResponse("/review" if to_review else f"/runs/{run_id}", 303)


@router.post("/runs/{run_id}/dismiss")
def dismiss(run_id: str, runs: TheirRuns, to_review: Back = False, stamp: Text = "", seen: Text = "") -> Response:
    def give_up() -> str:
        forms.require_unchanged(runs.get(run_id), seen)
        runs.dismiss(run_id)
        if to_review:
            return "/review"
        return f"/runs/{run_id}"

    return forms.once(runs.caller, stamp, ("dismiss", run_id), give_up)


@router.get("/review")
def review_queue(
    request: Request,
    service: TheService,
    runs: TheirRuns,
    lessons: TheirLessons,
    examples: TheirExamples,
    approved: Literal["lessons", "examples"] | None = None,
) -> Response:
    ungraded = review.ungraded(service.journal, runs.caller.user, _TO_REVIEW + 1)
    failed = review.failed(service.journal, runs.caller.user, _TO_REVIEW + 1, rejected=False)
    rejected = review.failed(service.journal, runs.caller.user, _REJECTED, rejected=True)
    run_ids = [run.run_id for run in (*ungraded, *failed, *rejected)]
    kept = review.kept(service.journal, run_ids)
    pending = [one for one in lessons.page(None, "pending", "", 0, 5 * _TO_REVIEW) if runs.caller.owns(one.user)]
    histories = {run_id: service.journal.events(run_id) for run_id in run_ids}
    results = {run_id: result_of(history) for run_id, history in histories.items()}
    queue: dict[str, Any] = {"ungraded": ungraded, "failed": failed, "rejected": rejected}
    waiting = examples.page(None, "pending", "", 0, 5 * _TO_REVIEW)
    queue["examples"] = [example for example in waiting if runs.caller.owns(example.user)]
    proposed = service.lessons.proposals.groups() if runs.caller.admin else []
    in_a_group = {member.id for group in proposed for member in group.members}
    queue["pending"] = [lesson for lesson in pending if lesson.id not in in_a_group]
    queue["examples"] = [example for example in queue["examples"] if example.id not in in_a_group]
    queue |= {"proposed": proposed, "seal_of": seal_of, "approved": approved}
    queue["corrections"] = {
        run_id: [event.correction for event in history if isinstance(event, Heard) and event.correction]
        for run_id, history in histories.items()
    }
    return page(request, "review", 200, kept=kept, service=service, results=results, most=_TO_REVIEW, **queue)
