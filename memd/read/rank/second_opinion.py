"""Mixing the reranker's logits into the first ranking. Either alone is worse than the two."""

from collections.abc import Mapping

import numpy as np

from memd.read.rank.measures import Measures
from memd.read.retrieve.matches import Numbers

_WEIGHT = 0.15


def second_opinion(m: Measures, logits: Mapping[int, float]) -> Numbers:
    """What each candidate gains. One that was not read gains as little as the worst that was."""
    lowest = min(logits.values())
    found = np.array([logits.get(address, lowest) for address in m.addresses.tolist()])
    return np.asarray(_WEIGHT * (found - lowest))
