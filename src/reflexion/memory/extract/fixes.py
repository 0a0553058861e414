"""Finding the fixes in a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reflexion.core.values import Reflection, Trial
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.answers import Answers
from reflexion.parsing.feedback.complaints import Complaint, complaints_in, complaints_of, lines_of, shape_of


@dataclass(frozen=True)
class Fix:
    """A `failed` attempt, a later attempt that `fixed` some of its complaints, and those `complaints`."""

    failed: Trial
    fixed: Trial
    answers: Answers
    complaints: tuple[Complaint, ...]

    @property
    def reflection(self) -> Reflection | None:
        """The reflection on the failed attempt, if it led straight to a pass and is not just the check's feedback.

        An outside agent's own also counts if the next attempt mended these complaints, and failed for another reason.
        """
        reflection = self.failed.reflection
        if reflection and reflection.source == "agent" and reflection.text and self.complaints:
            return reflection
        if not reflection or reflection.source == "feedback" or not self.fixed.verdict.passed:
            return None
        if reflection.text and reflection.text in self.fixed.brief.reflections[-1:]:
            return reflection
        return None

    @property
    def output(self) -> str:
        """What the check said about the faults that were fixed."""
        if self.fixed.verdict.passed:
            return self.failed.verdict.feedback
        return "\n".join(complaint.text for complaint in self.complaints)

    @cached_property
    def lines(self) -> list[str]:
        """The lines of `output`, without those that the check also prints for the accepted answer."""
        usual = {shape_of(line, self.answers) for line in self.usual_lines}
        return [line for line in lines_of(self.output, self.answers) if shape_of(line, self.answers) not in usual]

    @cached_property
    def usual_lines(self) -> list[str]:
        """What the check prints even when it passes, such as its progress."""
        verdict = self.fixed.verdict
        if not verdict.passed:
            return []
        lines = lines_of(verdict.feedback, self.answers)
        usual = {shape_of(line, self.answers) for line in lines}
        if all(shape_of(line, self.answers) in usual for line in lines_of(self.output, self.answers)):
            return []  # a check may state its rules whatever it finds
        return lines


def fixes_in(trials: Sequence[Trial]) -> list[Fix]:
    """Return the fixes in a run's trials. Each complaint is in at most one: that of the two nearest attempts."""
    fixes = []
    taken: set[str] = set()
    for number, fixed in enumerate(trials):
        if fixed.attempt.output is None or fixed.verdict.self_checked or fixed.overruled:
            continue
        for failed in reversed(trials[:number]):
            if failed.verdict.passed or failed.attempt.text == fixed.attempt.text:
                continue  # with the same answer, it is the check that changed
            fix = _fix(failed, fixed)
            new = tuple(complaint for complaint in fix.complaints if complaint.topic not in taken)
            taken.update(complaint.topic for complaint in new)
            if new or (fixed.verdict.passed and failed is trials[number - 1]):
                fixes.append(replace(fix, complaints=new))
    return fixes


def _fix(failed: Trial, fixed: Trial) -> Fix:
    answers = Answers(failed.task.prompt, failed.attempt.text, fixed.attempt.text)
    fix = Fix(failed, fixed, answers, ())
    before = complaints_of(failed, answers)
    if not fixed.verdict.passed:
        return replace(fix, complaints=_resolved_without_a_pass(failed, fixed, before))
    usual = {shape_of(line, answers) for line in fix.usual_lines}
    if usual:
        usual.update(complaint.shape for complaint in complaints_in(fixed.verdict, answers))
    return replace(fix, complaints=tuple(complaint for complaint in before if complaint.shape not in usual))


def _resolved_without_a_pass(failed: Trial, fixed: Trial, before: list[Complaint]) -> tuple[Complaint, ...]:
    """Return the complaints in `before` that the later attempt resolved, although it still failed.

    It is not enough that a complaint is gone, since the check may have stopped sooner, as it does at invalid JSON. The
    attempt must have scored higher, or got as far as another of the old complaints.
    """
    after = complaints_of(fixed)
    old = {complaint.shape for complaint in before}
    left = {complaint.shape for complaint in after}
    new = [complaint for complaint in after if complaint.shape not in old]
    gain = fixed.verdict.score - failed.verdict.score
    got_as_far = any(complaint.shape in left and len(pieces.stems(complaint.text)) > 1 for complaint in before)
    is_no_worse = got_as_far and len(new) <= len(old - left)
    if not after or gain < 0 or (gain == 0 and not is_no_worse):
        return ()
    keys = Answers("", failed.attempt.text, fixed.attempt.text).keys
    gone = (complaint for complaint in before if complaint.shape not in left)
    return tuple(one for one in gone if not any(_about_the_same(one, other, keys) for other in new))


def _about_the_same(one: Complaint, other: Complaint, keys: set[str]) -> bool:
    """Whether two complaints are about the same thing, as "too high" and "too low" are."""
    if one.check and other.check and one.check.name == other.check.name and one.check.path:
        return True
    own = set(pieces.words(one.text))
    shared = own & set(pieces.words(other.text))
    return bool(shared & keys) or 3 * len(shared) >= 2 * len(own)
