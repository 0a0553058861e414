"""Turning the output of a test command into a verdict."""

import re

from reflexion.core.text import clip, shorten
from reflexion.core.values import Check, Verdict
from reflexion.parsing.reports import read_document, read_lines
from reflexion.parsing.reports.junit import read_junit
from reflexion.parsing.reports.tap import read_tap

_LONGEST = 4000
_LONGEST_LINE = 400
# A numbered "ok" or "not ok" is left to `read_tap`.
_RESULT_LINE = re.compile(r"(?m)^(?:--- )?(PASS(?:ED)?|FAIL(?:ED)?|(?:not )?ok(?! \d+\b))\b[: \t-]+(\S.*)")
# A line of a stack trace that points into Node itself, and not into the project.
_INNER_FRAME = re.compile(r"(?m)^[# ] +(?:\S.{0,200}[ (])?(?:node:[\w/]+:\d+:\d+\)?|(?<=\()<anonymous>\))(?:\n|\Z)")
# The rest of a result line that sums up a file, a package or the whole run, instead of naming a test.
_SUMMARY = re.compile(r"[^\s:]*[./][^\s:]*(?: \([\d.]+ ?s\))?|\S+\s+[\d.]+s|\(.*\)")
_SCORE_LINE = re.compile(r"^score ?[:=] ?(0?\.\d+|0|1(?:\.0+)?)$", re.IGNORECASE | re.MULTILINE)
# _FAILURE matches what test runners and compilers write at a failure. _TROUBLE is the looser fallback.
_FAILURE = re.compile(
    r"^(?:E {2,}|> {2,}|Traceback |panic:)|^\s*(?:not ok\b|--- FAIL|[✗✕✖●] )|\bFAIL(?:ED|URE)?\b|\bpanicked at\b"
    r"|\berror(?:\[\w+\]| TS\d+)?: |(?:[a-z]Error|Exception)(?::| \[|$)|^(?:ERROR|Error): |[Aa]ssertion\b.{0,80}failed"
)
_TROUBLE = re.compile(r"\b(?:error|fail(?:ed|ure|s)?|fatal|expected|wanted|mismatch)\b", re.IGNORECASE)
_FINE = re.compile(r"^\s*(?:ok\b|PASS|[✓✔▶] |=== RUN|--- PASS)|\bPASSED\b|\.\.\. ok$|^\S* ?\.+ *(?:\[ *\d+%\])?$")
_FAILED_TESTS = re.compile(
    r"^(?:--- )?FAIL(?:ED|URES)?\b(?![: ]+0\b)|^\s*not ok\b(?!.*# *(?i:todo|skip))|^test result: FAILED|^Result: FAIL"
    r"|\b[1-9]\d* failed\b(?=\W*$|[,;|( ]+(?:\d|in \d))|^\s*[1-9]\d* failing$|^[#\u2139] fail [1-9]"
    r"|^\d+ (?:runs|examples?|tests?|specs?),.*\b[1-9]\d* (?:failures?|errors?)\b"
    r"|^Tests(?: run)?: \d+,.*(?:Failures|Errors): [1-9]|\b(?:[1-9]\d* errors?|no tests ran) in \d+\.\d+s\b"
)
_BEFORE = 4  # lines kept before a failure
_AFTER = 8  # lines kept after it
_ENDING = 3  # lines kept at the end of the log


def verdict_of(status: int, said: str, limit: str | None = None, output: str = "") -> Verdict:
    """Return the verdict for a command that exited with `status` and printed `said`.

    `limit` names the limit at which the command was stopped, if it was. `output` is the text that was checked. Lines of
    it that the command echoed do not count as reports of failed tests.
    """
    if limit:
        stopped = f"The check was stopped at {limit}."
        return Verdict(False, 0, f"{stopped}\n{clip(said, 2000)}".strip(), [Check("ends", False, stopped, found=limit)])
    scores = _SCORE_LINE.findall(said)
    if status == 0 and not _reports_failed_tests(said, output):
        return Verdict(True, float(scores[-1]) if scores else 1.0, clip(_SCORE_LINE.sub("", said).strip(), _LONGEST))
    checks = read_document(said)
    if any(not check.passed for check in checks):
        feedback = "\n".join(_as_line(check) for check in checks if not check.passed)
        score = sum(check.passed for check in checks) / len(checks)
    else:
        checks, feedback, score = _read_log(said)
    if not feedback.strip():
        feedback = f"The check failed with status {status} and no message."
        checks.append(Check("status", False, feedback, found=str(status)))
    return Verdict(False, float(scores[-1]) if scores else score, failures(feedback), checks)


def _reports_failed_tests(said: str, output: str) -> bool:
    """Return whether the log reports failed tests. A pipe, as in `pytest | tee log`, hides the runner's status."""
    echoed = {line.strip() for line in output.split("\n")}
    lines = (line[:_LONGEST_LINE].rstrip() for line in said.split("\n") if line.strip() not in echoed)
    return any(map(_FAILED_TESTS.search, lines)) or any(
        not check.passed and not check.rule for check in read_junit(said)
    )


def _read_log(said: str) -> tuple[list[Check], str, float]:
    """Return the checks in a plain-text log, the log without its passing lines, and the share of tests that passed."""
    numbered, said = read_tap(_INNER_FRAME.sub("", said))
    results = list(_RESULT_LINE.finditer(said))[:1000]
    checks = [_result(line) for line in results]
    passed, failed = (sum(counts(said, word)[-1:]) for word in ("passed", "failed"))
    if not failed:
        passed = sum(check.passed for check in numbered + checks)
        failed = len(numbered + checks) - passed
    noise = {line[0] for line, check in zip(results, checks, strict=True) if check.passed}
    feedback = "\n".join(line for line in said.split("\n") if line not in noise and not _SCORE_LINE.match(line))
    tests = [check for check in checks if check.passed or not _SUMMARY.fullmatch(check.name)]
    return numbered + tests + read_lines(said), feedback, passed / (passed + max(failed, 1))


def _result(line: re.Match[str]) -> Check:
    name = line[2]
    path = ""
    test = re.match(r"(\S+?)::\S.*?(?= - |$)", name)
    if test:  # pytest's test id, without the error message that follows it
        name = test[0]
        path = test[1]
    if line[1].startswith(("PASS", "ok")):
        return Check(shorten(name, 100), True, path=path)
    return Check(shorten(name, 100), False, clip(line[0], 400), path=path)


def _as_line(check: Check) -> str:
    """Return a SARIF or JUnit finding as one line, which costs far fewer tokens than the document."""
    if check.feedback.startswith(check.name):
        return check.feedback
    return " ".join(filter(None, (f"{check.name}:", check.rule, check.feedback)))


def tells_of_no_fault(line: str) -> bool:
    """Return whether a line of a log only shows progress, or a test that passed."""
    return bool(_FINE.search(line)) and not _FAILURE.search(line)


def counts(said: str, word: str) -> list[int]:
    """Return each number that stands before `word`, as in "3 passed"."""
    return [int(number) for number in re.findall(rf"\b(\d{{1,9}}) {word}\b", said)]


def failures(log: str, limit: int = _LONGEST) -> str:
    """Cut a log that is longer than `limit` down to its first failures, the lines around them, and its ending."""
    if len(log) <= limit:
        return log
    # A progress bar's line is what its last carriage return left. Runners on CI stamp each line with the time.
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n")]
    lines = [re.sub(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ", "", line) for line in lines]
    lines = [line if len(line) <= _LONGEST_LINE else " ".join(clip(line, _LONGEST_LINE).split("\n")) for line in lines]
    lines = [line for line in lines if line.strip() and not tells_of_no_fault(line)]
    marks = _matching_lines(lines, _FAILURE) or _matching_lines(lines, _TROUBLE)
    if not marks:
        return clip("\n".join(lines) or log, limit)
    kept: dict[int, str] = {}
    room = limit - 200
    ending = range(len(lines) - 1, max(len(lines) - _ENDING, 0) - 1, -1)
    around = (mark + step for mark in marks for step in (*range(_AFTER + 1), *range(-1, -_BEFORE - 1, -1)))
    for number in (*marks[:3], *ending, *around):
        if 0 <= number < len(lines) and number not in kept:
            room -= len(lines[number]) + 3
            if room > 0:
                kept[number] = lines[number]
    shown = []
    for number in sorted(kept):
        if number > 0 and number - 1 not in kept:
            shown.append("[...]")
        shown.append(kept[number])
    return clip("\n".join(shown), limit)


def _matching_lines(lines: list[str], pattern: re.Pattern[str]) -> list[int]:
    """Return the indexes of the lines that match `pattern`. Of lines that differ only in numbers, the first counts."""
    first: dict[str, int] = {}
    for number, line in enumerate(lines):
        if pattern.search(line):
            first.setdefault(re.sub(r"\d+", "0", line), number)
    return list(first.values())[:200]
