"""A model as the check."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from statistics import fmean

from reflexion.core.errors import InputError, require_count, require_threshold
from reflexion.core.templates import Draft, read_prompt, replacement
from reflexion.core.text import shorten
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.evaluators.grading import Grading
from reflexion.evaluators.reporting import list_failures
from reflexion.evaluators.weak_judges import refuse_weak_judge
from reflexion.models import Request
from reflexion.models.names import UsesModel
from reflexion.models.protocol import steady_temperature
from reflexion.parsing.replies.grades import Grade

Criteria = str | Sequence[str] | Mapping[str, str]
DOES_THE_TASK = "It does all that the task asks, and does it correctly."


@dataclass(frozen=True)
class Judge(UsesModel):
    """Asks `model` for a verdict and a reason on each of `criteria`: a text, several, or a mapping from names to texts.

    It passes when each criterion does, by a majority of `samples`. With a `threshold`, each is scored from 0 to 1, and
    their mean must reach it. The judge is not shown the task's `target`, since its reasons go to the actor.
    """

    criteria: Criteria = DOES_THE_TASK
    _: KW_ONLY
    threshold: float | None = None
    samples: int = 1
    instructions: str = ""
    template: str | None = None
    temperature: float | None = None
    seed: int | None = None
    _named: Mapping[str, str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_count("samples", self.samples, least=1)
        if self.threshold is not None:
            require_threshold(self.threshold)
        replacement(self.template, read_prompt(__file__, "judge.txt"))
        object.__setattr__(self, "_named", named(self.criteria))
        super().__post_init__()
        self._require_a_fit_model()

    def _require_a_fit_model(self) -> None:
        refuse_weak_judge(self.resolved)

    @property
    def kind(self) -> str:
        own = [text for text in self._named.values() if text != DOES_THE_TASK]
        return f"judge {own}" if own else ""

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        if not attempt.text.strip():
            return Verdict(False, feedback="The answer is empty.")
        draft = Draft(self.template or read_prompt(__file__, "judge.txt"), {"task": task.text, "output": attempt.text})
        temperature = self.temperature
        if temperature is None and self.samples == 1:
            temperature = steady_temperature(self.resolved)
        settings = Request("", system=self.instructions, images=task.images, temperature=temperature, seed=self.seed)
        grading = Grading(self.resolved, draft, settings, attempt.text, scores=self.threshold is not None)
        samples = [await grading.of(self._named) for _ in range(self.samples)]
        grades = {name: _mean_grade([sample[name] for sample in samples]) for name in self._named}
        checks = [self._check(name, grade) for name, grade in grades.items()]
        score = round(fmean(grade.score for grade in grades.values()), 9)
        if self.threshold is None:
            passed = all(check.passed for check in checks)
        else:
            passed = score >= self.threshold
        return Verdict(passed, score, list_failures(checks), checks)

    def _check(self, name: str, grade: Grade) -> Check:
        if self.threshold is None:
            met = grade.score > 0.5
        else:
            met = grade.score >= self.threshold
        return Check(name, met, f"{name.rstrip('.')}: {shorten(grade.reason, 500) or ('met' if met else 'not met')}")


class JudgeOnTrial(Judge):
    """A judge whose own accuracy is being measured. It accepts models that `Judge` refuses as too weak."""

    def _require_a_fit_model(self) -> None:
        pass


def named(criteria: Criteria) -> dict[str, str]:
    """Return `criteria` as a mapping from names to texts. A criterion without a name is named by its text."""
    texts = [criteria] if isinstance(criteria, str) else criteria
    if isinstance(texts, Mapping):
        by_name = dict(texts)
    else:
        by_name = {text: text for text in texts}
    if not by_name or not all(isinstance(part, str) and part.strip() for pair in by_name.items() for part in pair):
        raise InputError('a judge needs criteria as text, such as {"polite": "It thanks the customer."}')
    return {" ".join(name.split()): " ".join(text.split()) for name, text in by_name.items()}


def _mean_grade(grades: Sequence[Grade]) -> Grade:
    """Return the mean score, with the reason of the sample nearest to it. A tie goes to the lower score."""
    mean = round(fmean(grade.score for grade in grades), 9)
    nearest = min(grades, key=lambda grade: (round(abs(grade.score - mean), 9), grade.score))
    return Grade(mean, nearest.reason)
