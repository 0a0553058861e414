"""Findings as compilers and linters print them: a position in a file, a message and mostly a rule's code."""

import re
from collections.abc import Iterator, Sequence

from reflexion.core.values import Check

MOST = 1000  # findings in one report
_LONGEST_LINE = 1000
_FILE = r"(?P<path>(?:[A-Za-z]:(?=\\))?[^\s:(][^:(]{0,300})"  # it may start with a drive, as in C:\src
_POSITION = r"(?P<line>\d{1,9})(?:[:,](?P<column>\d{1,9}))?"
# file:3:12: text, and file(3,12): text
_IN_FRONT = re.compile(rf"{_FILE}[:(]{_POSITION}\)?:? +(?P<text>\S.*)")
# 3:12  warning  text, indented under the file's name
_UNDER_THE_FILE = re.compile(r" +(?P<line>\d{1,9}):(?P<column>\d{1,9}) +\S+ +(?P<text>\S.*)")
# --> file:3:12, on the line below the text
_ARROW = re.compile(rf" *--> {_FILE}:{_POSITION}")
_ASIDE = re.compile(r"(?:note|help|hint|info)\b", re.IGNORECASE)
_SEVERITY = re.compile(r"(?:\[(?:error|warning)\]|(?:error|warning)(?= [A-Z]+\d)|[^\W\d]+:) +", re.IGNORECASE)
_CODE = r"[A-Z]{1,8}-?\d{1,5}(?:/[\w/-]+)?"
_NAME = r"[a-z@-][\w@/.=,+-]*"
_CODE_FIRST = re.compile(rf"(?:(?P<code>{_CODE}):?|\w*\[(?P<name>{_CODE}|{_NAME})\]:?) +(?:\[\*\] )?(?P<message>.+)")
_CODE_LAST = re.compile(rf"(?P<message>.*\S)(?: +[\[(](?P<name>{_CODE}|{_NAME})[\])]|  +(?P<code>{_NAME}))")


def read_lines(printed: str) -> list[Check]:
    """Return a failed check for each finding in `printed`.

    A line number without a column, as in a traceback, counts only if there is also a rule's code.
    """
    checks = []
    for path, place, text in _placed(printed):
        if _ASIDE.match(text):
            continue
        code, message = split_code(text)
        if code or place["column"]:
            position = [number for number in (place["line"], place["column"]) if number]
            checks.append(finding(path, position, code, message))
        if len(checks) == MOST:
            break
    return checks


def finding(path: str, position: Sequence[str], code: str, message: str, found: str = "") -> Check:
    """Return a failed check that is named after its position. Its feedback is the message alone."""
    return Check(":".join([path, *position]), False, message or code, rule=code, path=path, found=found)


def split_code(text: str) -> tuple[str, str]:
    """Return the rule's code in `text`, or "" if it has none, and the message without the code."""
    severity = _SEVERITY.match(text)
    if severity:
        text = text[severity.end() :]
    coded = _CODE_FIRST.fullmatch(text) or _CODE_LAST.fullmatch(text)
    if not coded:
        return "", text
    return coded["code"] or coded["name"], coded["message"]


def _placed(printed: str) -> Iterator[tuple[str, re.Match[str], str]]:
    """Yield the file, the matched position and the text of each message that has a position."""
    heading = ""  # the last line that was not indented
    for line in printed.splitlines():
        line = line[:_LONGEST_LINE].rstrip()
        place = _ARROW.fullmatch(line)
        if place:
            yield place["path"], place, heading
        elif place := _UNDER_THE_FILE.fullmatch(line):
            yield heading, place, place["text"]
        elif (place := _IN_FRONT.fullmatch(line)) and _is_file(place["path"]):
            yield place["path"], place, place["text"]
        elif line[:1].strip():
            heading = line


def _is_file(text: str) -> bool:
    """Return whether `text` looks like a file's name. A time of day in a sentence looks like a position too."""
    return bool(re.search(r"\.[A-Za-z]\w{0,9}$|^[^\s\d]+$", text))
