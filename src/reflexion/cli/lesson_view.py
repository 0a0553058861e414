"""Lessons as a terminal shows them."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from typer import confirm

from reflexion.cli.terminal import date, err, out, print_block, print_json, print_table, styled
from reflexion.core.errors import InputError
from reflexion.core.text import plain, plural, shorten

if TYPE_CHECKING:
    from reflexion.memory import Lessons, StoredExample, StoredLesson

_PREVIEW = 20  # lessons that are shown before a question


def print_lessons(lessons: Sequence[StoredLesson], as_json: bool) -> None:
    if as_json:
        print_json(plain(lessons))
    elif not lessons:
        err.print("No lessons.")
    else:
        rows = [
            (one.id, one.user or "-", one.status, f"{one.usefulness.shown_passed}/{one.usefulness.shown}", one.text)
            for one in lessons
        ]
        print_table(("lesson", "user", "status", "passed", "text"), rows)


def print_totals(shown: int, lessons: Sequence[StoredLesson]) -> None:
    """Say how many of `lessons` were listed, and how many have each effect."""
    from reflexion.memory.sifting import EFFECTS, effect_of

    counts = Counter(map(effect_of, lessons))
    effects = ", ".join(f"{counts[effect]:,} {effect}" for effect in EFFECTS)
    err.print(styled(f"Listed {shown:,} of {plural(len(lessons), 'lesson')}. By --effect: {effects}.", "dim"))


def confirm_retiring(lessons: Sequence[StoredLesson]) -> None:
    count = plural(len(lessons), "lesson")
    if not sys.stdin.isatty():
        raise InputError(f"this would retire {count}, and there is no terminal to ask at; add --yes")
    for lesson in lessons[:_PREVIEW]:
        err.print(styled(f"{lesson.id}  {shorten(lesson.text, 100)}"))
    if len(lessons) > _PREVIEW:
        err.print(f"and {len(lessons) - _PREVIEW:,} more")
    confirm(f"Retire {count}?", abort=True, err=True)


def print_examples(examples: Sequence[StoredExample], as_json: bool) -> None:
    if as_json:
        print_json(plain(examples))
    elif not examples:
        err.print("No examples.")
    else:
        rows = [
            (one.id, one.user or "-", one.status, shorten(one.prompt, 60), shorten(one.answer, 200)) for one in examples
        ]
        print_table(("example", "user", "status", "task", "answer"), rows)


def print_example(example: StoredExample, as_json: bool) -> None:
    if as_json:
        print_json(plain(example))
        return
    out.print(styled(f"Example {example.id} ({example.status})", "bold"))
    facts = {
        "task": example.prompt,
        "answer": example.answer,
        "user": example.user,
        "project": example.project,
        "work": example.title,
        "origin": example.run_id and f"run {example.run_id}, {date(example.created_at)}",
    }
    for label, value in facts.items():
        if value:
            print_block(out, label, "magenta" if label == "answer" else "dim", value)


def print_change(verb: str, lesson: StoredLesson, as_json: bool) -> None:
    if as_json:
        print_json(plain(lesson))
        return
    heading = f"{verb} {lesson.id}"
    if lesson.status != "active":
        heading += f" ({_status(lesson)})"
    out.print(styled(f"{heading}: {shorten(lesson.text, 200)}"))


def print_story(lessons: Lessons, lesson: StoredLesson) -> None:
    """Print where a lesson came from, how it has performed, and its history."""
    out.print(styled(f"Lesson {lesson.id}", "bold"))
    scope = {None: "runs without a user", "*": "everyone"}.get(lesson.user, lesson.user)
    likes = [f'tasks like "{shorten(task, 100)}"' for task in lesson.tasks] or ["tasks like its own text"]
    likes = [*lesson.kinds, *likes]
    facts = {
        "text": lesson.text,
        "status": f"{_status(lesson)}; version {lesson.version}; for {scope}",
        "project": lesson.project,
        "expires": date(lesson.expires_at) if lesson.expires_at else "",
        "applies to": "\n".join(likes),
        "tags": ", ".join([*lesson.tags, *(f"{key}={value}" for key, value in lesson.metadata.items())]),
    }
    origin = lesson.origin
    if origin:
        models = "".join(f"\n{role}: {name}" for role, name in origin.models.items())
        facts["origin"] = f"run {origin.run_id}: {origin.story}{models}"
        facts["wording"] = origin.wording
        facts[f"{origin.speaker} said"] = origin.feedback
    use = f"recalled in at least {plural(lesson.recalls, 'run')}" if lesson.recalls else "never recalled"
    facts["record"] = f"{use}; {lesson.usefulness}; votes {lesson.votes:+}"
    facts["last runs"] = "\n".join(
        f"{one.run_id} {'shown' if one.shown else 'withheld'}, attempt {one.attempt} {one.outcome or 'not judged'}"
        for one in lessons.outcomes(lesson.id, limit=5)
    )
    entries = []
    text = None
    for change in lessons.history(lesson.id):
        if text not in (None, change.text):
            detail = f'was "{text}"'
        else:
            detail = change.detail
        entry = f"{date(change.at)} {change.action} by {change.author}"
        if detail:
            entry += f": {detail}"
        entries.append(entry)
        text = change.text
    facts["history"] = "\n".join(entries)
    for label, value in facts.items():
        if value:
            print_block(out, label, "magenta" if label == "text" else "dim", value)


def _status(lesson: StoredLesson) -> str:
    if lesson.reason:
        return f"{lesson.status}, {lesson.reason}"
    return lesson.status
