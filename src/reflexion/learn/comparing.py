"""Measuring on the held-out rows: comparing the choices, and drawing the learning curve."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from reflexion.core.text import plural
from reflexion.learn import choices
from reflexion.learn.choices import Choice
from reflexion.learn.material import PromptMaterial
from reflexion.learn.report import CurvePoint
from reflexion.learn.row_runner import RowRunner
from reflexion.learn.rows import TrainingRow

FEWEST_ROWS = 3
ROWS_FOR_THE_CURVE = 30


@dataclass
class Comparison:
    """The compared `choices`, and the `rows` that all answered until dropped. With too few rows, `choices` is empty."""

    choices: list[Choice] = field(default_factory=list)
    rows: list[TrainingRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> Choice | None:
        if not self.choices:
            return None
        return choices.cheapest_as_good_as_the_best(self.choices)


def compare(runner: RowRunner, candidates: list[Choice], rows: Sequence[TrainingRow]) -> Comparison:
    """Try all choices on the same rows, a few rows at a time, so that the comparison is fair wherever it stops."""
    found = Comparison()
    for some in runner.rounds(rows, "comparing"):
        running = choices.still_in(candidates)
        outcomes = [runner.run(some, choice.shown) for choice in running]
        answered = [row for row in some if all(row.task.id in theirs for theirs in outcomes)]
        found.rows += answered
        for choice, theirs in zip(running, outcomes, strict=True):
            choice.outcomes += [theirs[row.task.id] for row in answered]
        if len(answered) < len(some) and not runner.ledger.left():
            found.notes.append(
                f"The budget lasted for {len(found.rows):,} of the {len(rows):,} held-out rows. Run the same command"
                " with a higher cap to go on."
            )
            break
        choices.drop_the_hopeless(candidates)
    if runner.errors:
        found.notes.append(f"Left out: {plural(len(runner.errors), 'row')} that ended in an error.")
    if len(found.rows) >= FEWEST_ROWS:
        found.choices = candidates
    return found


def curve_of_the_agent(runner: RowRunner, material: PromptMaterial, rows: Sequence[TrainingRow]) -> list[CurvePoint]:
    """Measure the agent with growing numbers of examples. A point that the budget does not cover is left out."""
    rows = rows[:ROWS_FOR_THE_CURVE]
    sizes = [0, *_sizes(material)]
    points = []
    for number, size in enumerate(sizes):
        runner.progress("drawing the learning curve", number, len(sizes))
        outcomes = runner.run(rows, partial(material.nearest, size=size))
        if len(outcomes) == len(rows):
            points.append(CurvePoint(size, sum(outcome.passed for outcome in outcomes.values()), len(rows)))
    return points


def curve_of_the_vote(material: PromptMaterial, rows: Sequence[TrainingRow]) -> list[CurvePoint]:
    """Measure the vote of the nearest examples, with no model, for growing numbers of examples."""
    if not rows:
        return []
    points = []
    for size in _sizes(material):
        right = sum(material.vote(row, size) == row.answer for row in rows)
        points.append(CurvePoint(size, right, len(rows)))
    return points


def _sizes(material: PromptMaterial) -> list[int]:
    whole = material.training_size
    return [size for size in (whole // 16, whole // 4, whole) if size > material.policy.examples]
