"""Posting lists: where each term occurs, and which turns have each facet that a filter can name.

One sorted set holds all lists of a kind, as blocks of about 64 packed postings. A block's member
is `term digest, first serial, last serial, postings`, so the set is a B-tree: an edit rewrites
one small block, and the newest part of a long list is one range read. Terms are digests, so the
index holds no words.
"""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from memd.connection import Command
from memd.store.ids import digest, term_digest
from memd.store.reads import Read
from memd.store.records.rows import Row
from memd.store.records.turns import TurnRecord
from memd.store.times import DAY

BLOCK = 64
TERM = np.dtype(
    [("address", "<u8"), ("day", "<u2"), ("note", "<u2"), ("count", "u1"), ("length", "u1")]
)
FACET = np.dtype([("address", "<u8"), ("at", "<i8"), ("serial", "<u4")])

_TERM = struct.Struct("<QHHBB")
_FACET = struct.Struct("<QqI")
_COUNTED_TERM = struct.Struct("<QB")
_EDIT = struct.Struct(">?QI")
_BLOCK_HEAD = 16
# Older versions of a key have lists of their own, where they cannot crowd out what is current.
_PAST = digest("past")


class Postings(NamedTuple):
    entries: NDArray[np.void]
    total: int
    """The whole list's length. An estimate, when only the newest part was read."""


class Edits:
    """Changes to one kind of list, which `commit.lua` applies."""

    def __init__(self, key: str, width: int) -> None:
        self._key = key
        self._width = width
        self._edits: list[tuple[int, bytes]] = []

    def edit(self, add: bool, term: int, serial: int, posting: bytes) -> None:
        self._edits.append((term, _EDIT.pack(add, term, serial) + posting))

    def writes(self) -> Iterator[Command]:
        if self._edits:
            # The sort is stable, so a removal stays before the addition that follows it.
            packed = b"".join([edit for _, edit in sorted(self._edits, key=itemgetter(0))])
            yield "POSTINGS", self._key, self._width, packed


def count_terms(terms: Sequence[str]) -> bytes:
    counted = Counter(terms).items()
    return b"".join([_COUNTED_TERM.pack(term_digest(term), min(n, 255)) for term, n in counted])


def edit_terms(edits: Edits, row: Row, terms: bytes, *, add: bool) -> None:
    era, day = _PAST if row.outdated else 0, posting_day(row.at)
    note, length = row.note & 0xFFFF, min(row.length, 255)
    for term, count in _COUNTED_TERM.iter_unpack(terms):
        edits.edit(add, term ^ era, row.serial, _TERM.pack(row.address, day, note, count, length))


def edit_facets(edits: Edits, turn: TurnRecord, facets: Sequence[int], *, add: bool) -> None:
    posting = _FACET.pack(turn.address, turn.at, turn.serial)
    for term in facets:
        edits.edit(add, term, turn.serial, posting)


def posting_day(at: int) -> int:
    """Days since 1970, held within what a posting can store."""
    return min(max(at // DAY, 0), 0xFFFF)


def term_key(term: str, *, past: bool = False) -> int:
    return term_digest(term) ^ (_PAST if past else 0)


def facet(field: str, value: str) -> int:
    return digest(field, value)


def meta_facet(name: str, value: object) -> int:
    # In JSON 1 and 1.0 are one value, and an object's keys have no order.
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return digest("meta", name, msgspec.json.encode(value, order="sorted").decode())


def pin_facet(*, past: bool) -> int:
    return facet("pin", "past" if past else "current")


def facets_of(turn: TurnRecord) -> list[int]:
    fields = "session", "speaker", "role", "agent", "key", "source", "amends"
    named = {name: getattr(turn, name) for name in fields}
    meta = msgspec.json.decode(turn.meta) if turn.meta else {}
    return [
        *(facet(field, value) for field, value in named.items() if value is not None),
        *(facet("tags", tag) for tag in dict.fromkeys(turn.tags)),
        *(meta_facet(name, value) for name, value in meta.items()),
        *([pin_facet(past=turn.outdated)] if turn.pin else []),
    ]


def count_lists(key: str, terms: Sequence[int]) -> Read[int]:
    """About how many postings the terms' lists have together, counting each block as full."""
    starts = [b"[" + term.to_bytes(8) for term in terms]
    return Read(
        [("ZLEXCOUNT", key, low, low + b"\xff" * 5) for low in starts],
        lambda blocks: BLOCK * sum(blocks),
    )


def read_lists(
    key: str, dtype: np.dtype[np.void], terms: Sequence[int], limit: int | None
) -> Read[list[Postings]]:
    """Each term's list, or about its newest `limit` postings, in no particular order."""
    blocks = -1 if limit is None else limit // BLOCK + 1
    commands: list[Command] = []
    for term in terms:
        low = b"[" + term.to_bytes(8)
        high = low + b"\xff" * 5
        commands += [
            ("ZRANGE", key, high, low, "BYLEX", "REV", "LIMIT", 0, blocks),
            ("ZLEXCOUNT", key, low, high),
        ]

    def parse(replies: list[Any]) -> list[Postings]:
        lists = []
        for members, count in zip(replies[::2], replies[1::2], strict=True):
            entries = np.frombuffer(b"".join([block[_BLOCK_HEAD:] for block in members]), dtype)
            lists.append(Postings(entries, len(entries) + max(count - len(members), 0) * BLOCK))
        return lists

    return Read(commands, parse)
