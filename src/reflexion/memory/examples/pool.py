"""The examples of one kind of work, and how many of them fit in a prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reflexion.core.text import clip
from reflexion.core.values import Example
from reflexion.memory.examples.likeness import Likeness
from reflexion.memory.vectors import Matrix

_AT_LEAST = 3  # long tasks are cut so that this many examples fit
_SHORTEST_TASK = 200  # characters that must be left of a task that is cut
_TURN = 8  # tokens that frame an example


@dataclass(frozen=True, eq=False)
class ExamplePool:
    """The examples of one kind of work. `vectors` has a row for each example."""

    examples: Sequence[Example]
    vectors: Matrix
    likeness: Likeness

    def cosines(self, prompt: str) -> Matrix:
        """Return the similarity of each example's task to `prompt`."""
        return self.cosines_with(self.likeness.vectors([prompt])[0])

    def cosines_with(self, vector: Matrix) -> Matrix:
        # `@` uses threads, and for so small a product is many times slower while a model occupies the other cores.
        return np.asarray(np.einsum("ij,j->i", self.vectors, vector))

    def only(self, positions: Sequence[int]) -> "ExamplePool":
        return ExamplePool(
            [self.examples[position] for position in positions], self.vectors[list(positions)], self.likeness
        )

    @cached_property
    def distinct_answers(self) -> int:
        return len({example.answer for example in self.examples})


def nearest(cosines: Matrix, count: int) -> NDArray[np.intp]:
    """The positions of the highest cosines, highest first."""
    count = min(count, len(cosines))
    if not count:
        return np.zeros(0, dtype=np.intp)
    highest = np.sort(np.argpartition(-cosines, count - 1)[:count])
    return highest[np.argsort(-cosines[highest], kind="stable")]


def fitted(ranked: Sequence[Example], tokens: int, likeness: Likeness) -> list[Example]:
    """Return the examples that fit within `tokens`.

    A long task is shortened, first by its template and then in the middle. An answer is never cut.
    """
    share = tokens // min(_AT_LEAST, len(ranked) or 1)
    chosen = []
    for example in ranked:
        if tokens_of([example]) > share:
            example = _shortened(replace(example, prompt=likeness.varying(example.prompt)), share)
        if tokens_of([example]) <= tokens:
            chosen.append(example)
            tokens -= tokens_of([example])
    return chosen


def tokens_of(examples: Iterable[Example]) -> int:
    """Estimate how many tokens the examples take, at four bytes to a token."""
    return sum(_bytes(example.prompt + example.answer) // 4 + _TURN for example in examples)


def _shortened(example: Example, tokens: int) -> Example:
    room = 4 * (tokens - _TURN) - _bytes(example.answer)
    characters = room * len(example.prompt) // _bytes(example.prompt)
    return replace(example, prompt=clip(example.prompt, max(characters, _SHORTEST_TASK)))


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
