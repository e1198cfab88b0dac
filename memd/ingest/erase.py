"""Erasing turns and all that was derived from them, a bounded amount at a time."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from memd.ingest import turns
from memd.ingest.settle import settle
from memd.ingest.shelve import shelve
from memd.notes import turn_of
from memd.store import postings, relations, work
from memd.store.draft import Draft
from memd.store.records import NoteRecord, TurnRecord
from memd.store.rows import Row

STEP_OCCURRENCES = 32


async def erase(draft: Draft, entry: str, victims: Sequence[TurnRecord]) -> int:
    """Erase as many of the turns as one step allows, first ones first. Returns how many."""
    bare = await strip(draft, victims)
    await remove_turns(draft, entry, bare)
    return len(bare)


async def strip(draft: Draft, victims: Sequence[TurnRecord]) -> list[TurnRecord]:
    """Remove one step's worth of occurrences. Returns the turns that have none left."""
    addresses: list[int] = []
    bare = []
    room = STEP_OCCURRENCES
    for turn in victims:
        count = min(turn.pieces, ceil(room / turn.weight))
        turn.pieces -= count
        addresses += range(turn.address + turn.pieces, turn.address + turn.pieces + count)
        room -= max(count * turn.weight, 1) + len(turn.tags) // 16 + len(turn.meta) // 128
        if not turn.pieces:
            bare.append(turn)
        if room <= 0:
            break
    await remove_occurrences(draft, addresses)
    return bare


async def remove_turns(draft: Draft, entry: str, bare: Sequence[TurnRecord]) -> None:
    room = STEP_OCCURRENCES
    for heir in await turns.remove(draft, bare):
        # Done at once where it is small, so that it is current by the time `forgotten` is sent.
        count = min(heir.pieces, room // heir.weight)
        await shelve(draft, heir, 0, count)
        room -= count * heir.weight
        if count < heir.pieces:
            draft.enqueue(work.Shelve(entry, heir.address, count))


async def remove_occurrences(draft: Draft, addresses: Sequence[int]) -> None:
    """Remove occurrences of loaded turns, and the notes that are left with none."""
    await draft.fetch(draft.rows.load(addresses), draft.occurrences.load(addresses))
    rows = {row.address: row for row in draft.rows.found(addresses)}
    lost = Counter(row.note for row in rows.values())
    await draft.fetch(draft.notes.load(lost))

    for row in rows.values():
        postings.edit_terms(draft.terms, row, draft.occurrences[row.address].terms, add=False)
        del draft.rows[row.address], draft.occurrences[row.address]
        draft.unrelate(relations.repeats_of(row.note) + relations.Place(*row.order).packed())
        draft.state.occurrences -= 1
        draft.state.length -= row.length
        note = draft.notes[row.note]
        note.count -= 1
        turn = draft.turns[turn_of(row.address)]
        draft.announce("evolved" if note.count else "forgotten", row.note, turn)

    notes = draft.notes.found(lost)
    await _find_latest(draft, [n for n in notes if n.count and n.latest in rows], rows)
    unlinked = await _unlink(draft, [note for note in notes if not note.count])
    await settle(draft, [*lost, *unlinked], removed=rows)


async def _find_latest(draft: Draft, notes: list[NoteRecord], removed: dict[int, Row]) -> None:
    prefixes = [relations.repeats_of(note.number) for note in notes]
    found = await draft.get(relations.read_places(draft.keys.relations, prefixes, len(removed) + 1))
    for note, places in zip(notes, found, strict=True):
        note.latest = next(place.address for place in places if place.address not in removed)


async def _unlink(draft: Draft, notes: list[NoteRecord]) -> list[int]:
    """Take the notes' links, and what came through them, from their neighbours.

    Returns the neighbours that one of them may have superseded.
    """
    gone = {note.number for note in notes}
    edges = [edge for note in notes for edge in note.edges]
    await draft.fetch(draft.notes.load(edge.note for edge in edges))
    for neighbour in draft.notes.found(edge.note for edge in edges):
        neighbour.edges = [edge for edge in neighbour.edges if edge.note not in gone]
    return [edge.note for edge in edges if edge.joins_versions]
