"""Keeping a note's corrections, and making its record and its links say what they say."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from memd.facts.verdicts import (
    Retirement,
    last_word,
    marked_kind,
    pin_mark,
    retirement,
)
from memd.store.addresses import turn_of
from memd.store.draft import Draft
from memd.store.imported import is_from_file
from memd.store.indexes import relations
from memd.store.records import work
from memd.store.records.corrections import UNCORRECTED, Corrections, Mark, Replacement
from memd.store.records.notes import Edge, NoteRecord
from memd.store.records.rows import Row
from memd.store.records.turns import TurnRecord
from memd.store.space import Space

_MARKS_KEPT = 100
_FIRST_PIECES = 16
"""A replacing turn is represented by the first of these that was not forgotten."""
_MOST_LINKS = 32
_VERSIONS_READ = 1000


def add_mark(draft: Draft, number: int, mark: Mark) -> None:
    """Only the latest marks are kept, and any older one that still decides something."""
    known = draft.corrections.get(number) or UNCORRECTED
    marks = [*known.marks, mark]
    deciding = {
        (field, bool(each.annotation)): each
        for each in marks
        for field in ("pin", "outdated", "kind")
        if getattr(each, field) is not None
    }
    older = [each for each in marks[:-_MARKS_KEPT] if each in deciding.values()]
    _store(draft, number, replace(known, marks=(*older, *marks[-_MARKS_KEPT:])))


def add_replacement(draft: Draft, number: int, replacement: Replacement) -> None:
    known = draft.corrections.get(number) or UNCORRECTED
    if all(each.turn != replacement.turn for each in known.replacements):
        _store(draft, number, replace(known, replacements=(*known.replacements, replacement)))


def drop_mark(draft: Draft, number: int, mark: Mark) -> None:
    known = draft.corrections[number]
    _store(draft, number, replace(known, marks=tuple(m for m in known.marks if m != mark)))


def drop_written(draft: Draft, number: int, annotation: int) -> bool:
    """Drop the marks that one LLM call made. False if there were none."""
    known = draft.corrections.get(number) or UNCORRECTED
    marks = tuple(each for each in known.marks if each.annotation != annotation)
    _store(draft, number, replace(known, marks=marks))
    return marks != known.marks


def drop_until(draft: Draft, number: int, serial: int) -> None:
    """Drop the corrections that were entered before the turn after that one."""
    known = draft.corrections.get(number) or UNCORRECTED
    marks = tuple(each for each in known.marks if each.serial > serial)
    replacements = tuple(each for each in known.replacements if each.serial > serial)
    _store(draft, number, replace(known, marks=marks, replacements=replacements))


def hold(draft: Draft, number: int, since: int) -> bool:
    """Keep a note's corrections until the queue reaches the present. False if it has none."""
    if known := draft.corrections.get(number):
        held = dict.fromkeys([*known.held, (since, draft.state.issued.serial)])
        _store(draft, number, replace(known, held=tuple(held)))
    return bool(known)


def pass_holds(draft: Draft, number: int, serial: int) -> bool:
    """The queue has reached that turn. Whether the note is held there."""
    known = draft.corrections.get(number) or UNCORRECTED
    held = tuple((since, until) for since, until in known.held if serial < until)
    _store(draft, number, replace(known, held=held))
    return any(since <= serial for since, _ in held)


async def release(draft: Draft, number: int) -> None:
    """A note is gone. Its corrections go too, unless a queued or set-aside turn has it."""
    if not draft.corrections.get(number):
        return
    if draft.queue_length or any(await draft.get(draft.read_set_aside([number], 1))):
        draft.enqueue(work.Review(None, [number], draft.state.issued.serial))
    else:
        drop_until(draft, number, draft.state.issued.serial)


async def withdraw_forgotten(draft: Draft, numbers: Iterable[int]) -> None:
    """Drop from loaded corrections the replacements whose turns are gone."""
    found = {number: known for number in numbers if (known := draft.corrections.get(number))}
    turns = [each.turn for known in found.values() for each in known.replacements]
    await draft.fetch(draft.turns.load(turns))
    for number, known in found.items():
        left = tuple(each for each in known.replacements if draft.turns.get(each.turn))
        _store(draft, number, replace(known, replacements=left))


async def first_notes(space: Space, turns: Iterable[int]) -> dict[int, list[int]]:
    """The first notes of each of these loaded turns, as a request sees them."""
    wanted = {turn.address: turn for turn in space.turns.found(turns)}
    pieces = {address: turn.addresses[:_FIRST_PIECES] for address, turn in wanted.items()}
    rows = await space.get(space.read_rows([a for each in pieces.values() for a in each]))
    notes = dict(zip(rows["address"].tolist(), rows["note"].tolist(), strict=True))
    return {turn: [notes[a] for a in each if a in notes] for turn, each in pieces.items()}


async def last_saying(
    space: Space, note: int, latest: TurnRecord, as_of: int | None = None
) -> TurnRecord | None:
    """The turn that last said a note on purpose. A file's new version only carries its notes over.

    But a correction that was itself a version of the file ends with the next one.
    """
    replacements = space.corrections_of(note).replacements
    if not (replacements and is_from_file(latest)):
        return latest
    replacing = await space.find(space.turns, (each.turn for each in replacements))
    if any(turn.key == latest.key for turn in replacing):
        return latest
    [places] = await space.get(space.read_repeats([note], _VERSIONS_READ, as_of))
    addresses = [place.address for place in places]
    await space.fetch(space.occurrences.load(addresses), space.turns.load(map(turn_of, addresses)))
    # A draft still lists the places of the occurrences that it is removing.
    turns = space.turns.found(turn_of(each) for each in addresses if space.occurrences.get(each))
    # Where older turns were not read, one of them may have taken the correction back.
    unknown = turns[-1] if len(turns) == _VERSIONS_READ else None
    return next((turn for turn in turns if not is_from_file(turn)), unknown)


async def settle(draft: Draft, notes: Sequence[NoteRecord]) -> None:
    """Set whether each note is outdated or pinned. Its latest row and corrections are loaded."""
    await withdraw_forgotten(draft, [note.number for note in notes])
    known = {note.number: draft.corrections.get(note.number) or UNCORRECTED for note in notes}
    turns = draft.turns.found(r.turn for each in known.values() for r in each.replacements)
    pieces = {turn.address: turn.addresses[:_FIRST_PIECES] for turn in turns}
    addresses = [address for each in pieces.values() for address in each]
    await draft.fetch(draft.rows.load(addresses))
    await draft.fetch(
        draft.notes.load(row.note for row in draft.rows.found(addresses)),
        draft.notes.load(edge.note for note in notes for edge in note.edges if edge.stated),
        draft.turns.load(turn_of(note.latest) for note in notes if known[note.number]),
    )
    decided = []
    for note in notes:
        row, word, successor = draft.rows[note.latest], None, None
        if known[note.number]:
            said = await last_saying(draft, note.number, draft.turns[turn_of(note.latest)])
            word = last_word(known[note.number], said)
        if isinstance(word, Replacement):
            own = draft.rows.found(pieces[word.turn])
            # A turn that says a note again does not replace it.
            word = None if any(each.note == note.number for each in own) else word
            successor = own[0] if word and own else None
        _link(draft, note, successor)
        decided.append((note, row, word, successor.note if successor else None))
    # The rules give way to stated links, so all of those are made first.
    for note, row, word, replacing in decided:
        retired, corrections = retirement(word, replacing, _by_rules(note)), known[note.number]
        note.superseded_by = retired.successor if retired else None
        note.retired = retired is not None and retired.successor is None
        row.superseded_at = (retired.at or 1) if retired else 0
        note.pinned = mark.pin if (mark := pin_mark(corrections)) else None
        note.marked_kind = marked_kind(corrections)


def _by_rules(note: NoteRecord) -> Retirement | None:
    """The latest note that the rules or an LLM found to replace it, but none that it replaces."""
    replaced = {edge.note for edge in note.edges if edge.stated and not edge.newer}
    found = [
        Retirement(edge.at, edge.note)
        for edge in note.edges
        if edge.kind == "replaces" and edge.newer and not (edge.stated or edge.note in replaced)
    ]
    return max(found, key=lambda each: each.at, default=None)


def _link(draft: Draft, note: NoteRecord, successor: Row | None) -> None:
    """Keep one stated link, to the note that replaces this one, for ranking and for history."""
    for edge in [edge for edge in note.edges if edge.stated and edge.newer]:
        if successor and edge.note == successor.note:
            edge.at = successor.at
            return
        other = draft.notes[edge.note]
        note.edges.remove(edge)
        other.edges = [e for e in other.edges if e.note != note.number or e.newer or not e.stated]
    if successor:
        other = draft.notes[successor.note]
        if sum(edge.stated for edge in other.edges) < _MOST_LINKS:
            note.edges.append(Edge(other.number, "replaces", True, successor.at, stated=True))
            other.edges.append(Edge(note.number, "replaces", False, successor.at, stated=True))


def _store(draft: Draft, number: int, corrections: Corrections) -> None:
    former = draft.corrections.get(number) or UNCORRECTED
    if corrections == former:
        return
    before, after = (relations.of_corrections(number, each) for each in (former, corrections))
    for member in before - after:
        draft.unrelate(member)
    for member in after - before:
        draft.relate(member)
    draft.state.size.corrected += bool(corrections) - bool(former)
    if corrections:
        draft.corrections[number] = corrections
    else:
        del draft.corrections[number]
