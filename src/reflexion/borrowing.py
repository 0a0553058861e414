"""Keeping an answer from taking an example's values in place of its own."""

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
_SHORTEST = 3  # characters; shorter values meet by chance
_LONGEST_ANSWER = 20_000  # characters that are looked at
_MOST_VALUES = 200
# A number or a code, or a word with a capital that does not open its sentence.
_NAME = re.compile(r"\b\w*\d[\w:./-]{2,}\w|(?<=[\w,] )[A-Z][a-z]+\b")


async def act_with_own_values(actor: Actor, brief: Brief, run: Run) -> Any:
    """The actor's output. If that may have taken a value from an example, it is asked again without them.

    One that has used tools is not, since it would use them twice.
    """
    output = await act(actor, brief)
    attempt = Attempt(output, run.steps)
    if attempt.actions or not may_have_borrowed(attempt, brief, run.result):
        return output
    record(Step(DROPPED, f"It may have taken a value from an example: {attempt.text}"))
    return await act(actor, replace(brief, examples=()))


def may_have_borrowed(attempt: Attempt, brief: Brief, run: Result) -> bool:
    """Whether the answer has a value of an example's that nothing in its own task accounts for.

    With a target or a person to judge the values, or an example from a playbook, the value must also stand in that
    example's task: a label does not. Under a check that may see the form alone, a copy would pass, so any value counts.
    """
    if not brief.examples or attempt.is_from_memory or was_asked_again(attempt):
        return False
    may_see_form_alone = run.checked and bool(run.check) and not run.has_target
    told = "\n".join([run.instructions, brief.task.prompt, brief.feedback or "", *map(str, brief.lessons)]).casefold()
    for value in list(dict.fromkeys(_values_in(attempt.text[:_LONGEST_ANSWER])))[:_MOST_VALUES]:
        if _stands_in(value, told):
            continue
        sources = [example for example in brief.examples if _stands_in(value, example.answer)]
        if may_see_form_alone and len(value) > 1 and any(example.id for example in sources):
            return True
        if sources and len(value) >= _SHORTEST and all(_stands_in(value, example.prompt) for example in sources):
            return True
    return False


def was_asked_again(attempt: Attempt) -> bool:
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


def _stands_in(value: str, text: str) -> bool:
    whole = rf"(?<![a-z0-9]){re.escape(value.casefold())}(?![a-z0-9])"
    return re.search(whole, text.casefold()) is not None
