"""Keeping a refused event for `memd dead`, where a forget finds it, and not for ever.

Its fields cannot be trusted: `sesion s1` probably names a session. So it is filed under every
session, key, id and note that it may have meant, and under `dead.ANY` where that cannot be told.
"""

from collections import defaultdict
from contextlib import suppress
from difflib import get_close_matches
from itertools import product

import msgspec

from memd import wire
from memd.errors import Invalid
from memd.notes.pieces import STEP_CHARACTERS
from memd.notes.split import split
from memd.store import dead
from memd.store.draft import Draft
from memd.store.ids import note_id, note_number, voice
from memd.store.records import work
from memd.store.records.rows import ROLES
from memd.store.space import Store
from memd.store.times import SECOND, micros
from memd.streams import outgoing
from memd.wire.messages import MAX_NAME_LENGTH

LONGEST_KEPT = 7 * 24 * 3600
_MOST_GUESSES = 1000
_KNOWN = {"type", *wire.Turn.__struct_fields__}


class _Fields:
    """The values of an entry that failed to parse, by name."""

    def __init__(self, fields: list[bytes]) -> None:
        self.named: dict[str, list[str]] = defaultdict(list)
        for name, value in zip(fields[::2], fields[1::2], strict=True):
            self.named[name.decode(errors="replace")].append(value.decode(errors="replace"))
        verdicts = {name for name in self.named if name.startswith("!")}
        self.strays = sorted(self.named.keys() - _KNOWN - verdicts)
        # A gateway keeps JSON that it could not parse as the `text`, with any fields still inside.
        self.is_unparsed = bool(verdicts) and any(
            text.lstrip().startswith("{") for text in self.named["text"]
        )

    def values(self, field: str) -> set[str]:
        """The field's own values or, where it has none, those of the fields that are not known."""
        own = self.named[field]
        return set(own or (value for name in self.strays for value in self.named[name]))

    def names(self, field: str) -> set[str]:
        return {value for value in self.values(field) if 0 < len(value) <= MAX_NAME_LENGTH}

    def misspelt(self, field: str) -> list[str]:
        """The values of the unknown field whose name is nearly this one, if there is one."""
        by_lower = {name[:64].lower(): name for name in self.strays}
        nearest = get_close_matches(field, by_lower, n=1, cutoff=0.75)
        return self.named[by_lower[nearest[0]]] if nearest else []


def space_of(fields: list[bytes]) -> str | None:
    """The space that a refused event names, even twice or under a misspelt `space`."""
    read = _Fields(fields)
    named = set(read.named["space"] or read.misspelt("space"))
    name = named.pop() if len(named) == 1 else ""
    return name if 0 < len(name) <= MAX_NAME_LENGTH and "\ufffd" not in name else None


def is_record(fields: list[bytes]) -> bool:
    return wire.salvage(fields, "type") == "record" or b"messages" in fields[::2]


def without_messages(fields: list[bytes]) -> list[bytes]:
    """A refused `record` keeps only its names: a history may hold words that were forgotten."""
    if not is_record(fields):
        return fields
    names = (b"type", b"space", b"id", b"reply_to", b"session", b"agent")
    pairs = zip(fields[::2], fields[1::2], strict=True)
    kept = [part for pair in pairs if pair[0] in names for part in pair]
    return [*kept, b"messages", b""]


def bury(draft: Draft, arrival: work.Arrival, event: work.Rejected, retention: float) -> None:
    """Keep the event in its space, and answer it."""
    read = _Fields(event.fields)
    guesses = [
        (field, value)
        for field in ("id", "session", "key")
        for value in ([dead.ANY] if read.is_unparsed else sorted(read.names(field)))
        if value != wire.salvage(event.fields, field)
    ]
    expires = _deadline(read, arrival.published, retention)
    notes = _notes(draft.name, read)
    dead.bury(draft, arrival.entry, event.fields, event.code, event.reason, expires, notes, guesses)
    id = wire.salvage(event.fields, "id") or arrival.entry
    draft.reply(event.reply_to, wire.Error(id=id, code=event.code, message=event.reason))


async def bury_spaceless(
    store: Store, entry: str, published: int, event: work.Rejected, retention: float
) -> None:
    """Keep an event that names no space in a shared key, and answer it."""
    keys, id = store.keys, wire.salvage(event.fields, "id") or entry
    expires = _deadline(_Fields(event.fields), published, retention)
    kept = msgspec.msgpack.encode(event.fields)
    notice = {"entry": entry, "id": id, "code": event.code, "reason": event.reason}
    await store.redis.batch(
        [
            outgoing.even_when_full("ZADD", keys.spaceless_deadlines, expires // 1000, entry),
            outgoing.even_when_full("HSET", keys.spaceless_events, entry, kept),
            outgoing.burial(keys, notice),
        ],
        replicated=True,
    )
    if event.reply_to:
        error = msgspec.json.encode(wire.Error(id=id, code=event.code, message=event.reason))
        await outgoing.send_replies(store.redis, keys, [(event.reply_to, id, error)])


def _deadline(read: _Fields, published: int, retention: float) -> int:
    """An event that was refused must still not outlive its `ttl` or its `expires`."""
    own = []
    for value in read.named["ttl"]:
        with suppress(ValueError):
            own.append(float(value))
    seconds = min((ttl for ttl in own if ttl > 0), default=retention or LONGEST_KEPT)
    deadlines = [published + int(min(seconds, LONGEST_KEPT) * SECOND)]
    for value in read.named["expires"]:
        with suppress(Invalid):
            deadlines.append(max(micros(wire.parse_time(value, "expires")), published))
    return min(deadlines)


def _notes(space: str, read: _Fields) -> list[str]:
    """The ids of the notes that the event might have made."""
    texts = read.values("text")
    if read.is_unparsed or sum(map(len, texts)) > STEP_CHARACTERS:
        return [dead.ANY]
    pieces = {text[low:high] for text in texts for low, high in split(text)}
    roles = read.named["role"]
    if not set(roles) <= set(ROLES) or (read.strays and not roles):
        roles = list(ROLES)
    voices: set[str | None] = {*read.names("speaker")}
    keys: set[str | None] = {*read.names("key")}
    # A field that is missing or unsound may also have been meant to be left out.
    if voices != set(read.named["speaker"]) or not voices:
        voices |= {voice(None, role) for role in roles or ["user"]}
    if keys != set(read.named["key"]) or not keys:
        keys |= {None, *read.named["source"]}
    if len(voices) * len(keys) * len(pieces) > _MOST_GUESSES:
        return [dead.ANY]
    return sorted({note_id(note_number(space, *each)) for each in product(voices, keys, pieces)})
