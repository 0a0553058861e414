"""What is remembered of one conversation from one hook to the next. It lies in the user's own folder."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from reflexion import folders
from reflexion.core.clock import DAY, HOUR
from reflexion.core.values import Check, Verdict
from reflexion.hooks.trees import Trees

_KEPT_FOR = 7 * DAY
LONGEST_TURN = 2 * HOUR  # an agent that was interrupted never says that its turn is over


@dataclass
class Stop:
    """One time that the agent wanted to stop. `rules` are those that it stated in its last message."""

    at: float
    tree: str
    diff: str
    verdict: Verdict
    rules: str = ""

    @property
    def needs_a_rule(self) -> bool:
        """Whether the agent is asked for the rule that it broke. A finding is its own rule."""
        failed = self.verdict.failed_checks
        return not failed or not all(check.rule for check in failed)


@dataclass
class Turn:
    """A user's request. `tree` has the files as they were at `tree_at`, and `transcript_at` is the transcript's size.

    `old_faults` are what the check found before the turn, once that is known. `fails_from_before` is whether the check
    fails for those alone. `sent_back` is what we last told the agent.
    """

    prompt: str
    tree: str
    at: float
    tree_at: float
    transcript_at: int = 0
    old_faults: list[str] | None = None
    fails_from_before: bool = False
    stops: list[Stop] = field(default_factory=list)
    sent_back: str = ""


@dataclass
class Conversation:
    """`drawn` are the lessons chosen at its start. `said` is what the user has been told, and is told only once.

    `faults` are what the check found in the tree `checked`, from which the next turn will mostly start.
    """

    folder: Path
    drawn: list[dict[str, Any]] = field(default_factory=list)
    turn: Turn | None = None
    turn_ended_at: float = 0
    checked: str = ""
    faults: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, root: Path, agent: str, session_id: str) -> "Conversation":
        folder = _all_folders() / f"{_digest(str(root))}-{_digest(f'{agent} {session_id}')}"
        _all_folders().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        return cls._read(folder)

    @classmethod
    def _read(cls, folder: Path) -> "Conversation":
        """A file that is missing, damaged or of another version counts as a new conversation."""
        try:
            data = json.loads((folder / "state.json").read_bytes())
            if data["turn"]:
                data["turn"] = Turn(**data["turn"] | {"stops": [*map(_stop_from, data["turn"]["stops"])]})
            return cls(folder, **data)
        except (OSError, ValueError, LookupError, TypeError):
            return cls(folder)

    def save(self) -> None:
        data = asdict(self)
        del data["folder"]
        draft = self.folder / "state.new"
        draft.write_text(json.dumps(data), encoding="ascii")
        draft.replace(self.folder / "state.json")

    def trees(self, root: Path) -> Trees:
        return Trees(root, self.folder / "git")

    def has_company(self, since: float) -> bool:
        """Whether another conversation has had a turn in the same working folder since then."""
        for other in self._neighbours():
            is_working = other.turn is not None and time.time() - other.turn.at < LONGEST_TURN
            if is_working or other.turn_ended_at > since:
                return True
        return False

    def _neighbours(self) -> Iterator["Conversation"]:
        for folder in self.folder.parent.glob(self.folder.name.partition("-")[0] + "-*"):
            if folder != self.folder:
                yield self._read(folder)


def erase_old_conversations() -> None:
    for folder in _all_folders().iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_FOR:
                shutil.rmtree(folder)


def _stop_from(data: dict[str, Any]) -> Stop:
    checks = [Check(**check) for check in data["verdict"]["checks"]]
    verdict = Verdict(**data.pop("verdict") | {"checks": checks})
    return Stop(**data, verdict=verdict)


def _all_folders() -> Path:
    return folders.home() / "hooks"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
