"""Prometheus metrics. They are read from the store, so they cover every process that writes to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from sqlalchemy import func, select

from reflexion.journal import totals
from reflexion.monitoring import alerts
from reflexion.monitoring.stats import lesson_counts
from reflexion.store import Store
from reflexion.store.tables import checkpoints

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_COUNTERS = {
    "runs": ("runs", "Runs that ended.", ["stop_reason"]),
    "tokens": ("tokens", "Tokens spent.", ["role", "type"]),
    "cost": ("cost_dollars", "Money spent on models with a known price.", ["role"]),
    "learned": ("lessons_learned", "Lessons that runs taught or confirmed.", []),
}


def exposition(store: Store, user: str | None) -> bytes:
    """Return the metrics of `user`, or of everyone for None, in Prometheus's text format."""
    return generate_latest(_Collector(store, user))


@dataclass(frozen=True)
class _Collector:
    store: Store
    user: str | None

    def collect(self) -> Iterator[Metric]:
        waiting = select(checkpoints.c.state, func.count()).where(checkpoints.c.state.in_(("queued", "ungraded")))
        if self.user:
            waiting = waiting.filter_by(scope=self.user)
        with self.store.reading() as connection:
            sums = totals.ever_added(connection, self.user or totals.EVERYONE)
            queue = {state: count for state, count in connection.execute(waiting.group_by(checkpoints.c.state))}  # noqa: C416
        for word, (name, meaning, labels) in _COUNTERS.items():
            counter = CounterMetricFamily(f"reflexion_{name}", meaning, labels=labels)
            for first, *values in map(str.split, sorted(sums)):
                if first == word:
                    counter.add_metric(values, sums[" ".join([first, *values])])
            yield counter
        attempts = [(str(n), sums.get(f"passed_at {n}", 0)) for n in range(1, totals.MOST_ATTEMPTS + 1)]
        yield _histogram("attempts_to_pass", "The attempt at which a run passed.", attempts, sums)
        seconds = [(str(bound), sums.get(f"passed_within {bound}", 0)) for bound in (*totals.SECONDS, "+Inf")]
        yield _histogram("seconds_to_pass", "The time that a passed run took.", seconds, sums)
        yield _gauge("lessons", "Lessons in the store.", "status", lesson_counts(self.store, self.user))
        yield _gauge("queue", "Runs that wait for work or a grade.", "state", {"queued": 0, "ungraded": 0} | queue)
        kinds = [alert.kind for alert in alerts.recorded(self.store, self.user) if not alert.cleared_at]
        yield _gauge("alerts", "Open alerts.", "kind", {kind: kinds.count(kind) for kind in alerts.KINDS})


def _histogram(name: str, meaning: str, counts: Sequence[tuple[str, float]], sums: totals.Sums) -> Metric:
    """Build a histogram from pairs of an upper bound and a count. The last bound is replaced by +Inf."""
    bounds = [*(bound for bound, _ in counts[:-1]), "+Inf"]
    buckets = list(zip(bounds, accumulate(count for _, count in counts), strict=True))
    return HistogramMetricFamily(f"reflexion_{name}", meaning, buckets, sums.get(name, 0))


def _gauge(name: str, meaning: str, label: str, values: dict[str, int]) -> Metric:
    gauge = GaugeMetricFamily(f"reflexion_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
