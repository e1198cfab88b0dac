"""What memd needs from an embedding model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from memd.errors import Unavailable

Vectors = NDArray[np.float32]


class ModelError(Unavailable):
    """A hosted model broke or hung on one call. It may be down, or one text may be the cause."""


class Embedded(NamedTuple):
    vectors: Vectors
    """One row of unit length for each text."""
    readable: NDArray[np.float32]
    """For each text, the share that the model could read, 0 to 1. Trust a vector that far."""
    sentences: Sequence[Vectors] | None = None
    """For each text, a unit row for each of its sentences. Only a local model can give these."""


class Embedder(Protocol):
    """Both methods raise `Unavailable` in an outage."""

    name: str
    dimensions: int

    async def embed(self, texts: Sequence[str]) -> Embedded:
        """Embed texts that are to be found."""

    async def embed_query(self, text: str) -> Embedded:
        """Embed one question, as one row. It never waits behind `embed`."""


def unit_rows(vectors: Vectors) -> Vectors:
    lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
