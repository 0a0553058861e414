"""Holding the rules from one fix against what the store knows, within one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reflexion.core.result import NotLearned, Result
from reflexion.core.text import clip, shorten
from reflexion.memory import upkeep
from reflexion.memory.extract import guesses, pieces, screening, sources
from reflexion.memory.extract.complaints import Complaint
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix
from reflexion.memory.kinds import kinds_of
from reflexion.memory.lesson import Origin, StoredLesson
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.seen_complaints import ANY_COMPLAINT, SeenComplaint, SeenComplaints, of_other_tasks, with_one_more
from reflexion.memory.storage import Storage
from reflexion.store.scopes import scope_of
from reflexion.store.tables import lessons

_SAME_RULE = 0.7  # of their words, for two rules on one complaint
_FIXES_REMEMBERED = 50
_PATIENCE = 6  # guesses under one check, after which a call that only adds another counts as a miss


@dataclass
class Coverage:
    """`open` are the complaints that are no findings and have no lesson; `known` the lessons on complaints like them.

    The writer may be asked if they are `claimed`, and otherwise `reason` says why not.
    """

    open: list[Complaint] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    has_lessons: bool = False
    has_new_findings: bool = False
    claimed: bool = False
    reason: str = ""


class Admission:
    def __init__(self, rows: LessonRows, storage: Storage, result: Result, fix: Fix) -> None:
        self._rows = rows
        self._storage = storage
        self._result = result
        self._fix = fix
        self._task = rows.store.digest(fix.answers.task.encode(errors="replace").decode())
        self.fix_id = f"{result.run_id}/{fix.failed.brief.attempt}/{fix.fixed.brief.attempt}"
        work = f"{storage.project} {kinds_of(result)[:1]} {storage.facets_of(result.task)}"
        self.sightings = SeenComplaints(rows, scope_of(result.task.user), work, [one.shape for one in fix.complaints])
        self.kept: list[StoredLesson] = []
        self.refused: list[NotLearned] = []
        self._lessons = self._read_lessons()
        self._open = self.coverage().open
        self._fruitful: set[str] = set()  # shapes
        self._waiting: set[str] = set()  # topics

    def coverage(self) -> Coverage:
        coverage = Coverage()
        for complaint in self._fix.complaints:
            if self._answers_to(complaint):
                coverage.has_lessons = True
            elif complaint.is_finding:
                coverage.has_new_findings = True
            else:
                coverage.open.append(complaint)
        coverage.known = [lesson.rule for lesson in self._lessons.values() if lesson.status != "retired"]
        return coverage

    def is_worth_asking(self, complaint: Complaint, coverage: Coverage) -> bool:
        """A line that the writer has passed over is taken for noise, as long as a known rule explains the failure."""
        record = self.sightings[complaint.shape]
        if coverage.has_lessons and complaint.topic in record.passed_over:
            return False
        was_taken_back = bool(record.lessons.get(complaint.topic))
        return was_taken_back or record.is_worth_asking(complaint.topic)

    def admit(self, drafts: Sequence[DraftRule], room: int) -> None:
        """Count the lessons that cover a complaint once more, and store each new rule that passes."""
        for complaint in self._fix.complaints:
            if not complaint.is_finding:
                self.kept += [self._confirm(lesson) for lesson in self._answers_to(complaint)]
        for draft in drafts:
            draft = replace(draft, complaint=draft.complaint or self._complaint_behind(draft))
            fault = screening.fault_of(draft, self._fix, self._storage.redact)
            if not fault and draft.is_a_guess:
                draft, fault = self._hold_against_other_tasks(draft)
            elif not fault:
                fault = self._doubt_about(draft)
            if not fault and len({lesson.id for lesson in self.kept}) >= room:
                fault = "the run has left as many lessons as one may"
            if fault:
                self.refused.append(NotLearned(fault, shorten(self._storage.redact(draft.text), screening.LONGEST)))
            else:
                self._keep(draft)

    def finish(self, asked: bool) -> None:
        """Put what came of asking the writer on record, and give up the claim."""
        for shape in {complaint.shape for complaint in self._fix.complaints}:
            if self.sightings[shape].claim == self._result.run_id:
                self.sightings[shape].claim = ""
                self.sightings[shape].claimed_at = 0
        whole_kind = self.sightings[ANY_COMPLAINT]
        if asked and self.fix_id not in whole_kind.asked:
            whole_kind.asked = [*whole_kind.asked, self.fix_id][-_FIXES_REMEMBERED:]
            if self._fruitful:
                whole_kind.misses = 0
            elif not self._waiting or len(whole_kind.guesses) > _PATIENCE:
                whole_kind.misses += 1
            whole_kind.skipped = 0
            for complaint in self._open:
                self._note_asked(complaint)
        self.sightings.save()

    def _note_asked(self, complaint: Complaint) -> None:
        record = self.sightings[complaint.shape]
        if self.fix_id not in record.asked:
            record.asked.append(self.fix_id)
            record.fruitful += complaint.shape in self._fruitful
        is_settled = complaint.topic in record.lessons or complaint.topic in self._waiting
        if not is_settled and complaint.topic not in record.passed_over:
            record.passed_over.append(complaint.topic)

    def _read_lessons(self) -> dict[str, StoredLesson]:
        """Those on complaints of the same shapes, but for any that a person's verdict took back."""
        ids = [one for complaint in self._fix.complaints for one in self._ids_under(self.sightings[complaint.shape])]
        found = []
        if ids:
            found = self._rows.where(lessons.c.id.in_(ids))
        return {lesson.id: lesson for lesson in found if not upkeep.was_taken_back(lesson)}

    def _ids_under(self, record: SeenComplaint) -> list[str]:
        return [one for ids in record.lessons.values() for one in ids]

    def _answers_to(self, complaint: Complaint) -> list[StoredLesson]:
        ids = self.sightings[complaint.shape].lessons.get(complaint.topic, [])
        found = [self._lessons[one] for one in ids if one in self._lessons]
        said = sources.statement(complaint.text, self._fix.answers)
        return [lesson for lesson in found if not (_is_the_checks(lesson) and _sets_another_limit(lesson.rule, said))]

    def _complaint_behind(self, draft: DraftRule) -> Complaint | None:
        """The one that has most words in common with the rule. Of equals, one that has no rule yet, and the longest."""

        def closeness(complaint: Complaint) -> tuple[float, bool, int]:
            is_open = not self._answers_to(complaint)
            return pieces.overlap(draft.text, complaint.text), is_open, len(pieces.stems(complaint.text))

        others = [complaint for complaint in self._fix.complaints if not complaint.is_finding]
        return max(others, key=closeness, default=None)

    def _doubt_about(self, draft: DraftRule) -> str | None:
        """Why the rule must wait for another task, or is no rule at all."""
        record = self.sightings[draft.complaint.shape if draft.complaint else ANY_COMPLAINT]
        doubtful = screening.doubtful_words(draft, self._fix)
        earlier = of_other_tasks(record.waiting, self._task)
        if doubtful:
            record.waiting = with_one_more(record.waiting, self._task, draft.text)
        if draft.source == "check":
            self._retire_outdated(draft, record)
            if record.changes > 1 or (doubtful and any(text != draft.text for text in earlier)):
                return "the check asks for another value each time"
        if not doubtful or any(doubtful <= set(pieces.words(text)) for text in earlier):
            return None
        self._waiting.add(draft.complaint.topic if draft.complaint else "")
        return "it has a name or a value that may be this task's alone, so it waits for another task"

    def _hold_against_other_tasks(self, guess: DraftRule) -> tuple[DraftRule, str | None]:
        """The wording to keep, or why the guess must wait. One with doubtful words can only bear out another."""
        whole_kind = self.sightings[ANY_COMPLAINT]
        record = self.sightings[guess.complaint.shape if guess.complaint else ANY_COMPLAINT]
        wordings = guesses.agreeing(guess.text, of_other_tasks(whole_kind.guesses, self._task), self._fix)
        witnesses = guesses.agreeing(guess.text, of_other_tasks(record.waiting, self._task), self._fix)
        doubt = self._doubt_about(guess)
        if not doubt and (wordings or witnesses):
            wordings.append(guess.text)
        if wordings:
            return replace(guess, text=guesses.most_general(wordings, self._fix)), None
        if not doubt:
            whole_kind.guesses = with_one_more(whole_kind.guesses, self._task, guess.text)
            self._waiting.add(guess.complaint.topic if guess.complaint else "")
        return guess, doubt or "a small model wrote it, so it waits until another task gives the same rule"

    def _retire_outdated(self, draft: DraftRule, record: SeenComplaint) -> None:
        """Retire the check's earlier words on this complaint, if it now asks for something else in their place."""
        for old in [self._lessons[one] for one in self._ids_under(record) if one in self._lessons]:
            if old.status != "active" or not _is_the_checks(old):
                continue
            dropped = set(pieces.quoted(old.rule)) - set(pieces.quoted(draft.text)) - self._fix.answers.keys
            did_without = any(not pieces.count(value, self._fix.answers.accepted) for value in dropped)
            same_topic = draft.complaint is not None and old.topic == draft.complaint.topic
            if did_without or (same_topic and _sets_another_limit(old.rule, draft.text)):
                record.changes += 1
                reason = f"superseded in run {self._result.run_id}"
                self._lessons[old.id] = upkeep.retire(self._rows, old, reason)

    def _keep(self, draft: DraftRule) -> None:
        old = self._same_as(draft)
        if old and draft.source == "finding" and old.version == 1:
            old = upkeep.reword(self._rows, old, sources.in_common(old.text, draft.text))
        if old:
            lesson = self._confirm(old)
        else:
            lesson = self._put(self._lesson(draft))
        self.kept.append(lesson)
        self._lessons[lesson.id] = lesson
        if not old and lesson.origin and lesson.origin.run_id == self._result.run_id:
            self._fruitful.add(draft.complaint.shape if draft.complaint else ANY_COMPLAINT)
        if draft.complaint:
            ids = self.sightings[draft.complaint.shape].lessons.setdefault(draft.complaint.topic, [])
            if lesson.id not in ids:
                ids.append(lesson.id)

    def _same_as(self, draft: DraftRule) -> StoredLesson | None:
        """The lesson that says this already. Rules that are merely alike are one only within one complaint."""
        if draft.source == "finding" and draft.complaint:
            return next(iter(self._answers_to(draft.complaint)), None)
        if draft.source not in ("writer", "reflection"):
            return None
        ids = []
        if draft.complaint:
            ids = self._ids_under(self.sightings[draft.complaint.shape])
        rivals = [self._lessons[one] for one in ids if one in self._lessons]
        return next((lesson for lesson in rivals if pieces.likeness(draft.text, lesson.rule) >= _SAME_RULE), None)

    def _confirm(self, old: StoredLesson) -> StoredLesson:
        again = self._lesson(DraftRule(old.text, "check"))
        return self._put(again, self._rows.get(old.id))

    def _put(self, lesson: StoredLesson, twin: StoredLesson | None = None) -> StoredLesson:
        return upkeep.put_learned(self._rows, lesson, self._result.run_id, self._fix.fixed.brief.attempt, twin)

    def _lesson(self, draft: DraftRule) -> StoredLesson:
        storage = self._storage
        result = self._result
        fix = self._fix
        task = result.task
        lesson = storage.make(draft.text, task.prompt, task.user, task.tags, storage.metadata_of(task))
        origin = Origin(
            run_id=result.run_id,
            failed_attempt=fix.failed.brief.attempt,
            feedback=clip(storage.redact(fix.failed.verdict.feedback), 1000),
            fixed_attempt=fix.fixed.brief.attempt,
            prompt=clip(storage.redact(str(fix.fixed.brief)), 2000),
            models=result.models,
            source=draft.source,
        )
        kinds = () if draft.source == "worker" else kinds_of(result)  # a choice of worker holds for alike tasks alone
        return replace(
            lesson,
            topic=draft.complaint.topic if draft.complaint else "",
            origin=origin,
            facets=(*lesson.facets, *kinds),
            status="pending" if storage.policy.approval else "active",
        )


def _is_the_checks(lesson: StoredLesson) -> bool:
    """Whether it is a plain line of the check's, which no person has reworded."""
    return lesson.origin is not None and lesson.origin.source == "check" and lesson.version == 1


def _sets_another_limit(old: str, new: str) -> bool:
    return pieces.NUMBER.findall(old) != pieces.NUMBER.findall(new)
