"""What learning found, in figures and in words."""

from dataclasses import dataclass
from typing import Any

from reflexion.core.budget import Usage
from reflexion.core.text import plain, plural
from reflexion.figures.intervals import rate, wilson
from reflexion.learn import choices
from reflexion.learn.confusions import Confusion
from reflexion.memory.examples.voting import Cutoff


@dataclass(frozen=True)
class ChoiceScore:
    """How one choice did. `tokens` is the mean for a task. A `dropped` choice fell too far behind to get all rows."""

    name: str
    right: int
    rows: int
    tokens: float = 0.0
    dropped: bool = False

    @property
    def share(self) -> float:
        return self.right / self.rows


@dataclass(frozen=True)
class CurvePoint:
    examples: int
    right: int
    rows: int


@dataclass(frozen=True, kw_only=True)
class LearnReport:
    """The results of `reflexion learn`.

    `kept` names one of `scores`, or is None if nothing was compared. The first score is for no playbook. `resumed`
    counts the outcomes that an earlier command had paid for, which are included in `spent`.
    """

    playbook: str
    holds: str
    rules: list[str]
    kept: str | None
    is_certain: bool
    scores: list[ChoiceScore]
    vote: ChoiceScore
    curves: dict[str, list[CurvePoint]]
    confusions: list[Confusion]
    precision: float
    from_memory: Cutoff | None
    can_answer_from_memory: bool
    training: int
    held_out: int
    set_aside: int
    graded_by: str
    notes: list[str]
    spent: Usage
    resumed: int

    @property
    def summary(self) -> str:
        holds = f"{self.playbook} holds {self.holds}."
        if self.kept is None:
            return f"No agent was measured, so all that was confirmed is kept. {holds}"
        without = self.scores[0]
        if self.kept == choices.NEAREST and without.rows < choices.ENOUGH_TO_CHOOSE and not without.dropped:
            return f"So few rows cannot tell the choices apart, so the nearest examples are kept. {holds}"
        if self.kept == choices.NOTHING:
            return f"Nothing helps: on these rows, the agent does as well without a playbook. {holds}"
        best = self._kept_score
        if self.kept == choices.BOTH:
            name = "rules and nearest examples"
        else:
            name = self.kept
        doubt = ""
        if not self.is_certain:
            doubt = " These rows are too few to be sure of that gain."
        vote = ""
        if self.vote.rows and self.vote.share > best.share:
            vote = f" The examples alone got {self.vote.share:.0%}; to answer from them, use --answer-from-memory."
        return (
            f"Kept {name}, the cheapest prompt that does about as well as the best one: {best.share:.0%} right, against"
            f" {without.share:.0%} with nothing.{doubt}{vote} {holds}"
        )

    @property
    def saving(self) -> str:
        """What answering from memory would save."""
        option = f"--answer-from-memory {self.precision:g}"
        cutoff = self.from_memory
        if not cutoff:
            return f"{option} would answer nothing: these examples do not show that it would be right that often."
        share = cutoff.answered / cutoff.held_out
        tokens = self._kept_score.tokens if self.kept else 0
        saved = ""
        if tokens:
            saved = f", which saves about {share * tokens:,.0f} tokens a task"
        needs = ""
        if not self.can_answer_from_memory:
            needs = " To keep the examples for that, give learn the option too."
        return (
            f"{option} would answer {share:.0%} of tasks with no model call{saved}. That is a separate test, which left"
            f" out each of {plural(cutoff.held_out, 'example')} in turn: such answers were right in"
            f" {rate(cutoff.right, cutoff.answered)}.{needs}"
        )

    @property
    def method(self) -> str:
        """Sentences on how many rows were used and how answers were graded."""
        aside = ""
        if self.set_aside:
            aside = f" {plural(self.set_aside, 'near duplicate')} of those were set aside."
        return (
            f"Learned from {plural(self.training, 'row')}, and measured on {self.held_out:,} others by"
            f" {self.graded_by}.{aside} Intervals are at 95%."
        )

    def table(self) -> list[list[str]]:
        """Return the scores as rows of text, with the headings first."""
        rows = [["Choice", "Right", "95% interval", "Tokens a task", ""]]
        scores = list(self.scores)
        if self.vote.rows:
            scores.append(self.vote)
        for score in scores:
            low, high = wilson(score.right, score.rows)
            if score.name == self.kept:
                remark = "kept"
            elif score.dropped:
                remark = "stopped early: far behind"
            elif score is self.vote:
                remark = "see --answer-from-memory"
            else:
                remark = ""
            right = f"{score.right:,} of {score.rows:,} ({score.share:.0%})"
            rows.append([score.name, right, f"{low:.0%} to {high:.0%}", f"{score.tokens:,.0f}", remark])
        return rows

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary, **plain(self)}

    @property
    def _kept_score(self) -> ChoiceScore:
        return next(score for score in self.scores if score.name == self.kept)
