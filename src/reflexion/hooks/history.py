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
    for stop in turn.stops:
        trials = result_of(history).trials
        if trials:
            advice = Reflection(trials[-1].verdict.feedback, source="feedback")
            if stop.rules and stop.verdict.passed:
                advice = Reflection(stop.rules, source="agent")
            history.append(events.Reflected(advice, at=began_at))
        history.append(events.Briefed(Brief.after(task, result_of(history).trials, 1, lessons), at=began_at))
        history += [events.Acted(stop.diff, at=stop.at), events.Judged(stop.verdict, at=stop.at)]
        began_at = stop.at
    return [replace(event, run_id=started.run_id) for event in history]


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
