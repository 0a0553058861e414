"""The steps of learning from a file: find mistakes, write rules, compare on held-out rows, and keep the best."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from reflexion import jobs
from reflexion.batch import from_job
from reflexion.core.budget import NOTHING, Usage
from reflexion.core.errors import InputError
from reflexion.core.text import plural, shorten
from reflexion.core.values import Example
from reflexion.jobs import Job, parts
from reflexion.learn import choices, comparing, confusions, estimate, labels, mistakes, setup
from reflexion.learn.choices import Choice
from reflexion.learn.comparing import Comparison
from reflexion.learn.ledger import Ledger
from reflexion.learn.material import PromptMaterial, embedded
from reflexion.learn.mistakes import Mistake
from reflexion.learn.report import ChoiceScore, CurvePoint, LearnReport
from reflexion.learn.row_runner import Progress, RowRunner
from reflexion.learn.rows import TrainingRow, TrainingRows
from reflexion.learn.rules import IN_ONE_CALL, RuleWriter
from reflexion.learn.splitting import split
from reflexion.memory.examples import voting
from reflexion.memory.examples.screening import safe_example
from reflexion.memory.kinds import title_of
from reflexion.memory.playbook import writing
from reflexion.memory.playbook.contents import ALL_WORK, Section, counted
from reflexion.models.names import is_local
from reflexion.redact import Redactor
from reflexion.settings.lessons import Policy

_ENOUGH_MISTAKES = 2 * IN_ONE_CALL
_MOST_MISTAKES = 10 * IN_ONE_CALL
_SHORT_ANSWER = 12  # words
_USUAL_PRECISION = 0.95
_VOTE = "examples alone, no model"
# The shares of the budget by which each step must have ended. The rest is for the comparison.
_FOR_PROBING = 0.15
_FOR_SOLVING = 0.5
_FOR_WRITING = 0.15


class Study:
    """One run of `reflexion learn`.

    Creating it validates the job and the rows, but loads no model and spends nothing.
    """

    def __init__(self, job: Job, found: TrainingRows, folder: Path, holdout: float) -> None:
        if not 0 <= holdout < 1:
            raise InputError(f"--holdout is a share of the rows, from 0 to below 1, as in 0.2; not {holdout:g}")
        writing.require_folder(folder)
        self._job = job.model_copy(update={"instructions": job.instructions or found.instructions})
        self._found = found
        self._folder = folder
        self._redact = Redactor()
        self._policy = Policy.of(jobs.example_limits(job) | {"tokens": job.lessons.policy.tokens})
        self._embedder = jobs.embedder(job)
        self._writer = parts.writer(job)
        self._loop = setup.loop_of(self._job) if setup.has_an_agent(job) else None
        gradable = [row for row in found.rows if row.answer or setup.grades_without_labels(job)]
        self._remarks = [row for row in found.rows if row.comment and not row.answer]
        if not gradable and not (self._remarks and self._writer):
            raise InputError(_nothing_to_learn_from(bool(self._remarks)))
        self._gradable = gradable
        self._split = split(gradable, holdout, job.seed or 0)
        self._ledger = Ledger(writing.notes_on(folder, ".jsonl"), setup.budget_of(job))
        self._examples: dict[str | None, Example] = {}
        self._notes: list[str] = []

    @property
    def spent(self) -> Usage:
        return self._ledger.spent

    def estimate(self) -> Usage:
        """Return the most that learning is likely to use, if no budget ends it sooner."""
        if not self._loop:
            return NOTHING
        if self._writer:
            probes = min(len(self._split.training), mistakes.MOST_PROBES)
        else:
            probes = 0
        unlabelled = sum(not row.answer for row in self._split.training)
        held_out = len(self._split.held_out)
        return estimate.at_most(
            self._loop,
            self._gradable,
            self._policy,
            bare=probes + unlabelled * self._loop.attempts + 2 * held_out,
            with_examples=3 * held_out + 2 * min(held_out, comparing.ROWS_FOR_THE_CURVE),
            writing=min(max(len(self._logged_mistakes()), _ENOUGH_MISTAKES), _MOST_MISTAKES) // IN_ONE_CALL,
        )

    def doubts(self) -> list[str]:
        """Return warnings that the user should see before anything is paid for."""
        doubts = labels.doubts_on_spelling(row.answer for row in self._gradable)
        lengths = [len(row.answer.split()) for row in self._gradable if row.answer and row.answer[0] not in "{["]
        if self._loop and setup.compares_with_labels(self._job) and lengths and median(lengths) > _SHORT_ANSWER:
            doubts.append(
                "answers count only if they equal their label, and these labels are long; add --judge CRITERIA"
            )
        return doubts

    def run(self, progress: Progress) -> LearnReport:
        """Learn from the rows, write the playbook, and return the report."""
        runner = None
        if self._loop:
            runner = RowRunner(self._loop, from_job.pacing(self._job), self._ledger, self._redact, progress)
        for row in self._gradable:
            self._keep(row, row.answer)
        if runner:
            found = self._find_mistakes(runner)
        else:
            found = self._logged_mistakes()
        progress("writing rules", 0, 1)
        rules = self._write_rules(found)
        pool = None
        if self._examples:
            pool = embedded(list(self._examples.values()), self._embedder, partial(progress, "reading examples"))
        material = PromptMaterial(self._examples, pool, self._split, self._policy, self._redact)
        comparison = Comparison()
        if runner and self._can_measure:
            comparison = comparing.compare(runner, material.choices(rules), self._split.held_out)
        section = self._section(comparison.kept, rules, material)
        writing.write(self._folder, [section])
        curve = []
        if runner and comparison.kept and comparison.kept.name in (choices.NEAREST, choices.BOTH):
            curve = comparing.curve_of_the_agent(runner, material, comparison.rows)
        return self._report(comparison, curve, section, material)

    @property
    def _can_measure(self) -> bool:
        return len(self._split.held_out) >= comparing.FEWEST_ROWS

    def _keep(self, row: TrainingRow, answer: str) -> None:
        example = safe_example(row.task.prompt, answer, self._redact)
        if example:
            self._examples[row.task.id] = example
        elif answer:
            self._found.left_out["whose answer is too long, or holds a secret, a personal detail or its mark"] += 1

    def _logged_mistakes(self) -> list[Mistake]:
        return mistakes.logged([*self._remarks, *(row for row in self._split.training if row.answer)])

    def _find_mistakes(self, runner: RowRunner) -> list[Mistake]:
        """Collect mistakes from the log, from solving unlabelled rows, and from probing labelled ones.

        Rules from probing are guesses, so probing is skipped if there are too few held-out rows to measure them.
        """
        training = self._split.training
        solved, found = mistakes.by_solving(runner, [row for row in training if not row.answer], _FOR_SOLVING)
        for row, answer in solved:
            self._keep(row, answer)
        found = self._logged_mistakes() + found
        if self._writer and self._can_measure:
            labelled = [row for row in training if row.answer]
            found += mistakes.by_probing(runner, labelled, _ENOUGH_MISTAKES - len(found), _FOR_PROBING)
        return found

    def _write_rules(self, found: list[Mistake]) -> list[str]:
        if not self._writer:
            comments = sum(bool(row.comment) for row in self._found.rows)
            if comments:
                self._notes.append(f"Without --model, no rules were drawn from {plural(comments, 'comment')}.")
            return []
        job = self._job
        writer = RuleWriter(
            self._writer, job.instructions, self._ledger, self._redact, job.seed, is_local(self._writer.name)
        )
        if not self._split.held_out:
            share = 1.0
        elif all(row.answer for row in self._gradable):
            share = _FOR_PROBING + _FOR_WRITING
        else:
            share = _FOR_SOLVING + _FOR_WRITING
        writer.write(found[:_MOST_MISTAKES], self._policy.tokens, share)
        if not writer.rules:
            self._notes.append(f"Rules were not compared: the writer drew none from {plural(len(found), 'mistake')}.")
        for rule, fault in writer.refused.items():
            self._notes.append(f"A rule was refused, since {fault}: {shorten(rule, 300)}")
        return writer.rules

    def _section(self, kept: Choice | None, rules: list[str], material: PromptMaterial) -> Section:
        """Build the playbook's section for the choice that was kept.

        If nothing was measured, it holds all examples, and the rules only if the rows have people's comments.
        """
        has_comments = any(row.comment for row in self._found.rows)
        if kept:
            name = kept.name
        elif has_comments:
            name = choices.BOTH
        else:
            name = choices.NEAREST
        section = Section(title_of(self._redact(self._job.instructions)) or ALL_WORK)
        if name in (choices.RULES, choices.BOTH):
            section.rules = rules
        if name == choices.FIXED:
            section.examples = material.fixed
        if name in (choices.NEAREST, choices.BOTH):
            section.examples = list(self._examples.values())
        elif self._job.answer_from_memory:
            section.unshown = [example for example in self._examples.values() if example not in section.examples]
        return section

    def _report(
        self, comparison: Comparison, curve: list[CurvePoint], section: Section, material: PromptMaterial
    ) -> LearnReport:
        compared = comparison.choices
        kept = comparison.kept
        labelled = []
        if material.training_size:
            labelled = [row for row in self._split.held_out if row.answer]
        voted = [(row.answer, material.vote(row)) for row in labelled]
        wrong_votes = [(answer, vote) for answer, vote in voted if vote != answer]
        wrong = wrong_votes
        if kept:
            outcomes = zip(comparison.rows, kept.outcomes, strict=True)
            wrong = [(row.answer, outcome.text) for row, outcome in outcomes if row.answer and not outcome.passed]
        precision = self._job.answer_from_memory or _USUAL_PRECISION
        votes = []
        if material.everything:
            votes = voting.held_out_votes(material.everything)
        curves = {"the agent, with the nearest examples": curve, _VOTE: comparing.curve_of_the_vote(material, labelled)}
        return LearnReport(
            playbook=str(self._folder),
            holds=counted([section]),
            rules=section.rules,
            kept=kept.name if kept else None,
            is_certain=bool(kept and kept.is_surely_better_than(compared[0])),
            scores=[ChoiceScore(one.name, one.right, len(one.outcomes), one.tokens, one.dropped) for one in compared],
            vote=ChoiceScore(_VOTE, len(labelled) - len(wrong_votes), len(labelled)),
            curves={name: points for name, points in curves.items() if len(points) > 1},
            confusions=confusions.commonest((self._redact(right), self._redact(given)) for right, given in wrong),
            precision=precision,
            from_memory=voting.cutoff_for(votes, precision),
            can_answer_from_memory=len(section.examples) + len(section.unshown) == len(self._examples),
            training=len(self._split.training),
            held_out=len(self._split.held_out),
            set_aside=self._split.set_aside,
            graded_by="equality with the label" if setup.compares_with_labels(self._job) else "the job's checks",
            notes=[*self._notes, *comparison.notes, *self._notes_on_the_rows()],
            spent=replace(self.spent, replayed=None),
            resumed=self._ledger.resumed,
        )

    def _notes_on_the_rows(self) -> list[str]:
        left_out = self._found.left_out.copy()
        left_out["with no label, good grade, correction or comment"] = len(
            {row.task.id for row in self._found.rows} - {row.task.id for row in (*self._gradable, *self._remarks)}
        )
        notes = [f"Left out: {plural(count, 'row')} {why}." for why, count in left_out.items() if count]
        if self._found.instructions and self._found.instructions == self._job.instructions:
            notes.append("The chats' system message served as the instructions. Give it to each run as --instructions.")
        return notes


def _nothing_to_learn_from(has_comments: bool) -> str:
    if has_comments:
        return "the rows have only comments, and it takes a model to draw rules from them; add --model"
    return (
        "no row has a right answer; name the column that holds them, as in --column target=output, or give each output"
        " a grade or a correction, or add --model and a check"
    )
