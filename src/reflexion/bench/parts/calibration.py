"""Measuring a judge against known verdicts."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from reflexion.batch.from_job import pacing
from reflexion.batch.scheduling import Scheduler
from reflexion.bench.parts.examples import LabelledOutput
from reflexion.bench.parts.ranking import Scored, ranking
from reflexion.core.budget import Usage
from reflexion.core.contracts import prepare
from reflexion.core.errors import InputError
from reflexion.core.text import plain
from reflexion.core.values import Task
from reflexion.evaluators.judge import DOES_THE_TASK, JudgeOnTrial
from reflexion.jobs import Job, parts
from reflexion.loop import Reflexion
from reflexion.reflectors import Retry

_THRESHOLD = 0.85


@dataclass(frozen=True)
class Ruling:
    """The judge's ruling on one output. If it gave no score, `score` is None and `reason` is the error."""

    id: str
    truth: bool
    score: float | None
    reason: str


class Calibration:
    """Runs a judge on labelled outputs.

    It asks for scores, so that every threshold can be tried on the same replies.
    """

    def __init__(self, job: Job, outputs: Sequence[LabelledOutput]) -> None:
        if not (job.model or job.judge_model):
            raise InputError("no judge is given; add --model local, or --model provider:name")
        if len({output.passed for output in outputs}) < 2:
            raise InputError("the examples all have the same verdict; give some that pass and some that fail")
        self._outputs = outputs
        self.threshold = job.judge_threshold or _THRESHOLD
        settings = {"judge": job.judge or [DOES_THE_TASK], "judge_threshold": self.threshold}
        self._judge = parts.judge(job.model_copy(update=settings), JudgeOnTrial)
        self.scheduler = Scheduler(**pacing(job.model_copy(update={"model": job.judge_model or job.model})))
        self.rulings: list[Ruling] = []

    async def run(self, on_progress: Callable[[int, Usage], object]) -> None:
        with self.scheduler.pool.shared():
            await prepare(Task("?"), self._judge)

        async def work(known: LabelledOutput) -> None:
            loop = Reflexion(lambda brief: known.output, self._judge, Retry(), attempts=1)
            result = await self.scheduler.run(loop, Task(known.task, id=known.id))
            if result.best:
                reasons = " ".join(check.feedback for check in result.best.verdict.checks)
                self.rulings.append(Ruling(known.id, known.passed, result.score, reasons))
            elif result.stop_reason == "error" and not self.scheduler.fatal:
                self.rulings.append(Ruling(known.id, known.passed, None, result.detail))
            on_progress(len(self.rulings), self.scheduler.pool.spent)

        await self.scheduler.each(self._outputs, work)

    def to_dict(self) -> dict[str, Any]:
        """Return the report. `suggested` is None unless the scores tell right from wrong better than chance."""
        scored = [(one.score, one.truth) for one in self.rulings if one.score is not None]
        counts = Counter(scored)
        order = ranking([[one] for one in scored])
        suggested = None
        if order and order.low > 0.5:
            # Each output is judged at the threshold that the others suggest.
            own = {one: _best_threshold(counts - Counter([one])) for one in counts}
            rulings = [(score >= own[score, truth], truth) for score, truth in scored]
            suggested = {"threshold": _best_threshold(counts), **_agreement(rulings)}
        return {
            "outputs": len(self.rulings),
            "planned": len(self._outputs),
            "stopped": self.scheduler.stopped,
            "errors": len(self.rulings) - len(scored),
            "threshold": self.threshold,
            **_agreement([(score >= self.threshold, truth) for score, truth in scored]),
            "ranking": plain(order),
            "suggested": suggested,
            "paid": plain(self.scheduler.pool.spent),
            "by_output": plain(self.rulings),
        }


def _agreement(rulings: Sequence[tuple[bool, bool]]) -> dict[str, int]:
    counts = Counter(rulings)
    return {
        "agreed": counts[True, True] + counts[False, False],
        "false_passes": counts[True, False],
        "wrong": counts[True, False] + counts[False, False],
        "false_fails": counts[False, True],
        "right": counts[True, True] + counts[False, True],
    }


def _best_threshold(counts: Counter[Scored]) -> float:
    """The threshold with the lowest sum of the two rates of error. A tie goes to the stricter."""
    totals = {truth: sum(count for one, count in counts.items() if one[1] == truth) for truth in (True, False)}

    def errors(threshold: float) -> float:
        wrongly = ((truth, count) for (score, truth), count in counts.items() if (score >= threshold) != truth)
        return round(sum(count / totals[truth] for truth, count in wrongly), 9)

    candidates = {math.floor(round(score * 100, 9)) / 100 for score, _ in counts} - {0}
    return min(sorted(candidates or {1.0}, reverse=True), key=errors)
