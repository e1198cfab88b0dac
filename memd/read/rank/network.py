"""A small network, from named features to one number.

A plain weighted sum cannot say that two signs count only together, such as being near the question
and announcing a change. One layer of hidden units can.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from memd.read.rank.measures import Features
from memd.read.retrieve.matches import Numbers

_BIAS, _OUTPUT = "bias", "output"


class Network(NamedTuple):
    """Its first unit is a plain sum. The others count only when they are above 0."""

    names: Sequence[str]
    weights: Numbers
    """A row for each feature, and a column for each unit."""
    bias: Numbers
    output: Numbers

    @classmethod
    def from_rows(cls, rows: Mapping[str, Sequence[float]]) -> Self:
        names = [name for name in rows if name not in (_BIAS, _OUTPUT)]
        weights = np.array([rows[name] for name in names])
        return cls(names, weights, np.array(rows[_BIAS]), np.array(rows[_OUTPUT]))

    def as_rows(self) -> dict[str, Numbers]:
        rows = dict(zip(self.names, self.weights, strict=True))
        return rows | {_BIAS: self.bias, _OUTPUT: self.output}

    def __call__(self, features: Features) -> Numbers:
        return np.asarray(bend(self._table(features) @ self.weights + self.bias) @ self.output)

    def parts(self, features: Features) -> Features:
        """What each feature adds. The parts add up to the total, but for a constant.

        A unit's gain over having no features at all is shared among those that fed it.
        """
        table = self._table(features)
        fed = table @ self.weights
        gains = bend(fed + self.bias) - bend(self.bias)
        slopes = np.divide(gains, fed, out=np.zeros_like(fed), where=fed != 0) * self.output
        return dict(zip(self.names, (table * (slopes @ self.weights.T)).T, strict=True))

    def _table(self, features: Features) -> Numbers:
        return np.moveaxis(np.array([features[name] for name in self.names]), 0, -1)


def bend(units: Numbers) -> Numbers:
    bent = np.maximum(units, 0)
    bent[..., 0] = units[..., 0]
    return np.asarray(bent)
