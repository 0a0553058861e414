"""Putting an embedder's cosines on MiniLM's scale, for which the memory's thresholds are set.

Embedders differ widely: two unrelated texts have a cosine near 0 with MiniLM, and of 0.7 to 0.8 with E5.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from reflexion.core.errors import StoreError
from reflexion.memory import vectors
from reflexion.memory.embedders import Embedder, Hosted, MiniLM, name_of
from reflexion.memory.keywords import Scores
from reflexion.memory.probes import PAIRS
from reflexion.store import Store
from reflexion.store.lookup import set_setting, setting

_THRESHOLD = 0.45
_MINILM_UNRELATED = 0.2  # these two are what `measure` gives for MiniLM
_MINILM_RELATED = 0.57
_UNRELATED_BELOW = 0.95  # the share of unrelated pairs that lie below the cosine taken for them
_LEAST_GAP = 0.2  # between unrelated and related, as a share of the way from unrelated to 1
_ALIKE = 0.999
_EMBEDDERS_KEPT = 16


@dataclass(frozen=True)
class Scale:
    """A map that takes the cosines in `own` to those in `minilm`, with straight lines between. Empty, it changes none.

    Two texts are related if their mapped cosine reaches `threshold`.
    """

    own: tuple[float, ...] = ()
    minilm: tuple[float, ...] = ()
    threshold: float = _THRESHOLD

    @classmethod
    def through(cls, unrelated: float, related: float) -> "Scale":
        """Return the scale of an embedder that gives these cosines to unrelated and to related texts."""
        if unrelated >= _ALIKE:  # it takes the texts for the same, so they show nothing of it
            return cls()
        if related - unrelated < _LEAST_GAP * (1 - unrelated) or related >= _ALIKE:
            own, minilm = [unrelated, 1.0], [_MINILM_UNRELATED, 1.0]
        else:
            own, minilm = [unrelated, related, 1.0], [_MINILM_UNRELATED, _MINILM_RELATED, 1.0]
        slope = (minilm[1] - minilm[0]) / (own[1] - own[0])
        zero = unrelated - _MINILM_UNRELATED / slope
        return cls((zero, *own), (0.0, *minilm))

    def mapped(self, cosines: Scores) -> Scores:
        if not self.own:
            return cosines
        return np.asarray(np.interp(cosines, self.own, self.minilm))

    def unmapped(self, cosine: float) -> float:
        """Return the embedder's own cosine that is mapped to `cosine`."""
        if not self.own:
            return cosine
        return float(np.interp(cosine, self.minilm, self.own))

    @property
    def stretch(self) -> float:
        """How many times as wide MiniLM's range of cosines is as the embedder's."""
        return 1 / (1 - self.unmapped(0))


_measured: list[tuple[Embedder, tuple[float, float]]] = []
_lock = threading.Lock()


def scale_of(embedder: Embedder, store: Store | None = None) -> Scale:
    """Return the embedder's scale. Unless it is MiniLM or has a `threshold`, it is measured, and kept in `store`."""
    threshold = getattr(embedder, "threshold", None)
    if threshold is not None:
        return Scale(threshold=threshold)
    if isinstance(embedder, MiniLM):
        return Scale()
    if store is None:
        return Scale.through(*_measure_once(embedder))
    cosines = _load(store, embedder)
    if cosines is None:
        cosines = _measure_once(embedder)
        with suppress(StoreError), store.writing() as connection:  # a read-only store can still be searched
            set_setting(connection, vectors.SCALE_SETTING, json.dumps([name_of(embedder), *cosines]))
    return Scale.through(*cosines)


def measure(embedder: Embedder) -> tuple[float, float]:
    """Return a high cosine for unrelated texts and a typical one for related texts, from one call of the embedder."""
    matrix = vectors.embed(embedder, [text for pair in PAIRS for text in pair])
    cosines = matrix @ matrix.T
    pair_of = np.arange(len(matrix)) // 2
    unrelated = cosines[pair_of[:, None] < pair_of[None, :]]
    related = np.diagonal(cosines[::2, 1::2])
    return float(np.quantile(unrelated, _UNRELATED_BELOW)), float(np.median(related))


def _measure_once(embedder: Embedder) -> tuple[float, float]:
    """Measure an embedder, unless this process has. A name does not tell two apart, since all lambdas share one."""
    with _lock:
        for known, cosines in _measured:
            if known is embedder or (isinstance(known, Hosted) and known == embedder):
                return cosines
        cosines = measure(embedder)
        _measured.append((embedder, cosines))
        del _measured[:-_EMBEDDERS_KEPT]
        return cosines


def _load(store: Store, embedder: Embedder) -> tuple[float, float] | None:
    with store.reading() as connection:
        stored = setting(connection, vectors.SCALE_SETTING)
    with suppress(TypeError, ValueError):  # missing or damaged
        name, unrelated, related = json.loads(stored or "")
        if name == name_of(embedder):
            return float(unrelated), float(related)
    return None
