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
    """Yield the records of these runs in the format `form`. Only `events` includes their nested runs."""
    for run_id in run_ids:
        history = journal.events(run_id)
        if form == "events":
            yield whole(history)
            inner = reversed(journal.runs(parent_id=history[0].run_id, limit=None))
            yield from export(journal, (run.run_id for run in inner), form)
        elif form == "csv":
            yield _row(result_of(history), history[0].at)
        else:
            yield from _training_examples(result_of(history), history[0].at, form)


def whole(history: Sequence[Event]) -> _Record:
    """Return one record with a run's result, its task and all its events."""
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


def _training_examples(result: Result, started_at: float, form: Format) -> Iterator[_Record]:
    if not _is_fit_for_training(result) or not result.best:
        return
    for example, trials in _EXAMPLES[form](result, result.best):
        yield example | {"provenance": _provenance(result, started_at, trials)}


def _is_fit_for_training(result: Result) -> bool:
    """Whether the run passed with an output that a model can be trained on.

    A pass of the model's own tests proves nothing. A task with images is incomplete, since images are not stored.
    """
    return result.passed and bool(as_text(result.output)) and not result.self_checked and not result.task.images


_Examples = Iterator[tuple[_Record, Sequence[Trial]]]


def _chat(result: Result, fixed: Trial) -> _Examples:
    yield {"messages": [*_prompt(result), *_answer(fixed)]}, [fixed]


def _triples(result: Result, fixed: Trial) -> _Examples:
    for failed in _failures(result, fixed):
        if failed.brief.attempt + 1 == fixed.brief.attempt and failed.reflection and failed.reflection.text:
            advice = failed.reflection.text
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
    """Return the failed trials that have an output other than the passing one.

    Redaction or a flaky check can leave a failure with the same text as the pass.
    """
    return [t for t in result.trials if not t.verdict.passed and t.attempt.text not in ("", fixed.attempt.text)]


def _prompt(result: Result) -> list[_Record]:
    messages = []
    if result.instructions:
        messages.append({"role": "system", "content": result.instructions})
    messages.append({"role": "user", "content": result.task.prompt})
    return messages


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
