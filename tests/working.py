"""Filling a store quickly, with runs and with lessons that have been measured."""

import secrets
import time
from dataclasses import replace

from reflexion import Brief, Task, Usage, Verdict
from reflexion.core import events
from reflexion.core.values import Lesson
from reflexion.journal.writer import RunWriter
from reflexion.memory import lesson_rows
from reflexion.memory.usefulness import Usefulness
from reflexion.redact import Redactor

RECORDS = {"harmful": (30, 6, 20, 16), "helpful": (40, 36, 12, 4), "idle": (40, 30, 20, 15), "new": (2, 2, 0, 0)}


def work(store, endings, *, memory=False, task="A task.", user=None, tokens=100, days_ago=0, **setting):
    """Record a run for each ending: the attempt that passes, or a stop reason. Return their ids."""
    task, ids, at = Task(task, user=user), [], time.time() - days_ago * 86_400
    lessons = (Lesson("A rule.", "abc"),) if memory else ()
    with store.writing() as connection:
        for ending in endings:
            history = [events.Started(task, **{"check": "a check", **setting})]
            for attempt in range(1, 2 if isinstance(ending, str) else ending + 1):
                history.append(events.Briefed(Brief(task, attempt=attempt, lessons=lessons)))
                history += [events.Charged("actor", Usage(tokens, 0, cost=tokens / 100)), events.Acted("An answer.")]
                if ending != "unchecked":
                    history.append(events.Judged(Verdict(attempt == ending)))
            history.append(events.Ended(ending if isinstance(ending, str) else "passed"))
            ids.append(secrets.token_hex(8))
            history = [replace(event, run_id=ids[-1], at=at) for event in history]
            RunWriter(store, Redactor(), []).append(connection, history)
    return ids


def measured_lessons(lessons, user="*", **counts):
    """Add lessons with each of the `RECORDS`, or `unused` ones."""
    for name, count in counts.items():
        added = [lessons.add(f"The {name} rule number {number}.", user=user) for number in range(count)]
        with lesson_rows.writing(lessons.storage.store) as rows:
            for lesson in added if name in RECORDS else ():
                rows.update(lesson, usefulness=Usefulness(*RECORDS[name]), recalls=RECORDS[name][0])
