"""What `reflexion hook install` was told. It travels in the command that the agent's settings hold."""

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import NoReturn

from reflexion.core.errors import InputError
from reflexion.hooks.agents import AGENTS

COMMAND = "reflexion hook run"


@dataclass(frozen=True)
class HookOptions:
    """`playbook` is a folder within the repository."""

    agent: str
    check: str
    attempts: int = 3
    check_timeout: float = 300
    playbook: str | None = None
    project: str | None = None

    @property
    def command(self) -> str:
        """The hook's command. Where reflexion is not installed it does nothing, as an error could block the agent."""
        words = [self.agent]
        for field in fields(self)[1:]:
            value = asdict(self)[field.name]
            if value != field.default:
                words.append(f"--{field.name.replace('_', '-')}={value}")
        return f"{COMMAND} {shlex.join(words)} || exit 0"

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "HookOptions":
        parser = _Parser(add_help=False, argument_default=argparse.SUPPRESS)
        parser.add_argument("agent", choices=AGENTS)
        parser.add_argument("--check", required=True)
        parser.add_argument("--attempts", type=int)
        parser.add_argument("--check-timeout", type=float)
        parser.add_argument("--playbook")
        parser.add_argument("--project")
        return cls(**vars(parser.parse_args(arguments)))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"its command is wrong ({message}); run reflexion hook install again")
