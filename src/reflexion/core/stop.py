"""Stop rules, and the notion of a repeat that they share with reflectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reflexion.core.errors import InputError, require_count
from reflexion.core.values import Reflection, Trial, reflections_of

__all__ = ["NoProgress", "RepeatedOutput", "RepeatedReflection"]


@dataclass(frozen=True)
class NoProgress:
    """Stops when `attempts` attempts in a row have not raised the best score."""

    attempts: int = 2

    def __post_init__(self) -> None:
        require_count("NoProgress's attempts", self.attempts, least=1)

    def __call__(self, trials: Sequence[Trial]) -> str | None:
        if len(_since_best(trials)) > self.attempts:
            return "stalled"
        return None


@dataclass(frozen=True)
class RepeatedOutput:
    """Stops when outputs have repeated more than `allowed` times.

    An allowed repeat gives the reflector a chance to change course.
    """

    allowed: int = 1

    def __call__(self, trials: Sequence[Trial]) -> str | None:
        if _repeats(_outputs(trials)) > self.allowed:
            return "stalled"
        return None


@dataclass(frozen=True)
class RepeatedReflection:
    """Stops when reflections have repeated more than `allowed` times since the score last rose."""

    allowed: int = 1

    def __call__(self, trials: Sequence[Trial]) -> str | None:
        if _repeats(_reflections(trials)) > self.allowed:
            return "stalled"
        return None


DEFAULT_STOP = (RepeatedOutput(), RepeatedReflection())


def times_seen(trials: Sequence[Trial]) -> int:
    """Return how many of `trials` gave the same output as the last one, including itself."""
    return sum(map(_outputs(trials).count, _outputs(trials[-1:])))


def advise(text: str, trials: Sequence[Trial], source: str = "") -> Reflection:
    """Return `text` as a reflection.

    It asks for the last output to be revised, unless that output or this advice is a repeat, or the score fell.
    """
    reflection = Reflection(text, source=source)
    notes = _reflections([*trials[:-1], replace(trials[-1], reflection=reflection)])
    repeats = times_seen(trials) > 1 or _normalised(text) in notes[:-1]
    return replace(reflection, revise=not repeats and trials[-1].verdict.score >= _since_best(trials)[0].verdict.score)


def as_reflection(answer: object, trials: Sequence[Trial]) -> Reflection | None:
    """Turn what a reflector returned into a `Reflection`, or into None for a plain retry."""
    if answer is None or isinstance(answer, Reflection):
        return answer
    if not isinstance(answer, str):
        raise InputError(f"it returned {type(answer).__name__}, not a Reflection, a str or None")
    if not answer.strip():
        return None
    return advise(answer.strip(), trials)


def _since_best(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Return the trials from the first one with the highest score onwards."""
    best = max(range(len(trials)), key=lambda index: trials[index].verdict.score, default=0)
    return trials[best:]


def _outputs(trials: Sequence[Trial]) -> list[str]:
    texts = (trial.attempt.text for trial in trials if trial.attempt.output is not None)
    return ["\n".join(filter(None, map(str.rstrip, text.strip().splitlines()))) for text in texts]


def _reflections(trials: Sequence[Trial]) -> list[str]:
    return [_normalised(text) for text in reflections_of(_since_best(trials))]


def _normalised(text: str) -> str:
    return " ".join(re.sub(r"[.,;:!](?=\s|$)", "", text.casefold()).split())


def _repeats(items: Sequence[str]) -> int:
    return len(items) - len(set(items))
