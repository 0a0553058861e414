"""Choosing the examples for a prompt."""

from reflexion.core.values import Example, Task
from reflexion.memory.examples import voting
from reflexion.memory.examples.pool import ExamplePool, fitted, nearest
from reflexion.memory.vectors import Matrix

_EXAMPLES_OF_A_LABEL = 3  # on average; with fewer, the answers are not taken for labels
_CONTENDING = 0.5  # an answer contends if it has this share of the winner's backing


def to_show(pool: ExamplePool, cosines: Matrix, most: int, tokens: int, least_cosine: float = -1) -> list[Example]:
    """Return at most `most` examples that fit within `tokens`, with the most relevant last."""
    ranked = []
    if _has_many_labels(pool, most):
        ranked = _of_contending_answers(pool, cosines, most)
    if not ranked:
        ranked = nearest(cosines, most).tolist()
    examples = [pool.examples[position] for position in ranked if cosines[position] >= least_cosine]
    return fitted(examples, tokens, pool.likeness)[::-1]


def least_cosine(pool: ExamplePool, task: Task) -> float:
    """Return how alike an example of the same kind of work must be.

    A chat may be about anything, so there it must be related, unless the answers are labels.
    """
    if task.messages and not _has_labels(pool):
        return pool.likeness.related
    return -1


def _has_labels(pool: ExamplePool) -> bool:
    return pool.distinct_answers <= len(pool.examples) / _EXAMPLES_OF_A_LABEL


def _has_many_labels(pool: ExamplePool, most: int) -> bool:
    """Whether the answers are labels, and there are more of them than a prompt has examples.

    With only a few labels, a model chooses well by itself, and examples of only one label would bias it.
    """
    return most < pool.distinct_answers and _has_labels(pool)


def _of_contending_answers(pool: ExamplePool, cosines: Matrix, most: int) -> list[int]:
    """Return the positions of the nearest examples whose label does well in the vote, the winning label first.

    The others are left out because a model often copies the label of a stray neighbour that the rest outvote.
    """
    backing = voting.backing_of_answers(pool, cosines)
    needed = _CONTENDING * max(backing.values(), default=0)
    if needed <= 0:
        return []

    def backing_of(position: int) -> float:
        return backing.get(pool.examples[position].answer, 0)

    contenders = [position for position in nearest(cosines, voting.VOTERS).tolist() if backing_of(position) >= needed]
    return sorted(contenders[:most], key=backing_of, reverse=True)
