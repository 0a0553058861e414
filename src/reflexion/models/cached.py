"""A model whose replies are kept, so that a rerun costs nothing."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from reflexion import folders
from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.text import plain
from reflexion.core.threads import call
from reflexion.models.names import UsesModel
from reflexion.models.protocol import Reply, Request, ToolCall, quote
from reflexion.parsing.files import PathLike
from reflexion.parsing.replies import without_thinking

# A later format gets a table of its own.
_TABLE = "CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL)"


@dataclass(frozen=True)
class Cached(UsesModel):
    """Keeps the replies of `model`, verbatim, in the SQLite file `location`: by default replies.db in `REFLEXION_HOME`.

    A reply is replayed only to the same request in the same attempt at the same task, so a retry is a new sample.
    """

    location: PathLike | None = None

    @property
    def name(self) -> str:
        return self.resolved.name

    @property
    def takes(self) -> set[str]:
        return set(getattr(self.resolved, "takes", ()))

    @property
    def may_think(self) -> bool:
        return getattr(self.resolved, "may_think", False)

    @property
    def own_settings(self) -> dict[str, object]:
        return getattr(self.resolved, "own_settings", {})

    def cost(self, usage: Usage) -> float | None:
        return quote(self.resolved, usage)

    async def complete(self, request: Request) -> Reply:
        key = hashlib.sha256(ambient.place(self._digest(request)).encode(errors="replace")).digest()
        kept = await call(self._execute, "SELECT reply FROM replies WHERE key = ?", (key,))
        if kept:
            reply = json.loads(kept)
            calls = tuple(ToolCall(**one) for one in reply["calls"])
            return Reply(reply["text"], Usage(**reply["usage"]).as_replay(), cut_off=reply["cut_off"], calls=calls)
        fresh = await self.resolved.complete(request)
        to_keep = replace(fresh, text=without_thinking(fresh.text), usage=fresh.usage.with_replays, raw=None)
        is_usable = request.usable is None or request.usable(to_keep.text)
        if is_usable and not fresh.is_all_thinking:
            await call(self._execute, "INSERT OR IGNORE INTO replies VALUES (?, ?)", (key, json.dumps(plain(to_keep))))
        return fresh

    def _digest(self, request: Request) -> str:
        parts = (
            (self.name, getattr(self.resolved, "base_url", None)),
            (request.system, request.prompt, request.tools),
            [hashlib.sha256(image.data).hexdigest() for image in request.images],
            [(str(turn.reply), turn.results) for turn in request.turns],
            (request.max_tokens, request.temperature, request.seed, bool(request.enough)),
            *filter(None, [request.schema, [(one.prompt, one.answer) for one in request.examples], self.own_settings]),
        )
        return hashlib.sha256(json.dumps(plain(parts)).encode()).hexdigest()

    def _execute(self, statement: str, values: Sequence[object]) -> str | None:
        import sqlite3

        path = Path(self.location or folders.home() / "replies.db").expanduser()
        try:
            folders.make_private(path)
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = NORMAL")
                database.execute(_TABLE)
                row = database.execute(statement, values).fetchone()
                return row[0] if row else None
        except (sqlite3.Error, OSError) as error:
            ambient.warn(
                f"the cache {path} cannot be used ({error}), so calls are paid for; delete it, or name another"
            )
            return None
