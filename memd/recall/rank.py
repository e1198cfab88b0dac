"""Ordering candidates. No I/O."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memd.inference.embedder import Embedded
from memd.recall.gather import Candidates
from memd.recall.query import Query
from memd.store.rows import Rows


class Ranked(NamedTuple):
    """Best first. A note may be there more than once; its first row counts."""

    rows: Rows
    scores: NDArray[np.float32]
    parts: dict[str, NDArray[np.float32]]
    """Each feature's part in each score, when `explain` is asked for."""


def rank(query: Query, embedded: Embedded, candidates: Candidates, explain: bool) -> Ranked:
    rows = candidates.rows
    words = np.zeros(len(rows), np.float32)
    for found in candidates.lists:
        rarity = np.log1p(candidates.documents / (found.total + 0.5))
        words += rarity * np.isin(rows["address"], found.entries["address"])
    parts = {
        "meaning": 6 * rows.vectors @ embedded.vectors[0],
        "words": words / 3,
        "speaker": np.isin(rows["speaker"], query.speakers).astype(np.float32),
    }
    scores = 1 / (1 + np.exp(3 - np.sum(list(parts.values()), axis=0)))
    order = np.argsort(-scores)
    return Ranked(
        rows.take(order), scores[order], {k: v[order] for k, v in parts.items() if explain}
    )
