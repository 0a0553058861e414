"""What changed between a failed output and the one that mended it."""

import difflib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reflexion.core.replies import json_text

_LONGEST_VALUE = 60
_MOST_TOKENS = 2000


@dataclass(frozen=True)
class Fix:
    """One value that changed, as JSON. `field` is its key, where the outputs are JSON; a side that is absent is ""."""

    field: str
    wrong: str
    right: str


def fields(output: str) -> dict[str, str]:
    """The values in a JSON output by their paths; nothing for other text."""

    def walk(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
        nested = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        if depth < 8 and (nested or isinstance(value, dict)):
            for key, item in enumerate(value) if nested else value.items():
                yield from walk(item, f"{path}.{key}", depth + 1)
        elif path:
            yield path, json.dumps(value, ensure_ascii=False)

    try:
        text = json_text(output)
        return dict(walk(json.loads(text), "", 0)) if 2 * len(text) > len(output) else {}
    except (ValueError, RecursionError):
        return {}


def field_name(path: str) -> str:
    return path.rpartition(".")[2]


def fixes(wrong: str, right: str) -> list[Fix]:
    before, after = fields(wrong), fields(right)
    if before and after:
        found = [Fix(field_name(path), before.get(path, ""), after.get(path, "")) for path in before | after]
    else:
        old, new = (re.findall(r"\S+", text)[:_MOST_TOKENS] for text in (wrong, right))
        spans = difflib.SequenceMatcher(None, old, new).get_opcodes()
        found = [Fix("", _quote(old[a:b]), _quote(new[c:d])) for kind, a, b, c, d in spans if kind != "equal"]
        found = [fix for fix in found if 2 * len(bare(fix.right)) < len(right)]  # never most of the answer
    return [fix for fix in found if fix.wrong != fix.right and max(len(fix.wrong), len(fix.right)) <= _LONGEST_VALUE]


def bare(value: str) -> str:
    """A value without the quotes around it."""
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'`" else value


def mentions(text: str, value: str) -> bool:
    """Whether `text` has the value as words of their own. Case counts in short ones, such as "IT" and "it"."""
    value = bare(value).strip()
    flags = re.IGNORECASE if len(value) > 3 else 0
    return bool(value and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, flags))


def naming(text: str, field: str) -> re.Match[str] | None:
    """Where `text` names the field."""
    pattern = re.escape(field).replace("_", "[_ ]")
    return re.search(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE) if field else None


def form(fix: Fix) -> str:
    """How the right value is written, in words that do not give it away; or nothing."""
    wrong, right = bare(fix.wrong), bare(fix.right)
    if fix.field and fix.right[:1] != '"':
        kinds = {"[": "as a JSON list", "t": "as true or false", "f": "as true or false", "n": "as null", "": ""}
        was_a_number = fix.wrong.lstrip("-")[:1].isdigit()
        return kinds.get(fix.right[:1], "" if was_a_number else "as a bare number, with no quotes or unit")
    for pattern, words in ((r"\d{4}-\d\d-\d\d", "as YYYY-MM-DD"), ("[A-Z]{2,3}", f"as {len(right)} capital letters")):
        if re.fullmatch(pattern, right) and right != wrong.upper():
            return "" if re.fullmatch(pattern, wrong) and len(wrong) == len(right) else words
    if wrong == right:
        return "as text, in quotes"
    if right in (wrong.lower(), wrong.upper()):
        return "in lower case" if right == wrong.lower() else "in upper case"
    if wrong and re.fullmatch(r"[A-Za-z]{1,5}[-_:]?", added := right.removesuffix(wrong)) and added != right:
        return f'with "{added}" in front'
    if right.isdigit():
        return "in digits alone"
    return ""


def _quote(tokens: list[str]) -> str:
    return f'"{" ".join(tokens)}"' if tokens else ""
