"""Filing notes in traces."""

from collections.abc import Sequence
from typing import NamedTuple

from memd.store.draft import Draft
from memd.store.records import NoteRecord
from memd.store.rows import Neighbour, Row


class Move(NamedTuple):
    """A note that enters the hierarchy (no `before`), leaves it (no `after`), or is repeated."""

    note: NoteRecord
    before: Row | None
    after: Row | None
    neighbours: list[Neighbour]


async def place(draft: Draft, moves: Sequence[Move]) -> None:
    """Set each note's `trace`."""
    for move in moves:
        move.note.trace = 0
