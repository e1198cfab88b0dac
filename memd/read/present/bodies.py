"""Loading the whole texts of turns, without the notes that a running forget has yet to cut out."""

from collections.abc import Sequence

from memd.notes.pieces import cut, pieces_of, try_to_split
from memd.store.ids import note_id
from memd.store.records.turns import TurnRecord
from memd.store.space import Space


async def load_bodies(space: Space, turns: Sequence[TurnRecord]) -> None:
    """The cuts are made in this request's copies. A turn that they empty has no body."""
    await space.fetch(space.bodies.load(turn.address for turn in turns))
    if not (going := space.notes_going):
        return
    for turn in turns:
        body = space.bodies.get(turn.address)
        if body is None or not turn.notes or not await try_to_split(turn, body):
            continue
        pieces = pieces_of(space.name, turn, body)
        if addresses := [piece.address for piece in pieces if note_id(piece.note) in going]:
            cut(turn, body, addresses)
            if not body.text.strip():
                del space.bodies[turn.address]
