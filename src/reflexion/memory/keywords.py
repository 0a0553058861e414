"""Keyword similarity over many texts, in memory."""

from array import array

import numpy as np
from numpy.typing import NDArray

from reflexion.core.terms import COMMON, terms

Scores = NDArray[np.float64]
_WHOLE_QUERY = 0.6


class Keywords:
    """An inverted index that scores by the cosine of IDF weights. Unlike BM25's, that score has a fixed scale from 0
    to 1, so that a threshold can tell related from unrelated."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._postings: list[array[int]] = []
        self._common = array("b")
        self._entry_of, self._term_of = array("i"), array("i")  # one pair for each term of each entry
        self._entries = 0
        self._weights: tuple[Scores, Scores] | None = None

    def add(self, text: str) -> None:
        for term in terms(text):
            if (number := self._ids.setdefault(term, len(self._ids))) == len(self._postings):
                self._postings.append(array("i"))
                self._common.append(term in COMMON)
            self._postings[number].append(self._entries)
            self._entry_of.append(self._entries)
            self._term_of.append(number)
        self._entries += 1
        self._weights = None

    def similarity(self, query: str) -> Scores:
        """The similarity of `query` to each entry. One that has every word of the query is always similar."""
        weights, lengths = self._weights = self._weights or self._weigh()
        shared, whole = np.zeros(self._entries), 0.0
        for term in terms(query):
            if (number := self._ids.get(term)) is None:
                whole += float(self._weight(np.zeros(1), np.array([term in COMMON]))[0])
            else:
                whole += weights[number]
                shared[np.frombuffer(self._postings[number], dtype=np.intc)] += weights[number]
        if not whole:
            return shared
        return np.asarray(np.maximum(shared / (lengths * whole**0.5), (shared > whole * 0.9999) * _WHOLE_QUERY))

    def _weigh(self) -> tuple[Scores, Scores]:
        term_of = np.array(self._term_of)
        weights = self._weight(np.bincount(term_of, minlength=len(self._ids)), np.array(self._common, dtype=bool))
        lengths = np.sqrt(np.bincount(np.array(self._entry_of), weights[term_of], minlength=self._entries))
        return weights, np.maximum(lengths, 1e-9)

    def _weight(self, counts: NDArray[np.number], common: NDArray[np.bool_]) -> Scores:
        """A term's squared weight. The constants keep it steady in a store of one lesson, or of many alike."""
        return np.asarray(np.where(common, 0.05, 1) * (1 + np.log((self._entries + 50) / (counts + 5))))
