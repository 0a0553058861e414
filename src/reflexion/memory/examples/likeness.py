"""Measuring how similar two tasks are."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from reflexion.core.ambient import warn
from reflexion.core.errors import ModelError
from reflexion.core.text import encodable
from reflexion.memory import vectors
from reflexion.memory.embedders import Embedder, name_of
from reflexion.memory.scale import Scale, scale_of
from reflexion.memory.vectors import Matrix
from reflexion.store import Store

T = TypeVar("T")

_WIDTH_BITS = 10
_LONGEST = 4000  # characters of a task that its spelling is taken from
_GOLDEN = np.uint32(0x9E3779B1)  # multiplying by it scatters numbers evenly
_SHORTEST_FRAME = 40  # characters; a shorter common prefix or suffix is not taken for a template
_SAMPLE = 20  # tasks by which their language is judged
_CLOSE = 1.35  # times the embedder's threshold


@dataclass(frozen=True)
class Spelling:
    """An embedder with no model, for any language: texts are alike if they share runs of four bytes."""

    name = "spelling"
    threshold = 0.3

    def __call__(self, texts: Sequence[str]) -> Matrix:
        matrix = np.zeros((len(texts), 1 << _WIDTH_BITS), dtype=np.float32)
        for row, text in zip(matrix, texts, strict=True):
            words = unicodedata.normalize("NFKC", encodable(text[:_LONGEST])).casefold().split()
            data = f"  {' '.join(words)}  ".encode()
            runs = np.ndarray(len(data) - 3, dtype="<u4", buffer=data, strides=(1,))
            hashes = runs * _GOLDEN
            # With a sign for each, runs that land in the same place cancel out on average.
            row[hashes >> (32 - _WIDTH_BITS)] = np.where(hashes & (1 << 19), 1, -1)
        return matrix


@dataclass(frozen=True)
class Likeness:
    """Compares tasks by the part that varies. `start` and `end` are the template that they share, which is left out."""

    embedder: Embedder
    scale: Scale
    start: str = ""
    end: str = ""

    @classmethod
    def of(cls, prompts: Sequence[str], embedder: Embedder | None, store: Store | None = None) -> "Likeness":
        """Find the template of `prompts`. Use `Spelling` if there is no embedder, or it cannot read most of them.

        The embedder's scale is kept in `store`, if there is one.
        """
        start = _shared_start(prompts)
        end = _shared_start([prompt[len(start) :][::-1] for prompt in prompts])[::-1]
        by_spelling = cls(Spelling(), scale_of(Spelling()), start, end)
        if embedder is None:
            return by_spelling
        reads = getattr(embedder, "reads", lambda text: True)
        sample = [by_spelling.varying(prompt) for prompt in prompts[:_SAMPLE]]
        if 2 * sum(map(reads, sample)) < len(sample):
            return by_spelling
        return cls(embedder, scale_of(embedder, store), start, end)

    @property
    def key(self) -> str:
        """A digest of the embedder and the template. Only vectors made under the same key can be compared."""
        return hashlib.sha256(json.dumps([name_of(self.embedder), self.start, self.end]).encode()).hexdigest()[:16]

    @property
    def related(self) -> float:
        """The cosine from which two tasks count as being about the same thing."""
        return self.scale.unmapped(self.scale.threshold)

    @property
    def close(self) -> float:
        """The cosine from which two tasks count as very similar."""
        threshold = self.scale.threshold
        return self.scale.unmapped(min(_CLOSE * threshold, (1 + threshold) / 2))

    def varying(self, prompt: str) -> str:
        """Return `prompt` without the shared template."""
        return prompt.removeprefix(self.start).removesuffix(self.end) or prompt

    def vectors(self, prompts: Sequence[str]) -> Matrix:
        return vectors.embed(self.embedder, [encodable(self.varying(prompt)) for prompt in prompts])


def or_by_spelling(match: Callable[[Embedder | None], T], embedder: Embedder | None) -> T:
    """Return `match(embedder)`. If the embedder fails, warn and return `match(None)`, which compares by spelling."""
    try:
        return match(embedder)
    except ModelError as error:
        warn(f"examples are matched by their spelling alone: {error}")
    return match(None)


def _shared_start(texts: Sequence[str]) -> str:
    """Return the texts' common prefix, cut after a whole word if it has spaces. A short prefix gives ""."""
    if len(texts) < 2:
        return ""
    shared = os.path.commonprefix(list(texts))  # noqa: RUF071
    cut = max(shared.rfind(" "), shared.rfind("\n"))
    if cut >= 0:
        shared = shared[: cut + 1]
    if len(shared) >= _SHORTEST_FRAME:
        return shared
    return ""
