"""Reflection by several critics at once."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from reflexion.core import ambient
from reflexion.core.contracts import Reflector, expect, prepare
from reflexion.core.errors import Halt, InputError, describe, did_you_mean
from reflexion.core.stop import advise, as_reflection
from reflexion.core.templates import Draft, read_prompt, replacement
from reflexion.core.text import clip, shorten
from reflexion.core.threads import call
from reflexion.core.values import Reflection, Task, Trial
from reflexion.models import Model, Request
from reflexion.models.names import UsesModel
from reflexion.parsing.replies import sentences
from reflexion.reflectors import vetting
from reflexion.reflectors.critic import Critic
from reflexion.reflectors.feedback import Feedback

_PROMPT_LIMIT = 12_000


@dataclass(frozen=True)
class Panel(UsesModel):
    """Asks its members at once, and has `model` merge their views into one reflection of at most three sentences.

    The default members are a `skeptic`, a `logician` and a `creative`. `members` replaces them, and maps each name to a
    critic's instructions or to any reflector. `models` gives a member a model of its own. A member that fails is left
    out, with a warning.
    """

    members: Mapping[str, str | Reflector] | None = None
    _: KW_ONLY
    models: Mapping[str, str | Model] = field(default_factory=dict)
    template: str | None = None
    seed: int | None = None
    _members: Mapping[str, Reflector] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        replacement(self.template, read_prompt(__file__, "panel.txt"))
        default = {name: read_prompt(__file__, f"{name}.txt") for name in ("skeptic", "logician", "creative")}
        members = default if self.members is None else self.members
        if not isinstance(members, Mapping) or not members:
            raise InputError(
                'a panel needs members by name, as in {"lawyer": "Look for promises that we cannot keep."}'
            )
        critics = [name for name, member in members.items() if isinstance(member, str)]
        for name in self.models.keys() - critics:
            raise InputError(f'the panel has no critic "{name}"{did_you_mean(name, critics) or "; check its members"}')
        reflectors_by_name: dict[str, Reflector] = {}
        for name, member in members.items():
            if isinstance(member, str):
                member = Critic(self.models.get(name, self.resolved), instructions=member, seed=self.seed)
            expect(member, f"member {name}", "trials")
            reflectors_by_name[name] = member
        object.__setattr__(self, "_members", reflectors_by_name)

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.resolved, *self._members.values())

    async def __call__(self, trials: Sequence[Trial]) -> Reflection | None:
        views = await self._views(trials)
        if not views:
            return await Feedback()(trials)
        if len(views) == 1:
            return advise(next(iter(views)), trials, "panel")
        last = trials[-1]
        listed = "\n".join(f"{name}: {clip(view, 2000)}" for view, name in views.items())
        parts = {"task": last.task.text, "feedback": last.verdict.feedback, "views": listed}
        draft = Draft(self.template or read_prompt(__file__, "panel.txt"), parts, _PROMPT_LIMIT)
        merged = await vetting.ask_for_advice(self.resolved, draft, Request("", seed=self.seed), last)
        openings = dict.fromkeys(shorten(sentences(view)[0], 230) for view in list(views)[:3])
        return advise(merged or " ".join(openings), trials, "panel")

    async def _views(self, trials: Sequence[Trial]) -> dict[str, str]:
        """Map each distinct view to the member who gave it. A member that only passes on the feedback is left out."""

        async def view_of(member: Reflector) -> Reflection | None:
            return as_reflection(await call(member, trials), trials)

        answers = await asyncio.gather(*map(view_of, self._members.values()), return_exceptions=True)
        views: dict[str, str] = {}
        for name, answer in zip(self._members, answers, strict=True):
            if isinstance(answer, Halt):
                raise answer
            if isinstance(answer, BaseException):
                ambient.warn(f"the panel's {name} failed ({describe(answer)}), so its view is missing")
            elif answer and answer.source != "feedback" and answer.text.strip():
                views.setdefault(answer.text, name)
        return views
