"""The recommendation that ends a comparison."""

from collections.abc import Mapping

from reflexion.compare.arms import RETRY
from reflexion.compare.difference import Difference
from reflexion.core.text import joined, plural


def points(share: float) -> str:
    """Format a share as signed percentage points, as in "+12"."""
    if round(share * 100):
        return f"{round(share * 100):+d}"
    return "0"


def advise(differences: Mapping[str, Difference], tasks: int, retried: bool) -> tuple[str | None, str]:
    """Return the arm to use, or None, and the reason in words. With more arms, a lead has to be clearer."""
    sample = f"This sample of {plural(tasks, 'task')} cannot tell"
    if not tasks:
        return None, "No task was finished, so the sample cannot tell whether reflection pays."
    if not differences:
        return None, f"{sample} whether reflection pays, since no arm reflects."
    bounds = {name: difference.interval(len(differences)) for name, difference in differences.items()}
    ahead = [name for name, (low, _) in bounds.items() if low > 0]
    best = max(ahead or differences, key=lambda name: (differences[name].share, -differences[name].spend))
    low, high = differences[best].interval()
    lead = f"{points(differences[best].share)} points (95% interval {points(low)} to {points(high)})"
    if ahead:
        return best, f"Use {best}: at equal spend it solves more of these tasks than plain retry, by {lead}."
    if all(high < 0 for _, high in bounds.values()):
        return (
            RETRY,
            f"Use plain retry: at equal spend it solves more than each other arm; {best}, the closest, is at {lead}.",
        )
    if not retried:
        return None, f"{sample} whether reflection pays, since no first attempt was followed by another."
    luck = ""
    if low > 0:
        luck = f", which luck explains among {len(differences)} arms"
    behind = [name for name, (_, high) in bounds.items() if high < 0]
    if behind:
        rest = [name for name in bounds if name not in behind]
        verdict = f"At equal spend, plain retry solves more than {joined(behind)}. {sample} it from {joined(rest)}"
    else:
        verdict = f"{sample} whether reflection pays"
    doubt = ""
    unsure = [name for name, one in differences.items() if one.interval()[1] < 0 and name not in behind]
    if unsure:
        doubt = f" Plain retry is ahead of {joined(unsure)}, but among {len(differences)} arms that may be luck."
    return None, f"{verdict}: the best arm, {best}, differs from plain retry by {lead}{luck}.{doubt}"
