"""Dead letters. The event stays in its space, where a forget finds it. Only a notice is shared."""

from collections.abc import Iterable, Sequence

from memd import wire
from memd.store.draft import Draft
from memd.store.indexes import relations
from memd.store.records.turns import DeadLetter

EXPIRY_MARK = b"dead "
ANY = ""
"""In place of a name that cannot be read: every forget by that field takes the letter."""

_MOST_AT_ONCE = 256


def bury(
    draft: Draft,
    entry: str,
    fields: list[bytes],
    code: str,
    reason: str,
    expires: int | None,
    notes: Sequence[str] = (),
    guesses: Sequence[tuple[str, str]] = (),
) -> None:
    id, session, key = (wire.salvage(fields, name) for name in ("id", "session", "key"))
    letter = DeadLetter(
        entry, code, reason, id or entry, session or "default", key, list(notes), list(guesses)
    )
    draft.dead[entry], draft.dead_events[entry] = letter, fields
    draft.state.size.dead += 1
    for member in _relations(letter):
        draft.relate(member)
    if expires is not None:
        draft.write(("ZADD", draft.keys.expiry, expires, EXPIRY_MARK + entry.encode()))
    draft.outgoing.buried.append(
        {"space": draft.name, "entry": entry, "id": id or entry, "code": code, "reason": reason}
    )


async def drop(draft: Draft, entries: Sequence[str]) -> None:
    for letter in await draft.find(draft.dead, dict.fromkeys(entries)):
        del draft.dead[letter.entry], draft.dead_events[letter.entry]
        draft.state.size.dead -= 1
        for member in _relations(letter):
            draft.unrelate(member)
        draft.write(("ZREM", draft.keys.expiry, EXPIRY_MARK + letter.entry.encode()))
        draft.outgoing.unburied.append(letter.entry)
        draft.outgoing.scrub = True


async def drop_under(draft: Draft, field: str, values: Iterable[str]) -> bool:
    """Drop dead letters by their `id`, `session`, `key` or `note`. True if none are left."""
    found = await _entries_under(draft, field, values)
    await drop(draft, [entry.decode() for entries in found for entry in entries])
    return all(len(entries) < _MOST_AT_ONCE for entries in found)


async def take_under(draft: Draft, field: str, values: Iterable[str]) -> list[DeadLetter]:
    """Drop some of the letters under these names, and return them."""
    found = await _entries_under(draft, field, values)
    entries = list({entry.decode(): None for each in found for entry in each})[:_MOST_AT_ONCE]
    letters = await draft.find(draft.dead, entries)
    await drop(draft, entries)
    return letters


async def _entries_under(draft: Draft, field: str, values: Iterable[str]) -> list[list[bytes]]:
    if not draft.state.size.dead:
        return []
    prefixes = [relations.dead_under(field, value) for value in values]
    return await draft.get(relations.read_tails(draft.keys.relations, prefixes, _MOST_AT_ONCE))


def is_taken_by(letter: DeadLetter, forget: wire.Forget) -> bool:
    single = {"id": forget.turn, "session": forget.session, "key": forget.key}
    named = {field: [value] if value else [] for field, value in single.items()}
    named["note"] = forget.note_ids
    return forget.all or any(
        named[field] and value in (*named[field], ANY) for field, value in _names(letter)
    )


def _names(letter: DeadLetter) -> list[tuple[str, str]]:
    own = [("id", letter.id), ("session", letter.session), ("key", letter.key)]
    named = [(field, value) for field, value in own if value is not None]
    return [*named, *letter.guesses, *(("note", note) for note in letter.notes)]


def _relations(letter: DeadLetter) -> list[bytes]:
    return [relations.dead_under(*name) + letter.entry.encode() for name in _names(letter)]
