"""Records of the complaints that a check has made, so that the writer is not paid again for the same complaint."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter
from sqlalchemy import select

from reflexion.core.text import plain
from reflexion.memory.lesson_rows import LessonRows
from reflexion.store.faults import decoding
from reflexion.store.tables import complaints

ANY_COMPLAINT = ""  # the shape under which the record of a whole kind of work is kept
_TRIES = 2  # calls of the writer for one shape of complaint
_TRIES_WHILE_IT_PAYS = 4
_CLAIM_SECONDS = 600
_LONGEST_PAUSE = 32
_MOST_KEPT = 20
_GROWTH = 4  # each wait before the writer is asked again about a shape is this many times the last
_LONGEST_WAIT = 256  # fixes


@dataclass
class SeenComplaint:
    """What is known about all complaints of one shape, that is, those that differ only in their values.

    `lessons` maps each topic to the ids of the lessons that answer it. `asked` lists the fixes that the writer was
    asked about, and `fruitful` counts those that gave a new lesson. `passed_over` lists the topics for which the writer
    gave no rule. `waiting` holds (task digest, rule) pairs that another task must confirm. `changes` counts how often
    the check changed the value that it asks for. `claim` is the id of the run that is asking the writer.
    `put_off` counts the fixes that the writer was spared since it last saw this shape, and `waits` how often it was
    asked again after such a wait.
    """

    lessons: dict[str, list[str]] = field(default_factory=dict)
    asked: list[str] = field(default_factory=list)
    fruitful: int = 0
    passed_over: list[str] = field(default_factory=list)
    waiting: list[tuple[str, str]] = field(default_factory=list)
    changes: int = 0
    claim: str = ""
    claimed_at: float = 0
    put_off: int = 0
    waits: int = 0
    # These are used only in the record of a whole kind of work, under ANY_COMPLAINT.
    misses: int = 0  # calls of the writer in a row that gave no lesson
    skipped: int = 0  # fixes that the writer was not asked about since its last call
    guesses: list[tuple[str, str]] = field(default_factory=list)  # (task digest, rule) pairs from a small model

    def is_worth_asking(self, topic: str) -> bool:
        """Whether the writer gets another call for this shape. It gets two, or up to four if each gives a lesson."""
        if len(self.asked) < _TRIES:
            return True
        if len(self.asked) == _TRIES and not (self.lessons or self.passed_over):
            return True  # two rules wait, and a third may confirm one of them
        has_always_paid = self.fruitful == len(self.asked)
        return has_always_paid and len(self.asked) < _TRIES_WHILE_IT_PAYS and topic not in self.passed_over

    def is_due(self, *, as_noise: bool = False) -> bool:
        """Whether the writer gets another call after all, since its earlier replies may just have been poor.

        The first wait is for 4 fixes, or for 16 if the complaint seems to be noise.
        """
        wait: int = _GROWTH ** (self.waits + 1 + as_noise)
        return self.put_off >= min(wait, _LONGEST_WAIT)

    def end_the_wait(self) -> None:
        self.waits += self.is_due()
        self.put_off = 0

    def is_claimed_by_another(self, run_id: str) -> bool:
        return self.claim not in ("", run_id) and time.time() < self.claimed_at + _CLAIM_SECONDS

    @property
    def is_pausing(self) -> bool:
        """Whether to skip the writer for this fix. After two useless calls in a row, each pause is twice the last."""
        return self.misses >= _TRIES and self.skipped < min(2 ** (self.misses - 1), _LONGEST_PAUSE)


def of_other_tasks(rules: list[tuple[str, str]], task: str) -> list[str]:
    """Return the rules of the (task digest, rule) pairs that came from a task other than `task`."""
    return [text for other, text in rules if other != task]


def with_one_more(rules: list[tuple[str, str]], task: str, text: str) -> list[tuple[str, str]]:
    """Return the (task digest, rule) pairs with this one added. The oldest are dropped beyond a limit."""
    if (task, text) in rules:
        return rules
    return [*rules, (task, text)][-_MOST_KEPT:]


_RECORD = TypeAdapter(SeenComplaint)


class SeenComplaints:
    """The `SeenComplaint` of each of `shapes`, for one user, project and kind of work, within one transaction."""

    def __init__(self, rows: LessonRows, scope: str, work: str, shapes: Sequence[str]) -> None:
        self._rows = rows
        self._scope = scope
        self._keys = {shape: rows.store.digest(f"{work} {shape}") for shape in (*shapes, ANY_COMPLAINT)}
        query = select(complaints.c.key, complaints.c.data).filter_by(scope=scope)
        found = rows.connection.execute(query.where(complaints.c.key.in_(self._keys.values())))
        self._stored = {key: rows.store.unseal(data, scope, key) for key, data in found}
        with decoding("the record of a check's complaints"):
            self._records = {key: _RECORD.validate_json(self._stored.get(key, "{}")) for key in self._keys.values()}

    def __getitem__(self, shape: str) -> SeenComplaint:
        return self._records[self._keys[shape]]

    def save(self) -> None:
        execute = self._rows.connection.execute
        for key, record in self._records.items():
            if key in self._stored:
                execute(complaints.delete().filter_by(scope=self._scope, key=key))
            if record != SeenComplaint():
                data = self._rows.store.seal(json.dumps(plain(record)), self._scope, key)
                execute(complaints.insert(), {"scope": self._scope, "key": key, "at": time.time(), "data": data})
