"""Gradient descent, for the models that are too large or too bent for an exact method."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def descend(
    tables: Sequence[Floats],
    slopes: Callable[[], Sequence[Floats]],
    *,
    steps: int,
    rate: float,
    decay: float,
    after_step: Callable[[], None] = lambda: None,
) -> None:
    """Change `tables` in place by AdamW. `slopes` gives their gradients on a fresh sample."""
    means = [np.zeros_like(table) for table in tables]
    squares = [np.zeros_like(table) for table in tables]
    for step in range(1, steps + 1):
        size = rate * (1 - (step - 1) / steps)
        for table, slope, mean, square in zip(tables, slopes(), means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope**2 - square)
            spread = np.sqrt(square / (1 - 0.999**step)) + 1e-8
            table -= size * (mean / (1 - 0.9**step) / spread + decay * table)
        after_step()
