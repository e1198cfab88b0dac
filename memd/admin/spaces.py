"""Which spaces there are, and how large."""

from msgspec import Struct

from memd.client.memory import Memory
from memd.client.transport.redis import over_redis
from memd.connection import Connection
from memd.keys import Keys
from memd.store.indexes.back_ends import Indexes
from memd.store.space import Space, Store, snapshot_command

_PAGE = 500


class Size(Struct, kw_only=True):
    space: str
    turns: int
    notes: int
    backlog: int
    dead: int
    embedder: str | None
    reindexing: bool


def records_of(redis: Connection, keys: Keys) -> Store:
    """A store for work that touches no vectors."""
    return Store(redis, keys, Indexes({}, ""))


def records_behind(memory: Memory) -> Store:
    transport = over_redis(memory.transport)
    return records_of(transport.redis, transport.keys)


async def sizes(memory: Memory) -> list[Size]:
    """The sizes of the spaces that hold anything."""
    store, names, found = records_behind(memory), await memory.spaces(), []
    for start in range(0, len(names), _PAGE):
        page = {name: store.keys.space(name) for name in names[start : start + _PAGE]}
        seen = await store.redis.batch([snapshot_command(each) for each in page.values()])
        for name, reply in zip(page, seen, strict=True):
            found.append(_size(Space(store, name, page[name], reply)))
    return [size for size in found if size.turns or size.backlog or size.dead]


def _size(space: Space) -> Size:
    state = space.state
    return Size(
        space=space.name,
        turns=state.size.turns,
        notes=state.size.notes,
        backlog=space.inbox_length + space.queue_length,
        dead=state.size.dead,
        embedder=state.embedding.embedder,
        reindexing=state.reindex.is_running,
    )
