"""Comparing the rules proposed for one fix with what the store already has, and storing those that pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reflexion.core.result import NotLearned, Result
from reflexion.core.text import clip, shorten
from reflexion.memory import upkeep
from reflexion.memory.extract import guesses, screening, sources
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix
from reflexion.memory.kinds import kinds_of
from reflexion.memory.lesson import Origin, StoredLesson
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.seen_complaints import ANY_COMPLAINT, SeenComplaint, SeenComplaints, of_other_tasks, with_one_more
from reflexion.memory.storage import Storage
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.complaints import Complaint
from reflexion.store.scopes import scope_of
from reflexion.store.tables import lessons

_SAME_RULE = 0.7  # the share of words from which two rules on one complaint count as the same
_FIXES_REMEMBERED = 50
_PATIENCE = 6  # with more waiting guesses under one check, a call that only adds another counts as a miss


@dataclass
class Coverage:
    """Which of a fix's complaints already have lessons, and whether the writer may be asked about the rest.

    `open` holds the complaints that have no lesson and are not findings (checks that name their rule). `known` holds
    the rules of the lessons on similar complaints. `claimed` is true if this run may ask the writer; otherwise `reason`
    says why it may not. `has_a_banned_lesson` is true if one of the lessons was retired and may not be learned again.
    """

    open: list[Complaint] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    has_lessons: bool = False
    has_a_banned_lesson: bool = False
    has_new_findings: bool = False
    claimed: bool = False
    reason: str = ""


class Admission:
    """Decides which of the rules proposed for one fix become lessons. It lasts for one transaction."""

    def __init__(self, rows: LessonRows, storage: Storage, result: Result, fix: Fix) -> None:
        self._rows = rows
        self._storage = storage
        self._result = result
        self._fix = fix
        self._task = rows.store.digest(fix.answers.task.encode(errors="replace").decode())
        self.fix_id = f"{result.run_id}/{fix.failed.brief.attempt}/{fix.fixed.brief.attempt}"
        work = f"{storage.project} {kinds_of(result)[:1]} {storage.facets_of(result.task)}"
        self.seen = SeenComplaints(rows, scope_of(result.task.user), work, [one.shape for one in fix.complaints])
        self.kept: list[StoredLesson] = []
        self.refused: list[NotLearned] = []
        self._lessons = self._read_lessons()
        self._open = self.coverage().open
        self._fruitful: set[str] = set()  # the shapes of the complaints that got a new lesson
        self._waiting: set[str] = set()  # the topics whose rule waits for another task

    def coverage(self) -> Coverage:
        """Sort the fix's complaints by whether a lesson already answers them."""
        coverage = Coverage()
        for complaint in self._fix.complaints:
            answers = self._answers_to(complaint)
            if any(lesson.is_retired_for_good for lesson in answers):
                coverage.has_a_banned_lesson = True
            if answers:
                coverage.has_lessons = True
            elif complaint.is_finding:
                coverage.has_new_findings = True
            else:
                coverage.open.append(complaint)
        coverage.known = [lesson.rule for lesson in self._lessons.values() if lesson.status != "retired"]
        return coverage

    def is_worth_asking(self, complaint: Complaint, coverage: Coverage) -> bool:
        """Whether to ask the writer about this complaint.

        A line that the writer has already passed over counts as noise, as long as a known rule explains the failure.
        """
        record = self.seen[complaint.shape]
        if coverage.has_lessons and complaint.topic in record.passed_over:
            return record.is_due(as_noise=True)
        was_taken_back = bool(record.lessons.get(complaint.topic))
        return was_taken_back or record.is_worth_asking(complaint.topic) or record.is_due()

    def admit(self, drafts: Sequence[DraftRule], room: int) -> None:
        """Confirm the lessons that already answer a complaint, and store each draft that passes screening.

        Drafts are refused once `room` lessons have been kept.
        """
        for complaint in self._fix.complaints:
            if not complaint.is_finding:
                self.kept += [self._confirm(lesson) for lesson in self._answers_to(complaint)]
        for draft in drafts:
            draft = replace(draft, complaint=draft.complaint or self._complaint_behind(draft))
            fault = screening.fault_of(draft, self._fix, self._storage.redact)
            if not fault and draft.is_a_guess:
                draft, fault = self._compare_with_other_tasks(draft)
            elif not fault:
                fault = self._doubt_about(draft)
            if not fault and len({lesson.id for lesson in self.kept}) >= room:
                fault = "the run has left as many lessons as one may"
            if fault:
                self.refused.append(NotLearned(fault, shorten(self._storage.redact(draft.text), screening.LONGEST)))
            else:
                self._keep(draft)

    def finish(self, asked: bool) -> None:
        """Record what came of asking the writer, and release this run's claim on the complaints."""
        for shape in {complaint.shape for complaint in self._fix.complaints}:
            if self.seen[shape].claim == self._result.run_id:
                self.seen[shape].claim = ""
                self.seen[shape].claimed_at = 0
        whole_kind = self.seen[ANY_COMPLAINT]
        if asked and self.fix_id not in whole_kind.asked:
            whole_kind.asked = [*whole_kind.asked, self.fix_id][-_FIXES_REMEMBERED:]
            if self._fruitful:
                whole_kind.misses = 0
            elif not self._waiting or len(whole_kind.guesses) > _PATIENCE:
                whole_kind.misses += 1
            whole_kind.skipped = 0
            for complaint in self._open:
                self._note_asked(complaint)
        self.seen.save()

    def _note_asked(self, complaint: Complaint) -> None:
        record = self.seen[complaint.shape]
        if self.fix_id not in record.asked:
            record.asked.append(self.fix_id)
            record.end_the_wait()
            record.fruitful += complaint.shape in self._fruitful
        is_settled = complaint.topic in record.lessons or complaint.topic in self._waiting
        if not is_settled and complaint.topic not in record.passed_over:
            record.passed_over.append(complaint.topic)

    def _read_lessons(self) -> dict[str, StoredLesson]:
        """Load the lessons on complaints of the same shapes, except those that a person's verdict took back."""
        ids = [one for complaint in self._fix.complaints for one in self._ids_under(self.seen[complaint.shape])]
        if not ids:
            return {}
        found = self._rows.where(lessons.c.id.in_(ids))
        return {lesson.id: lesson for lesson in found if not upkeep.was_taken_back(lesson)}

    def _ids_under(self, record: SeenComplaint) -> list[str]:
        return [one for ids in record.lessons.values() for one in ids]

    def _answers_to(self, complaint: Complaint) -> list[StoredLesson]:
        """Return the lessons that answer a complaint. One copied from the check must still have the same numbers."""
        ids = self.seen[complaint.shape].lessons.get(complaint.topic, [])
        found = [self._lessons[one] for one in ids if one in self._lessons]
        said = sources.statement(complaint.text, self._fix.answers)

        def is_outdated(lesson: StoredLesson) -> bool:
            return _is_copied_from_the_check(lesson) and _sets_another_limit(lesson.rule, said)

        return [lesson for lesson in found if not is_outdated(lesson)]

    def _complaint_behind(self, draft: DraftRule) -> Complaint | None:
        """Return the complaint that shares most words with the rule.

        In a tie, a complaint that has no lesson yet wins, and then the longest.
        """

        def closeness(complaint: Complaint) -> tuple[float, bool, int]:
            is_open = not self._answers_to(complaint)
            return pieces.overlap(draft.text, complaint.text), is_open, len(pieces.stems(complaint.text))

        others = [complaint for complaint in self._fix.complaints if not complaint.is_finding]
        return max(others, key=closeness, default=None)

    def _doubt_about(self, draft: DraftRule) -> str | None:
        """Return why the rule must wait for another task or be refused, or None if it can be kept.

        A doubtful rule is recorded as waiting. A rule in the check's words also retires the ones that it replaces.
        """
        record = self.seen[draft.complaint.shape if draft.complaint else ANY_COMPLAINT]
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

    def _compare_with_other_tasks(self, guess: DraftRule) -> tuple[DraftRule, str | None]:
        """Compare a small model's guess with those from other tasks. Return the draft, and why it must wait or None.

        If other guesses agree, the draft gets the most general wording. A guess with doubtful words can confirm another
        guess, but its own wording is not used.
        """
        whole_kind = self.seen[ANY_COMPLAINT]
        record = self.seen[guess.complaint.shape if guess.complaint else ANY_COMPLAINT]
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
        """Retire lessons copied from the check for this complaint, if the check asks for another value or limit."""
        for old in [self._lessons[one] for one in self._ids_under(record) if one in self._lessons]:
            if old.status != "active" or not _is_copied_from_the_check(old):
                continue
            dropped = set(pieces.quoted(old.rule)) - set(pieces.quoted(draft.text)) - self._fix.answers.keys
            did_without = any(not pieces.count(value, self._fix.answers.accepted) for value in dropped)
            same_topic = draft.complaint is not None and old.topic == draft.complaint.topic
            if did_without or (same_topic and _sets_another_limit(old.rule, draft.text)):
                record.changes += 1
                reason = f"superseded in run {self._result.run_id}"
                self._lessons[old.id] = upkeep.retire(self._rows, old, reason)

    def _keep(self, draft: DraftRule) -> None:
        """Store a draft as a new lesson, or confirm the lesson that already says the same."""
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
            ids = self.seen[draft.complaint.shape].lessons.setdefault(draft.complaint.topic, [])
            if lesson.id not in ids:
                ids.append(lesson.id)

    def _same_as(self, draft: DraftRule) -> StoredLesson | None:
        """Return the lesson that already says this. Similar wordings count only within one shape of complaint."""
        if not draft.complaint:
            return None
        if draft.source == "finding":
            return next(iter(self._answers_to(draft.complaint)), None)
        if draft.source not in ("writer", "reflection"):
            return None
        ids = self._ids_under(self.seen[draft.complaint.shape])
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
        kinds = kinds_of(result)
        if draft.source == "worker":  # a choice of worker holds only for similar tasks, not for a whole kind of work
            kinds = ()
        return replace(
            lesson,
            topic=draft.complaint.topic if draft.complaint else "",
            origin=origin,
            facets=(*lesson.facets, *kinds),
            status="pending" if storage.policy.approval else "active",
        )


def _is_copied_from_the_check(lesson: StoredLesson) -> bool:
    """Whether the lesson was copied from a line of the check's output and has not been edited since."""
    return lesson.origin is not None and lesson.origin.source == "check" and lesson.version == 1


def _sets_another_limit(old: str, new: str) -> bool:
    return pieces.NUMBER.findall(old) != pieces.NUMBER.findall(new)
