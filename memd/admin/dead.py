"""Reading, retrying and dropping dead letters."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

import msgspec
from msgspec import Struct

from memd import wire
from memd.client.memory import Memory
from memd.errors import MemdError, NotFound
from memd.store import dead
from memd.store.draft import Draft, Stale
from memd.store.space import Store
from memd.store.times import moment
from memd.streams import outgoing
from memd.write.outbox import commit_and_send

_PAGE = 256


class Notice(Struct, kw_only=True):
    """What `memd:dead` says of an event. `space` is None if the event named none."""

    entry: str
    space: str | None = None
    id: str
    code: str
    reason: str


async def notices(store: Store, space: str | None, entries: Sequence[str] = ()) -> list[Notice]:
    """Oldest first: all, or those of one space, or just these entries."""
    found = [
        notice
        async for notice in _listed(store)
        if space in (None, notice.space) and (not entries or notice.entry in entries)
    ]
    if missing := set(entries) - {notice.entry for notice in found}:
        raise NotFound(f"no dead letter has the entry {min(missing)}; `memd dead` lists them")
    return found


async def _listed(store: Store) -> AsyncIterator[Notice]:
    start = b"-"
    while page := await store.redis.call("XRANGE", store.keys.dead, start, "+", "COUNT", _PAGE):
        for _, fields in page:
            yield msgspec.convert(as_text(fields), Notice)
        start = b"(" + page[-1][0]


async def read_event(store: Store, notice: Notice) -> list[bytes]:
    """Its alternating names and values; none if it has been forgotten since it was listed."""
    if notice.space is None:
        raw = await store.redis.call("HGET", store.keys.spaceless_events, notice.entry)
        return msgspec.msgpack.decode(raw, type=list[bytes]) if raw else []
    space = await store.open(notice.space)
    await space.fetch(space.dead.load([notice.entry]), space.dead_events.load([notice.entry]))
    letter, forget = space.dead.get(notice.entry), space.state.forget.event
    if letter and forget and dead.is_taken_by(letter, forget):
        return []
    return space.dead_events.get(notice.entry) or []


def as_text(fields: Sequence[bytes]) -> dict[str, str]:
    texts = [field.decode(errors="backslashreplace") for field in fields]
    return dict(zip(texts[::2], texts[1::2], strict=True))


async def retry(
    memory: Memory,
    store: Store,
    notice: Notice,
    changes: Mapping[bytes, bytes],
    *,
    may_forget: bool = False,
) -> wire.Reply:
    """Publish an event again with some fields replaced. An empty value removes its field."""
    if not (fields := await read_event(store, notice)):
        return wire.Error(id=notice.id, code="not_found", message="the event has been forgotten")
    kept = [pair for pair in zip(fields[::2], fields[1::2], strict=True) if pair[0] not in changes]
    changed = [pair for pair in changes.items() if pair[1]]
    try:
        event = wire.parse_event(wire.from_entry([*chain(*kept, *changed)]))
    except MemdError as error:
        return wire.Error(id=notice.id, code=error.code, message=str(error))
    if isinstance(event, wire.Forget) and not may_forget:
        problem = (
            "not retried: this forget would also erase what was said after it was sent; "
            f"if you mean that, name it, as in `memd dead retry {notice.entry}`"
        )
        return wire.Error(id=notice.id, code="invalid", message=problem)

    # It keeps the id and time that it would have had, so a second retry changes nothing.
    event.id = event.id or notice.entry
    if isinstance(event, wire.Turn) and event.at is None:
        event.at = moment(min(wire.entry_order(notice.entry)[0] * 1000, time.time_ns() // 1000))
    reply = await memory.call(event)
    # A turn that conflicts or fails again has a new letter by now.
    if not isinstance(reply, wire.Error) or reply.code == "conflict":
        await drop(store, [notice])
    return reply


async def drop(store: Store, unwanted: Sequence[Notice]) -> None:
    """Erase the events, then their notices."""
    redis, keys = store.redis, store.keys
    for start in range(0, len(unwanted), _PAGE):
        by_space = defaultdict(list)
        for notice in unwanted[start : start + _PAGE]:
            by_space[notice.space].append(notice.entry)
        for name, entries in by_space.items():
            if name is None:
                await outgoing.drop_spaceless(redis, keys, entries)
            else:
                await _drop_in_space(store, name, entries)
                await outgoing.unbury(redis, keys, name, entries)


async def _drop_in_space(store: Store, name: str, entries: Sequence[str]) -> None:
    while True:
        with suppress(Stale):  # A worker committed first.
            draft = await Draft.open(store, name)
            await dead.drop(draft, entries)
            if draft.outgoing.unburied:
                await commit_and_send(draft, even_when_full=True)
            return
