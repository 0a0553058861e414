"""Reading and validating a playbook's two files, which people may have edited."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.limits import LESSON_CHARACTERS
from reflexion.core.text import as_text, shorten
from reflexion.core.values import Example
from reflexion.memory.playbook.contents import Section
from reflexion.parsing.files import read_file
from reflexion.parsing.records import all_records

RULES = "lessons.md"
EXAMPLES = "examples.jsonl"
_HEADING = re.compile(r"#{1,6}(?:\s+(?P<title>.*))?")
_KINDS = re.compile(r"<!--\s*for:(?P<kinds>.*?)-->")
_KIND = re.compile(r"(?:check|instructions) [0-9a-f]+")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])(?:\s+(?P<rule>.*))?")
_CONFLICT = re.compile(r"(?:<{7}|={7}|>{7}|\|{7})(?: .*)?")
_COMMENT = re.compile(r"^[ \t]*<!--(?!\s*for:)(?:(?!-->).)*+-->", re.DOTALL | re.MULTILINE)
_KEYS = ("prompt", "target", "heading", "show")


def read(folder: Path) -> list[Section]:
    """Read a playbook's sections. The first has no title, and holds whatever is under no heading."""
    if not folder.is_dir():
        raise InputError(f"the playbook {folder} is no folder; check the path, or make one with reflexion learn")
    if not (folder / RULES).exists() and not (folder / EXAMPLES).exists():
        raise InputError(f"{folder} is no playbook: it has neither {RULES} nor {EXAMPLES}; check the path")
    if (folder / RULES).exists():
        sections = _sections(folder / RULES)
    else:
        sections = [Section()]
    if (folder / EXAMPLES).exists():
        for place, record in all_records(folder / EXAMPLES, "the playbook's file", ["prompt"], ()):
            try:
                _add_example(sections, record)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
    return sections


def _sections(path: Path) -> list[Section]:
    sections = [Section()]
    is_in_a_rule = False
    for number, line in _lines(path):
        try:
            is_in_a_rule = _add_line(sections, line, is_in_a_rule)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    for section in sections:
        section.rules = [rule for rule in section.rules if rule]
    return sections


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of a file, without the HTML comments that start a line, which are notes for people."""
    text = read_file(path, "the playbook's file").replace("\r\n", "\n").replace("\r", "\n")
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    for number, line in enumerate(text.split("\n"), start=1):
        yield number, line.rstrip()


def _add_line(sections: list[Section], line: str, is_in_a_rule: bool) -> bool:
    """Add one line of the rules file to `sections`. Return whether the next line may continue a rule."""
    section = sections[-1]
    heading = _HEADING.fullmatch(line)
    kinds = _KINDS.fullmatch(line.strip())
    bullet = _BULLET.fullmatch(line)
    if not line:
        return False
    if _CONFLICT.fullmatch(line):
        raise InputError("this is the mark of a merge conflict; finish the merge")
    if heading:
        sections.append(Section(heading["title"] or ""))
        return False
    if kinds:
        section.kinds = _kinds_in(kinds["kinds"])
        return False
    if bullet:
        section.rules.append(bullet["rule"] or "")
    elif is_in_a_rule:
        section.rules[-1] = f"{section.rules[-1]} {line.strip()}".strip()
    else:
        raise InputError(
            f'"{shorten(line, 60)}" is neither a rule nor a heading; start a rule with "- ", and put a note'
            " between <!-- and -->"
        )
    if len(section.rules[-1]) > LESSON_CHARACTERS:
        raise InputError(f"a rule may have {LESSON_CHARACTERS:,} characters; make it several short ones")
    return True


def _kinds_in(text: str) -> tuple[str, ...]:
    kinds = tuple(kind.strip() for kind in text.split(","))
    if not all(map(_KIND.fullmatch, kinds)):
        raise InputError("this names no kind of work; restore the line, or delete it to give these rules to every run")
    return kinds


def _add_example(sections: list[Section], record: Any) -> None:
    if not isinstance(record, dict):
        raise InputError('an example is an object such as {"prompt": "...", "target": "..."}')
    for key in record:
        if key not in _KEYS:
            hint = did_you_mean(key.lower(), _KEYS) or '; it has a "prompt" and a "target"'
            raise InputError(f'an example has no key "{shorten(key, 40)}"{hint}')
    prompt = record.get("prompt")
    answer = as_text(record.get("target")).strip()
    if not isinstance(prompt, str) or not prompt.strip() or not answer:
        raise InputError('an example needs a "prompt" that is text, and its answer as "target"')
    show = record.get("show", True)
    if not isinstance(show, bool):
        raise InputError('"show" must be true or false')
    section = _section_named(sections, as_text(record.get("heading")))
    example = Example(prompt.strip(), answer)
    if show:
        section.examples.append(example)
    else:
        section.unshown.append(example)


def _section_named(sections: list[Section], title: str) -> Section:
    for section in sections:
        if section.title == title:
            return section
    hint = did_you_mean(title, [section.title for section in sections]) or "; add it there, or leave it out here"
    raise InputError(f'{RULES} has no heading "{shorten(title, 80)}"{hint}')
