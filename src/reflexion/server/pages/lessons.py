"""The pages of lessons, and their forms."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from reflexion.core.errors import Conflict
from reflexion.memory.project import NO_REPOSITORY
from reflexion.memory.sifting import ORDERS, Order, Sieve
from reflexion.server import forms, people
from reflexion.server.lessons import COUNTED, CallersLessons
from reflexion.server.replies import link, page
from reflexion.server.routing import Back, Offset, Text, TheirLessons, User, WithEffect, WithLessonStatus, Words

router = APIRouter(prefix="/lessons")
_ON_A_PAGE = 50
_NOTES = {
    "masked": "Something in it looked like a secret or a personal detail, and was masked.",
    "known": "This lesson was known already, so no second one was added.",
    "retired": "It was retired before, and stays retired until you restore it.",
    "stranger": "No run or token has this user's name. Names are case-sensitive, so check how it is spelled.",
}


@router.get("")
def list_lessons(
    request: Request,
    lessons: TheirLessons,
    q: Words = "",
    status: WithLessonStatus = None,
    user: User = None,
    effect: WithEffect = None,
    sort: Order = "newest",
    offset: Offset = 0,
    retired: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    found = lessons.sift(user, status, Sieve(q, effect, sort), offset, _ON_A_PAGE)
    seal = _seal_of(found.retirable)
    jobs = [name for name in lessons.service.jobs if lessons.service.kinds_of_job(name)]
    fixed: dict[str, Any] = {"orders": ORDERS, "counted": COUNTED, "no_repository": NO_REPOSITORY}
    return page(request, "lessons", found=found, seal=seal, retired=retired, jobs=jobs, **fixed)


@router.post("/retire")
def retire_many(
    request: Request,
    lessons: TheirLessons,
    q: Words = "",
    status: WithLessonStatus = None,
    user: User = None,
    effect: WithEffect = None,
    ids: Annotated[list[str] | None, Form(max_length=_ON_A_PAGE)] = None,
    matching: Text = "",
) -> Response:
    """Retire the ticked `ids`. With `matching`, retire all that match the filter, unless others match by now."""
    chosen: Sequence[str] = ids or ()
    if matching:
        chosen = lessons.sift(user, status, Sieve(q, effect), 0, 0).retirable
        if _seal_of(chosen) != matching:
            raise Conflict("other lessons match now than when you opened the page, so none was retired; look again")
    retired = lessons.retire_all(chosen, effect or "")
    query = link(request, retired=str(len(retired))).partition("?")[2]
    return RedirectResponse(f"/lessons?{query}", 303)


def _seal_of(ids: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(sorted(ids)).encode()).hexdigest()


@router.post("")
def add(lessons: TheirLessons, text: Text = "", task: Text = "", user: Text = "", job: Text = "") -> Response:
    lesson = lessons.add(text, task, user or None, job=job)
    applies = {
        "masked": lessons.service.lessons.storage.redact(text) != text,
        "known": lesson.count > 1,
        "retired": lesson.status == "retired",
        "stranger": not people.is_known(lessons.service.store, lesson.user),
    }
    query = urlencode([("note", name) for name in _NOTES if applies[name]])
    return RedirectResponse(f"/lessons/{lesson.id}?{query}".rstrip("?"), 303)


@router.get("/{lesson_id}")
def show(request: Request, lesson_id: str, lessons: TheirLessons) -> Response:
    lesson = lessons.get(lesson_id)
    history, outcomes = lessons.past(lesson)
    return page(
        request,
        "lesson",
        lesson=lesson,
        history=history,
        outcomes=outcomes[:20],
        notes=[text for name, text in _NOTES.items() if name in request.query_params.getlist("note")],
        own_vote=lessons.own_vote(lesson_id),
        names=people.names_of_admins(lessons.service.store, lessons.caller),
    )


@router.post("/{lesson_id}/edit")
def edit(lesson_id: str, lessons: TheirLessons, text: Text = "", stamp: Text = "", seen: Text = "") -> Response:
    return _change(lessons, lesson_id, stamp, seen, "edit", text)


@router.post("/{lesson_id}/vote")
def vote(
    lesson_id: str, lessons: TheirLessons, direction: Annotated[Literal["up", "down"], Form()], stamp: Text = ""
) -> Response:
    """Count a vote, unless the caller has one that way already. A vote the other way takes theirs back."""
    if lessons.own_vote(lesson_id) * (1 if direction == "up" else -1) > 0:
        return RedirectResponse(f"/lessons/{lesson_id}", 303)
    return _change(lessons, lesson_id, stamp, "", "vote", direction)


@router.post("/{lesson_id}/approve")
def approve(
    lesson_id: str, lessons: TheirLessons, to_review: Back = False, stamp: Text = "", seen: Text = ""
) -> Response:
    return _change(lessons, lesson_id, stamp, seen, "approve", to_review=to_review)


@router.post("/{lesson_id}/retire")
def retire(
    lesson_id: str, lessons: TheirLessons, reason: Text = "", to_review: Back = False, stamp: Text = "", seen: Text = ""
) -> Response:
    return _change(lessons, lesson_id, stamp, seen, "retire", reason, to_review=to_review)


def _change(
    lessons: CallersLessons, lesson_id: str, stamp: str, seen: str, action: str, *typed: str, to_review: bool = False
) -> Response:
    """Handle a form that changes a lesson: call the method of `lessons` named `action`, once, and redirect."""

    def make() -> str:
        forms.require_unchanged(lessons.changeable(lesson_id), seen, "".join(typed))
        getattr(lessons, action)(lesson_id, *typed)
        if to_review:
            return "/review"
        return f"/lessons/{lesson_id}"

    return forms.once(lessons.caller, stamp, (lesson_id, action, typed), make)
