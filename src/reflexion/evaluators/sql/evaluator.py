"""A database as the check."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from reflexion.core.errors import InputError, require_count
from reflexion.core.text import encodable, plural, shorten
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.evaluators.sql.comparing import Rows, in_order, same
from reflexion.evaluators.sql.ordering import is_ordered, tied_groups
from reflexion.evaluators.sql.replies import query_in
from reflexion.parsing.files import PathLike

if TYPE_CHECKING:
    from reflexion.evaluators.sql.databases import Database


@dataclass(frozen=True)
class SQL:
    """Runs the query in the output on `database`, a SQLite file or a `postgresql://` address, read-only.

    `gold` is the right query or its rows, and defaults to the task's `target`. The output passes when its result is the
    same. If there is no gold, it passes when it returns a row. The feedback gives the error or the result's shape, and
    reveals nothing of the gold.
    """

    database: PathLike = field(repr=False)
    gold: str | Sequence[Any] | None = field(default=None, repr=False)
    _: KW_ONLY
    timeout: float = 10
    max_rows: int = 100_000

    def __post_init__(self) -> None:
        require_count("max_rows", self.max_rows, least=1)
        if not self.timeout >= 0.001:
            raise InputError(f"timeout must be a number of seconds above 0, not {self.timeout!r}")

    @property
    def kind(self) -> str:
        return f"database {os.path.basename(self.database)}"  # noqa: PTH119  (it may be an address)

    def schema(self) -> str:
        """Return the database's tables as `CREATE TABLE` statements, for an actor's instructions."""
        return self._database.schema()

    def prepare(self, task: Task) -> None:
        self._database.query("SELECT 1")
        self._gold(task)

    def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        from reflexion.evaluators.sql.databases import QueryFailed

        try:
            found = self._database.query(query_in(encodable(attempt.text)))
        except QueryFailed as error:
            cause = shorten(str(error), 500)
            return Verdict(False, checks=[Check("runs", False, f"The query failed: {cause}", found=cause)])
        columns = f"{plural(len(found.columns), 'column')} ({shorten(', '.join(found.columns), 200)})"
        shape = f"{plural(len(found.rows), 'row')} of {columns}"
        fault = self._fault(found.rows, len(found.columns), task)
        if fault:
            result = Check("result", False, f"The query returned {shape}{fault}", found=shape)
        else:
            result = Check("result", True)
        return Verdict(not fault, checks=[Check("runs", True), result])

    def _fault(self, rows: Rows, width: int, task: Task) -> str:
        """Return what is wrong with `rows`, as the end of a sentence, or "" if they pass."""
        gold = self._gold(task)
        if gold is None:
            if rows:
                return ""
            return "; check its conditions, and how the values are written."
        gold_rows, ordered = gold
        fault = _difference(rows, width, gold_rows, ordered)
        if fault and ordered and self._differs_only_in_ties(rows, gold_rows, task):
            return ""
        return fault

    @property
    def _database(self) -> Database:
        from reflexion.evaluators.sql.databases import Database  # it loads sqlite3

        return Database(os.fspath(self.database), self.timeout, self.max_rows)

    def _differs_only_in_ties(self, found: Rows, gold: Rows, task: Task) -> bool:
        """Return whether `found` differs from `gold` only in rows that the gold query's ORDER BY leaves tied."""
        from reflexion.evaluators.sql.databases import QueryFailed

        if not gold or len(found) != len(gold):
            return False
        query = str(task.target if self.gold is None else self.gold).strip().rstrip(";")
        try:
            return in_order(found, tied_groups(query, gold, lambda variant: self._database.query(variant).rows))
        except QueryFailed:  # a column cannot be sorted, or there are too many rows without the limit
            return False

    def _gold(self, task: Task) -> tuple[Rows, bool] | None:
        """Return the right rows and whether their order counts, or None if there is no gold."""
        from reflexion.evaluators.sql.databases import QueryFailed

        gold = task.target if self.gold is None else self.gold
        if gold is None:
            return None
        if not isinstance(gold, str):
            if not isinstance(gold, Sequence | Set):
                gold = [gold]
            rows = [_as_row(row) for row in gold]
            if len(set(map(len, rows))) > 1:
                raise InputError("the gold rows differ in length; give each the same columns")
            return rows, False
        try:
            return self._database.query(gold.strip().rstrip(";")).rows, is_ordered(gold)
        except QueryFailed as error:
            raise InputError(f"the gold query fails: {error}; give a query that runs, or a list of rows") from None


def _as_row(given: Any) -> Sequence[Any]:
    """Return the cells of a gold row, which is given as a mapping, a list or a single value."""
    if isinstance(given, Mapping):
        return list(given.values())
    if isinstance(given, list | tuple):
        return given
    return [given]


def _difference(rows: Rows, width: int, gold: Rows, ordered: bool) -> str:
    """Return how `rows` differ from `gold`, as the end of a sentence, or "" if they are the same."""
    if same(rows, gold, ordered):
        return ""
    if gold and width != len(gold[0]):
        return f", which is too {'many' if width > len(gold[0]) else 'few'} columns. Select just what is asked for."
    if ordered and same(rows, gold, False):
        return ", in the wrong order."
    return ", which is not the right result."
