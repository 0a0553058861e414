"""Learning from a run: for each confirmed fix, find rules in the cheapest way, and store those that pass."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reflexion.core import ambient, events
from reflexion.core.errors import Halt, ModelError
from reflexion.core.result import NotLearned, Result
from reflexion.core.threads import wait_for
from reflexion.core.values import Trial
from reflexion.memory import lesson_rows
from reflexion.memory.admitting import Admission, Coverage
from reflexion.memory.extract import screening, sources
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix, fixes_in
from reflexion.memory.extract.writer import Writer
from reflexion.memory.lesson import StoredLesson
from reflexion.memory.seen_complaints import ANY_COMPLAINT
from reflexion.memory.storage import Storage
from reflexion.redact import Redactor
from reflexion.store.faults import across_restarts

MOST_PER_RUN = 6


@dataclass
class _Proposal:
    """The rules proposed for one fix. `asked` is whether the writer answered, and `reason` why none may be kept."""

    drafts: list[DraftRule]
    asked: bool = False
    reason: str = ""


@dataclass(frozen=True)
class Learning:
    """Turns the confirmed fixes of one run into stored lessons."""

    storage: Storage
    writer: Writer | None
    result: Result

    def lessons(self) -> list[StoredLesson]:
        """Store and return the lessons that the run taught or confirmed. Refusals become events of the run."""
        kept: dict[str, StoredLesson] = {}
        for fix in fixes_in([_without_long_secrets(trial, self.storage.redact) for trial in self.result.trials]):
            for lesson in self._learn_from(fix, MOST_PER_RUN - len(kept)):
                kept[lesson.id] = lesson
        told = {lesson.id for lesson in self.result.learned}
        return [lesson for lesson in kept.values() if lesson.status != "retired" and lesson.id not in told]

    def _learn_from(self, fix: Fix, room: int) -> list[StoredLesson]:
        draft = sources.from_choice_of_worker(fix)
        if draft:
            proposal = _Proposal([draft])
        elif screening.is_outage(fix) and not any(complaint.is_finding for complaint in fix.complaints):
            self._report([NotLearned("the check itself was out of order")])
            return []
        else:
            proposal = self._propose(fix)
        kept, refused = across_restarts(lambda: self._store(fix, proposal, room))
        if proposal.reason and not refused and (proposal.asked or not kept):
            refused.append(NotLearned(proposal.reason))
        self._report(refused)
        return kept

    def _propose(self, fix: Fix) -> _Proposal:
        """Propose rules from the cheapest source that has any.

        Findings cost nothing and come first. Next is a usable reflection by the agent, which replaces the writer, then
        the writer, and last the check's plain lines. A person's comment is used as it stands only without a writer.
        """
        findings = [sources.from_finding(one, fix.answers) for one in fix.complaints if one.is_finding]
        source = fix.reflection.source if fix.reflection else ""
        own_rules = []
        if source == "agent" or (source == "person" and not self.writer):
            own_rules = sources.from_reflection(fix, self.storage.redact)
        writer = None if self._any_usable(own_rules, fix) else self.writer
        coverage = across_restarts(lambda: self._look_up(fix, may_ask=writer is not None))
        if fix.complaints and not coverage.open:
            is_news = source == "person" or coverage.has_new_findings
            if is_news:
                return _Proposal(findings + own_rules)
            return _Proposal(findings + self._other_rules(own_rules, fix, coverage))
        if not fix.complaints and not fix.reflection:
            return _Proposal([], reason="the check named no rule that the answer broke")
        if not writer:
            return self._without_a_model(fix, coverage, findings)
        if not coverage.claimed:
            return _Proposal(findings, reason=coverage.reason)
        return self._with_the_writer(writer, fix, coverage, findings)

    def _other_rules(self, own_rules: list[DraftRule], fix: Fix, coverage: Coverage) -> list[DraftRule]:
        """Return the agent's rules that are new, where each complaint has a lesson. One test can guard several rules.

        Beside a lesson that was retired for good, none is taken, since it may be that lesson in other words.
        """
        if all(complaint.is_finding for complaint in fix.complaints):
            return []
        new = [draft for draft in own_rules if not sources.says_the_same(draft.text, coverage.known)]
        if new and coverage.has_a_banned_lesson:
            self._report([NotLearned("a lesson on the same failure has been retired")])
            return []
        return new

    def _with_the_writer(self, writer: Writer, fix: Fix, coverage: Coverage, findings: list[DraftRule]) -> _Proposal:
        try:
            drafts = wait_for(_propose_within_budget(writer, fix, coverage))
        except Halt:
            fallback = self._without_a_model(fix, coverage, findings)
            return _Proposal(fallback.drafts, reason="the budget was used up before the writer could be asked")
        except ModelError as error:
            ambient.warn(f"the writer failed ({error}), so lessons come from the check's own words")
            return self._without_a_model(fix, coverage, findings)
        if not drafts:
            return _Proposal(findings, asked=True, reason="the writer found no general rule")
        if len(drafts) > MOST_PER_RUN:  # so many lines mean that the writer copied a log or an answer
            drafts = []
        if not self._any_usable(drafts, fix):
            drafts += self._without_a_model(fix, coverage, []).drafts
        return _Proposal(findings + drafts, asked=True, reason="" if drafts else "the writer's reply held no rule")

    def _without_a_model(self, fix: Fix, coverage: Coverage, findings: list[DraftRule]) -> _Proposal:
        lines = sources.from_plain_lines(fix, coverage.open)
        reason = "the check's words state no rule"
        if lines is None and not self.writer:
            reason = "the check's output is not a few plain sentences, and there is no model to read it"
        advice = sources.from_reflection(fix, self.storage.redact)
        if lines and fix.reflection and fix.reflection.source == "agent":  # its wording takes the place of the check's
            usable = [draft.text for draft in advice if self._is_sure(draft, fix)]
            lines = [line for line in lines if not sources.says_the_same(line.text, usable)]
        return _Proposal([*findings, *(lines or ()), *advice], reason=reason)

    def _any_usable(self, drafts: Sequence[DraftRule], fix: Fix) -> bool:
        return any(not screening.fault_of(draft, fix, self.storage.redact) for draft in drafts)

    def _is_sure(self, draft: DraftRule, fix: Fix) -> bool:
        """Whether the rule passes screening, and need not wait for another task."""
        return self._any_usable([draft], fix) and not screening.doubtful_words(draft, fix)

    def _look_up(self, fix: Fix, may_ask: bool) -> Coverage:
        """Find which complaints have lessons, and claim the rest if the writer may be asked.

        Only the run that holds the claim asks, so runs that end together pay for one call.
        """
        with lesson_rows.writing(self.storage.store) as rows:
            admission = Admission(rows, self.storage, self.result, fix)
            coverage = admission.coverage()
            if may_ask and (coverage.open or (fix.reflection and not fix.complaints)):
                self._claim(admission, coverage)
            admission.seen.save()
            return coverage

    def _claim(self, admission: Admission, coverage: Coverage) -> None:
        """Claim the open complaints for this run, or set `coverage.reason` to why the writer is not asked."""
        run_id = self.result.run_id
        whole_kind = admission.seen[ANY_COMPLAINT]
        worth = [admission.seen[one.shape] for one in coverage.open if admission.is_worth_asking(one, coverage)]
        free = [record for record in worth if not record.is_claimed_by_another(run_id)]
        if admission.fix_id in whole_kind.asked or (coverage.open and not worth):
            for shape in {one.shape for one in coverage.open}:
                admission.seen[shape].put_off += 1
            coverage.reason = "the writer found no new rule in this complaint before, so it is asked only now and then"
        elif coverage.open and not free:
            coverage.reason = "another run is asking the writer about the same complaint"
        elif whole_kind.is_pausing:
            whole_kind.skipped += 1
            coverage.reason = "the writer has lately found no rule under this check, so it is asked less often"
        else:
            coverage.claimed = True
            for record in free:
                record.claim = run_id
                record.claimed_at = time.time()

    def _store(self, fix: Fix, proposal: _Proposal, room: int) -> tuple[list[StoredLesson], list[NotLearned]]:
        with self.storage.writing(self.result.task.user) as rows:
            admission = Admission(rows, self.storage, self.result, fix)
            admission.admit(proposal.drafts, room)
            admission.finish(proposal.asked)
            return admission.kept, admission.refused

    def _report(self, refused: Sequence[NotLearned]) -> None:
        run = ambient.current()
        for refusal in refused:
            if run and run.result.run_id == self.result.run_id and refusal not in run.result.not_learned:
                run.emit(events.NotLearned(refusal.reason, refusal.text))


def _without_long_secrets(trial: Trial, redact: Redactor) -> Trial:
    """Return the trial with its feedback redacted, where that holds a secret of several lines.

    Such a secret, a private key for example, could not be recognised once the feedback is split into lines.
    """

    def masked(text: str) -> str:
        whole = redact(text)
        if whole.count("\n") == text.count("\n"):
            return text
        return whole

    checks = tuple(replace(check, feedback=masked(check.feedback)) for check in trial.verdict.checks)
    return replace(trial, verdict=replace(trial.verdict, feedback=masked(trial.verdict.feedback), checks=checks))


async def _propose_within_budget(writer: Writer, fix: Fix, coverage: Coverage) -> list[DraftRule]:
    """Ask the writer, within the seconds that the run's budget has left after its last attempt."""
    run = ambient.current()
    seconds = None
    if run and run.budget.seconds:
        seconds = run.budget.seconds - run.result.seconds
        if seconds <= 0:
            raise Halt(reason="budget")
    try:
        return await asyncio.wait_for(writer.propose(fix, coverage.open, coverage.known), seconds)
    except TimeoutError:
        raise Halt(reason="budget") from None
