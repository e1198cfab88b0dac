"""Forgets that were published and are not carried out yet, and what they will leave of a turn."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy

from memd import wire
from memd.errors import MemdError
from memd.notes.pieces import cut, find_spans, pieces_of
from memd.store.addresses import is_generated, turn_of
from memd.store.draft import Draft
from memd.store.ids import parse_note_id
from memd.store.records import work
from memd.store.records.turns import Body, TurnRecord
from memd.store.space import Space, Store

# An event may be a megabyte.
_PAGE = 32


class Forgets:
    """One space's. They apply to every turn that is stored, since events are applied in order."""

    def __init__(self, events: Sequence[wire.Forget]) -> None:
        self._all = any(event.all for event in events)
        self._turns = {event.turn for event in events}
        self._sessions = {event.session for event in events}
        self._keys = {event.key for event in events if event.key}
        numbers = (parse_note_id(id) for event in events for id in event.note_ids)
        self.notes = {number for number in numbers if number is not None}

    def hide(self, space: Space, turn: TurnRecord) -> bool:
        """Whether all of a turn is going, by one of these or by what the space is erasing."""
        is_named = turn.id in self._turns or turn.session in self._sessions
        is_named |= (turn.key or turn.amends) in self._keys
        return self._all or is_named or space.hides(turn)

    async def text_left(self, space: Space, turn: TurnRecord) -> str | None:
        """A turn's text without the notes that are going. Its body must be loaded."""
        body: Body | None = space.bodies.get(turn.address)
        if body is None or self.hide(space, turn):
            return None
        if self.notes and turn.notes:
            turn, body = deepcopy(turn), deepcopy(body)
            await find_spans(turn, body)
            pieces = pieces_of(space.name, turn, body)
            if going := [piece.address for piece in pieces if piece.note in self.notes]:
                cut(turn, body, going)
                return body.text if body.text.strip() else None
        return body.text

    async def leave_whole(self, space: Space, addresses: Sequence[int]) -> bool:
        """Whether these loaded turns lose nothing, not even a note that an LLM wrote of them."""
        turns = space.turns.found(addresses)
        if len(turns) < len(set(addresses)) or any(self.hide(space, turn) for turn in turns):
            return False
        if not self.notes:
            return True
        await space.fetch(space.bodies.load(addresses), space.notes.load(self.notes))
        latest = (note.latest for note in space.notes.found(self.notes))
        if any(is_generated(address) and turn_of(address) in addresses for address in latest):
            return False
        for turn in turns:
            body = space.bodies.get(turn.address)
            if not body or await self.text_left(space, turn) != body.text:
                return False
        return True


class WaitingForgets:
    """Finds them. An event moves from the stream to an inbox, so they are read in that order."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read_to = b"0-0"
        self._in_stream: dict[str, dict[str, wire.Forget]] = defaultdict(dict)

    async def of(self, name: str) -> Forgets:
        await self._read_stream()
        events = [*await self._still_in_stream(name), *await self._in_inbox(name)]
        # One whose id has a receipt is done, or is a repeat that will erase nothing.
        draft = await Draft.open(self._store, name)
        await draft.fetch(draft.receipts.load(event.id for event in events if event.id))
        return Forgets([e for e in events if not (e.id and draft.receipts.get(e.id))])

    async def _read_stream(self) -> None:
        redis, stream = self._store.redis, self._store.keys.events
        # Only up to the present last entry, or a busy publisher would keep this reading for ever.
        for last, _ in await redis.call("XREVRANGE", stream, "+", "-", "COUNT", 1):
            while page := await redis.call(
                "XRANGE", stream, b"(" + self._read_to, last, "COUNT", _PAGE
            ):
                for entry, fields in page:
                    self._read_to = entry
                    if wire.salvage(fields, "type") == "forget":
                        with suppress(MemdError):  # The worker will refuse it too.
                            event = wire.parse_event(wire.from_entry(fields))
                            if isinstance(event, wire.Forget):
                                self._in_stream[event.space][entry.decode()] = event

    async def _still_in_stream(self, name: str) -> list[wire.Forget]:
        """One that has left may be done, and must not hide what was published after it."""
        seen, stream = self._in_stream.pop(name, {}), self._store.keys.events
        commands = [("XRANGE", stream, entry, entry) for entry in seen]
        found = await self._store.redis.batch(commands) if commands else []
        return [event for event, is_there in zip(seen.values(), found, strict=True) if is_there]

    async def _in_inbox(self, name: str) -> list[wire.Forget]:
        """Read from the tail. Workers take from the head, which would shift items past a reader."""
        inbox, end = self._store.keys.space(name).inbox, -1
        found: dict[str, wire.Forget] = {}
        while True:
            page = await self._store.redis.call("LRANGE", inbox, end - _PAGE + 1, end)
            for arrival in map(work.decode_arrival, page):
                if isinstance(arrival.event, wire.Forget):
                    found[arrival.entry] = arrival.event
            if len(page) < _PAGE:
                return list(found.values())
            end -= _PAGE
