"""A record of the calls that were paid for, so that the same command resumes where it stopped."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from reflexion import folders
from reflexion.core.budget import NOTHING, Budget, Usage, usage_of
from reflexion.core.errors import StoreError
from reflexion.core.text import plain


@dataclass(frozen=True)
class RowOutcome:
    """The outcome of a task or of a call to the writer. `serving` counts the actor's tokens. All texts are redacted."""

    text: str
    usage: Usage
    passed: bool = False
    serving: int = 0
    rejected: str = ""
    feedback: str = ""


class Ledger:
    """The outcomes that were paid for, by key, kept in a file.

    `spent` covers this command's calls and the earlier entries that it reused. `resumed` counts those entries.
    """

    def __init__(self, path: Path, budget: Budget) -> None:
        self.spent = NOTHING
        self.resumed = 0
        self._path = path
        self._budget = budget
        self._started_at = time.monotonic()
        self._counted: set[str] = set()
        self._entries: dict[str, RowOutcome] = {}
        if not path.exists():
            return
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError, KeyError):  # a line that a kill cut off is paid for again
                key, entry = json.loads(line)
                self._entries[key] = RowOutcome(**entry | {"usage": usage_of(entry["usage"])})

    def get(self, key: str) -> RowOutcome | None:
        """Return the outcome for `key`, if there is one. An earlier command's is added to `spent` on its first use."""
        entry = self._entries.get(key)
        if entry and key not in self._counted:
            self._counted.add(key)
            self.spent += entry.usage.with_replays
            self.resumed += 1
        return entry

    def add(self, key: str, entry: RowOutcome) -> None:
        self._entries[key] = entry
        self._counted.add(key)
        self.spent += entry.usage.with_replays
        try:
            folders.make_private(self._path)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{json.dumps([key, plain(entry)])}")
        except OSError as error:
            raise StoreError(f"{self._path} cannot be written: {error.strerror}; make room, and run again") from None

    def left(self, share: float = 1) -> Budget | None:
        """What is left of this share of the budget, or None once any of its caps is reached."""
        used = {
            "tokens": self.spent.tokens,
            "calls": self.spent.calls,
            "money": self.spent.cost or 0,
            "seconds": time.monotonic() - self._started_at,
        }
        caps: dict[str, Any] = {}
        for name in (field.name for field in fields(Budget)):
            cap = getattr(self._budget, name)
            if cap is None:
                continue
            allowed = cap * share
            if name in ("tokens", "calls"):
                allowed = int(allowed)
            caps[name] = allowed - used[name]
        if all(cap > 0 for cap in caps.values()):
            return Budget(**caps)
        return None


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(plain(parts)).encode()).hexdigest()[:32]
