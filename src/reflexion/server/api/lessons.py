"""The routes under `/api/lessons`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from reflexion.memory import StoredLesson
from reflexion.server.api import bodies
from reflexion.server.replies import data, paged
from reflexion.server.routing import Limit, Offset, TheirLessons, User, WithLessonStatus, Words

router = APIRouter(prefix="/api/lessons", tags=["lessons"])


@router.get("", response_model=list[StoredLesson])
def list_lessons(
    request: Request,
    lessons: TheirLessons,
    q: Words = "",
    status: WithLessonStatus = None,
    user: User = None,
    offset: Offset = 0,
    limit: Limit = 50,
) -> Response:
    """A user's lessons and the shared ones, newest first. The `Link` header leads to the next page."""
    found = lessons.page(user, status, q, offset, limit + 1)
    return paged(request, found, offset, limit)


@router.get("/search", response_model=list[StoredLesson])
def search_lessons(
    lessons: TheirLessons, q: Annotated[str, Query(max_length=4000)], user: User = None, limit: Limit = 5
) -> Response:
    """The active lessons that are related to a task. Unlike `/api/recall`, this starts no run and measures nothing."""
    return data(lessons.search(q, user, limit))


@router.post("", status_code=201, response_model=StoredLesson)
def add_lesson(body: bodies.NewLesson, lessons: TheirLessons) -> Response:
    return data(lessons.add(body.text, body.task, body.user, body.tags), 201)


@router.get("/{lesson_id}", response_model=bodies.LessonWithPast)
def read_lesson(lesson_id: str, lessons: TheirLessons) -> Response:
    lesson = lessons.get(lesson_id)
    history, outcomes = lessons.past(lesson)
    return data(bodies.LessonWithPast(**vars(lesson), history=history, outcomes=outcomes))


@router.patch("/{lesson_id}", response_model=StoredLesson)
def edit_lesson(lesson_id: str, body: bodies.Edit, lessons: TheirLessons) -> Response:
    return data(lessons.edit(lesson_id, body.text))


@router.post("/{lesson_id}/vote", response_model=StoredLesson)
def vote_on_lesson(lesson_id: str, body: bodies.Vote, lessons: TheirLessons) -> Response:
    return data(lessons.vote(lesson_id, body.direction))


@router.post("/{lesson_id}/approve", response_model=StoredLesson)
def approve_lesson(lesson_id: str, lessons: TheirLessons) -> Response:
    return data(lessons.approve(lesson_id))


@router.post("/{lesson_id}/retire", response_model=StoredLesson)
def retire_lesson(lesson_id: str, lessons: TheirLessons, body: bodies.Retirement | None = None) -> Response:
    return data(lessons.retire(lesson_id, body.reason if body else ""))
