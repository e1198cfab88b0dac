"""A network while it is being fitted."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from harness.quality.descent import Floats
from memd.read.rank.network import Network, bend

_LEAST_DEVIATION = 0.05
_DROPPED = 0.15

Backward = Callable[[Floats], tuple[list[Floats], Floats]]
"""From the slopes of the outputs to those of the tables, and of the inputs."""


class Learner:
    """A feature with a sign can push the output only that way, whatever the others are.

    So a closer match never ranks lower, even in a space that is like none of the data.
    """

    def __init__(self, signs: Mapping[str, int], examples: Floats, units: int, seed: int) -> None:
        self._names, self._chance = list(signs), np.random.default_rng(seed)
        self._mean = examples.mean(axis=0)
        self._deviation = np.maximum(examples.std(axis=0), _LEAST_DEVIATION)
        # Units that face opposite ways let a rising function curve both up and down.
        self._facing = np.resize(np.float32([1, -1]), units)
        self._signs = np.outer(list(signs.values()), self._facing)
        start = self._chance.uniform(-1, 1, (len(signs) + 1, units)) / len(signs) ** 0.5
        start[:, 0] = 0
        output = np.eye(units)[0]
        self.tables = [table.astype(np.float32) for table in (start[1:], start[0], output)]
        self.constrain()

    def constrain(self) -> None:
        weights, _, output = self.tables
        weights[weights * self._signs < 0] = 0
        output[output * self._facing < 0] = 0
        output[0] = 1

    def forward(self, inputs: Floats, questions: Sequence[int]) -> tuple[Floats, Backward]:
        """`questions` numbers each row's. For each question, some units are left out by chance."""
        weights, bias, output = self.tables
        is_kept = self._chance.random((np.max(questions, initial=0) + 1, len(bias))) > _DROPPED
        kept = is_kept.astype(np.float32) / (1 - _DROPPED)
        kept[:, 0] = 1
        scaled = (inputs - self._mean) / self._deviation
        units = bend(scaled @ weights + bias) * kept[questions]

        def backward(by_output: Floats) -> tuple[list[Floats], Floats]:
            by_output = by_output.astype(np.float32)
            by_unit = np.outer(by_output, output) * kept[questions] * (units != 0)
            by_unit[:, 0] = by_output
            slopes = [scaled.T @ by_unit, by_unit.sum(axis=0), by_output @ units]
            return slopes, by_unit @ weights.T / self._deviation

        return units @ output, backward

    def network(self, offset: float = 0) -> Network:
        weights, bias, output = (table.astype(np.float64) for table in self.tables)
        weights /= self._deviation[:, None]
        bias -= self._mean @ weights
        bias[0] += offset
        return Network(self._names, weights, bias, output)


def mean_of(networks: Sequence[Network]) -> Network:
    """One network that has all their units, rounded as it will be stored."""
    names, tables = networks[0].names, [np.vstack(each[1:]) for each in networks]
    plain = np.mean([table[:, :1] for table in tables], axis=0)
    hidden = np.hstack([table[:, 1:] for table in tables])
    hidden[-1] /= len(networks)
    table = np.hstack([plain, hidden]).round(3)
    table = table[:, table[-1] != 0]
    return Network(names, table[:-2], table[-2], table[-1])
