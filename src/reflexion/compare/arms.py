"""Building the loop of each arm from its name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from reflexion.core.contracts import Memory, Reflector
from reflexion.core.errors import InputError, did_you_mean
from reflexion.loop import Reflexion
from reflexion.reflectors import Auto, Critic, Feedback, Panel, Retry

ONCE = "once"
RETRY = "retry"
LESSONS = "+lessons"
_BUILT_IN = (ONCE, RETRY, "feedback", "critic", "panel", "auto")


def names_of(wanted: str | Sequence[str]) -> list[str]:
    """Return the distinct arm names in a list or in "a,b". Plain retry, the baseline, is always included."""
    if isinstance(wanted, str):
        text = wanted
    else:
        text = ",".join(wanted)
    names = re.findall(r"[^,\s]+", re.sub(r"\s*\+\s*", "+", text))
    if "all" in names:
        names = [*_BUILT_IN, *(name + LESSONS for name in _BUILT_IN[1:]), *(name for name in names if name != "all")]
    baselines = [ONCE, RETRY] if ONCE in names else [RETRY]
    return list(dict.fromkeys([*baselines, *names]))


def usual(with_critic: bool, with_lessons: bool) -> list[str]:
    """Return the names of the arms that are compared by default."""
    names = [ONCE, RETRY, "feedback"]
    if with_critic:
        names.append("critic")
    names.append("auto")
    if with_lessons:
        names.append("auto" + LESSONS)
    return names


def loops(
    loop: Reflexion,
    wanted: str | Sequence[str] | None,
    reflectors: Mapping[str, Reflector],
    lessons: Callable[[], Memory] | None,
) -> dict[str, Reflexion]:
    """Return each arm's loop by name: `loop` with that arm's reflector, no sinks, and nothing learned so far."""
    reserved = reflectors.keys() & {ONCE, RETRY}
    if reserved:
        raise InputError(f'"{min(reserved)}" is a baseline; give your reflector another name')
    known = {**_reflectors_for(loop), **reflectors}
    if wanted is None:
        wanted = usual("critic" in known, bool(lessons or loop.memory))
        if not isinstance(loop.reflector, Retry | Feedback | Critic | Auto):
            wanted.append("own")
        wanted.extend(reflectors)
    arms = {}
    for name in names_of(wanted):
        kind = name.removesuffix(LESSONS)
        if kind not in known:
            raise _unknown(name, known)
        reflector = known[kind]
        if isinstance(reflector, Auto):
            reflector = replace(reflector, store=None)
        memory = None
        if name.endswith(LESSONS):
            new_memory = lessons or _empty_lessons
            memory = new_memory()
        arms[name] = replace(
            loop,
            reflector=reflector,
            attempts=1 if kind == ONCE else loop.attempts,
            stop=() if kind == RETRY else loop.stop,
            memory=memory,
            sinks=(),
        )
    return arms


def has_a_playbook(arm: Reflexion) -> bool:
    if arm.memory is None:
        return False
    from reflexion.memory import Playbook

    return isinstance(arm.memory, Playbook)


def _reflectors_for(loop: Reflexion) -> dict[str, Reflector]:
    known: dict[str, Reflector] = {ONCE: Retry(), RETRY: Retry(), "feedback": Feedback(), "own": loop.reflector}
    model = getattr(loop.reflector, "resolved", None) or getattr(loop.actor, "resolved", None)
    seed = getattr(loop.actor, "seed", None)
    if isinstance(loop.reflector, Auto):
        known["auto"] = loop.reflector
    else:
        known["auto"] = Auto(model, seed=seed)
    if model:
        if isinstance(loop.reflector, Critic):
            known["critic"] = loop.reflector
        else:
            known["critic"] = Critic(model, seed=seed)
        if isinstance(loop.reflector, Panel):
            known["panel"] = loop.reflector
        else:
            known["panel"] = Panel(model, seed=seed)
    return known


def _unknown(name: str, known: Mapping[str, Reflector]) -> InputError:
    kind = name.removesuffix(LESSONS)
    if kind in _BUILT_IN:
        return InputError(f'the arm {name} needs a model; pass reflectors={{"{kind}": {kind.title()}(model)}}')
    choices = [*dict.fromkeys((*_BUILT_IN, *known))]
    hint = did_you_mean(name.lower(), [*choices, *(one + LESSONS for one in choices)])
    return InputError(f'no arm "{name}"' + (hint or f"; choose from {', '.join(choices)}, with or without {LESSONS}"))


def _empty_lessons() -> Memory:
    from reflexion.memory import Lessons

    return Lessons(":memory:")
