"""Removing occurrences, and the notes and links that are left with none."""

from collections import Counter
from collections.abc import Sequence

from memd.facts.profile import count_grade
from memd.notes.refresh import refresh_notes
from memd.store.addresses import turn_of
from memd.store.draft import Draft
from memd.store.indexes import postings, relations
from memd.store.records.notes import NoteRecord
from memd.store.records.rows import Row


async def remove_occurrences(draft: Draft, addresses: Sequence[int]) -> None:
    """Remove occurrences of loaded turns, and the notes that are left with none."""
    await draft.fetch(draft.rows.load(addresses), draft.occurrences.load(addresses))
    rows = {row.address: row for row in draft.rows.found(addresses)}
    lost = Counter(row.note for row in rows.values())
    await draft.fetch(draft.notes.load(lost))

    for row in rows.values():
        turn, occurrence = draft.turns[turn_of(row.address)], draft.occurrences[row.address]
        count_grade(draft.notes[row.note], occurrence, -1)
        postings.edit_terms(draft.terms, row, occurrence.terms, add=False)
        del draft.rows[row.address], draft.occurrences[row.address]
        draft.unrelate(relations.repeats_of(row.note) + relations.Place(*row.order).packed())
        draft.state.size.occurrences -= 1
        draft.state.size.length -= row.length
        note = draft.notes[row.note]
        note.count -= 1
        draft.announce("evolved" if note.count else "forgotten", row.note, turn)

    notes = draft.notes.found(lost)
    await _find_latest(draft, [n for n in notes if n.count and n.latest in rows], rows)
    unlinked = await _unlink(draft, [note for note in notes if not note.count])
    await refresh_notes(draft, [*lost, *unlinked], removed=rows)


async def _find_latest(draft: Draft, notes: list[NoteRecord], removed: dict[int, Row]) -> None:
    found = await draft.get(draft.read_repeats((note.number for note in notes), len(removed) + 1))
    for note, places in zip(notes, found, strict=True):
        note.latest = next(place.address for place in places if place.address not in removed)


async def _unlink(draft: Draft, notes: list[NoteRecord]) -> list[int]:
    """Take the notes' links, and what came through them, from their neighbours.

    Returns the neighbours that one of them may have superseded.
    """
    gone = {note.number for note in notes}
    edges = [edge for note in notes for edge in note.edges]
    for neighbour in await draft.find(draft.notes, (edge.note for edge in edges)):
        neighbour.edges = [edge for edge in neighbour.edges if edge.note not in gone]
    return [edge.note for edge in edges if edge.joins_versions]
