"""Plain-text feedback as separate complaints, and which of them a later attempt has mended."""

import re

from reflexion.core.values import Verdict
from reflexion.memory.lesson import QUOTED

_MOST = 40
_PREFIX = re.compile(
    r"^(?:[-*•✗✘×❌!>]+\s*|\d{1,2}[.)] |E {2,}|not ok \d* ?-? ?|\[?(?:FAIL(?:ED|URE)?|ERROR)\b\]?:? ?-? ?"  # noqa: RUF001
    r"|(?:fail(?:ed)?|errors?|problems?|invalid|rejected|assertion ?error|value ?error): )+",
    re.IGNORECASE,
)
_NOISE = re.compile(
    r"^(?:Traceback |File \"|[\W_]*$|(?:PASS(?:ED)?|ok|✓|✔)(?!\w)|\.\.\. and \d+ more|=== )"
    r"|^The check (?:failed with status|was stopped)|^The answer \".*\" is (?:wrong|not one number)"
    r"|^\d+ (?:of \d+ )?(?:\w+ )?(?:failed|passed|errors?|problems?)\b|^Wanted a score|:$"
)
# Where a complaint turns from the rule to the value that broke it.
_FOUND = re.compile(
    r"(?:[,;:.]? ?\(|[,;:.] | -+ | but )(?:but )?(?:it |you |yours )?"
    r"(?:got|found|was|were|(?<=but )(?:has|is)|(?<=it )(?:has|is)|received|saw|gave|wrote|actual(?:ly)?"
    r"|currently|instead of"
    r"|not(?= [\"'`\d\[{]|\s(?:null|None)\b))\b.*",
    re.IGNORECASE,
)


def complaints(feedback: str) -> list[str]:
    found, in_traceback = [], False
    for line in feedback.splitlines()[:400]:
        in_traceback = line.startswith("Traceback ") or (in_traceback and line.startswith(" "))
        hidden = QUOTED.sub(lambda quoted: "x" * len(quoted[0]), line[:1000])
        cuts = [cut.span() for cut in re.finditer(r"; (?!found|got|not|was|but|use|write)| \| ", hidden)]
        for (_, start), (end, _) in zip([(0, 0), *cuts], [*cuts, (1000, 0)], strict=True):
            part = line[start:end].strip()
            if not in_traceback and not _NOISE.search(part) and (part := _PREFIX.sub("", part)):
                found.append(part)
    return list(dict.fromkeys(found))[:_MOST]


def demand(complaint: str) -> str:
    """The complaint without what it says was found."""
    hidden = QUOTED.sub(lambda quoted: '"' * len(quoted[0]), complaint)
    cut = _FOUND.search(hidden, 8)
    return re.sub(r"\[\d+\]", "[]", complaint[: cut.start()] if cut else complaint).rstrip(" ,;:.")


def shape(complaint: str, names: frozenset[str] = frozenset()) -> str:
    """What stays the same when one rule is broken by different values. Quoted `names` are not values."""
    text = QUOTED.sub(lambda quoted: quoted[0][1:-1] if quoted[0][1:-1] in names else "_", demand(complaint))
    return " ".join(re.sub(r"(?<![\w-])-?\d[\d.,]*", "_", text).casefold().split())


def mended(before: Verdict, after: Verdict, names: frozenset[str]) -> list[str]:
    """The complaints in `before` that `after` shows to be met.

    That a complaint is gone is not enough, for the check may have stopped sooner, as at an answer that is not JSON.
    It must have passed, scored higher, or got as far as another of the old complaints.
    """
    old = complaints(before.feedback)
    if after.passed:
        return old
    left = {shape(complaint, names) for complaint in complaints(after.feedback)}
    got_as_far = after.score > before.score or (
        after.score == before.score and any(shape(c, names) in left for c in old)
    )
    if not got_as_far or not left:
        return []
    if before.checks and after.checks:  # feedback may list only the first few failures
        passing = {check.name for check in after.checks if check.passed}
        unproven = (check.feedback for check in before.checks if check.name not in passing)
        left |= {shape(complaint, names) for feedback in unproven for complaint in complaints(feedback)}
    return [complaint for complaint in old if shape(complaint, names) not in left]
