"""A lens: a small learned map that brings texts about one matter closer together.

An embedder puts "how much is my rent" far from "landlord wants 700 from march". Through the lens
they are near, and so is what was said of the rent before. Stored vectors stay as the embedder made
them. Each file in `maps` is named for its embedder, and `python -m benchmarks.fit_lens` writes it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memd.inference.embedder import Vectors, unit_rows
from memd.inference.fitted import Fitted

_MAPS = Fitted(Path(__file__).with_name("maps"))


class Lens(NamedTuple):
    """Two thin tables, whose product is what a vector gains."""

    narrow: Vectors
    widen: Vectors
    for_questions: "Lens | None" = None
    """A model that was trained on paraphrases needs another map for questions than for notes."""

    def __call__(self, vectors: Vectors) -> Vectors:
        return unit_rows(vectors + vectors @ self.narrow @ self.widen)

    def question(self, vectors: Vectors) -> Vectors:
        return (self.for_questions or self)(vectors)

    @property
    def tables(self) -> list[Vectors]:
        return [self.narrow, self.widen, *(self.for_questions.tables if self.for_questions else ())]

    def save(self, embedder: str) -> None:
        tables = (table.astype(np.float16) for table in self.tables)
        np.savez_compressed(_MAPS.file(embedder), *tables)


@cache
def lens_for(embedder: str) -> Lens | None:
    if not _MAPS.has(embedder):
        return None
    with np.load(_MAPS.file(embedder)) as stored:
        narrow, widen, *others = (table.astype(np.float32) for table in stored.values())
    return Lens(narrow, widen, Lens(*others) if others else None)
