"""Turning an end user's comment on a reply into a general rule, or into nothing."""

from dataclasses import dataclass
from itertools import pairwise

from reflexion.core import conversation, templates
from reflexion.core.budget import NOTHING
from reflexion.core.contracts import prepare
from reflexion.core.text import clip
from reflexion.core.values import Task
from reflexion.memory.extract import screening
from reflexion.memory.extract.writer import rules_in
from reflexion.models import Model
from reflexion.models.asking import ask
from reflexion.models.protocol import Reply, Request, Turn, steady_temperature
from reflexion.parsing.feedback import pieces
from reflexion.redact import Redactor

_LONGEST_PART = 1500  # characters of the question, and of the reply
# Each is a question, the reply, the comment and the rule. As earlier turns, they also teach a small model the form.
_EXAMPLES = (
    (
        "How heavy is the oak table?",
        "It weighs 88 pounds.",
        "pounds?? nobody here knows what that is, use kilos",
        "Give weights in kilograms.",
    ),
    ("Can you reset my router?", "Hold the reset button for ten seconds.", "worst service ever, I give up", "NONE"),
    (
        "Can I bring my dog on the ferry?",
        "Yes, dogs travel free on all decks.",
        "Not true. My name is Tom Weller, and they kept me and my old father out of the lounge. Dogs only go outside.",
        "Say that dogs are allowed only on the outside decks of the ferry.",
    ),
    ("What is a deductible?", "It is the part of a claim that you pay yourself.", "thanks, that helped", "NONE"),
)


@dataclass(frozen=True)
class Comment:
    """What a person said of the `reply` to a `task`."""

    task: Task
    reply: str
    text: str

    async def rule(self, model: Model, redact: Redactor) -> str:
        """Ask `model` for the rule behind the comment. Return "" if it finds none."""
        shown = (clip(self.task.question, _LONGEST_PART), clip(self.reply, _LONGEST_PART), self.text)
        questions = [_question(*example[:3]) for example in _EXAMPLES]
        questions.append(_question(*map(redact, shown)))
        turns = [
            Turn(Reply(example[3], NOTHING), (following,))
            for example, following in zip(_EXAMPLES, questions[1:], strict=True)
        ]
        settings = Request(
            "",
            system=templates.read_prompt(__file__, "comment_instructions.txt"),
            turns=tuple(turns),
            temperature=steady_temperature(model),
            enough=lambda reply: "\n" in reply.strip(),
        )
        await prepare(Task(self.task.prompt), model)
        reply = await ask(model, templates.Draft("{task}", {"task": questions[0]}), settings)
        return next(iter(rules_in(reply.text, reply.cut_off)), "")

    def fault_of(self, rule: str, redact: Redactor) -> str | None:
        """Return why the rule cannot be kept, or None if it passes."""
        fault = screening.fault_of_any_rule(rule, redact)
        if fault:
            return fault
        if self._names_someone(rule):
            return screening.PRIVATE
        if any(pieces.likeness(rule, example[3]) > 0.7 for example in _EXAMPLES) and not pieces.overlap(
            rule, self.text
        ):
            return "the comment does not bear it out"
        return None

    def _names_someone(self, rule: str) -> bool:
        """Whether the rule has a part of a full name that the user gave, and that is not the product's own.

        A single word with a capital, such as Sunday or Oslo, may be just what the rule is about.
        """
        own_words = f"{self.task.question}\n{self.text}"
        names = {name for name in pieces.names(own_words) if name.istitle() and name.isalpha()}
        names -= set(pieces.words(conversation.system_of(self.task.messages)))
        used = set(pieces.words(rule))
        for first, last in pairwise(pieces.words(own_words)):
            is_a_full_name = {first, last} <= names and f"{first} {last}" in own_words
            if is_a_full_name and used & {first, last}:
                return True
        return False


def _question(question: str, reply: str, comment: str) -> str:
    parts = {"question": question, "reply": reply, "comment": comment}
    return templates.Draft(templates.read_prompt(__file__, "comment.txt"), parts).render()
