"""Vector search by Redis vector sets, the default back end."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from memd.connection import Command, Connection
from memd.keys import SpaceKeys
from memd.store.indexes.vectors import Collection, Floats, Nearest, Send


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

    async def clear_topics(self, keys: SpaceKeys) -> Sequence[Command]:
        return [("UNLINK", keys.vectors("topics"))]

    async def search(
        self,
        keys: SpaceKeys,
        collection: Collection,
        vectors: Floats,
        k: int,
        send: Send | None = None,
    ) -> list[Nearest]:
        key, options = keys.vectors(collection), ("COUNT", k, "EF", max(k, 32), "NOTHREAD")
        replies = await (send or self._redis.batch)(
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
