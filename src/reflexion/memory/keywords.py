"""Keyword similarity over many texts, in memory."""

import re
import unicodedata
from array import array

import numpy as np
from numpy.typing import NDArray

from reflexion.memory.snapshots import Arrays, pack, unpack
from reflexion.parsing.feedback import pieces
from reflexion.parsing.terms import COMMON, is_english_prose, terms

Scores = NDArray[np.float64]
_WHOLE_QUERY = 0.6  # the least score of an entry that has every word of the query
_OTHER_LANGUAGE = 0.5  # scales scores down, since we do not know its common words and they inflate a match
_SLIGHT = 0.05  # the weight of a word that says next to nothing; it can still be searched for
_LONG_WORD = 5  # letters
_LONGEST = 4000  # characters; a task's kind shows in its start
_THAI = re.compile("[\u0e00-\u0eff]+")
_IDEOGRAPHS = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_HIRAGANA = re.compile("[\u3040-\u309f]")


class Keywords:
    """Scores texts by the cosine of IDF weights.

    Unlike BM25's, that score has a fixed scale from 0 to 1, so that a threshold can tell related from unrelated.
    """

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._worth = array("d")
        # These two are parallel, with one element for each term of each entry.
        self._entry_of = array("i")
        self._term_of = array("i")
        self._entries = 0
        self._weights: tuple[Scores, Scores] | None = None

    def to_arrays(self) -> Arrays:
        return {
            "keywords": pack([list(self._ids), self._entries]),
            "worth": np.array(self._worth),
            "entry_of": np.array(self._entry_of),
            "term_of": np.array(self._term_of),
        }

    def restore(self, arrays: Arrays) -> None:
        words, self._entries = unpack(arrays["keywords"])
        self._ids = {word: number for number, word in enumerate(words)}
        self._worth = array("d", arrays["worth"].tobytes())
        self._entry_of = array("i", arrays["entry_of"].tobytes())
        self._term_of = array("i", arrays["term_of"].tobytes())

    def add(self, text: str) -> None:
        for term in _terms(text):
            number = self._ids.setdefault(term, len(self._ids))
            if number == len(self._worth):
                self._worth.append(_worth(term))
            self._entry_of.append(self._entries)
            self._term_of.append(number)
        self._entries += 1
        self._weights = None

    def similarity(self, query: str) -> Scores:
        """Return the similarity of `query` to each entry. One that has every word of the query always scores high."""
        self._weights = self._weights or self._weigh()
        weights, lengths = self._weights
        asked = np.zeros(len(weights))
        whole = 0.0
        for term in _terms(query):
            number = self._ids.get(term)
            if number is None:
                whole += float(self._weight(np.zeros(1), np.array([_worth(term)]))[0])
            else:
                whole += weights[number]
                asked[number] = weights[number]
        shared = self._sum_for_each_entry(asked)
        if not whole:
            return shared
        cosines = shared / (lengths * whole**0.5)
        if not is_english_prose(query):
            cosines *= _OTHER_LANGUAGE
        return np.asarray(np.maximum(cosines, (shared > whole * 0.9999) * _WHOLE_QUERY))

    def _weigh(self) -> tuple[Scores, Scores]:
        """Return the squared weight of each term, and the length of each entry's vector."""
        counts = np.bincount(np.array(self._term_of), minlength=len(self._ids))
        weights = self._weight(counts, np.array(self._worth))
        lengths = np.sqrt(self._sum_for_each_entry(weights))
        return weights, np.maximum(lengths, 1e-9)

    def _sum_for_each_entry(self, of_each_term: Scores) -> Scores:
        values = of_each_term[np.array(self._term_of)]
        return np.bincount(np.array(self._entry_of), values, minlength=self._entries).astype(np.float64)

    def _weight(self, counts: NDArray[np.number], worth: Scores) -> Scores:
        """Return terms' squared weights. The constants keep them steady in a store of one lesson, or of many alike."""
        return np.asarray(worth * (1 + np.log((self._entries + 50) / (counts + 5))))


def _terms(text: str) -> set[str]:
    """Return the stems and words of `text`.

    Thai is split into all runs of four characters, and ideographs into single characters and pairs.
    """
    text = unicodedata.normalize("NFKC", text[:_LONGEST])
    found = {run[at : at + 4] for run in _THAI.findall(text) for at in range(max(len(run) - 3, 1))}
    found |= {run[at : at + size] for run in _IDEOGRAPHS.findall(text) for size in (1, 2) for at in range(len(run))}
    spaced = _IDEOGRAPHS.sub(" ", _THAI.sub(" ", text)).replace("’", "'").split()
    found |= terms(" ".join(word for word in spaced if word.isascii()))
    for word in pieces.words(" ".join(word for word in spaced if not word.isascii())):
        if word.isascii():
            found |= terms(word)
        else:
            found.add(word.casefold())
    return found


def _worth(term: str) -> float:
    """Return how much a term tells, up to 1. Short words count less, since in any language they are the common ones."""
    if _IDEOGRAPHS.match(term):
        if len(term) == 1 or _HIRAGANA.search(term):
            return _SLIGHT
        return 1.0
    if term in COMMON:
        return _SLIGHT
    if _THAI.match(term) or any(map(str.isdigit, term)):
        return 1.0
    return max(min(len(term) / _LONG_WORD, 1.0) ** 3, _SLIGHT)
