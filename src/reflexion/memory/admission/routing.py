"""A lesson about which worker should get a task."""

from reflexion.core.text import shorten
from reflexion.core.values import Trial
from reflexion.memory.admission.pair import Pair

_GIST = 120  # characters of the task


def route(pair: Pair) -> tuple[str, str] | None:
    """The rule and its topic, if the attempt that passed used a worker that the failed one did not."""
    before, after = _workers(pair.failed), _workers(pair.fixed)
    if not pair.fixed.verdict.passed or not after.keys() - before.keys():
        return None
    task, dropped = shorten(pair.task, _GIST), [name for name in before if name not in after]
    instead = f", not {' or '.join(dropped)}," if dropped else ""
    return f"Use {' and '.join(after)}{instead} for a task like: {task}", f"the worker for {task}"


def _workers(trial: Trial) -> dict[str, None]:
    return dict.fromkeys(step.name for step in trial.attempt.steps if step.kind == "delegation" and step.name)
