"""Learning from what an end user says of a reply. It reaches that user at once, and others only as a proposal."""

from dataclasses import dataclass, replace

from reflexion.core import events
from reflexion.core.result import Result
from reflexion.core.text import shorten
from reflexion.core.threads import call
from reflexion.core.values import Lesson
from reflexion.memory import proposals, upkeep
from reflexion.memory.examples.experience import RunExamples
from reflexion.memory.examples.rows import ExampleRows
from reflexion.memory.extract import screening
from reflexion.memory.extract.comments import Comment
from reflexion.memory.kinds import kinds_of
from reflexion.memory.lesson import Origin, Status, StoredLesson
from reflexion.memory.storage import Storage
from reflexion.models import Model


@dataclass(frozen=True)
class Hearing:
    """Each method returns the event that says what came of it."""

    storage: Storage
    examples: RunExamples
    run: Result
    writer: Model | None

    def correction(self, answer: str) -> events.Event:
        """Keep the right answer as an example."""
        if not self.storage.policy.examples:
            return events.NotLearned("this memory keeps no examples")
        if not self.run.task.is_text_only:
            return events.NotLearned("a task with images or files cannot be an example")
        example = self.examples.example_with(answer)
        if not example:
            return events.NotLearned(f"the correction is not kept, since {screening.PRIVATE}")
        example = replace(example, correction=True, status=self._status)
        with self.storage.writing(self.run.task.user) as rows:
            stored = ExampleRows(rows)
            kept = stored.put(example)
            stored.prune(example)
            if kept.answer != example.answer or kept.status == "retired":
                return events.NotLearned("an answer to this task was approved or retired already")
            proposals.add(rows, stored.update(kept, correction=True))
        return events.Kept(kept.id)

    async def comment(self, attempt: int, reply: str, text: str) -> events.Event:
        """Have the writer word the rule behind a comment, and keep it if it passes screening."""
        if not self.writer:
            return events.NotLearned("there is no model to read the comment")
        comment = Comment(self.run.task, reply, text)
        redact = self.storage.redact
        rule = await comment.rule(self.writer, redact)
        if not rule:
            return events.NotLearned("the writer found no general rule")
        fault = comment.fault_of(rule, redact)
        if fault == screening.PRIVATE:
            return events.NotLearned(fault)
        if fault:
            return events.NotLearned(fault, shorten(redact(rule), screening.LONGEST))
        models = {**self.run.models, "memory": self.writer.name}
        origin = Origin(self.run.run_id, attempt, self.storage.clean(text), 0, "", models, "comment")
        lesson = await call(self._keep, rule, origin)
        if lesson.status == "retired":
            return events.NotLearned("this rule was retired", lesson.text)
        return events.Learned(Lesson(lesson.text, lesson.id))

    def _keep(self, rule: str, origin: Origin) -> StoredLesson:
        task = self.run.task
        lesson = self.storage.make(rule, task.question, task.user, task.tags, self.storage.metadata_of(task))
        lesson = replace(lesson, origin=origin, facets=(*lesson.facets, *kinds_of(self.run)), status=self._status)
        with self.storage.writing(task.user) as rows:
            lesson = upkeep.put(rows, lesson, f"a comment on run {self.run.run_id}", "learned")
            proposals.add(rows, lesson)
        return lesson

    @property
    def _status(self) -> Status:
        """All who give no name are one scope, so what one of them says must not reach the others."""
        if self.run.task.user is None or self.storage.policy.approval:
            return "pending"
        return "active"
