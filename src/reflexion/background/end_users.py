"""End users' feedback on an answer that they got. It is recorded and learned from, and the agent never runs again."""

import threading
import time
from dataclasses import dataclass, replace

from reflexion.background import checkpoints
from reflexion.background.work import SavedRun
from reflexion.core import events
from reflexion.core.ambient import Run
from reflexion.core.errors import Conflict, InputError, ModelError
from reflexion.core.limits import LESSON_CHARACTERS
from reflexion.core.result import Result, result_of
from reflexion.core.setting import Setting
from reflexion.core.threads import call, wait_for
from reflexion.core.values import Lesson, Verdict
from reflexion.journal import Journal, listing
from reflexion.journal.writer import RunWriter
from reflexion.loop import Reflexion
from reflexion.memory import Lessons
from reflexion.memory.examples.screening import LONGEST

_MOST_FOR_A_RUN = 10  # each comment costs a call of the writer
_PATIENCE = 30  # seconds to wait for a run that is still being checked
_LOCKS = [threading.Lock() for _ in range(64)]  # so that a request and its repetition take turns


def heard(passed: bool | None, comment: str, correction: str) -> events.Heard:
    """Check the feedback, and return it as an event. A correction with no grade says that the answer was wrong."""
    for name, text, limit in (("comment", comment, LESSON_CHARACTERS), ("correction", correction, LONGEST)):
        if len(text) > limit:
            raise InputError(f"a {name} may have {limit:,} characters, and this has {len(text):,}")
    if passed is None and correction.strip():
        passed = False
    if passed is None and not comment.strip():
        raise InputError("the feedback is empty; give passed, a comment or a correction")
    return events.Heard(passed, comment.strip(), correction.strip())


@dataclass(frozen=True)
class Listener:
    """Takes feedback on the runs in `journal`, for the memory and the reflector of `loop`."""

    journal: Journal
    loop: Reflexion | None

    def hear(self, run_id: str, feedback: events.Heard) -> list[events.Event]:
        """Apply `feedback`, and return the events that came of it. The same feedback again changes nothing."""
        run_id = listing.find(self.journal.store, run_id).run_id
        with _LOCKS[hash(run_id) % len(_LOCKS)]:
            self._end_the_run(run_id)
            history = self.journal.events(run_id)
            if self._is_repeated(feedback, history):
                return []
            news: list[events.Event] = []
            failure = wait_for(self._apply(feedback, history, news))
            writer = RunWriter(self.journal.store, self.journal.redact, history)
            writer.commit(lambda connection: writer.append(connection, news[1:]))  # the first is the run's start
        if failure:
            raise failure
        return news

    def _end_the_run(self, run_id: str) -> None:
        """Erase the run's checkpoint, once no process holds it, so that nothing takes the run up again."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            with self.journal.store.writing() as connection:
                row = checkpoints.locked(connection, run_id)
                if not row:
                    return
                if row.state == "outside":
                    raise Conflict(f"run {run_id} waits for its agent; report an attempt instead")
                if row.held_until <= time.time():
                    checkpoints.close(self.journal, connection, row)
                    return
            if time.monotonic() > deadline:
                raise Conflict(f"run {run_id} is still under way; send the feedback again once it has ended")
            time.sleep(0.1)

    def _is_repeated(self, feedback: events.Heard, history: list[events.Event]) -> bool:
        earlier = [event for event in history if isinstance(event, events.Heard)]
        grades = [event.passed for event in earlier if event.passed is not None]
        words = (self.journal.redact(feedback.comment), self.journal.redact(feedback.correction))
        has_the_grade = feedback.passed is None or grades[-1:] == [feedback.passed]
        if has_the_grade and (not any(words) or words in [(one.comment, one.correction) for one in earlier]):
            return True
        if len(earlier) >= _MOST_FOR_A_RUN:
            raise Conflict(f"run {history[0].run_id} has had feedback {_MOST_FOR_A_RUN} times, and takes no more")
        return False

    async def _apply(
        self, feedback: events.Heard, history: list[events.Event], news: list[events.Event]
    ) -> ModelError | None:
        """Add the events to `news`. If the writer fails, return its error: all but the comment is then applied."""
        before = result_of(history)
        if before.stop_reason == "unfinished":
            raise Conflict(f"run {before.run_id} is still under way; send the feedback again once it has ended")
        earlier = [event for event in history if isinstance(event, events.Heard)]
        if earlier:  # a grade may since have made another attempt the best
            attempt = earlier[0].attempt
        else:
            attempt = SavedRun(before.task, history).shown or int(bool(before.unjudged))
        answer = _answer_of(before, attempt)
        comments = [event.comment for event in earlier]
        is_a_new_comment = feedback.comment and self.journal.redact(feedback.comment) not in comments
        lessons = self._lessons_for(before)
        failure = None
        setting = self.loop.setting if self.loop else Setting()
        async with Run(before.task, setting, None, [news.append], history) as run:
            _grade(run, attempt, feedback)
            if feedback.passed is not None:
                await self._learn_from_the_grade(run, lessons)
            if lessons and feedback.correction:
                run.emit(await call(lessons.hearing(run.result).correction, feedback.correction))
            try:
                if lessons and is_a_new_comment:
                    with run.role("memory"):
                        run.emit(await lessons.hearing(run.result).comment(attempt, answer, feedback.comment))
            except ModelError as error:
                failure = error
                feedback = replace(feedback, comment="")  # so that it counts as new when it is sent again
            run.emit(replace(feedback, attempt=attempt, at=time.time()))
        return failure

    async def _learn_from_the_grade(self, run: Run, lessons: Lessons | None) -> None:
        recount = getattr(self.loop and self.loop.reflector, "recount", None)
        if recount:
            await call(recount, run.result)
        if lessons:
            if run.task.user is None:
                lessons = lessons.for_the_unnamed()
            with run.optional("memory", "nothing was learned from the grade"):
                for lesson in await call(lessons.learn, run.result):
                    run.emit(events.Learned(Lesson(lesson.text, lesson.id)))

    def _lessons_for(self, run: Result) -> Lessons | None:
        if not self.loop or not isinstance(self.loop.memory, Lessons):
            return None
        return self.loop.memory.within(run.project)


def _answer_of(result: Result, attempt: int) -> str:
    attempts = [trial.attempt for trial in result.trials]
    if result.unjudged:
        attempts.append(result.unjudged)
    if not attempt or attempts[attempt - 1].output is None:
        raise Conflict(f"run {result.run_id} gave no answer, so there is none to give feedback on")
    return attempts[attempt - 1].text


def _grade(run: Run, attempt: int, feedback: events.Heard) -> None:
    """Reopen the run, apply the grade if there is one, and settle how the run now ends."""
    before = run.result
    if feedback.passed is None:
        run.emit(events.Reopened())
        run.stop(before.stop_reason, before.detail)
        return
    verdict = Verdict(feedback.passed, feedback=feedback.comment)
    if attempt > len(before.trials):
        run.emit(events.Reopened())
        run.emit(events.Judged(verdict))
    else:
        run.emit(events.Reopened(verdict, attempt))
    run.stop("passed" if run.result.passed else "rejected")
