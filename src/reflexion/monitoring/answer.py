"""The answer in words to "is my agent getting better, and what does that save?". It claims only what the runs show."""

import math

from reflexion.core.text import plural
from reflexion.figures.intervals import wilson
from reflexion.monitoring.progress import Progress, Tally, halves

ENOUGH = 10  # runs in each group, below which nothing is claimed


def answer(progress: Progress) -> str:
    """Return one sentence that says what memory does, or else how the first tries have changed."""
    total = progress.total
    if not total.overall.runs:
        if progress.left_out.runs:
            return "No run in this span has a verdict, so there is nothing to measure yet."
        return "No run has ended in this span."
    helped = total.with_memory
    alone = total.without_memory
    if min(helped.runs, alone.runs) < ENOUGH:
        return trend(progress) or _too_early(progress)
    with_it = percent(helped.first_try_rate)
    without = percent(alone.first_try_rate)
    passing = "are rated good" if progress.by_ratings else "pass at the first try"
    if not _differ(helped, alone):
        first = f"Memory makes no clear difference so far: {with_it} of runs {passing} with it and {without} without"
    elif helped.first_try_rate > alone.first_try_rate:
        first = f"With memory, {with_it} of runs {passing}, up from {without} without it"
    else:
        first = f"With memory, only {with_it} of runs {passing}, down from {without} without it"
    return f"{first}{_saving(helped, alone)}."


def trend(progress: Progress) -> str:
    """Return a sentence on how the later runs differ from the earlier ones, or "" if they do not clearly."""
    earlier, later = halves(progress.periods)
    if min(earlier.runs, later.runs) < ENOUGH or not _differ(earlier, later):
        return ""
    verb = "rose" if later.first_try_rate > earlier.first_try_rate else "fell"
    return (
        f"The first-try rate {verb} from {percent(earlier.first_try_rate)} in the first {earlier.runs:,.0f} runs"
        f" to {percent(later.first_try_rate)} in the last {later.runs:,.0f}."
    )


def percent(share: float) -> str:
    """Format a share, so that only all of them reads as 100% and only none as 0%."""
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    if 0 < share <= 0.005:
        return f"{max(share, 0.001):.1%}"
    return f"{share:.0%}"


def _too_early(progress: Progress) -> str:
    total = progress.total
    return (
        f"It is too early to tell what memory does: {plural(round(total.with_memory.runs), 'run')} had it and"
        f" {total.without_memory.runs:,.0f} did not, and a comparison needs {ENOUGH} of each."
    )


def _differ(one: Tally, other: Tally) -> bool:
    """Whether the 95% interval for the difference of the first-try rates leaves out 0, by Newcombe's method."""
    worse, better = sorted((one, other), key=lambda tally: tally.first_try_rate)
    below = better.first_try_rate - wilson(round(better.first_try), round(better.runs))[0]
    above = wilson(round(worse.first_try), round(worse.runs))[1] - worse.first_try_rate
    return better.first_try_rate - worse.first_try_rate > math.hypot(below, above)


def _saving(helped: Tally, alone: Tally) -> str:
    """Return the clause on tokens, or "" if they were not counted or too few tasks were solved."""
    if min(helped.metered, alone.metered) < ENOUGH or not (helped.tokens and alone.tokens):
        return ""
    more = helped.tokens_per_solved - alone.tokens_per_solved
    change = abs(more) / alone.tokens_per_solved
    if change < 0.01 or abs(more) <= 1.96 * math.hypot(helped.tokens_error, alone.tokens_error):
        return ", with no clear change in tokens"
    return f", and a solved task takes {change:.0%} {'more' if more > 0 else 'fewer'} tokens"
