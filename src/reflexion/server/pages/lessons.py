"""The pages of lessons, and their forms."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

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
    return _show(lessons.add(text, task, user or None).id)


@router.get("/{lesson_id}")
def show(request: Request, lesson_id: str, lessons: TheirLessons) -> Response:
    history, outcomes = lessons.past(lesson := lessons.get(lesson_id))
    return page(request, "lesson", lesson=lesson, history=history, outcomes=outcomes[:20])


@router.post("/{lesson_id}/edit")
def edit(lesson_id: str, lessons: TheirLessons, text: Text = "") -> Response:
    return _show(lessons.edit(lesson_id, text).id)


@router.post("/{lesson_id}/vote")
def vote(lesson_id: str, lessons: TheirLessons, direction: Annotated[Literal["up", "down"], Form()]) -> Response:
    return _show(lessons.vote(lesson_id, direction).id)


@router.post("/{lesson_id}/approve")
def approve(lesson_id: str, lessons: TheirLessons, to_review: Back = False) -> Response:
    return _show(lessons.approve(lesson_id).id, to_review)


@router.post("/{lesson_id}/retire")
def retire(lesson_id: str, lessons: TheirLessons, reason: Text = "", to_review: Back = False) -> Response:
    return _show(lessons.retire(lesson_id, reason).id, to_review)


def _show(lesson_id: str, to_review: bool = False) -> Response:
    return RedirectResponse("/review" if to_review else f"/lessons/{lesson_id}", 303)
