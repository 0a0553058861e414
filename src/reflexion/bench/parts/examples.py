"""Reading the examples. The shipped ones are small functions, each with one planted bug; a model wrote them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.text import as_text, shorten
from reflexion.parsing.files import PathLike
from reflexion.parsing.records import all_records, fold, listed

SHIPPED = Path(__file__).with_name("pairs.jsonl")
_VERDICTS = {
    **dict.fromkeys(("true", "1", "yes", "y", "pass", "passed"), True),
    **dict.fromkeys(("false", "0", "no", "n", "fail", "failed"), False),
}


@dataclass(frozen=True)
class Pair:
    """A failed `output` and the ideal `reflection` on it.

    A reflection names the cause if it has any phrase of `cause`.
    """

    id: str
    task: str
    output: str
    reflection: str
    tests: str
    feedback: str
    cause: Sequence[str]
    fixed: str


@dataclass(frozen=True)
class LabelledOutput:
    id: str
    task: str
    output: str
    passed: bool


def read_pairs(path: PathLike | None) -> list[Pair]:
    pairs = []
    for place, row, common in _rows(path or SHIPPED, "reflection", ("tests", "feedback", "cause", "fixed")):
        texts = {name: as_text(row.get(name)) for name in ("reflection", "feedback", "fixed")}
        tests = row.get("tests") or ""
        if isinstance(tests, list):
            tests = "\n".join(map(str, tests))
        tests = str(tests)
        if not tests.strip() and not texts["feedback"].strip():
            raise InputError(f'{place}: give "tests" that the output fails, or the "feedback" that it got')
        cause = listed(row.get("cause"), "|")
        if not isinstance(cause, list | tuple):
            cause = [cause]
        pairs.append(Pair(*common, tests=tests.strip() and tests + "\n", cause=[str(one) for one in cause], **texts))
    return pairs


def read_labelled(path: PathLike | None) -> list[LabelledOutput]:
    """Read outputs with known verdicts. The default is each shipped function, with its bug and without."""
    if path is None:
        return [
            LabelledOutput(f"{pair.id}/{name}", pair.task, output, name == "fixed")
            for pair in read_pairs(None)
            for name, output in (("bug", pair.output), ("fixed", pair.fixed))
        ]
    outputs = []
    for place, row, common in _rows(path, "passed", ()):
        verdict = _VERDICTS.get(fold(str(row["passed"])))
        if verdict is None:
            raise InputError(f'{place}: "passed" must be true or false, not "{shorten(str(row["passed"]), 40)}"')
        outputs.append(LabelledOutput(*common, verdict))
    return outputs


def _rows(
    path: PathLike, label: str, others: Sequence[str]
) -> Iterator[tuple[str, Mapping[str, Any], tuple[str, str, str]]]:
    """Yield (place, row, (id, task, output)) for each example in a file."""
    ids: set[str] = set()
    for place, record in all_records(path, "the examples", ("task", "prompt"), ("id", "output", label, *others)):
        row = {}
        if isinstance(record, dict):
            row = {fold(key): value for key, value in record.items()}
        row.setdefault("task", row.get("prompt"))
        missing = [name for name in ("task", label) if not as_text(row.get(name)).strip()]
        if "output" not in row:
            missing.append("output")
        if missing:
            raise InputError(f'{place}: there is no "{missing[0]}"; each example needs task, output and {label}')
        name = as_text(row.get("id")).strip() or str(len(ids) + 1)
        if name in ids:
            raise InputError(f'{place}: the id "{shorten(name, 60)}" is taken; give each example an id of its own')
        ids.add(name)
        yield place, row, (name, as_text(row["task"]), as_text(row["output"]))
    if not ids:
        raise InputError(f"{path} holds no examples; give it a row for each, with task, output and {label}")
