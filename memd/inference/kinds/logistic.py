"""Logistic regression on the n-grams of some texts and on some figures, and where it is kept."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memd.inference.embedder import Vectors
from memd.inference.fitted import Fitted
from memd.inference.kinds.features import grams

_FITTED = Fitted(Path(__file__).with_name("fitted"))
fitted_file = _FITTED.file
is_fitted = cache(_FITTED.has)


class Logistic(NamedTuple):
    grams: Vectors
    """A row for each text that a case has."""
    figures: Vectors
    """The weights of what else is known of a case. The last is the bias."""

    def chances(self, texts: Sequence[str], figures: Vectors | None = None) -> Vectors:
        """`texts` has those of the first case, then those of the second, and so on."""
        scores = self.figures[-1] + (0 if figures is None else figures @ self.figures[:-1])
        parts = np.arange(len(texts)) % len(self.grams)
        for buckets, starts, weights in grams(texts):
            rows = np.repeat(parts, np.diff(starts, append=len(buckets)))
            each = np.add.reduceat(self.grams[rows[:, None], buckets].sum(axis=1), starts) * weights
            scores = scores + each.reshape(-1, len(self.grams)).sum(axis=1)
        return np.asarray((1 + np.tanh(scores / 2)) / 2)

    def save(self, name: str) -> None:
        step = np.abs(self.grams).max() / 127
        steps = np.rint(self.grams / step).astype(np.int8)
        np.savez_compressed(fitted_file(name), steps=steps, step=step, figures=self.figures)


@cache
def fitted(name: str) -> Logistic:
    with np.load(fitted_file(name)) as stored:
        return Logistic(stored["steps"] * stored["step"], stored["figures"])
