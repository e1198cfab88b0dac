"""Vector search by the Redis Query Engine, through redisvl.

Each vector is a hash of its own in its space's slot, so the space's commit writes it. A set
names those hashes, so forgetting a space needs neither the index nor a scan. All spaces share
one index for each width of vector, since an index costs far more than a small space does. A tag
keeps them apart. It is a digest, so no name ever becomes query syntax.

redisvl is an extra and slow to import, so only a search loads it.
"""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import anyio
import numpy as np
from redis.asyncio import Redis

from memd.connection import Command, Connection
from memd.errors import Unavailable
from memd.keys import Keys, SpaceKeys
from memd.store.indexes.vectors import Collection, Floats, Nearest, Send

if TYPE_CHECKING:
    from redisvl.index import AsyncSearchIndex

_CLEARED_AT_ONCE = 64
_INDEXING_PATIENCE = 5.0
# At its own limit of half a second, the engine would return what it had and not say so.
_NO_TIMEOUT = 0


class QueryEngine:
    name = "search"

    def __init__(self, redis: Connection, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys
        self._indexes: dict[int, AsyncSearchIndex] = {}

    def add(
        self, keys: SpaceKeys, collection: Collection, id: int, vector: Floats
    ) -> Sequence[Command]:
        element = f"{collection}:{id}"
        fields = "owner", _owner(keys, collection), _field(len(vector)), _packed(vector)
        return [("HSET", keys.vector(element), *fields), ("SADD", keys.vector_names, element)]

    def remove(self, keys: SpaceKeys, collection: Collection, id: int) -> Sequence[Command]:
        return _removal(keys, f"{collection}:{id}")

    async def clear(self, keys: SpaceKeys) -> tuple[Sequence[Command], bool]:
        elements = await self._redis.call("SRANDMEMBER", keys.vector_names, _CLEARED_AT_ONCE)
        commands = [command for each in elements for command in _removal(keys, each.decode())]
        return commands, len(elements) < _CLEARED_AT_ONCE

    async def clear_topics(self, keys: SpaceKeys) -> Sequence[Command]:
        pages = self._redis.scan("SSCAN", keys.vector_names, "MATCH", "topics:*", "COUNT", 1000)
        elements = [each.decode() async for page in pages for each in page]
        return [command for element in elements for command in _removal(keys, element)]

    async def search(
        self,
        keys: SpaceKeys,
        collection: Collection,
        vectors: Floats,
        k: int,
        send: Send | None = None,
    ) -> list[Nearest]:
        from redisvl.exceptions import RedisSearchError

        dimensions = vectors.shape[1]
        while True:
            was_open = dimensions in self._indexes
            try:
                index = self._indexes.get(dimensions) or await self._open(dimensions)
                return [await _search(index, _owner(keys, collection), v, k) for v in vectors]
            except RedisSearchError as error:
                # No query holds a user's words, so a failure is the server's and never a turn's.
                if not was_open:
                    raise Unavailable(f"the Query Engine cannot search now: {error}") from None
                self._indexes.pop(dimensions, None)  # A flush or a restart may have dropped it.

    async def _open(self, dimensions: int) -> "AsyncSearchIndex":
        from redisvl.exceptions import RedisSearchError
        from redisvl.index import AsyncSearchIndex

        vector = {"dims": dimensions, "datatype": "float16", "distance_metric": "ip"}
        graph = {"algorithm": "hnsw", "m": 12, "ef_construction": 48, "ef_runtime": 32}
        schema = {
            "index": {"name": self._keys.search_index(dimensions), "prefix": self._keys.vectors},
            "fields": [
                {"name": "owner", "type": "tag"},
                {"name": _field(dimensions), "type": "vector", "attrs": vector | graph},
            ],
        }
        index = AsyncSearchIndex.from_dict(schema, redis_client=_Client(self._redis))
        try:
            await index.create()
        except RedisSearchError:
            if not await index.exists():  # Else another worker was first.
                raise
        with anyio.move_on_after(_INDEXING_PATIENCE):
            while int((await index.info())["indexing"]):  # noqa: ASYNC110 (Redis sends no event)
                await anyio.sleep(0.02)
            self._indexes[dimensions] = index
            return index
        raise Unavailable(f"Redis is still building the index {index.name}")


class _Client(Redis):
    """The client that redisvl wants, over memd's own connections."""

    def __init__(self, redis: Connection) -> None:
        super().__init__(protocol=2)
        self._redis = redis

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        return await self._redis.call(*args)


async def _search(index: "AsyncSearchIndex", owner: str, vector: Floats, k: int) -> Nearest:
    from redisvl.query import VectorQuery
    from redisvl.query.filter import Tag

    query = VectorQuery(
        _packed(vector),
        _field(len(vector)),
        filter_expression=Tag("owner") == owner,
        dtype="float16",
        num_results=k,
    )
    return _nearest(await index.query(query.timeout(_NO_TIMEOUT)))


def _nearest(found: list[dict[str, Any]]) -> Nearest:
    return Nearest(
        np.array([int(each["id"].rpartition(":")[2]) for each in found], np.uint64),
        1 - np.array([float(each["vector_distance"]) for each in found], np.float32),
    )


def _removal(keys: SpaceKeys, element: str) -> list[Command]:
    return [("DEL", keys.vector(element)), ("SREM", keys.vector_names, element)]


def _owner(keys: SpaceKeys, collection: Collection) -> str:
    return hashlib.blake2b(keys.vectors(collection).encode(), digest_size=16).hexdigest()


def _field(dimensions: int) -> str:
    """Each width has its own field, since an index rejects a hash whose vector does not fit."""
    return f"vector{dimensions}"


def _packed(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()
