"""Advice written in advance, for failures that you know."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reflexion.core.errors import InputError, require_pattern
from reflexion.core.stop import advise
from reflexion.core.values import Reflection, Trial
from reflexion.reflectors.feedback import Feedback

_GROUP = re.compile(r"\\(\d)")


@dataclass(frozen=True)
class Rules:
    r"""Gives the advice of each regular expression found in the feedback or the steps, with no model call.

    Case is ignored, and `\1` in the advice stands for a group. If no pattern matches, the feedback is used instead.
    """

    advice: Mapping[str, str]

    def __post_init__(self) -> None:
        for pattern, advice in self.advice.items():
            groups = require_pattern(pattern).groups
            if any(int(number) > groups for number in _GROUP.findall(advice)):
                raise InputError(f'the advice for "{pattern}" names a group that the pattern lacks')

    async def __call__(self, trials: Sequence[Trial]) -> Reflection | None:
        evidence = "\n".join([trials[-1].verdict.feedback, *map(str, trials[-1].attempt.steps)])
        found = []
        for pattern, advice in self.advice.items():
            match = re.search(pattern, evidence, re.IGNORECASE)
            if match:
                found.append(_expand(advice, match))
        if found:
            return advise(" ".join(found), trials, "rules")
        return await Feedback()(trials)


def _expand(advice: str, match: re.Match[str]) -> str:
    return _GROUP.sub(lambda group: match[int(group[1])] or "", advice)
