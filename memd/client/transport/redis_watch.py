"""Following a space's `changes` stream, and fetching the new notes that matter."""

from collections import deque
from typing import Protocol

import msgspec
from msgspec.structs import replace
from redis.exceptions import NoPermissionError

from memd import wire
from memd.client.changes import PAGE, Changes
from memd.client.transport.base import Ask, NoteStream
from memd.connection import Connection
from memd.errors import NotFound
from memd.keys import Keys
from memd.wire.zones import local_zone


class _Link(Protocol):
    redis: Connection
    keys: Keys
    changes: Changes


class _Issued(msgspec.Struct):
    """The one field of a space's state that a watch needs."""

    last_change: int = 0


def parse_cursor(cursor: str) -> tuple[str, int | None]:
    """An entry of `changes` and, after a dot, how many changes the space had made by then."""
    entry, _, seq = cursor.partition(".")
    return entry, int(seq) if seq else None


class Watch(NoteStream):
    """An async iterator of new notes, which rides out outages.

    `cursor` is the position of the last note given. A watch started there misses nothing, or raises
    `NotFound` if the `changes` stream has dropped some of what followed.
    """

    def __init__(
        self, transport: _Link, ask: Ask, request: wire.Recall, cursor: str | None
    ) -> None:
        super().__init__(request, cursor)
        self._transport = transport
        self._call = ask
        self._has_read = False
        self._ready: deque[tuple[str, wire.Note]] = deque()

    async def _next_note(self) -> wire.Note:
        while not self._ready:
            await self._read_page(await self.position())
        self.cursor, note = self._ready.popleft()
        return note

    async def position(self) -> str:
        if self.cursor is None:
            seconds, micros = map(int, await self._transport.redis.call("TIME"))
            self.cursor = self._position_at_creation(seconds * 1000 + micros / 1000)
        if "." not in self.cursor and (made := await self._changes_until(self.cursor)) is not None:
            self.cursor = f"{self.cursor}.{made}"
        return self.cursor

    async def _changes_until(self, entry: str) -> int | None:
        """How many changes lie before the first that the stream holds after an entry, if known."""
        redis, keys = self._transport.redis, self._transport.keys.space(self._request.space)
        # The count is read first, so a change that comes between the two reads is in the second.
        made = await self._changes_made()
        if found := await redis.call("XREAD", "COUNT", 1, "STREAMS", keys.changes, entry):
            return wire.parse_change(found[0][1][0][1]).seq - 1
        return made

    async def _changes_made(self) -> int | None:
        """None for an agent whose ACL lets it read only the streams. Its next change tells it."""
        keys = self._transport.keys.space(self._request.space)
        try:
            state = await self._transport.redis.call("HGET", keys.state, "state")
        except NoPermissionError:
            return None
        return msgspec.json.decode(state or b"{}", type=_Issued).last_change

    async def _read_page(self, position: str) -> None:
        key = self._transport.keys.space(self._request.space).changes
        after, seen = parse_cursor(position)
        if not self._has_read:  # The stream may have expired whole, and then nothing comes.
            _require_no_gap(seen, await self._changes_until(after))
            self._has_read = True
        page = await self._transport.changes.after(key, after)
        _require_no_gap(seen, page[0][1].seq - 1)
        changes = [(f"{entry}.{change.seq}", change) for entry, change in page]
        # A state that returns is announced again, and its last place is the one that counts.
        created: dict[str, str] = {}
        for cursor, change in changes:
            if change.kind == "created" and self._is_named(change):
                created.pop(change.note, None)
                created[change.note] = cursor
        notes = await self._relevant(list(created)) if created else {}
        self._ready.extend((entry, notes[id]) for id, entry in created.items() if id in notes)
        if not self._ready:
            self.cursor = changes[-1][0]

    def _is_named(self, change: wire.Change) -> bool:
        """A filter's `ids` name notes or turns."""
        ids = self._request.filter.ids if self._request.filter else None
        named = [ids] if isinstance(ids, str) else ids
        return named is None or change.note in named or change.turn in named

    async def _relevant(self, ids: list[str]) -> dict[str, wire.Note]:
        request, wanted = self._request, self._request.filter or wire.Filter()
        wanted = replace(wanted, ids=ids)
        if request.query:
            # This machine's offset may change while a watch runs.
            zone = request.zone or local_zone()
            reply = await self._ask(replace(request, filter=wanted, k=PAGE, budget=0, zone=zone))
            assert isinstance(reply, wire.Recalled)
            return {note.id: note for note in reply.notes}
        listing = wire.GetList(space=request.space, filter=wanted, k=PAGE)
        notes: dict[str, wire.Note] = {}
        # A page ends early, or is empty, after many turns that only repeat a note.
        while len(notes) < len(ids):
            page = await self._ask(listing)
            assert isinstance(page, wire.ListReply)
            notes |= {n.id: n for n in page.items if isinstance(n, wire.Note) and n.id in ids}
            if page.next is None:
                break
            listing = replace(listing, cursor=page.next)
        return notes

    async def _ask(self, request: wire.Request) -> wire.Reply:
        return wire.unless_error(await self._transport.changes.ask(request, self._call))


def _require_no_gap(seen: int | None, made: int | None) -> None:
    if seen is not None and made is not None and made > seen:
        raise NotFound(
            f"{made - seen:,} changes after this `cursor` are no longer kept, so notes may be "
            "missed; `list` has them all, and a watch from cursor 0 gives those that are kept"
        )
