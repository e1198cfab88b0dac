"""Replacing a note, and finding the notes that a new one may replace."""

from contextlib import suppress
from typing import Any

from memd import wire
from memd.client.calls import Client, Published
from memd.errors import Invalid, no_such_note
from memd.wire.messages import CORRECTION, MAX_K, MAX_QUERY_BYTES

# The fields that a correction takes over. The inspector gets these lists too.
KEPT_OF_NOTE = ("session", "speaker", "role", "agent", "source")
KEPT_OF_TURN = ("tags", "meta", "ttl")

_RIVALS = 5
_RIVAL_SCORE = 0.3


async def correct_note(
    memory: Client, space: str, id: str, text: str, kind: wire.Kind | None = None
) -> wire.Stored:
    """Publish `text` in a note's place: from the same speaker, and found by the same filters."""
    reply = await memory.note(id, space=space)
    old, marked = reply.note, [each.kind for each in reply.history if not each.generated]
    page = await memory.list(space=space, of="turns", filter={"ids": old.turns[0]})
    turn = next((each for each in page.items if isinstance(each, wire.StoredTurn)), None)
    if turn is None:
        raise no_such_note(space)
    kind = next(filter(None, [kind, *reversed(marked), turn.kind]), None)
    same = {name: getattr(old, name) for name in KEPT_OF_NOTE}
    same |= {name: getattr(turn, name) for name in KEPT_OF_TURN}
    # A document that memd 0.1.0 imported has no `source`.
    is_imported = old.key == old.session and "folder" in turn.meta
    if source := old.source or (is_imported and old.key):
        same |= {"source": source, "meta": turn.meta | {CORRECTION: True}}
    # Under a key, the text would take the place of the key's whole turn.
    is_whole_key = old.key is not None and await _is_whole_turn(memory, old)
    same |= {"key": old.key if is_whole_key else None, "pin": old.pinned, "notes": True}
    published = await publish_as_current(
        memory, text, space=space, kind=kind, replaces=[id], **same
    )
    notes = published.notes or []
    return wire.Stored(
        id=published.id, notes=notes, missing=published.missing or [], masked=published.masked
    )


async def publish_as_current(memory: Client, text: str, *, space: str, **fields: Any) -> Published:
    """Publish words that hold from now on, even if they were retired before."""
    published = await memory.publish(text, space=space, wait=True, **fields)
    await _revive(memory, space, published.notes or [])
    return published


async def _revive(memory: Client, space: str, ids: list[str]) -> None:
    """Only a user undoes a mark by saying its note again. Saving it on purpose should too."""
    if not ids:
        return
    page = await memory.list(space=space, filter={"ids": ids[:MAX_K]}, k=MAX_K)
    for note in page.items:
        if isinstance(note, wire.Note) and note.outdated and not note.superseded_by:
            # Refused if somebody has published the key's next version meanwhile.
            with suppress(Invalid):
                await memory.mark(note.id, space=space, outdated=False)


async def rivals_of(memory: Client, space: str, text: str, own: list[str]) -> list[wire.Note]:
    """The current notes that are most like a new text. Only a reader can tell if they clash."""
    query, k = text[: MAX_QUERY_BYTES // 4], min(len(own) + 2 * _RIVALS, MAX_K)
    reply = await memory.recall(query, space=space, k=k, budget=0, min_score=_RIVAL_SCORE)
    current = [n for n in reply.notes if not (n.id in own or n.outdated or n.generated)]
    return current[:_RIVALS]


async def _is_whole_turn(memory: Client, note: wire.Note) -> bool:
    page = await memory.list(space=note.space, filter={"ids": note.turns[0]}, k=MAX_K)
    return sum(isinstance(n, wire.Note) and not n.generated for n in page.items) == 1
