"""Picking lessons by their words and by what they have done, and retiring many at once."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from reflexion.core.clock import DAY
from reflexion.memory import lesson_rows, upkeep
from reflexion.memory.lesson import StoredLesson
from reflexion.memory.storage import Storage, author

Effect = Literal["helpful", "harmful", "no-effect", "unused"]
Order = Literal["newest", "oldest", "worst", "best", "least-used", "most-used"]
EFFECTS: tuple[Effect, ...] = get_args(Effect)
ORDERS: tuple[Order, ...] = get_args(Order)
UNUSED_DAYS = 30
_MEASURED = 10  # attempts with a lesson, and as many without, before it can be said to do harm or nothing
_SLIGHT = 0.05

_SORT_KEYS: dict[Order, Callable[[StoredLesson], float]] = {
    "newest": lambda lesson: -lesson.created_at,
    "oldest": lambda lesson: lesson.created_at,
    "worst": lambda lesson: lesson.usefulness.gain or 0,
    "best": lambda lesson: -(lesson.usefulness.gain or 0),
    "least-used": lambda lesson: lesson.recalls,
    "most-used": lambda lesson: -lesson.recalls,
}


def effect_of(lesson: StoredLesson) -> Effect | None:
    """Say what a lesson has done, or return None if that is not known yet."""
    use = lesson.usefulness
    low, high = use.interval
    is_measured = min(use.shown, use.withheld) >= _MEASURED
    if is_measured and high < 0:
        return "harmful"
    if not lesson.recalls or lesson.used_at < time.time() - UNUSED_DAYS * DAY:
        return "unused"
    if low > 0:
        return "helpful"
    if is_measured and (use.gain or 0) <= _SLIGHT and not use.needed:
        return "no-effect"
    return None


@dataclass(frozen=True)
class Sieve:
    """Which lessons to pick, and in what order. Each of `words` must be in a lesson's text, or start its id."""

    words: str = ""
    effect: Effect | None = None
    order: Order = "newest"

    def pick(self, lessons: Iterable[StoredLesson]) -> list[StoredLesson]:
        return sorted(filter(self._matches, lessons), key=_SORT_KEYS[self.order])

    def _matches(self, lesson: StoredLesson) -> bool:
        if self.effect and effect_of(lesson) != self.effect:
            return False
        text = lesson.text.casefold()
        words = self.words.casefold().split()
        return all(word in text or (len(word) >= 6 and lesson.id.startswith(word)) for word in words)


def retire_all(storage: Storage, ids: Iterable[str], reason: str, by: str | None) -> list[StoredLesson]:
    """Retire all of these lessons or none, and return them. Those that are retired already are passed over."""
    reason = f"by hand: {storage.clean(reason)}".rstrip(": ")
    with lesson_rows.writing(storage.store) as rows:
        found = [rows.get(lesson_id) for lesson_id in dict.fromkeys(ids)]
        return [upkeep.retire(rows, lesson, reason, author(by)) for lesson in found if lesson.status != "retired"]
