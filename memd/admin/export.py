"""A space as the events that would make it again: turns and marks in entry order, then feedback.

It reads the records directly, a page at a time, so it needs no worker. Each page is checked
against the space's state at that moment, so it follows a forget that begins half-way. Forgets
that were published before the export and still wait for a worker are followed too.
"""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import Any

import anyio
import msgspec
import numpy as np

from memd import wire
from memd.admin.corrections import PlacedMark, marks_before, marks_on, replaced_ids, turns_of_notes
from memd.admin.waiting import Forgets, WaitingForgets
from memd.errors import Unavailable
from memd.facts.own_words import passes_on
from memd.llm import sources
from memd.store.ids import note_id
from memd.store.records.turns import TurnRecord
from memd.store.space import Space, Store
from memd.store.times import SECOND, moment

_PAGE = 256
_PAGE_CHARACTERS = 1_000_000
_TIMELINE_MEMBER = np.dtype([("serial", ">u4"), ("address", ">u8")])
_PATIENCE_SECONDS = 10


async def export(
    store: Store, name: str, waiting: WaitingForgets | None = None
) -> AsyncGenerator[wire.Event, None]:
    """Exports of several spaces share one `waiting`, so that the stream is read only once."""
    # The turns are listed first, so that each of them was published before these forgets.
    addresses = await _in_entry_order(store, name)
    forgets = await (waiting or WaitingForgets(store)).of(name)
    marks = await _marks(store, name, forgets)
    done = 0
    while done < len(addresses):
        space = await _open(store, name)
        page = await _load_turns(space, addresses[done : done + _PAGE].tolist())
        done += len(page)
        written = await _annotations(space, page, forgets)
        for turn in space.turns.found(page):
            if text := await forgets.text_left(space, turn):
                for mark in marks_before(marks, turn):
                    yield mark
                yield _as_event(space, turn, text, await replaced_ids(space, turn, forgets))
                for annotation in written.get(turn.address, ()):
                    yield annotation
    for _, mark in marks:
        yield mark
    async for event in _feedback(store, name, forgets):
        yield event


async def unapplied(store: Store, names: Sequence[str]) -> int:
    """At most how many events for these spaces an export would miss."""
    inboxes = [("LLEN", store.keys.space(name).inbox) for name in names]
    return sum(await store.redis.batch([("XLEN", store.keys.events), *inboxes]))


async def _in_entry_order(store: Store, name: str) -> np.ndarray[Any, Any]:
    """The turns' addresses. Sorting them takes 12 bytes a turn, and no text."""
    members = bytearray()
    async for page in _scan(store, "ZSCAN", store.keys.space(name).timeline):
        members += b"".join(page)
    return np.unique(np.frombuffer(members, _TIMELINE_MEMBER))["address"]


async def _open(store: Store, name: str) -> Space:
    """A forgotten note's words may be in any turn until they are cut, so that is waited for."""
    with anyio.move_on_after(_PATIENCE_SECONDS):
        while True:
            space = await store.open(name)
            if not space.notes_going:
                return space
            await anyio.sleep(0.05)
    raise Unavailable(
        f"space {name!r} is forgetting a note, so this export is not whole; "
        "let a worker finish, then export again"
    )


async def _load_turns(space: Space, addresses: list[int]) -> list[int]:
    """Load as many of these turns as make one page of text, and return their addresses."""
    await space.fetch(space.turns.load(addresses))
    sizes = [turn.size if (turn := space.turns.get(address)) else 0 for address in addresses]
    page = addresses[: np.searchsorted(np.cumsum(sizes), _PAGE_CHARACTERS) + 1]
    await space.fetch(space.bodies.load(page))
    return page


def _as_event(space: Space, turn: TurnRecord, text: str, replaces: list[str]) -> wire.Turn:
    body = space.bodies[turn.address]
    # The words that showed it to be pasted may be among those that were forgotten.
    is_cut = len(turn.digests) > 1 or text != body.text
    return msgspec.structs.replace(
        turn.as_event(space.name, text),
        replaces=replaces,
        message_hash=f"{turn.message_id:016x}" if turn.message_id else None,
        pasted=turn.pasted or (is_cut and passes_on(body)),
        ttl=None if turn.expires is None else (turn.expires - space.now) / SECOND,
        expires=None if turn.expires is None else moment(turn.expires),
        notes=None if turn.notes == (turn.role != "system") else turn.notes,
    )


async def _annotations(
    space: Space, page: list[int], forgets: Forgets
) -> dict[int, list[wire.Annotation]]:
    """What an LLM wrote, by the last turn that it needs. Later, an import would ask anew."""
    numbers = await sources.shown(space, page)
    await space.fetch(space.annotations.load(numbers))
    records = [each for each in space.annotations.found(numbers) if each.last_entered in page]
    await space.fetch(space.turns.load(turn for record in records for turn in record.turns))
    written: dict[int, list[wire.Annotation]] = {}
    for record in records:
        if await forgets.leave_whole(space, record.turns):
            written.setdefault(record.last_entered, []).append(record.event)
    return written


async def _marks(store: Store, name: str, forgets: Forgets) -> deque[PlacedMark]:
    placed: list[PlacedMark] = []
    async for fields in _scan(store, "HSCAN", store.keys.space(name).corrections):
        numbers = sorted(map(int.from_bytes, fields))
        placed += await marks_on(await _open(store, name), numbers, forgets)
    return deque(sorted(placed, key=lambda each: each[0]))


async def _feedback(store: Store, name: str, forgets: Forgets) -> AsyncIterator[wire.Feedback]:
    async for fields in _scan(store, "HSCAN", store.keys.space(name).feedback):
        space, numbers = await _open(store, name), sorted(map(int.from_bytes, fields))
        await space.fetch(space.feedback.load(numbers))
        turns = await turns_of_notes(space, numbers)
        for number in numbers:
            is_left = any(not forgets.hide(space, turn) for turn in turns.get(number, ()))
            if is_left and number not in forgets.notes:
                for rating in space.feedback.get(number) or []:
                    yield wire.Feedback(
                        space=name,
                        id=rating.id,
                        note=note_id(number),
                        useful=rating.useful,
                        at=moment(rating.at),
                    )


async def _scan(store: Store, command: str, key: str) -> AsyncIterator[list[bytes]]:
    """Pages of a hash's fields or a sorted set's members."""
    async for pairs in store.redis.scan(command, key, "COUNT", _PAGE):
        yield pairs[::2]
