"""Bringing what stands for a note up to date, after anything about it changed.

That is its vector in the index, its place in a trace and in the profile, and the note's figures on
its latest row. Deriving, erasing, feedback, corrections and new versions all end here, so these
cannot drift apart.
"""

from collections.abc import Iterable, Mapping

from memd.facts import corrections, profile
from memd.facts.successors import orient
from memd.store.draft import Draft
from memd.store.indexes import relations
from memd.store.indexes.vectors import Collection
from memd.store.records.labels import with_kind
from memd.store.records.notes import Anchor, NoteRecord
from memd.store.records.rows import Neighbour, Row
from memd.topics.assign import Move, assign_topics

_MOST_FEEDBACK = 10
_STANDING_PER_VOTE = 3


async def refresh_notes(
    draft: Draft,
    numbers: Iterable[int],
    *,
    removed: Mapping[int, Row] = {},
    neighbours: Mapping[int, list[Neighbour]] = {},
) -> None:
    """Refresh loaded notes, and delete those with no occurrence left.

    `removed` has the rows that were just deleted, by address; `neighbours` is for new notes.
    """
    notes = {number: draft.notes[number] for number in numbers}
    partners = await orient(draft, [note for note in notes.values() if note.count])
    notes |= {note.number: note for note in partners}
    await draft.fetch(
        draft.rows.load(note.latest for note in notes.values()),
        draft.rows.load(note.anchor.address for note in notes.values() if note.anchor),
        draft.feedback.load(notes),
        draft.corrections.load(notes),
    )
    await corrections.settle(draft, [note for note in notes.values() if note.count])
    moves = [_reanchor(draft, note, removed, neighbours) for note in notes.values()]
    await assign_topics(draft, [move for move in moves if move])
    for note in notes.values():
        profile.relist(draft, note)
        if note.count:
            _refresh(draft, note, draft.rows[note.latest])
        else:
            _set_standing(draft, note, 0)
            del draft.notes[note.number]
            draft.state.size.notes -= 1
            await corrections.release(draft, note.number)
            if not draft.is_rebuilding:
                del draft.feedback[note.number]


def _reanchor(
    draft: Draft,
    note: NoteRecord,
    removed: Mapping[int, Row],
    neighbours: Mapping[int, list[Neighbour]],
) -> Move | None:
    generation = draft.state.embedding.generation
    if note.anchor and note.anchor.generation != generation:
        # A reindex has emptied the topics since. If it is a move, it has left the vector.
        stale = note.anchor
        draft.write(*draft.index.remove(draft.keys, _collection(stale.outdated), stale.address))
        note.anchor, note.trace = None, 0
    row = draft.rows[note.latest] if note.count else None
    if row and row.generation != generation:
        row = None
    old = note.anchor
    note.anchor = Anchor(row.address, row.outdated, generation) if row else None
    if old == note.anchor:
        return None

    before = None
    if old:
        draft.write(*draft.index.remove(draft.keys, _collection(old.outdated), old.address))
        if not old.outdated:
            before = removed.get(old.address) or draft.rows[old.address]
    if row and row.is_readable and not row.echo:
        draft.write(
            *draft.index.add(draft.keys, _collection(row.outdated), row.address, row.vector)
        )
    after = None if row is None or row.outdated else row
    return Move(note, before, after, neighbours.get(note.number, [])) if before or after else None


def _collection(outdated: bool) -> Collection:
    return "past" if outdated else "notes"


def _refresh(draft: Draft, note: NoteRecord, row: Row) -> None:
    ratings = draft.feedback.get(note.number) or []
    votes = sum(1 if rating.useful else -1 for rating in ratings)
    row.feedback = max(-_MOST_FEEDBACK, min(votes, _MOST_FEEDBACK))
    row.touched = max([row.at, *(rating.at for rating in ratings if rating.useful)])
    row.repeats = 1 if row.echo else min(note.count, 0xFFFF)
    row.latest, row.trace = True, note.trace
    if note.marked_kind:
        row.traits = with_kind(row.traits, note.marked_kind)

    standing = row.repeats - 1 + _STANDING_PER_VOTE * row.feedback
    _set_standing(draft, note, 0 if note.outdated or row.outdated else max(standing, 0))


def _set_standing(draft: Draft, note: NoteRecord, standing: int) -> None:
    if standing != note.standing:
        draft.unrelate(relations.standing(note.standing, note.number))
        note.standing = standing
        if standing:
            draft.relate(relations.standing(standing, note.number))
