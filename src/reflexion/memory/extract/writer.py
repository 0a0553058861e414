"""The writer: a model that turns a check's output, with the confirmed fix, into general rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.core import ambient, templates
from reflexion.core.contracts import prepare
from reflexion.core.text import clip, encodable
from reflexion.core.values import bullets
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix
from reflexion.models import Model, Request
from reflexion.models.asking import ask
from reflexion.parsing.feedback.complaints import Complaint
from reflexion.redact import Redactor

# The most characters of each part that the writer is shown.
_TASK = 1500
_ANSWER = 3000
_FEEDBACK = 4000
_NO_RULE = re.compile(r"\W*(?:NONE\b|None\W*$|none\W*$)")
_LIST_MARK = re.compile(r"^(?:[-*•]|\d{1,2}[.)]) +")


@dataclass(frozen=True)
class Writer:
    """Asks a model for the rules behind a fix.

    The model sees only redacted text, so it cannot put a secret in a rule.
    """

    model: Model
    redact: Redactor

    async def propose(self, fix: Fix, complaints: Sequence[Complaint], known: Sequence[str]) -> list[DraftRule]:
        """Return rules for the `complaints` that have no lesson yet. `known` are the rules that are already stored."""
        parts = {
            "task": clip(self.redact(fix.answers.task), _TASK),
            "rejected": clip(self.redact(fix.answers.rejected), _ANSWER),
            "feedback": clip(self.redact(fix.output), _FEEDBACK),
            "reflection": self.redact(fix.reflection.text) if fix.reflection else "",
            "accepted": clip(self.redact(fix.answers.accepted), _ANSWER),
            "known": bullets(known),
        }
        lines = await self.ask(fix, templates.Draft(templates.read_prompt(__file__, "writer.txt"), parts), Request(""))
        return [DraftRule(line, "writer") for line in lines]

    async def ask(self, fix: Fix, prompt: templates.Draft, settings: Request) -> list[str]:
        """Ask the model, and return the rules in its reply. A reply that the run got before a restart is reused."""
        run = ambient.current()
        if settings.turns:
            text = settings.turns[-1].results[0]
        else:
            text = encodable(prompt.render())
        if run:
            for call in run.memory_calls:
                if call.prompt == text:
                    return rules_in(call.reply, call.cut_off)
        await prepare(fix.failed.task, self.model)
        reply = await ask(self.model, prompt, settings)
        return rules_in(reply.text, reply.cut_off)


def rules_in(reply: str, cut_off: bool) -> list[str]:
    """Split a reply into rules, one to a line. A reply that starts with NONE has none.

    If the reply was cut off, its last line gets " ...", so that screening rejects it.
    """
    lines = [_LIST_MARK.sub("", line.strip()) for line in reply.splitlines()]
    lines = [line for line in lines if line and not line.startswith("```")]
    if not lines or _NO_RULE.match(lines[0]):
        return []
    if cut_off and not reply.endswith("\n"):
        lines[-1] += " ..."
    return [line for line in lines if not _NO_RULE.match(line)]
