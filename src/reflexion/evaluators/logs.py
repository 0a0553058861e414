"""What a test command printed, as a verdict."""

import re

from reflexion.core.text import clip, shorten
from reflexion.core.values import Check, Verdict

_LONGEST = 4000
_LONGEST_LINE = 400
_RESULT_LINE = re.compile(r"^(PASS(?:ED)?|FAIL(?:ED)?|ok|not ok)\b[: \t-]+(\S.*)", re.MULTILINE)
_SCORE_LINE = re.compile(r"^score ?[:=] ?(0?\.\d+|0|1(?:\.0+)?)$", re.IGNORECASE | re.MULTILINE)
# What test runners and compilers write at a failure; and, where there is none of that, any word of trouble.
_FAILURE = re.compile(
    r"^(?:E {2,}|> {2,}|Traceback |panic:)|^\s*(?:not ok\b|--- FAIL|[✗✕✖●] )|\bFAIL(?:ED|URE)?\b|\bpanicked at\b"
    r"|\berror(?:\[\w+\]| TS\d+)?: |(?:[a-z]Error|Exception)(?::| \[|$)|^(?:ERROR|Error): |[Aa]ssertion\b.{0,80}failed"
)
_TROUBLE = re.compile(r"\b(?:error|fail(?:ed|ure|s)?|fatal|expected|wanted|mismatch)\b", re.IGNORECASE)
_FINE = re.compile(r"^\s*(?:ok\b|PASS|[✓✔] |=== RUN|--- PASS)|\bPASSED\b|\.\.\. ok$|^\S* ?\.+ *(?:\[ *\d+%\])?$")
_BEFORE, _AFTER, _ENDING = 4, 8, 3  # lines kept around a failure, and at the end


def verdict_of(status: int, said: str, limit: str | None = None) -> Verdict:
    """`limit` is the one at which the command was stopped, if it was."""
    if limit:
        return Verdict(False, feedback=f"The check was stopped at {limit}.\n{clip(said, 2000)}".strip())
    scores = _SCORE_LINE.findall(said)
    if status == 0:
        return Verdict(True, float(scores[-1]) if scores else 1.0, clip(_SCORE_LINE.sub("", said).strip(), _LONGEST))
    results = [(line, line[1].startswith(("PASS", "ok"))) for line in _RESULT_LINE.finditer(said)][:1000]
    checks = [Check(shorten(line[2], 100), passed, "" if passed else clip(line[0], 400)) for line, passed in results]
    passed, failed = (sum(counts(said, word)[-1:]) for word in ("passed", "failed"))
    if not failed:
        passed, failed = sum(check.passed for check in checks), sum(not check.passed for check in checks)
    score = float(scores[-1]) if scores else passed / (passed + max(failed, 1))
    noise = {line[0] for line, passed in results if passed}
    feedback = "\n".join(line for line in said.split("\n") if line not in noise and not _SCORE_LINE.match(line))
    return Verdict(False, score, failures(feedback) or f"The check failed with status {status} and no message.", checks)


def counts(said: str, word: str) -> list[int]:
    """Each number that stands before `word`, as in "3 passed"."""
    return [int(number) for number in re.findall(rf"\b(\d{{1,9}}) {word}\b", said)]


def failures(log: str, limit: int = _LONGEST) -> str:
    """A long log cut down to its first failures, the lines around them, and its ending."""
    if len(log) <= limit:
        return log
    # A progress bar's line is what its last carriage return left. Runners on CI stamp each line with the time.
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n")]
    lines = [re.sub(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ", "", line) for line in lines]
    lines = [line if len(line) <= _LONGEST_LINE else " ".join(clip(line, _LONGEST_LINE).split("\n")) for line in lines]
    lines = [line for line in lines if line.strip() and (_FAILURE.search(line) or not _FINE.search(line))]
    marks = _marks(lines, _FAILURE) or _marks(lines, _TROUBLE)
    if not marks:
        return clip("\n".join(lines) or log, limit)
    kept: dict[int, str] = {}
    room = limit - 200
    ending = range(len(lines) - 1, max(len(lines) - _ENDING, 0) - 1, -1)
    around = (mark + step for mark in marks for step in (*range(_AFTER + 1), *range(-1, -_BEFORE - 1, -1)))
    for number in (*marks[:3], *ending, *around):
        if 0 <= number < len(lines) and number not in kept and (room := room - len(lines[number]) - 3) > 0:
            kept[number] = lines[number]
    shown = (("" if not number or number - 1 in kept else "[...]\n") + kept[number] for number in sorted(kept))
    return clip("\n".join(shown), limit)


def _marks(lines: list[str], pattern: re.Pattern[str]) -> list[int]:
    """Where `pattern` is, leaving out lines that repeat an earlier one but for its numbers."""
    first: dict[str, int] = {}
    for number, line in enumerate(lines):
        if pattern.search(line):
            first.setdefault(re.sub(r"\d+", "0", line), number)
    return list(first.values())[:200]
