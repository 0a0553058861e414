"""`reflexion stats`"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from typer import Option

from reflexion.cli import options
from reflexion.cli.stored import existing_store
from reflexion.cli.terminal import err, out, print_block, print_json, print_prose, print_table
from reflexion.core.text import plain, plural
from reflexion.figures.intervals import rate

if TYPE_CHECKING:
    from reflexion.monitoring.progress import Progress
    from reflexion.monitoring.progress import Tally as Group
    from reflexion.monitoring.stats import Stats
    from reflexion.reflectors.auto.history import Tally
    from reflexion.reflectors.auto.situation import Situation


def stats(
    days: Annotated[float, Option(metavar="N", help="How far to look back.")] = 30,
    user: Annotated[str | None, Option(metavar="NAME", help="Only this user's runs and lessons.")] = None,
    store: options.Store = None,
    job: options.StoresJob = None,
    as_json: options.Json = False,
) -> None:
    """Say whether memory helps, and show success, spending, lessons, alerts and what auto has learned."""
    from reflexion.monitoring import alerts
    from reflexion.monitoring.answer import answer
    from reflexion.monitoring.progress import progress
    from reflexion.monitoring.stats import stats
    from reflexion.reflectors.auto.stored import StoredHistory
    from reflexion.store.scopes import scope_of

    opened = existing_store(store, job)
    user = scope_of(user) or None
    found = stats(opened, user, days)
    made = progress(opened, user, found)
    tallies = StoredHistory(opened).tallies()
    due = [alert for alert in alerts.due(opened) if user in (None, alert.user)]
    if as_json:
        moves = [vars(situation) | {"move": move} | vars(tally) for situation, move, tally in tallies]
        memory = {
            "answer": answer(made),
            "with": _counts(made.total.with_memory),
            "without": _counts(made.total.without_memory),
        }
        print_json(plain(found) | {"alerts": plain(due), "moves": moves, "memory": memory})
        return
    if found.total.runs:
        print_prose(answer(made), "bold")
        _print_groups(made)
    _print_figures(found, made, days)
    for alert in due:
        print_block(out, "alert", "bold yellow", alert.message)
    out.print()
    _print_moves(tallies)


def _counts(group: Group) -> dict[str, int]:
    return {name: round(getattr(group, name)) for name in ("runs", "first_try", "solved", "tokens")}


def _print_groups(made: Progress) -> None:
    parts = []
    for name, group in (("With memory", made.total.with_memory), ("without", made.total.without_memory)):
        part = f"{name}: {group.first_try:,.0f} of {group.runs:,.0f} at the first try"
        if group.metered and group.tokens:
            part += f", {group.tokens_per_solved:,.0f} tokens per solved task"
        parts.append(part)
    print_prose(f"{'; '.join(parts)}. The two groups are not a controlled experiment.", "dim")


def _print_figures(found: Stats, made: Progress, days: float) -> None:
    total = found.total
    unit = "day" if days == 1 else "days"
    print_prose(f"{plural(total.runs, 'run')} in the last {days:g} {unit}", "bold")
    facts = {}
    if total.runs:
        facts["passed"] = rate(total.passed, total.runs)
        facts["first try"] = rate(total.passed_first_try, total.runs)
        facts["later"] = f"{total.passed_later:,} more at a later attempt"
        facts["ended"] = ", ".join(f"{reason} {count:,}" for reason, count in total.stop_reasons.items())
    if total.passed:
        facts["a pass"] = f"{total.attempts_to_pass:.2f} attempts and {total.seconds_to_pass:,.1f} s on average"
        if made.total.overall.metered and made.total.overall.tokens:
            facts["a pass"] += f"; {made.total.overall.tokens_per_solved:,.0f} tokens per solved task"
    for role, spent in total.usage.items():
        facts[role] = plural(spent.tokens, "token")
        if spent.cost:
            facts[role] += f", ${spent.cost:.4f}"
            if spent.unpriced_calls:
                facts[role] += f", and {plural(spent.unpriced_calls, 'call')} without a price"
    facts["lessons"] = ", ".join(f"{count:,} {status}" for status, count in found.lessons.items())
    for label, text in facts.items():
        print_block(out, label, "dim", text)


def _print_moves(tallies: Sequence[tuple[Situation, str, Tally]]) -> None:
    from reflexion.reflectors.auto.choosing import GIVE_UP

    if not tallies:
        err.print("Auto has learned nothing yet. It learns from the attempts that follow a failure.")
    for (model, kind), group in groupby(tallies, key=lambda row: (row[0].model, row[0].kind)):
        print_prose(f"{model}: {kind}", "bold cyan")
        rows = [
            (
                situation.stage,
                move,
                f"0 of {tally.tries}" if move == GIVE_UP else rate(tally.solved, tally.tries),
                f"{tally.tokens:,}",
                f"{tally.tokens / tally.solved:,.0f}" if tally.solved else "",
            )
            for situation, move, tally in group
        ]
        print_table(("after", "move", "solved", "tokens", "per solved task"), rows)
        out.print()
