import numpy as np
import pytest

from reflexion import ModelError
from reflexion.core.values import Example
from reflexion.memory import Lessons, embedders, scale
from reflexion.memory.examples import voting
from reflexion.memory.examples.likeness import Likeness
from reflexion.memory.examples.pool import ExamplePool
from reflexion.memory.probes import PAIRS
from reflexion.store import Store

LESSONS = {
    "Quote identifiers in SQL": "Write a query that counts the rows of a table",
    "Sign with the shop's name": "Thank a customer for their purchase",
}
RELATED = "Thanking customers for purchases they made"
REWORDED = "Say thanks to a client who bought something"
UNRELATED = "Compose a haiku about autumn"


class Narrow:
    """MiniLM with its cosines squeezed into 0.75 to 1, as E5's are."""

    def __init__(self):
        self.measurements = 0

    def __call__(self, texts):
        self.measurements += PAIRS[0][0] in texts
        matrix = embedders.MiniLM()(texts)
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
        return np.hstack([matrix, np.full((len(texts), 1), 3**0.5)])


def filled(store, embedder):
    lessons = Lessons(store, embedder=embedder)
    lessons.import_({"text": text, "task": task} for text, task in LESSONS.items())
    return lessons


def test_an_embedder_with_high_cosines_recalls_only_what_is_related(shared_location):
    lessons = filled(shared_location, Narrow())
    assert lessons.search(UNRELATED) == []
    assert [lesson.text for lesson in lessons.search(REWORDED)] == ["Sign with the shop's name"]


def test_a_threshold_that_is_given_wins():
    embedder = Narrow()
    embedder.threshold = 0.45
    assert (len(filled(":memory:", embedder).search(UNRELATED)), embedder.measurements) == (2, 0)


def test_a_store_keeps_the_scale_until_it_is_indexed_again():
    store, first, second, third = Store(":memory:"), Narrow(), Narrow(), Narrow()
    for lessons in (filled(store, first), filled(":memory:", first), Lessons(store, embedder=second)):
        assert lessons.search(UNRELATED) == []
    lessons = Lessons(store, embedder=third)
    lessons.reindex()
    lessons.search(UNRELATED)
    assert (first.measurements, second.measurements, third.measurements) == (1, 0, 1)


def test_keywords_stand_in_until_the_embedder_can_be_measured(caplog):
    def embedder(texts):
        if is_down:
            raise ModelError("down")
        return Narrow()(texts)

    is_down = False
    lessons = filled(":memory:", embedder)
    is_down = True
    assert (lessons.search(UNRELATED), "keywords alone" in caplog.text) == ([], True)
    is_down = False
    assert (lessons.search(UNRELATED), len(lessons.search(REWORDED))) == ([], 1)


def test_examples_are_close_and_vote_as_they_do_with_minilm():
    examples = [Example(task, text) for text, task in LESSONS.items()]
    leads = []
    for embedder in (embedders.MiniLM(), Narrow()):
        likeness = Likeness.of(list(LESSONS.values()), embedder)
        pool = ExamplePool(examples, likeness.vectors(list(LESSONS.values())), likeness)
        assert pool.cosines(UNRELATED).max() < likeness.close < pool.cosines(RELATED).max()
        leads.append(voting.vote(pool, pool.cosines(RELATED)).lead)
    assert leads[1] == pytest.approx(leads[0], abs=0.02)


def test_minilm_is_left_as_it_is_and_would_measure_so():
    cosines = np.linspace(0, 1, 11)
    assert scale.scale_of(embedders.MiniLM()) == scale.Scale(threshold=0.45)
    measured = scale.Scale.through(*scale.measure(embedders.MiniLM()))
    assert measured.mapped(cosines) == pytest.approx(cosines, abs=0.01)


@pytest.mark.parametrize(("unrelated", "related"), [(0.7, 0.7), (0.7, 0.6), (0.7, 1), (0, 0), (1, 1)])
def test_an_embedder_that_is_odd_on_the_probes_still_gets_a_rising_scale(unrelated, related):
    found = scale.Scale.through(unrelated, related)
    mapped = found.mapped(np.linspace(0, 1, 101))
    assert (np.diff(mapped) >= 0).all()
    assert mapped[-1] == 1
    assert unrelated == 1 or found.unmapped(found.threshold) > unrelated
