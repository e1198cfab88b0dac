"""The narrow interface that each back end for vector search has.

An index knows no filters and no text. Its elements are numbers: addresses in the collections of
notes, and topic numbers in the collection of topics.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from memd.connection import Command
from memd.keys import SpaceKeys

Collection = Literal["notes", "past", "topics"]
Floats = NDArray[np.float32]
Send = Callable[[Sequence[Command]], Awaitable[list[Any]]]


class Nearest(NamedTuple):
    """Nearest first."""

    ids: NDArray[np.uint64]
    cosines: Floats


class VectorIndex(Protocol):
    """Writes are commands for the space's commit, so they are atomic with its other changes."""

    name: str

    def add(
        self, keys: SpaceKeys, collection: Collection, id: int, vector: Floats
    ) -> Sequence[Command]:
        """Add an element, or replace its vector."""

    def remove(self, keys: SpaceKeys, collection: Collection, id: int) -> Sequence[Command]:
        """Remove an element, if it is there."""

    async def clear(self, keys: SpaceKeys) -> tuple[Sequence[Command], bool]:
        """One bounded step of removing all of a space's vectors, and whether it is the last."""

    async def clear_topics(self, keys: SpaceKeys) -> Sequence[Command]:
        """Remove the topics' vectors, and leave the notes'."""

    async def search(
        self,
        keys: SpaceKeys,
        collection: Collection,
        vectors: Floats,
        k: int,
        send: Send | None = None,
    ) -> list[Nearest]:
        """The `k` nearest elements to each row of `vectors`.

        A back end that speaks in plain commands gives them to `send`, to share its round trip.
        """
