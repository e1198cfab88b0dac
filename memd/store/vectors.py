"""Vector search: one narrow interface, and its default back end, Redis vector sets.

An index knows no filters and no text. Its elements are numbers: addresses in the collections of
notes, and topic numbers in the collection of topics.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Literal, NamedTuple, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from memd.config import Settings
from memd.connection import Command, Connection
from memd.errors import Invalid
from memd.keys import Keys, SpaceKeys

Collection = Literal["notes", "past", "topics"]
Floats = NDArray[np.float32]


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

    async def search(
        self, keys: SpaceKeys, collection: Collection, vectors: Floats, k: int
    ) -> list[Nearest]:
        """The `k` nearest elements to each row of `vectors`."""


class VectorSets:
    name = "vectorset"

    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    def add(
        self, keys: SpaceKeys, collection: Collection, id: int, vector: Floats
    ) -> Sequence[Command]:
        key = keys.vectors(collection)
        # Redis does not log VADD on an existing element, so an update would vanish on restart.
        return [
            ("VREM", key, id),
            ("VADD", key, "FP32", vector.astype("<f4").tobytes(), id, "EF", 48, "M", 12),
        ]

    def remove(self, keys: SpaceKeys, collection: Collection, id: int) -> Sequence[Command]:
        return [("VREM", keys.vectors(collection), id)]

    async def clear(self, keys: SpaceKeys) -> tuple[Sequence[Command], bool]:
        return [("UNLINK", keys.vectors(collection)) for collection in get_args(Collection)], True

    async def search(
        self, keys: SpaceKeys, collection: Collection, vectors: Floats, k: int
    ) -> list[Nearest]:
        key, options = keys.vectors(collection), ("COUNT", k, "EF", max(k, 32), "NOTHREAD")
        replies = await self._redis.batch(
            [
                ("VSIM", key, "FP32", vector.tobytes(), "WITHSCORES", *options)
                for vector in vectors.astype("<f4")
            ]
        )
        return [
            Nearest(
                np.array(list(map(int, reply[::2])), np.uint64),
                np.array(list(map(float, reply[1::2])), np.float32) * 2 - 1,
            )
            for reply in replies
        ]


class Indexes(NamedTuple):
    """The back ends that this Redis has, and the one that new spaces get."""

    available: dict[str, VectorIndex]
    chosen: str


async def open_indexes(redis: Connection, settings: Settings) -> Indexes:
    from memd.store.search import QueryEngine  # It is built on this module's types.

    # On a cluster, a search sees every shard only if the engine has its coordinator.
    sign_of_search = "search.CLUSTERINFO" if redis.topology.kind == "cluster" else "FT.SEARCH"
    found = await redis.call("COMMAND", "INFO", "VADD", sign_of_search)
    back_ends: list[VectorIndex] = [VectorSets(redis), QueryEngine(redis, Keys(settings.prefix))]
    available = {each.name: each for each, known in zip(back_ends, found, strict=True) if known}
    where = f"Redis at {redis.describe()}"
    if not available:
        raise Invalid(f"{where} has neither vector sets nor the Query Engine; install Redis 8")
    chosen = next(iter(available)) if settings.index == "auto" else settings.index
    if chosen not in available:
        lacking = "Query Engine" if chosen == QueryEngine.name else "vector sets"
        raise Invalid(f"{where} has no {lacking}; use the image redis:8, or unset MEMD_INDEX")
    if chosen == QueryEngine.name:
        if not find_spec("redisvl"):
            raise Invalid("the Query Engine needs redisvl; install memd-daemon[redisvl]")
        if redis.topology.address.options.get("db"):
            raise Invalid("the Query Engine indexes only database 0; change MEMD_REDIS_URL")
    return Indexes(available, chosen)
