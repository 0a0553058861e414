"""A coding agent's turn as the events of an ordinary run."""

from dataclasses import replace

from reflexion.core import ambient, events
from reflexion.core.result import result_of
from reflexion.core.setting import CODING_AGENT, Setting
from reflexion.core.stop import DEFAULT_STOP
from reflexion.core.values import Brief, Lesson, Reflection, Task
from reflexion.hooks.state import Turn


def history_of(turn: Turn, lessons: list[Lesson], agent: str, project: str = "") -> list[events.Event]:
    """The rules that the agent states after a fix count as its reflection on the attempt that it mended."""
    task = Task(turn.prompt, tags=[agent])
    started = replace(ambient.start(task, Setting(check=CODING_AGENT, project=project)), at=turn.at)
    history: list[events.Event] = [started]
    began_at = turn.at
    rules = _rules_by_attempt(turn)
    for stop in turn.stops:
        trials = result_of(history).trials
        if trials:
            advice = Reflection(trials[-1].verdict.feedback, source="feedback")
            if len(trials) in rules:
                advice = Reflection(rules[len(trials)], source="agent")
            history.append(events.Reflected(advice, at=began_at))
        history.append(events.Briefed(Brief.after(task, result_of(history).trials, 1, lessons), at=began_at))
        history += [events.Acted(stop.diff, at=stop.at), events.Judged(stop.verdict, at=stop.at)]
        began_at = stop.at
    return [replace(event, run_id=started.run_id) for event in history]


def _rules_by_attempt(turn: Turn) -> dict[int, str]:
    """Return the rules that the agent stated, by the number of the last attempt after which it was asked for one."""
    found: dict[int, list[str]] = {}
    asked_after = 0
    for mended, stop in enumerate(turn.stops):
        if mended and stop.rules:
            found.setdefault(asked_after or mended, []).extend(stop.rules.splitlines())
        if stop.needs_a_rule:
            asked_after = mended + 1
    return {attempt: "\n".join(dict.fromkeys(rules)) for attempt, rules in found.items()}


def reason_to_end(turn: Turn, attempts: int) -> str | None:
    """Return why the turn is over, by the loop's usual rules, or None if the agent should try again."""
    result = result_of(history_of(turn, [], "agent"))
    if result.passed:
        return "passed"
    if any(rule(result.trials) for rule in DEFAULT_STOP):
        return "stalled"
    if len(result.trials) >= attempts:
        return "attempts"
    return None
