"""Runs as records for other tools: whole, as a table, or as examples to train a model on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from reflexion.core.events import Event
from reflexion.core.result import Result, result_of
from reflexion.core.text import as_text, plain
from reflexion.core.values import Trial
from reflexion.journal import codec
from reflexion.journal.journal import Journal

Format = Literal["events", "csv", "chat", "triples", "pairs", "openai-pairs"]
_Record = dict[str, Any]


def export(journal: Journal, run_ids: Iterable[str], form: Format) -> Iterator[_Record]:
    """The records of these runs. Only `events` has the runs within them."""
    for run_id in run_ids:
        history = journal.events(run_id)
        if form == "events":
            yield whole(history)
            inner = reversed(journal.runs(parent_id=history[0].run_id, limit=None))
            yield from export(journal, (run.run_id for run in inner), form)
        elif form == "csv":
            yield _row(result_of(history), history[0].at)
        elif _teaches(result := result_of(history)) and (fixed := result.best):
            for example, trials in _EXAMPLES[form](result, fixed):
                yield example | {"provenance": _provenance(result, history[0].at, trials)}


def whole(history: Sequence[Event]) -> _Record:
    result = result_of(history)
    about = {"task": plain(result.task), "started_at": history[0].at}
    return result.to_dict() | about | {"events": [*map(codec.as_json, history)]}


def _row(result: Result, started_at: float) -> _Record:
    task = result.task
    best = result.best
    row: _Record = {"run_id": result.run_id, "started_at": _date(started_at), "user": task.user, "task_id": task.id}
    row |= {"task": task.prompt, "passed": result.passed, "stop_reason": result.stop_reason, "score": result.score}
    row |= {"attempts": len(result.trials), "tokens": result.spent.tokens, "cost": result.spent.cost}
    row |= {"seconds": round(result.seconds, 3), "output": as_text(result.output)}
    return row | {"feedback": best and best.verdict.feedback, "reflections": "\n".join(result.reflections)}


def _teaches(result: Result) -> bool:
    """The model's own tests verify nothing, and a task makes no sense without its images, which are not stored."""
    return result.passed and bool(as_text(result.output)) and not result.self_checked and not result.task.images


_Examples = Iterator[tuple[_Record, Sequence[Trial]]]


def _chat(result: Result, fixed: Trial) -> _Examples:
    yield {"messages": [*_prompt(result), *_answer(fixed)]}, [fixed]


def _triples(result: Result, fixed: Trial) -> _Examples:
    for failed in _failures(result, fixed):
        if failed.brief.attempt + 1 == fixed.brief.attempt and failed.reflection and (advice := failed.reflection.text):
            parts = {"failed": failed.attempt.text, "feedback": failed.verdict.feedback, "reflection": advice}
            told = "\n\n".join(dict.fromkeys(filter(None, [failed.verdict.feedback, advice])))
            messages = [*_prompt(result), *_answer(failed), {"role": "user", "content": told}, *_answer(fixed)]
            messages[-3]["weight"] = 0  # OpenAI's mark for a turn that is not to be learned
            yield (
                {"task": result.task.prompt, **parts, "fixed": fixed.attempt.text, "messages": messages},
                [failed, fixed],
            )


def _pairs(result: Result, fixed: Trial) -> _Examples:
    for failed in {trial.attempt.text: trial for trial in _failures(result, fixed)}.values():
        yield {"prompt": _prompt(result), "chosen": _answer(fixed), "rejected": _answer(failed)}, [failed, fixed]


def _openai_pairs(result: Result, fixed: Trial) -> _Examples:
    for pair, trials in _pairs(result, fixed):
        outputs = {"preferred_output": pair["chosen"], "non_preferred_output": pair["rejected"]}
        yield {"input": {"messages": pair["prompt"]}, **outputs}, trials


_EXAMPLES: dict[str, Callable[[Result, Trial], _Examples]] = {
    "chat": _chat,
    "triples": _triples,
    "pairs": _pairs,
    "openai-pairs": _openai_pairs,
}


def _failures(result: Result, fixed: Trial) -> list[Trial]:
    """Redaction, or an unsteady check, can leave a failure that reads like the pass."""
    return [t for t in result.trials if not t.verdict.passed and t.attempt.text not in ("", fixed.attempt.text)]


def _prompt(result: Result) -> list[_Record]:
    system = []
    if result.instructions:
        system = [{"role": "system", "content": result.instructions}]
    return [*system, {"role": "user", "content": result.task.prompt}]


def _answer(trial: Trial) -> list[_Record]:
    return [{"role": "assistant", "content": trial.attempt.text}]


def _provenance(result: Result, started_at: float, trials: Sequence[Trial]) -> _Record:
    return {
        "run_id": result.run_id,
        "started_at": _date(started_at),
        "task_id": result.task.id,
        "attempts": [trial.brief.attempt for trial in trials],
        "scores": [trial.verdict.score for trial in trials],
        "models": dict(result.models),
        "lessons": [lesson.id for lesson in trials[-1].brief.lessons],
    }


def _date(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
