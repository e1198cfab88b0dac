"""The lists from which the profile is read. They are kept among the `relations`.

There are three: given, marked and likely rules and constraints; all else that is current; and what
is past, which only `as_of` reads. Each is kept once for everybody, and once for each speaker. An
entry is the place of a note's latest occurrence, the note's grade, and whether it is repeated.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memd.store.indexes import relations
from memd.store.reads import Read
from memd.store.records.rows import Row

FIRM, SOFT, PAST = b"uf", b"us", b"up"
ENTRY = np.dtype(
    [("at", ">u8"), ("serial", ">u4"), ("address", ">u8"), ("grade", "u1"), ("repeated", "?")]
)
Entries = NDArray[np.void]

LIKELY = 0.5
_STEPS = 62
_FIRM_BIT = 64
_LIKELY_FIRM = _FIRM_BIT + round(LIKELY * _STEPS)
_EVERYBODY = 0
_PREFIX = len(FIRM) + 4
GRADES = [firm + step for firm in (0, _FIRM_BIT) for step in range(_STEPS + 1)]


def grade(is_firm: bool, worth: float) -> int:
    """One byte: whether it is a rule or constraint, and the chance that it is worth knowing."""
    return _FIRM_BIT * is_firm + round(worth * _STEPS)


def is_firm(grade: int) -> bool:
    return grade >= _FIRM_BIT


def are_firm(grades: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return grades >= _FIRM_BIT


def worths(grades: NDArray[np.uint8]) -> NDArray[np.floating]:
    return (grades % _FIRM_BIT) / _STEPS


def entries(latest: Row, grade: int, *, is_past: bool, is_repeated: bool) -> list[bytes]:
    name = PAST if is_past else FIRM if grade >= _LIKELY_FIRM else SOFT
    tail = relations.Place(*latest.order).packed() + bytes([grade, is_repeated])
    return [name + owner.to_bytes(4) + tail for owner in sorted({_EVERYBODY, latest.speaker})]


def read(key: str, names: Sequence[bytes], speaker: int, limit: int) -> Read[list[Entries]]:
    """The latest entries of each list, latest first. `speaker` is a digest, or 0 for everybody."""
    tails = relations.read_tails(key, [name + speaker.to_bytes(4) for name in names], limit)
    return Read(tails.commands, lambda replies: list(map(_entries_in, replies)))


def _entries_in(members: list[bytes]) -> Entries:
    """Each member is the list's name and owner, and then an entry."""
    table = np.frombuffer(b"".join(members), np.uint8).reshape(-1, _PREFIX + ENTRY.itemsize)
    return table[:, _PREFIX:].copy().view(ENTRY)[:, 0]


def times(found: Entries) -> NDArray[np.int64]:
    return np.asarray(found["at"] ^ np.uint64(1 << 63), np.int64)
