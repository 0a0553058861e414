"""Prompts as text files with `{name}` slots, filled so that they can be cut part by part."""

import bisect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from reflexion.core.errors import InputError
from reflexion.core.text import clip

_SLOT = re.compile(r"\{([a-z_]+)\}")
_PLACE = re.compile(r"(```\n)?\{([a-z_]+)\}(?(1)\n```)")
_TASK_SHARE = 4


@cache
def read_prompt(module_file: str, name: str) -> str:
    """Return the text of the prompt file `name` in the folder of `module_file`."""
    return Path(module_file).with_name(name).read_text(encoding="utf-8").strip()


def replacement(template: str | None, default: str, *more_slots: str) -> str:
    """Return a user's `template`, or `default` if it is None.

    The template must use at least one slot, and only the default's slots and `more_slots`.
    """
    if template is None:
        return default
    known = {*_SLOT.findall(default), *more_slots}
    used = set(_SLOT.findall(template))
    slots = ", ".join(f"{{{name}}}" for name in sorted(known))
    unknown = used - known
    if unknown:
        raise InputError(f"the template has an unknown slot {{{min(unknown)}}}; its slots are {slots}")
    if not used:
        raise InputError(f"a template is the prompt's text, with some of the slots {slots}; this one has none")
    return template.strip()


@dataclass(frozen=True)
class Draft:
    """A template with its parts. A paragraph whose slots are all empty is left out."""

    template: str
    parts: Mapping[str, str]
    limit: int | None = None

    def render(self) -> str:
        """Return the prompt. To fit `limit`, the longest parts lose their middles.

        The task may keep four times as much as any other part.
        """
        whole = self._fill(None)
        limit = self.limit
        if limit is None or len(whole) <= limit:
            return whole
        share = bisect.bisect_right(range(limit), limit, key=lambda share: len(self._fill(share))) - 1
        return clip(self._fill(max(share, 0)), limit)

    def _fill(self, share: int | None) -> str:
        def part(slot: re.Match[str]) -> str:
            fenced = slot[1]
            name = slot[2]
            text = self.parts[name]
            if share is not None:
                text = clip(text, share * _TASK_SHARE if name == "task" else share)
            if not fenced:
                return text
            fence = max(["``", *re.findall("`+", text)], key=len) + "`"  # one that the data cannot close
            return f"{fence}\n{text}\n{fence}"

        def wanted(paragraph: str) -> bool:
            slots = _SLOT.findall(paragraph)
            return not slots or any(self.parts[name] for name in slots)

        return "\n\n".join(_PLACE.sub(part, text) for text in self.template.split("\n\n") if wanted(text))
