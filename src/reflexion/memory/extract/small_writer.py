"""The writer for small models. Their own wording is unreliable, so the check's words are used wherever possible."""

from collections.abc import Sequence

from reflexion.core import templates
from reflexion.core.budget import NOTHING
from reflexion.memory.extract import excerpt, plain, screening, sources
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix
from reflexion.memory.extract.writer import Writer
from reflexion.models.protocol import Reply, Request, Turn
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.complaints import Complaint

_INSTRUCTIONS = (
    "A check rejected an answer, and a change made it pass. Reply with the general rule that the check enforces, as one"
    " short instruction. The rule is for other tasks, so leave out what this answer does. Keep the check's own words"
    " where it states the rule. Reply NONE if there is no rule."
)
_QUESTION = "Check:\n{output}\nRemoved:\n{removed}\nAdded:\n{added}"
# Each is the check's output, what was removed, what was added, and the reply.
_EXAMPLES = (
    (
        "row 7 | W12 | Dates must be written as YYYY-MM-DD. [dates.format]\n1 warning",
        "opened,03/04/2021",
        "opened,2021-04-03",
        "Dates must be written as YYYY-MM-DD.",
    ),
    ("Error: the validation service did not answer", "Thanks for writing.", "Thank you for your message.", "NONE"),
    (
        "FAIL test_unknown_key_gives_default\nKeyError: 'size'",
        "return table[key].title()",
        'return table.get(key, "n/a").title()',
        'For an unknown key, return the default "n/a".',
    ),
)
_SAME_WORDS = 0.6
_LONGEST_REPLY = 60  # tokens


class SmallWriter(Writer):
    async def propose(self, fix: Fix, complaints: Sequence[Complaint], known: Sequence[str]) -> list[DraftRule]:
        lines = sources.from_plain_lines(fix, complaints) or []
        stated = [draft for draft in lines if not screening.fault_of(draft, fix, self.redact)]
        if stated and any(sources.is_about_the_work(one.text, fix.answers) for one in fix.complaints):
            return stated
        rule = await self.write(fix)
        if stated:  # the lines may report the check's own failure, so keep them only if the model's rule agrees
            if any(pieces.overlap(rule, draft.text) for draft in stated):
                return stated
            return []
        for statement in excerpt.statements(fix):
            if pieces.likeness(rule, statement) >= _SAME_WORDS:
                return [DraftRule(_with_its_field(plain.as_sentence(statement), fix), "writer")]
        if not rule:
            return []
        return [DraftRule(_with_its_field(rule, fix), "writer", is_a_guess=True)]

    async def write(self, fix: Fix) -> str:
        """Ask the model for one rule, and return it or "".

        The examples are sent as earlier turns, because the model would copy them if they were in the prompt.
        """
        shown = ("\n".join(excerpt.telling_lines(fix)), *excerpt.changed_lines(fix))
        questions = [_question(*example[:3]) for example in _EXAMPLES]
        questions.append(_question(*map(self.redact, shown)))
        turns = [
            Turn(Reply(example[3], NOTHING), (next_question,))
            for example, next_question in zip(_EXAMPLES, questions[1:], strict=True)
        ]
        settings = Request(
            "",
            system=_INSTRUCTIONS,
            turns=tuple(turns),
            temperature=0,
            max_tokens=_LONGEST_REPLY,
            enough=lambda reply: "\n" in reply.strip(),
        )
        rules = await self.ask(fix, templates.Draft(questions[0], {}), settings)
        return rules[0] if rules else ""


def _with_its_field(rule: str, fix: Fix) -> str:
    """Prefix the rule with the one field that it is about, so that it does not seem to hold for every field."""
    fields = [key for key in fix.answers.changed_keys if pieces.count(key, fix.output)]
    if len(fields) != 1 or pieces.count(fields[0].casefold(), rule.casefold()):
        return rule
    return f"{fields[0]}: {rule}"


def _question(output: str, removed: str, added: str) -> str:
    return _QUESTION.format(output=output, removed=removed or "(nothing)", added=added or "(nothing)")
