"""Reflection by a model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from reflexion.core.ambient import warn
from reflexion.core.contracts import prepare
from reflexion.core.errors import require_count
from reflexion.core.stop import advise, times_seen
from reflexion.core.templates import Draft, read_prompt, replacement
from reflexion.core.values import Reflection, Task, Trial, bullets, reflections_of
from reflexion.models import Request
from reflexion.models.names import UsesModel
from reflexion.models.protocol import takes
from reflexion.reflectors import vetting
from reflexion.reflectors.feedback import Feedback
from reflexion.reflectors.trace import trace

_EARLIER = 3  # earlier reflections that the critic is shown


@dataclass(frozen=True)
class Critic(UsesModel):
    """Asks `model`, in a fresh context, for the cause of the failure and one change, in at most three sentences.

    If the reply is empty, vague, an echo of the feedback or the answer itself, the model is asked once more. After
    that, the evaluator's feedback is used instead. The prompt is cut to `prompt_limit` characters, and `template`
    replaces its text.
    """

    _: KW_ONLY
    instructions: str = ""
    template: str | None = None
    prompt_limit: int = 12_000
    temperature: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        require_count("prompt_limit", self.prompt_limit, least=1000)
        replacement(self.template, read_prompt(__file__, "critic.txt"))
        super().__post_init__()

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.resolved)  # unlike an actor or a judge, it can do without the task's images

    async def __call__(self, trials: Sequence[Trial]) -> Reflection | None:
        last = trials[-1]
        seen = times_seen(trials)
        parts = {
            "task": last.task.text,
            "steps": trace(last.attempt.steps),
            "output": last.attempt.text,
            "feedback": last.verdict.feedback,
            "reflections": bullets(reflections_of(trials)[-_EARLIER:]),
            "repeated": str(seen) if seen > 1 else "",
        }
        draft = Draft(self.template or read_prompt(__file__, "critic.txt"), parts, self.prompt_limit)
        images = last.task.images if takes(self.resolved, "images") else ()
        if last.task.images and not images:
            warn(f"{self.resolved.name} does not take images, so the critic works from the text alone")
        settings = Request("", system=self.instructions, images=images, temperature=self.temperature, seed=self.seed)
        advice = await vetting.ask_for_advice(self.resolved, draft, settings, last)
        if advice:
            return advise(advice, trials, "critic")
        return await Feedback()(trials)
