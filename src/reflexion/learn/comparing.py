"""Measuring on the held-out rows: the choices against each other, and how more examples help."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from reflexion.core.text import plural
from reflexion.learn import choices
from reflexion.learn.choices import Choice
from reflexion.learn.material import Material
from reflexion.learn.report import Point
from reflexion.learn.rows import Row
from reflexion.learn.trying import Trying

FEWEST_ROWS = 3
ROWS_FOR_THE_CURVE = 30


@dataclass
class Comparison:
    """`rows` are those that every choice answered while it was in. With too few of them, there are no `choices`."""

    choices: list[Choice] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> Choice | None:
        return choices.cheapest_as_good_as_the_best(self.choices) if self.choices else None


def compare(trying: Trying, candidates: list[Choice], rows: Sequence[Row]) -> Comparison:
    """All choices answer the same rows, a few at a time, so that the comparison is fair wherever it ends."""
    found = Comparison()
    for some in trying.rounds(rows, "comparing"):
        running = choices.still_in(candidates)
        outcomes = [trying.run(some, choice.shown) for choice in running]
        answered = [row for row in some if all(row.task.id in theirs for theirs in outcomes)]
        found.rows += answered
        for choice, theirs in zip(running, outcomes, strict=True):
            choice.outcomes += [theirs[row.task.id] for row in answered]
        if len(answered) < len(some) and not trying.ledger.left():
            found.notes.append(
                f"The budget lasted for {len(found.rows):,} of the {len(rows):,} held-out rows. Run the same command"
                " with a higher cap to go on."
            )
            break
        choices.drop_the_hopeless(candidates)
    if trying.errors:
        found.notes.append(f"Left out: {plural(len(trying.errors), 'row')} that ended in an error.")
    if len(found.rows) >= FEWEST_ROWS:
        found.choices = candidates
    return found


def curve_of_the_agent(trying: Trying, material: Material, rows: Sequence[Row]) -> list[Point]:
    """The points that the budget lasts for."""
    rows = rows[:ROWS_FOR_THE_CURVE]
    sizes = [0, *_sizes(material)]
    points = []
    for number, size in enumerate(sizes):
        trying.progress("drawing the learning curve", number, len(sizes))
        outcomes = trying.run(rows, partial(material.nearest, size=size))
        if len(outcomes) == len(rows):
            points.append(Point(size, sum(outcome.passed for outcome in outcomes.values()), len(rows)))
    return points


def curve_of_the_vote(material: Material, rows: Sequence[Row]) -> list[Point]:
    points = []
    for size in _sizes(material) if rows else ():
        points.append(Point(size, sum(material.vote(row, size) == row.answer for row in rows), len(rows)))
    return points


def _sizes(material: Material) -> list[int]:
    whole = material.training_size
    return [size for size in (whole // 16, whole // 4, whole) if size > material.policy.examples]
