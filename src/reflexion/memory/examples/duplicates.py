"""Near duplicates: examples with the same answer whose tasks are spelled almost alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from reflexion.core.values import Example
from reflexion.memory.examples.likeness import Likeness, Spelling

_ALMOST_ALIKE = 0.85


def of_each(examples: Sequence[Example], positions: Iterable[int], likeness: Likeness) -> dict[int, list[int]]:
    """Map each of `positions` to the positions of its near duplicates, including itself."""
    by_spelling = replace(likeness, embedder=Spelling())
    by_answer = defaultdict(list)
    for position, example in enumerate(examples):
        by_answer[example.answer].append(position)
    wanted = set(positions)
    found = {}
    for group in by_answer.values():
        if wanted.isdisjoint(group):
            continue
        vectors = by_spelling.vectors([examples[position].prompt for position in group])
        places = [place for place, position in enumerate(group) if position in wanted]
        for place, are_alike in zip(places, vectors[places] @ vectors.T >= _ALMOST_ALIKE, strict=True):
            found[group[place]] = [group[other] for other in are_alike.nonzero()[0]]
    return found
