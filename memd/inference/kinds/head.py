"""A head: linear weights from a sentence's n-grams, and perhaps its vector, to its chances.

`heads/words.npz` reads words alone. Every other file there is named for the embedder whose
sentence vectors it also reads, so a head for one more embedder is one more file.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from memd.inference.embedder import Vectors
from memd.inference.fitted import Fitted
from memd.inference.kinds.features import grams

_HEADS = Fitted(Path(__file__).with_name("heads"))
WORDS_ONLY = "words"


class Chances(NamedTuple):
    """A row for each sentence."""

    kinds: Vectors
    """A column for each kind, in the contract's order. A row adds up to 1."""
    relayed: Vectors
    change: Vectors

    @classmethod
    def from_scores(cls, scores: Vectors) -> Self:
        """`scores` has a column for each kind, then one for relayed and one for change."""
        odds = np.exp(scores[:, :-2] - scores[:, :-2].max(axis=1, keepdims=True))
        relayed, change = (1 + np.tanh(scores[:, -2:].T / 2)) / 2
        return cls(odds / odds.sum(axis=1, keepdims=True), relayed, change)


class Head(NamedTuple):
    grams: Vectors
    vector: Vectors
    """It has no rows in a head that reads words alone."""
    bias: Vectors

    def chances(self, sentences: Sequence[str], vectors: Vectors | None = None) -> Chances:
        scores = self.bias if vectors is None else self.bias + vectors @ self.vector
        for buckets, starts, weights in grams(sentences):
            each = self.grams.take(buckets.ravel(), axis=0)
            scores = scores + np.add.reduceat(each, starts * buckets.shape[1]) * weights[:, None]
        return Chances.from_scores(scores)

    def save(self, name: str) -> None:
        # A byte for each n-gram's weight loses no accuracy, and keeps the package small.
        step = np.abs(self.grams).max(axis=0) / 127
        steps = np.rint(self.grams / step).astype(np.int8)
        file = _HEADS.file(name)
        np.savez_compressed(file, steps=steps, step=step, vector=self.vector, bias=self.bias)


@cache
def words_head() -> Head:
    return _load(WORDS_ONLY)


@cache
def head_for(embedder: str) -> Head | None:
    """The head that was fitted on this embedder's sentence vectors, if there is one."""
    return _load(embedder) if _HEADS.has(embedder) else None


def _load(name: str) -> Head:
    with np.load(_HEADS.file(name)) as stored:
        return Head(stored["steps"] * stored["step"], stored["vector"], stored["bias"])
