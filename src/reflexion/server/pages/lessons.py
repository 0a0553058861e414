"""The pages of lessons, and their forms."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from reflexion.server import forms
from reflexion.server.lessons import CallersLessons
from reflexion.server.replies import page
from reflexion.server.routing import Back, Offset, Text, TheirLessons, User, WithLessonStatus, Words

router = APIRouter(prefix="/lessons")
_ON_A_PAGE = 50


@router.get("")
def list_lessons(
    request: Request,
    lessons: TheirLessons,
    q: Words = "",
    status: WithLessonStatus = None,
    user: User = None,
    offset: Offset = 0,
) -> Response:
    found = lessons.page(user, status, q, offset, _ON_A_PAGE + 1)
    return page(request, "lessons", lessons=found[:_ON_A_PAGE], older=found[_ON_A_PAGE:] and offset + _ON_A_PAGE)


@router.post("")
def add(lessons: TheirLessons, text: Text = "", task: Text = "", user: Text = "") -> Response:
    return RedirectResponse(f"/lessons/{lessons.add(text, task, user or None).id}", 303)


@router.get("/{lesson_id}")
def show(request: Request, lesson_id: str, lessons: TheirLessons) -> Response:
    lesson = lessons.get(lesson_id)
    history, outcomes = lessons.past(lesson)
    return page(request, "lesson", lesson=lesson, history=history, outcomes=outcomes[:20])


@router.post("/{lesson_id}/edit")
def edit(lesson_id: str, lessons: TheirLessons, text: Text = "", stamp: Text = "", seen: Text = "") -> Response:
    return _change(lessons, lesson_id, stamp, seen, "edit", text)


@router.post("/{lesson_id}/vote")
def vote(
    lesson_id: str, lessons: TheirLessons, direction: Annotated[Literal["up", "down"], Form()], stamp: Text = ""
) -> Response:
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
        forms.require_unchanged(lessons.get(lesson_id), seen, "".join(typed))
        getattr(lessons, action)(lesson_id, *typed)
        if to_review:
            return "/review"
        return f"/lessons/{lesson_id}"

    return forms.once(lessons.caller, stamp, (lesson_id, action, typed), make)
