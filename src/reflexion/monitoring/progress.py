"""Whether an agent is getting better: first tries and tokens, with and without memory, from the journal's totals."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reflexion.core.clock import HOUR
from reflexion.journal import kinds, totals
from reflexion.journal.kinds import Kind
from reflexion.monitoring.stats import Figures, Stats
from reflexion.store import Store

_MOST_KINDS = 60


@dataclass(frozen=True)
class Tally:
    """Sums over a group of runs.

    `unmetered` counts the tasks that were solved by an agent that reports no tokens, which must not pass for free. The
    last two serve to tell how sure `tokens_per_solved` is.
    """

    runs: float = 0
    first_try: float = 0
    solved: float = 0
    unmetered: float = 0
    tokens: float = 0
    cost: float = 0
    tokens_of_solved: float = 0
    tokens_squared: float = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __sub__(self, other: "Tally") -> "Tally":
        return self + Tally(*(-value for value in vars(other).values()))

    @property
    def first_try_rate(self) -> float:
        return self.first_try / self.runs

    @property
    def metered(self) -> float:
        """The solved tasks whose tokens are known."""
        return self.solved - self.unmetered

    @property
    def tokens_per_solved(self) -> float:
        """All tokens, those of failed runs too, for each task that was solved."""
        return self.tokens / self.metered

    @property
    def tokens_error(self) -> float:
        """The standard error of `tokens_per_solved`."""
        ratio = self.tokens_per_solved
        squares = self.tokens_squared - 2 * ratio * self.tokens_of_solved + ratio**2 * self.metered
        return math.sqrt(max(squares, 0)) / self.metered


@dataclass(frozen=True)
class Period:
    """The runs of one period. `overall` may also hold runs from before the store told the two groups apart."""

    with_memory: Tally = Tally()
    without_memory: Tally = Tally()
    overall: Tally = Tally()

    def __add__(self, other: "Period") -> "Period":
        return Period(
            self.with_memory + other.with_memory,
            self.without_memory + other.without_memory,
            self.overall + other.overall,
        )


@dataclass(frozen=True)
class Progress:
    """How the chosen work went, in the periods of a `Stats`.

    People rate only some answers, and mostly the bad ones. So runs without a check count only where there are no
    others, and `by_ratings` says so. `left_out` sums the runs that do not count, and `keys_left_out` names the kinds
    of work of which none counts. `kinds` are those that can be chosen, the busiest first.
    """

    periods: list[Period]
    total: Period
    by_ratings: bool
    left_out: Tally
    keys_left_out: frozenset[str]
    kinds: list[Kind]


def progress(store: Store, user: str | None, span: Stats, chosen: str = "") -> Progress:
    """Return the progress of all work, or of the project or kind of work whose key is `chosen`."""
    with store.reading() as connection:
        found = totals.by_period(connection, user or totals.EVERYONE, int(span.total.since // HOUR), span.period_hours)
    tallies = [_tallies(found.get(number, {})) for number in range(len(span.periods))]
    busiest: Counter[str] = Counter()
    keys_of: dict[str, set[str]] = defaultdict(set)
    for period in tallies:
        for (key, group), tally in period.items():
            busiest[key] += round(tally.runs)
            if tally.runs and key.startswith(chosen):
                keys_of[group].add(key)
    groups = [_by_group(period, chosen) for period in tallies]
    periods = [_checked(one, None if chosen else figures) for one, figures in zip(groups, span.periods, strict=True)]
    counted = ("with", "without")
    by_ratings = not any(period.overall.runs for period in periods) and bool(keys_of.keys() & set(totals.RATED))
    if by_ratings:
        counted = totals.RATED
        periods = [_period(*(one[group] for group in counted)) for one in groups]
    left_out = _sum(tally for one in groups for group, tally in one.items() if group not in counted)
    keys_left_out = frozenset(busiest) - keys_of[counted[0]] - keys_of[counted[1]]
    choices = kinds.named(store, [key for key, _ in busiest.most_common(_MOST_KINDS)], user)
    return Progress(periods, sum(periods, Period()), by_ratings, left_out, keys_left_out, choices)


def halves(periods: Sequence[Period]) -> tuple[Tally, Tally]:
    """Return the earlier and the later runs, split between two periods as evenly as can be."""
    everything = _sum(period.overall for period in periods)
    splits = [Tally()]
    for period in periods:
        splits.append(splits[-1] + period.overall)
    earlier = min(splits, key=lambda tally: abs(2 * tally.runs - everything.runs))
    return earlier, everything - earlier


def _tallies(sums: totals.Sums) -> dict[tuple[str, str], Tally]:
    """Return a period's tally for each kind of work and group."""
    fields: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for name, value in sums.items():
        if name.startswith("kind "):
            _, key, group, measure = name.split()
            fields[key, group][measure] = value
    return {place: Tally(**values) for place, values in fields.items()}


def _by_group(tallies: dict[tuple[str, str], Tally], chosen: str) -> dict[str, Tally]:
    groups: dict[str, Tally] = defaultdict(Tally)
    for (key, group), tally in tallies.items():
        if key.startswith(chosen):
            groups[group] += tally
    return groups


def _checked(groups: dict[str, Tally], everything: Figures | None) -> Period:
    """Return the runs that a check judged. With `everything`, those that have no kind are among them."""
    if not everything:
        return _period(groups["with"], groups["without"])
    overall = Tally(
        runs=everything.runs,
        first_try=everything.passed_first_try,
        solved=everything.passed,
        unmetered=_sum(groups.values()).unmetered,
        tokens=everything.tokens,
        cost=everything.cost,
    )
    overall -= _sum(groups[group] for group in (*totals.RATED, "unanswered"))
    overall -= Tally(tokens=groups["unjudged"].tokens, cost=groups["unjudged"].cost)
    return Period(groups["with"], groups["without"], overall)


def _period(with_memory: Tally, without_memory: Tally) -> Period:
    return Period(with_memory, without_memory, with_memory + without_memory)


def _sum(tallies: Iterable[Tally]) -> Tally:
    return sum(tallies, Tally())
