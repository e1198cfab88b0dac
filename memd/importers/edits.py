"""Making a message's earlier wording outdated, once a later export has it edited.

Each wording is a turn of its own, with the message's time. Their ids end alike, and `meta.edited`
says when each was written. They are compared after the import, so exports may come in any order.
That takes marks: `replaces` can name only turns that were stored earlier.
"""

from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from memd import wire
from memd.client.memory import Memory
from memd.store.imported import message_in


@dataclass
class Edits:
    """Those that one file tells of."""

    _chats: set[tuple[str, str]] = field(default_factory=set)
    """Spaces and sessions."""
    _edited: dict[str, str] = field(default_factory=dict)
    """Times by turn id. A wording that has come back is newer than its stored turn says."""

    def notice(self, turn: wire.Turn) -> None:
        if turn.id and message_in(turn.id):
            self._chats.add((turn.space, turn.session))
            if isinstance(edited := turn.meta.get("edited"), str):
                self._edited[turn.id] = edited

    async def apply(self, memory: Memory) -> None:
        for space, session in sorted(self._chats):
            async for wordings in _messages(memory, space, session):
                times = {turn.id: self._written(turn) for turn in wordings}
                async for mark in _marks(memory, space, times):
                    wire.unless_error(await memory.call(mark))

    def _written(self, turn: wire.StoredTurn) -> str:
        """In a form that sorts. Empty for a first wording."""
        return max(str(turn.meta.get("edited", "")), self._edited.get(turn.id, ""))


async def _marks(memory: Memory, space: str, times: dict[str, str]) -> AsyncIterator[wire.Mark]:
    """For one message. `times` says when each of its turns was written."""
    latest = max(times.values())
    if not (older := {id for id, time in times.items() if time < latest}):
        return
    edits = {wire.parse_time(time, "edited") for time in times.values() if time}
    for id in [note.id async for note in memory.list_all(space=space, filter={"ids": [*times]})]:
        reply = await memory.note(id, space=space)
        # Its words still hold if the newest wording has them, or any other message.
        is_old = older.issuperset(reply.note.turns)
        was_old = any(entry.outdated and entry.at in edits for entry in reply.history)
        if is_old or was_old:
            # With an id, a mark is made once, and so does not undo what somebody has said since.
            fields = {"id": f"edit-{latest}-{is_old}", "at": latest, "outdated": is_old}
            yield wire.build(wire.Mark, fields | {"space": space, "note": id})


async def _messages(
    memory: Memory, space: str, session: str
) -> AsyncIterator[list[wire.StoredTurn]]:
    """The turns of each message. They are listed together, having one time."""
    at = None
    messages: dict[str, list[wire.StoredTurn]] = defaultdict(list)
    async for turn in memory.list_all(space=space, of="turns", filter={"session": session}):
        while messages and turn.at != at:
            yield messages.popitem()[1]
        at = turn.at
        if message := message_in(turn.id):
            messages[message].append(turn)
    for wordings in messages.values():
        yield wordings
