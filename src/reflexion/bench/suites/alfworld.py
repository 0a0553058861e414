"""ALFWorld: household tasks as text games."""

import json
import re
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from reflexion.actors import Player
from reflexion.bench.data import Source
from reflexion.bench.suites.base import Row, Suite
from reflexion.core.contracts import Actor, Evaluator
from reflexion.core.errors import InputError, missing_extra
from reflexion.core.templates import read_prompt
from reflexion.core.values import Attempt, Brief, Step, Task
from reflexion.evaluators import Reward
from reflexion.jobs import parts
from reflexion.jobs.models import model_of
from reflexion.parsing.files import read_file

GAMES = Source(
    ("valid_unseen",),
    "https://github.com/alfworld/alfworld/releases/download/0.4.2/json_2.1.3_tw-pddl.zip",
    "json_2.1.3_tw-pddl.zip",
)
_STEPS = 30  # the paper reflects after this many actions
_COMMAND = re.compile(
    r"\bgo to \w+ \d+|\b(?:open|close|use|examine) \w+ \d+"
    r"|\b(?:take|move|put|clean|heat|cool) \w+ \d+ (?:from|to|in/on|with) \w+ \d+"
)
_engine = threading.Lock()  # TextWorld's parser and planner keep global state


class ALFWorld(Suite):
    name = "alfworld"
    credit = "ALFWorld, the valid_unseen games (Shridhar et al. 2021, MIT)."
    grading = f"the game is won within {_STEPS} actions."
    published = "Of 134 games, by the seventh trial: 101 with plain retry, 123 with reflection (Shinn et al. 2023)."
    signals: ClassVar[Mapping[str, str]] = {"reward": "the game's own reward, which is also the grade."}
    actors: ClassVar[Mapping[str, str]] = {
        "model": "the model, told the game's commands, with no worked examples.",
        "expert": "the game's own planner, which sees everything. It tests the set-up, and uses no model.",
    }

    def read(self) -> Mapping[str, Row]:
        if not find_spec("alfworld"):
            raise missing_extra("ALFWorld", "alfworld")
        folder = self.data.find(GAMES)
        games = sorted(folder.glob("*/*/game.tw-pddl"))
        if not games:
            raise InputError(f"{folder} has no game.tw-pddl files; get them from {GAMES.url}")
        return {game.parent.relative_to(folder).as_posix(): {"game": game} for game in games}

    def prompt(self, row: Row, actor: str) -> str:
        goal = re.search(r'Your task is to: [^"]+', _grammar(row["game"]))
        if goal:
            return goal[0]
        return "Do the task that the game gives you."

    def actor(self, name: str) -> Actor:
        def environment(task: Task) -> Game:
            return Game(self.row(task)["game"])

        if name == "expert":
            return Player(self._expert, environment, steps=_STEPS)
        # Games from before version 0.4 have another command for putting a thing down.
        older = "put {o} in/on {r}" in _grammar(next(iter(self.rows.values()))["game"])
        rules = read_prompt(__file__, "alfworld.txt").format(
            put="put THING in/on PLACE" if older else "move THING to PLACE"
        )
        return Player(
            model_of(self.job.model, self.job),
            environment,
            instructions=f"{self.job.instructions}\n\n{rules}".strip(),
            steps=_STEPS,
            **parts.sampling(self.job),
        )

    def signal(self, name: str) -> Evaluator:
        return Reward()

    async def grade(self, task: Task, attempt: Attempt) -> bool:
        return Reward()(task, attempt).passed

    def _expert(self, brief: Brief, steps: Sequence[Step]) -> str:
        task_id = str(brief.task.id)
        if task_id not in self._plans:
            self._plans[task_id] = Game(self.row(brief.task)["game"], planning=True).plan()
        remaining = self._plans[task_id][len(steps) // 2 :]  # each move is two steps: the action and the game's reply
        return next(iter(remaining), "look")

    @cached_property
    def _plans(self) -> dict[str, list[str]]:
        return {}


class Game:
    """One game, as the environment of a `Player`."""

    def __init__(self, file: Path, *, planning: bool = False) -> None:
        with _engine:
            textworld = import_module("textworld")
            alfred = import_module("alfworld.agents.environment.alfred_tw_env")
            wanted = textworld.EnvInfos(won=True, policy_commands=planning)
            self._world: Any = textworld.start(str(file), wanted, wrappers=[alfred.AlfredDemangler])

    def reset(self) -> str:
        with _engine:
            return str(self._world.reset().feedback).rpartition("=-")[2].strip()

    def step(self, action: str) -> tuple[str, float, bool]:
        with _engine:
            state, _, done = self._world.step(command_in(action))
        return state.feedback, float(state.won), done

    def plan(self) -> list[str]:
        with _engine:
            return list(self._world.reset().policy_commands)


def command_in(action: str) -> str:
    """Extract the game's command from a sentence: "I will go to the shelf 1 now" becomes "go to shelf 1"."""
    bare = re.sub(r"\bthe ", "", action.lower())
    found = _COMMAND.search(bare)
    return found[0] if found else bare


def _grammar(game: Path) -> str:
    try:
        return str(json.loads(read_file(game, "the game"))["grammar"])
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{game} is no ALFWorld game; get them from {GAMES.url}") from None
