"""Turning what a store has learned into a playbook's sections."""

import time

from reflexion.core.values import Example
from reflexion.memory.kinds import is_kind
from reflexion.memory.lessons import Lessons
from reflexion.memory.playbook.contents import ALL_WORK, Section


def sections_of(lessons: Lessons, user: str | None) -> list[Section]:
    """Group the active lessons and examples of `user` into sections by kind of work, oldest first.

    If there is only one kind of work, its section applies to every run.
    """
    by_kind: dict[str, Section] = {}

    def section_for(kind: str) -> Section:
        return by_kind.setdefault(kind, Section(kinds=(kind,) if kind else ()))

    for example in reversed(lessons.examples.list(user, status="active")):
        section = section_for(example.work)
        section.title = section.title or example.title
        section.examples.append(Example(example.prompt, example.answer))
    for lesson in reversed(lessons.list(user, status="active")):
        if lesson.expires_at and lesson.expires_at <= time.time():
            continue
        kinds = tuple(sorted(filter(is_kind, lesson.facets)))
        # Examples are grouped by their instructions, which sort last. So a lesson joins the examples of its own runs.
        section = section_for(kinds[-1] if kinds else "")
        section.kinds = tuple(sorted({*section.kinds, *kinds}))
        if lesson.rule not in section.rules:
            section.rules.append(lesson.rule)
    sections = list(by_kind.values())
    of_a_kind = [section for section in sections if section.kinds]
    for number, section in enumerate(of_a_kind, start=1):
        if len(of_a_kind) == 1:
            section.kinds = ()
            section.title = section.title or "Learned in runs"
        else:
            section.title = f"{number}. {section.title or 'A kind of work'}"
    for section in sections:
        section.title = section.title or ALL_WORK
    return sections
