"""Checking how an agent went about a task."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from reflexion.core.errors import require_count, require_pattern
from reflexion.core.text import shorten
from reflexion.core.values import Attempt, Check, Step, Task, Verdict


@dataclass(frozen=True, kw_only=True)
class Heuristics:
    """Passes when the steps show no known bad habit. It ignores the answer, so combine it with others in `All`.

    `max_repeats` limits how often one action may have the same result, `min_actions` and `max_actions` the number of
    actions, and `max_errors` the errors in a row. None lifts a limit. `forbidden` maps a regular expression, which no
    action may match, to what the agent is told.
    """

    max_repeats: int | None = 2
    max_actions: int | None = 30
    min_actions: int = 0
    max_errors: int | None = 2
    forbidden: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, least in {"max_repeats": 1, "max_actions": 1, "min_actions": 0, "max_errors": 0}.items():
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least=least)
        for pattern in self.forbidden:
            require_pattern(pattern)

    @property
    def kind(self) -> str:
        return repr(self)

    def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        checks = [
            _check("repeats", self._repeats(attempt), "Do not repeat an action that had the same result before."),
            self._count(len(attempt.actions)),
            _check("errors", self._errors(attempt.steps), "Read an action's error before you go on."),
        ]
        for pattern, advice in self.forbidden.items():
            checks.append(_check(pattern, self._forbidden(pattern, attempt.actions), advice))
        return Verdict(all(check.passed for check in checks), checks=checks)

    def _repeats(self, attempt: Attempt) -> str:
        """Return a complaint about an action that had the same result too often, or ""."""
        actions = set(attempt.actions)
        steps = [step for step in attempt.steps if step.kind != "thought"]
        results = Counter(
            (step.text, after.text if after.kind == "observation" else "")
            for step, after in pairwise([*steps, Step("", "")])
            if step in actions
        )
        for (action, _), times in results.most_common(1):
            if self.max_repeats is not None and times > self.max_repeats:
                return (
                    f'"{shorten(action, 200)}" had the same result {times} times. Do not repeat an action; try another.'
                )
        return ""

    def _count(self, actions: int) -> Check:
        if self.max_actions is not None and actions > self.max_actions:
            rule = f"Use at most {self.max_actions} actions"
        elif actions < self.min_actions:
            rule = f"Take at least {self.min_actions} action(s) before you answer"
        else:
            return Check("actions", True)
        return Check("actions", False, f"{rule}, not {actions}.", rule=f"{rule}.", found=str(actions))

    def _errors(self, steps: Sequence[Step]) -> str:
        """Return a complaint about too many errors in a row, or ""."""
        if self.max_errors is None:
            return ""
        observations = (step.text for step in steps if step.kind == "observation")
        streaks = (list(run) for failed, run in groupby(observations, lambda text: text.startswith("Error")) if failed)
        longest = max(streaks, key=len, default=[])
        if len(longest) <= self.max_errors:
            return ""
        last = shorten(longest[-1], 200)
        return f"{len(longest)} actions in a row failed. Read an error before you go on. {last}"

    def _forbidden(self, pattern: str, actions: Sequence[Step]) -> str:
        found = next((step for step in actions if re.search(pattern, step.text, re.IGNORECASE)), None)
        if not found:
            return ""
        return f"{self.forbidden[pattern]} (found {shorten(found.text, 200)})"


def _check(name: str, fault: str, rule: str) -> Check:
    if fault:
        return Check(name, False, fault, rule=rule)
    return Check(name, True)
