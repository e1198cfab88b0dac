"""The notes under each tag that memd gave them, in the `relations` set.

A commit works out these entries from the note records that it changes, so no step has to.
The tags that a turn was published with are facets instead; see `postings`.
"""

from collections.abc import Iterable, Iterator, Sequence

from memd.connection import Command
from memd.store.ids import digest
from memd.store.reads import Read, in_parts
from memd.store.records.notes import NoteRecord

_LAST = b"\xff" * 9


def entries(note: NoteRecord | None) -> set[bytes]:
    return {_under(tag) + note.number.to_bytes(8) for tag in note.given_tags} if note else set()


def writes(
    key: str, edits: Iterable[tuple[NoteRecord | None, NoteRecord | None]]
) -> Iterator[Command]:
    """Each edit is a note as it was read, and as it is now."""
    added: list[int | bytes] = []
    removed: list[bytes] = []
    for before, after in edits:
        if before and after and before.given_tags == after.given_tags:
            continue
        old, new = entries(before), entries(after)
        added += (part for member in new - old for part in (0, member))
        removed += old - new
    yield from in_parts("ZADD", key, added)
    yield from in_parts("ZREM", key, removed)


def count_notes(key: str, tags: Sequence[str]) -> Read[list[int]]:
    return Read([("ZLEXCOUNT", key, *_bounds(tag)) for tag in tags], list)


def read_notes(key: str, tags: Iterable[str], limit: int) -> Read[list[int]]:
    return Read(
        [("ZRANGE", key, *_bounds(tag), "BYLEX", "LIMIT", 0, limit) for tag in tags],
        lambda replies: [int.from_bytes(member[-8:]) for each in replies for member in each],
    )


def _under(tag: str) -> bytes:
    return b"g" + digest("tags", tag).to_bytes(8)


def _bounds(tag: str) -> tuple[bytes, bytes]:
    return b"[" + _under(tag), b"(" + _under(tag) + _LAST
