"""Small ordered lists that share one sorted set, each under a prefix of a letter and a digest."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from memd.store.ids import digest
from memd.store.reads import Read, read_items
from memd.store.records.corrections import Corrections

_PLACE = struct.Struct(">QIQ")
_TIME_SHIFT = 1 << 63

STANDING_OUT = b"s"
LAST_TURNS = b"L"
"""The place of each session's last turn."""
PINNED = b"p"


class Place(NamedTuple):
    """An occurrence or a turn. Places sort as a session does: by time, then entry."""

    at: int
    serial: int
    address: int

    def packed(self) -> bytes:
        return _PLACE.pack(self.at + _TIME_SHIFT, self.serial, self.address)


def repeats_of(note: int) -> bytes:
    """The places of a note's occurrences, kept from its first repeat on."""
    return b"n" + note.to_bytes(8)


def versions_of(key_digest: int) -> bytes:
    """The places of a key's turns."""
    return b"k" + key_digest.to_bytes(8)


def turns_in(session: str) -> bytes:
    """The places of a session's turns."""
    return b"T" + digest(session).to_bytes(8)


def wordings_of(session: str, message_id: int) -> bytes:
    """The turns that were recorded in a session under one message id."""
    return b"M" + digest(session, str(message_id)).to_bytes(8)


def dead_under(field: str, value: str) -> bytes:
    """The entries of the dead letters that a forget of this id, session, key or note must erase."""
    return b"d" + digest(field, value).to_bytes(8)


def set_aside_with(note: int) -> bytes:
    """The set-aside turns that should have made a note."""
    return b"w" + note.to_bytes(8)


def shown_to(turn: int) -> bytes:
    """The annotations whose calls were shown a turn."""
    return b"a" + turn.to_bytes(8)


def standing(rank: int, note: int) -> bytes:
    """A note among those that were repeated or found useful."""
    return STANDING_OUT + rank.to_bytes(4) + note.to_bytes(8)


def replaced_by(turn: int) -> bytes:
    """The notes that a turn replaces."""
    return b"r" + turn.to_bytes(8)


def of_corrections(note: int, corrections: Corrections) -> set[bytes]:
    """A note under each turn that replaces it, and under the time of each mark that pins it."""
    pins = (PINNED + (m.at + _TIME_SHIFT).to_bytes(8) for m in corrections.marks if m.pin)
    turns = (replaced_by(each.turn) for each in corrections.replacements)
    return {prefix + note.to_bytes(8) for prefix in (*pins, *turns)}


def read_tails(key: str, prefixes: list[bytes], limit: int) -> Read[list[list[bytes]]]:
    """What follows each prefix in its last `limit` members, last first."""
    return Read(
        [_last(key, prefix, b"\xff" * 13, limit) for prefix in prefixes],
        lambda replies: [
            [member[len(prefix) :] for member in members]
            for prefix, members in zip(prefixes, replies, strict=True)
        ],
    )


def read_places(
    key: str, prefixes: list[bytes], limit: int, until: int | None = None
) -> Read[list[list[Place]]]:
    """The latest `limit` places under each prefix, up to a time, latest first."""
    bound = b"\xff" * 9 if until is None else (until + _TIME_SHIFT + 1).to_bytes(8)
    return Read(
        [_last(key, prefix, bound, limit) for prefix in prefixes],
        lambda replies: [[_place(member) for member in members] for members in replies],
    )


def read_first_places(key: str, prefixes: list[bytes]) -> Read[list[Place | None]]:
    """The earliest place under each prefix."""
    return Read(
        [("ZRANGE", key, b"[" + p, b"(" + p + b"\xff", "BYLEX", "LIMIT", 0, 1) for p in prefixes],
        lambda replies: [_place(members[0]) if members else None for members in replies],
    )


def read_last_turns(key: str, before: Place, limit: int) -> Read[list[Place]]:
    """The last turns of the sessions that end before a place, latest first."""
    return read_items(_last(key, LAST_TURNS, before.packed(), limit), _place)


def read_around(
    key: str, turns: Sequence[tuple[str, Place]], before: int, after: int = 0
) -> Read[list[list[Place]]]:
    """For each session and place in it, the turns just before and after, in order of time."""
    commands: list[tuple[Any, ...]] = []
    for session, place in turns:
        prefix = turns_in(session)
        commands.append(_last(key, prefix, place.packed(), before))
        if after:
            bounds = b"(" + prefix + place.packed(), b"(" + prefix + b"\xff"
            commands.append(("ZRANGE", key, *bounds, "BYLEX", "LIMIT", 0, after))
    step = 2 if after else 1
    return Read(
        commands,
        lambda replies: [
            sorted(_place(member) for members in replies[at : at + step] for member in members)
            for at in range(0, len(replies), step)
        ],
    )


def _last(key: str, prefix: bytes, bound: bytes, limit: int) -> tuple[Any, ...]:
    return "ZRANGE", key, b"(" + prefix + bound, b"[" + prefix, "BYLEX", "REV", "LIMIT", 0, limit


def _place(member: bytes) -> Place:
    shifted, serial, address = _PLACE.unpack(member[-_PLACE.size :])
    return Place(shifted - _TIME_SHIFT, serial, address)
