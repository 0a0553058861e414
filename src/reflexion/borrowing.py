"""Keeping an answer from copying an example's values in place of its own task's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reflexion.core.ambient import Run, record
from reflexion.core.contracts import Actor, act
from reflexion.core.errors import InputError
from reflexion.core.limits import parse_json
from reflexion.core.result import Result
from reflexion.core.values import Attempt, Brief, Step
from reflexion.parsing.replies import defines_something

DROPPED = "dropped answer"  # the kind of the step that holds an answer with a borrowed value
_SHORTEST = 3  # characters; shorter values match by chance
_LONGEST_ANSWER = 20_000  # characters that are looked at
_MOST_VALUES = 200
# A number or a code, or a word with a capital that does not open its sentence.
_NAME = re.compile(r"\b\w*\d[\w:./-]{2,}\w|(?<=[\w,] )[A-Z][a-z]+\b")


async def act_with_own_values(actor: Actor, brief: Brief, run: Run) -> Any:
    """Return the actor's output. If it may have copied a value from an example, ask again without examples.

    An actor that used tools is not asked again, since it would use them twice. Nor is one that `answers_once`.
    """
    output = await act(actor, brief)
    attempt = Attempt(output, run.steps)
    if attempt.actions or getattr(actor, "answers_once", False) or not may_have_borrowed(attempt, brief, run.result):
        return output
    record(Step(DROPPED, f"It may have taken a value from an example: {attempt.text}"))
    return await act(actor, replace(brief, examples=()))


def may_have_borrowed(attempt: Attempt, brief: Brief, run: Result) -> bool:
    """Whether the answer has a value from an example's answer that nothing in its own task accounts for.

    If a target or a person judges the values, or the example is from a playbook, the value must also appear in the
    example's task, which a label does not. Under a check that may test only the form, a copy would pass, so any value
    counts.
    """
    if not brief.examples or attempt.is_from_memory or was_asked_again(attempt):
        return False
    may_see_form_alone = run.checked and bool(run.check) and not run.has_target
    told = "\n".join([run.instructions, brief.task.text, brief.feedback or "", *map(str, brief.lessons)]).casefold()
    for value in list(dict.fromkeys(_values_in(attempt.text[:_LONGEST_ANSWER])))[:_MOST_VALUES]:
        if _appears_in(value, told):
            continue
        sources = [example for example in brief.examples if _appears_in(value, example.answer)]
        if any(example.correction for example in sources) and not re.search(r"\d", value):
            continue  # the words of a correction are there to be taken over
        from_runs = [example for example in sources if example.id and not example.correction]
        if may_see_form_alone and len(value) > 1 and from_runs:
            return True
        if sources and len(value) >= _SHORTEST and all(_appears_in(value, example.prompt) for example in sources):
            return True
    return False


def was_asked_again(attempt: Attempt) -> bool:
    """Whether the attempt's first answer was dropped because it may have copied a value."""
    return any(step.kind == DROPPED for step in attempt.steps)


def _values_in(answer: str) -> list[str]:
    with suppress(ValueError, InputError):
        data = parse_json(answer)
        if isinstance(data, dict | list):
            return list(_leaves(data))
    if defines_something(answer):
        return []  # programs share their names and constants
    return _NAME.findall(answer)


def _leaves(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _leaves(item)
    elif data is not None and not isinstance(data, bool):
        yield str(data)


def _appears_in(value: str, text: str) -> bool:
    whole = rf"(?<![a-z0-9]){re.escape(value.casefold())}(?![a-z0-9])"
    return re.search(whole, text.casefold()) is not None
