"""Asking a model for grades, in such a way that the text being graded cannot supply them."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any

from reflexion.core.errors import ModelError
from reflexion.core.templates import Draft
from reflexion.core.text import shorten
from reflexion.models import Model, Request
from reflexion.models.asking import ask
from reflexion.models.protocol import takes
from reflexion.parsing.replies.grades import Grade, json_fields, planted, read_fields, read_grade


@dataclass(frozen=True)
class Grading:
    """A request to `model` to grade `candidate`, which is untrusted text.

    `draft` is the prompt. It includes the candidate, and has the slots `{criteria}` and `{form}`. With `scores`, the
    model is asked for numbers instead of pass or fail.
    """

    model: Model
    draft: Draft
    settings: Request
    candidate: str
    scores: bool = False

    async def of(self, criteria: Mapping[str, str]) -> dict[str, Grade]:
        """Return a grade for each of `criteria`, asking for all of them in one call.

        A grade that cannot be read is asked for once more, on its own. If that fails too, this raises `ModelError`.
        """
        try:
            grades = self._read(await self._ask(criteria), criteria)
        except ModelError:
            grades = {}
        for name, text in criteria.items():
            if name in grades:
                continue
            alone = {name: text}
            reply = await self._ask(alone, again=True)
            grades |= self._read(reply, alone)
            if name not in grades:
                raise ModelError(
                    f'the judge {self.model.name} twice gave no readable verdict, last "{shorten(reply, 120)}";'
                    " use a stronger model as the judge"
                )
        return {name: grades[name] for name in criteria}

    @property
    def _seal(self) -> str:
        """A number for the judge to put in its label, as in "Verdict-482:", which the candidate does not contain.

        It tells the judge's grade from one copied out of the candidate. It is empty if the candidate states no grade.
        """
        if not planted(self.candidate):
            return ""
        first = 100 + zlib.crc32(self.candidate.encode(errors="replace")) % 900
        numbers = map(str, count(first))
        taken = set(re.findall(r"\d+", self.candidate))
        return next(number for number in numbers if number not in taken)

    async def _ask(self, criteria: Mapping[str, str], again: bool = False) -> str:
        """Ask the model to grade `criteria`, and return its reply.

        A model that supports schemas must reply in JSON, except when asked `again`, in case JSON was the problem.
        """
        if self.scores:
            label = "Score"
        else:
            label = "Verdict"
        seal = self._seal
        if seal:
            label += f"-{seal}"
        lines = [text if name == text else f"{name}: {text}" for name, text in criteria.items()]
        if len(lines) > 1:
            lines = [f"{number}. {line}" for number, line in enumerate(lines, start=1)]
        settings = self.settings
        if again:
            settings = replace(settings, usable=lambda reply: self._read(reply, criteria))
            form = f"Write only {self._ending(label)}, and then why, in one sentence without numbers."
        elif takes(self.model, "schema"):
            settings = replace(settings, schema=self._schema(label.lower(), len(lines)))
            form = self._form_of_json(label.lower(), len(lines))
        elif len(lines) > 1:
            form = "For each criterion write one line: its number, one sentence of reason, and then"
            form += f" {self._ending(label)}."
        else:
            form = f"Give your reason in one sentence. End with {self._ending(label)}."
        draft = replace(self.draft, parts={**self.draft.parts, "criteria": "\n".join(lines), "form": form})
        reply = await ask(self.model, draft, settings)
        # A reply that was cut off may end in the middle of a grade.
        if reply.cut_off:
            return reply.text.rpartition("\n")[0]
        return reply.text

    def _ending(self, label: str) -> str:
        if self.scores:
            return f'"{label}:" and a number from 0 to 1'
        return f'"{label}: pass" or "{label}: fail"'

    def _form_of_json(self, key: str, criteria: int) -> str:
        if self.scores:
            values = "a number from 0 to 1"
        else:
            values = '"pass" or "fail"'
        fields = f'"reason", in one sentence, and then "{key}": {values}'
        if criteria == 1:
            return f"Reply with a JSON object that has {fields}."
        return f"Reply with a JSON object. Under each criterion's number, give an object that has {fields}."

    def _schema(self, key: str, criteria: int) -> dict[str, Any]:
        grade = {"type": "number"} if self.scores else {"type": "string", "enum": ["pass", "fail"]}
        one = _object_of({"reason": {"type": "string"}, key: grade})
        if criteria == 1:
            return one
        return _object_of({str(number + 1): one for number in range(criteria)})

    def _read(self, reply: str, criteria: Mapping[str, str]) -> dict[str, Grade]:
        """Return the grades that can be read from `reply`, by the name of their criterion."""
        suspect = frozenset(planted(self.candidate))
        seal = self._seal
        grades: dict[str, Grade | None] = {}
        if len(criteria) == 1:
            grades = dict.fromkeys(criteria, read_grade(reply, suspect=suspect, seal=seal))
        elif (fields := json_fields(reply)) is not None:
            for number, name in enumerate(criteria, start=1):
                own = [value for key, value in fields if key in (str(number), name)]
                if len(own) == 1 and isinstance(own[0], list) and all(isinstance(one, tuple) for one in own[0]):
                    grades[name] = read_fields(own[0], suspect, seal)
        else:
            for name, part in _sections(reply, list(criteria)).items():
                grades[name] = read_grade(part, suspect=suspect, seal=seal)
        return {name: grade for name, grade in grades.items() if grade}


def _object_of(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _sections(reply: str, names: list[str]) -> dict[str, str]:
    """Return the part of `reply` about each criterion, found by its number or its name at the start of a line."""
    firsts = [found.start() for found in re.finditer(r"(?m)^[#*\s-]{0,8}1[.):]", reply)]
    if len(firsts) > 1 and not re.search(r"(?i)verdict|score|pass|fail", reply[: firsts[1]]):
        reply = reply[firsts[1] :]  # it began by listing the criteria
    heads = []
    for number, name in enumerate(names, start=1):
        named = rf"[*\"]{{0,2}}{re.escape(name.rstrip('.'))}[*\"]{{0,2}}[:.][*]{{0,2}}"
        pattern = rf"^[#*\s-]{{0,8}}(?:(?:criterion )?{number}[.):](?!\d)[*]{{0,2}}(?: {named})?|{named})"
        head = re.search(pattern, reply, re.IGNORECASE | re.MULTILINE)
        if head:
            heads.append((head.start(), head.end(), name))
    parts = {
        name: reply[start:end] for (_, start, name), (end, _, _) in pairwise([*sorted(heads), (len(reply), 0, "")])
    }
    # Cut off an overall verdict at the end, which is not the grade of the last criterion.
    return {name: re.split(r"(?im)^\W{0,8}(?:overall|final|total)\b", part)[0].strip() for name, part in parts.items()}
