"""An actor for environments that go step by step, such as games."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from reflexion.core.ambient import check_budget, record
from reflexion.core.budget import NOTHING
from reflexion.core.contracts import expect, prepare
from reflexion.core.errors import AttemptFailed, InputError, require_count
from reflexion.core.templates import Draft, read_prompt, replacement
from reflexion.core.text import as_text, clip, encodable, shorten
from reflexion.core.threads import call
from reflexion.core.values import OBSERVATION, Brief, Episode, Step, Task
from reflexion.models import Model, Reply, Request, resolve
from reflexion.models.asking import ask
from reflexion.models.protocol import Turn
from reflexion.parsing.replies import without_thinking

Policy = Callable[[Brief, Sequence[Step]], Any]
_Move = tuple[str, str, float]  # an action, its observation and its reward

_THOUGHT = re.compile(r"[>*\s]*(?:thought|think)(?: \d+)?\**:\**", re.IGNORECASE)
_LABEL = re.compile(r"[>*\s-]*(?:\d+[.)] )?(?:(?:next )?(?:action|command)(?: \d+)?\**:\**)?", re.IGNORECASE)


@dataclass(frozen=True)
class Player:
    """Plays a fresh `environment(task)` in each attempt, and returns the `Episode`. Judge it with `evaluators.Reward`.

    `policy` is a model, or a function from the brief and the steps so far to an action. An environment has `reset()`,
    which returns an observation, and `step(action)`, which returns an observation, a reward and whether it is done.
    Gymnasium's tuples work too. A play also ends after `steps` steps, or when one action has had the same result, and
    no positive reward, `repeats` times in a row.
    """

    policy: str | Model | Policy
    environment: Callable[[Task], Any]
    _: KW_ONLY
    instructions: str = ""
    steps: int = 50
    repeats: int = 3
    template: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    resolved: Model | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_count("steps", self.steps, least=1)
        require_count("repeats", self.repeats, least=2)
        replacement(self.template, read_prompt(__file__, "player_brief.txt"))
        if hasattr(self.environment, "step") and not isinstance(self.environment, type):
            raise InputError("each play needs an environment of its own; write lambda task: YourEnvironment()")
        expect(self.environment, "environment", "task")
        if callable(self.policy):
            expect(self.policy, "policy", "brief", "steps")
        else:
            object.__setattr__(self, "resolved", resolve(self.policy))

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.resolved)

    async def __call__(self, brief: Brief) -> Episode:
        world = await call(self.environment, brief.task)
        try:
            return await self._play(world, brief)
        finally:
            close = getattr(world, "close", None)
            if close:
                await call(close)

    async def _play(self, world: Any, brief: Brief) -> Episode:
        start = await call(world.reset)
        steps = [_observed(start[0] if isinstance(start, tuple) else start)]
        moves: list[_Move] = []
        reward = 0.0
        done = False
        while not done and len(moves) < self.steps and not _is_stuck(moves, self.repeats):
            check_budget()
            if callable(self.policy):
                action = await call(self.policy, brief, tuple(steps))
            else:
                action = await self._ask(brief, steps)
            steps.append(Step("action", action))
            record(steps[-1])
            observation, gain, done = _outcome(await call(world.step, action))
            steps.append(_observed(observation))
            moves.append((steps[-2].text, steps[-1].text, gain))
            reward += gain
        return Episode(tuple(action for action, *_ in moves), reward, done, steps[-1].text)

    async def _ask(self, brief: Brief, steps: Sequence[Step]) -> str:
        """Ask the model for the next action. If its reply has none, it is asked once more."""
        assert self.resolved
        draft = brief.draft(self.template or read_prompt(__file__, "player_brief.txt"))
        turns = tuple(_as_turn(action, seen) for action, seen in zip(steps[1::2], steps[2::2], strict=True))
        settings = Request(
            "",
            system=f"{self.instructions}\n\n{read_prompt(__file__, 'player.txt')}".strip(),
            images=brief.task.images,
            turns=turns,
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            seed=self.seed,
            enough=_has_action,
        )
        draft = replace(draft, parts={**draft.parts, "observation": steps[0].text})
        for _ in range(2):
            thought, action = _split((await ask(self.resolved, draft, settings)).text)
            if thought:
                record(Step("thought", thought))
            if action:
                return action
            nudge = Turn(Reply(f"Thought: {thought}", NOTHING), ("Now give the action.",))
            settings = replace(settings, turns=(*turns, nudge))
        raise AttemptFailed("Two replies in a row held no action.")


def _as_turn(action: Step, observation: Step) -> Turn:
    shown = Draft(read_prompt(__file__, "observation.txt"), {"observation": observation.text}).render()
    return Turn(Reply(action.text, NOTHING), (shown,))


def _has_action(reply: str) -> bool:
    """Return whether a reply that is still being written has an action on a finished line."""
    # The dot keeps a final newline from being stripped.
    finished_lines = without_thinking(reply + ".").rpartition("\n")[0]
    _, action = _split(finished_lines)
    return bool(action)


def _split(reply: str) -> tuple[str, str]:
    """Return the thoughts that open `reply`, and its action: the first line that is not a thought."""
    thoughts = []
    for line in re.sub(r"(?i)(?<=[.!?]) +(?=action:)", "\n", reply).splitlines():
        label = _THOUGHT.match(line)
        if label:
            thoughts.append(line[label.end() :].strip())
        elif not line.startswith("```") and not line.rstrip("* ").endswith(":"):
            action = _LABEL.sub("", line, count=1).rstrip(". ").strip(" `*\"'.")
            if action:
                return " ".join(thoughts), action
    return " ".join(thoughts), ""


def _observed(observation: Any) -> Step:
    """Record `observation` as a step, and return the step."""
    step = Step("observation", clip(encodable(as_text(observation)), OBSERVATION))
    record(step)
    return step


def _outcome(answer: Any) -> tuple[Any, float, bool]:
    """Return the observation, the reward and whether the play is over, from what an environment's `step` returned."""
    if not isinstance(answer, tuple | list) or not 3 <= len(answer) <= 5:
        raise InputError(
            f"an environment's step must give (observation, reward, done), not {shorten(repr(answer), 80)}"
        )
    return answer[0], float(answer[1] or 0), bool(answer[2] or (len(answer) == 5 and answer[3]))


def _is_stuck(moves: Sequence[_Move], repeats: int) -> bool:
    return len(moves) >= repeats and len(set(moves[-repeats:])) == 1 and moves[-1][2] <= 0
