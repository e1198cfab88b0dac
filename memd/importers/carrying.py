"""Keeping a document's corrections and marks with it when its notes are made anew.

A note's id depends on its document's key, and a prune erases the note. Only a new turn can replace
the new notes, so each correction is published again and then forgotten. Every step can be repeated.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import json

from memd import wire
from memd.client.memory import Memory
from memd.errors import Invalid
from memd.importers.fingerprints import exchange, hashed
from memd.importers.folders import is_imported_id, wording_of
from memd.store.ids import note_number
from memd.store.times import micros, moment
from memd.wire.messages import CORRECTION, MAX_NAMES

_KEPT = ("text", "speaker", "role", "agent", "tags", "pin", "ttl", "kind")
_MOST_REPLACED = 64


class _Pruned(NamedTuple):
    """What is kept for a correction when its document is pruned."""

    wording: int
    replaced: list[int]


class _Document:
    """What is stored under one key."""

    def __init__(self, memory: Memory, space: str, key: str) -> None:
        self.memory, self.space, self.key = memory, space, key

    async def turns(self) -> tuple[wire.StoredTurn | None, list[wire.StoredTurn]]:
        """Its file's current version, and the corrections that still count, oldest first."""
        version, corrections = None, []
        filter = {"session": self.key}
        async for turn in self.memory.list_all(space=self.space, of="turns", filter=filter):
            if turn.key == self.key and is_imported_id(turn.id):
                version = version or turn
            # One that is a version itself has ended with the file's next.
            elif turn.meta.get(CORRECTION) is True and not (turn.key and version):
                corrections.append(turn)
        return version, corrections[::-1]

    async def notes(self) -> list[wire.Note]:
        return await self._notes(session=self.key)

    async def notes_of(self, turn: str) -> list[wire.Note]:
        return await self._notes(ids=turn)

    async def replaced_by(self, turn: str) -> list[wire.Note]:
        """Some may be under the document's former keys."""
        own = {note.id: note.links for note in await self.notes_of(turn)}
        ids = [link.note for links in own.values() for link in links if link.kind == "updates"]
        linked = await self._notes(ids=ids[:MAX_NAMES]) if ids else []
        return [note for note in linked if note.superseded_by in own]

    async def _notes(self, **filter: str | list[str]) -> list[wire.Note]:
        listed = self.memory.list_all(space=self.space, filter=filter)
        return [note async for note in listed if not note.generated]


async def before_prune(memory: Memory, space: str, key: str) -> None:
    """Keep hashes of a document's text, and of the words that each correction has replaced."""
    document = _Document(memory, space, key)
    version, corrections = await document.turns()
    if version is None:
        return
    wording, values = wording_of(version.text), {}
    for each in corrections:
        replaced = [_words_digest(note) for note in await document.replaced_by(each.id)]
        kept = _Pruned(wording, replaced[:_MOST_REPLACED])
        values[_fingerprint(each)] = json.encode(kept).decode()
    await exchange(memory, space, values)


async def pruned_wording(memory: Memory, space: str, key: str) -> int | None:
    """None unless the document had a correction when it was pruned."""
    _, corrections = await _Document(memory, space, key).turns()
    kept = await _kept_at_prune(memory, space, corrections)
    return next((each.wording for each in reversed(kept.values())), None)


async def reattach(memory: Memory, space: str, key: str) -> None:
    """For a file that may be back after a prune."""
    document = _Document(memory, space, key)
    version, corrections = await document.turns()
    kept = await _kept_at_prune(memory, space, corrections)
    if not (version and kept):
        return
    notes = {note.id: _words_digest(note) for note in await document.notes()}
    for each in (each for each in corrections if each.id in kept):
        if replaces := [id for id, words in notes.items() if words in kept[each.id].replaced]:
            await _publish_again(document, each, version, replaces)
            await _forget(document, each)


async def carry(memory: Memory, space: str, old_key: str, new_key: str) -> None:
    """For a file that was renamed. Until a prune, its old notes stay replaced too."""
    old, new = _Document(memory, space, old_key), _Document(memory, space, new_key)
    (_, corrections), (version, _) = await old.turns(), await new.turns()
    if version is None:
        return
    originals = {_words_digest(note): note for note in await old.notes()}
    kept = await _kept_at_prune(memory, space, corrections)
    twins = await new.notes_of(version.id)
    await _copy_marks(new, originals, twins)
    # Read first, since publishing one correction changes what the next seems to replace.
    for each, replaced in [(each, await old.replaced_by(each.id)) for each in corrections]:
        words = {
            *map(_words_digest, replaced),
            *(kept[each.id].replaced if each.id in kept else ()),
        }
        replaced += [twin for twin in twins if _words_digest(twin) in words]
        id = await _publish_again(new, each, version, [note.id for note in replaced])
        own = await new.notes_of(id)
        await _copy_marks(new, originals, own)
        twins += own
    for each in corrections:
        await _forget(old, each)


async def _copy_marks(
    document: _Document, originals: dict[int, wire.Note], twins: list[wire.Note]
) -> None:
    memory, space = document.memory, document.space
    for twin in twins:
        if (note := originals.get(_words_digest(twin))) is None:
            continue
        for entry in (await memory.note(note.id, space=space)).history:
            said: dict[str, Any] = {"pin": entry.pin, "outdated": entry.outdated}
            if entry.change == "superseded" and await _is_replaced_in_talk(memory, note):
                said["outdated"] = True
            elif entry.change != "marked" or entry.generated:
                continue
            id = hashed(ascii((micros(entry.at), said, entry.kind)))
            # A note cannot be made current where a correction has taken the whole file's place.
            with suppress(Invalid):
                await memory.mark(twin.id, space=space, id=id, at=entry.at, kind=entry.kind, **said)


async def _is_replaced_in_talk(memory: Memory, note: wire.Note) -> bool:
    """Whether by a turn of some conversation, which is not the import's to publish again."""
    if note.superseded_by is None:
        return False
    successor = (await memory.note(note.superseded_by, space=note.space)).note
    return successor.session != note.session and CORRECTION not in successor.meta


async def _publish_again(
    document: _Document, correction: wire.StoredTurn, version: wire.StoredTurn, replaces: list[str]
) -> str:
    id, key = hashed(ascii((correction.id, document.key))), document.key
    fields = {name: getattr(correction, name) for name in _KEPT}
    fields |= {"session": key, "source": key, "meta": correction.meta | version.meta}
    at = correction.at
    if correction.key:
        fields["key"], at = key, max(at, moment(micros(version.at) + 1))
    await document.memory.publish(
        space=document.space,
        id=id,
        at=at,
        notes=True,
        replaces=replaces[:MAX_NAMES],
        wait=True,
        **fields,
    )
    return id


async def _forget(document: _Document, correction: wire.StoredTurn) -> None:
    """To keep out one that is a version would keep out any file with its text."""
    event = wire.Forget(space=document.space, turn=correction.id, keep_out=not correction.key)
    wire.unless_error(await document.memory.call(event))


async def _kept_at_prune(
    memory: Memory, space: str, corrections: list[wire.StoredTurn]
) -> dict[str, _Pruned]:
    found = await exchange(memory, space, dict.fromkeys(map(_fingerprint, corrections)))
    values = {each.id: found.get(_fingerprint(each)) for each in corrections}
    return {id: json.decode(value, type=_Pruned) for id, value in values.items() if value}


def _fingerprint(correction: wire.StoredTurn) -> str:
    """It has the correction's words, so what is kept cannot be read once those are forgotten."""
    return f"pruned {correction.id} {correction.text}"


def _words_digest(note: wire.Note) -> int:
    return note_number("", None, None, note.text)
