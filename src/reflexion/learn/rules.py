"""Writing rules from mistakes. The writer may see the right answers, since nothing is measured on these rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from reflexion.core import pool, templates
from reflexion.core.contracts import prepare
from reflexion.core.text import clip
from reflexion.core.threads import wait_for
from reflexion.core.values import Attempt, Brief, Task, Trial, Verdict, bullets
from reflexion.learn.ledger import Ledger, RowOutcome, key_of
from reflexion.learn.mistakes import Mistake
from reflexion.memory.extract import screening
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix
from reflexion.memory.extract.writer import rules_in
from reflexion.memory.lesson import normalised
from reflexion.models import Model, Reply, Request
from reflexion.models.asking import ask
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.answers import Answers
from reflexion.redact import Redactor

IN_ONE_CALL = 4  # mistakes
_MOST_FROM_A_CALL = 3
_INSTRUCTIONS = 2500  # characters that the writer is shown
_LONGEST_REPLY = 150  # tokens, for a model that does not think first


@dataclass
class RuleWriter:
    """Asks a model for rules that prevent mistakes.

    `rules` are those that passed screening; `refused` has the reason for each of the rest, by its redacted text.
    """

    model: Model
    instructions: str
    ledger: Ledger
    redact: Redactor
    seed: int | None
    is_small: bool
    rules: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)

    def write(self, mistakes: Sequence[Mistake], tokens: int, share: float) -> None:
        """Add rules for the mistakes, until the rules fill `tokens` or `share` of the budget is spent."""
        for start in range(0, len(mistakes), IN_ONE_CALL):
            some = mistakes[start : start + IN_ONE_CALL]
            for rule in self._proposed(some, share)[:_MOST_FROM_A_CALL]:
                if normalised(rule) in map(normalised, self.rules):
                    continue
                faults = filter(None, (self._fault_of(rule, mistake) for mistake in some))
                fault = next(faults, None)
                if fault:
                    self.refused[rule] = fault
                elif len(bullets([*self.rules, rule]).encode()) // 4 > tokens:
                    return
                else:
                    self.rules.append(rule)
                    self.refused.pop(rule, None)

    def _proposed(self, mistakes: Sequence[Mistake], share: float) -> list[str]:
        parts = {
            "instructions": clip(self.redact(self.instructions), _INSTRUCTIONS),
            "mistakes": "\n\n".join(mistake.told(self.redact) for mistake in mistakes),
            "known": bullets(self.rules),
        }
        draft = templates.Draft(templates.read_prompt(__file__, "rules.txt"), parts)
        key = key_of(self.model.name, draft.render(), self.seed)
        paid = self.ledger.get(key)
        budget = self.ledger.left(share)
        if not paid and budget:
            with pool.Pool(budget).shared():
                reply = wait_for(self._ask(draft))
            paid = RowOutcome(self.redact("\n".join(rules_in(reply.text, reply.cut_off))), reply.usage)
            self.ledger.add(key, paid)
        if paid:
            return paid.text.splitlines()
        return []

    async def _ask(self, draft: templates.Draft) -> Reply:
        await prepare(Task("?"), self.model)
        longest = None
        if self.is_small:
            longest = _LONGEST_REPLY
        return await ask(self.model, draft, Request("", seed=self.seed, max_tokens=longest))

    def _fault_of(self, rule: str, mistake: Mistake) -> str | None:
        """Return why the rule fails a lesson's screening, or None. It may name a label, or a limit from a comment."""
        answers = Answers(mistake.prompt, mistake.rejected, mistake.accepted)
        brief = Brief(Task(mistake.prompt))
        failed = Trial(brief, Attempt(mistake.rejected), Verdict(False, feedback=mistake.said))
        fix = Fix(failed, Trial(brief, Attempt(mistake.accepted), Verdict(True)), answers, ())
        fault = screening.fault_of(DraftRule(rule, "writer"), fix, self.redact)
        if fault:
            return fault
        in_the_comment = {name for name in pieces.names(mistake.said) if name.istitle()}
        of_this_task = (answers.names_in_task | in_the_comment) - set(pieces.words(self.instructions))
        if of_this_task & set(pieces.words(rule)):
            return "it has a name or a value that may be one task's alone"
        return None
