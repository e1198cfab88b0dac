"""Carrying out a `mark`, and a turn's `replaces`.

A correction is stored when its event is applied. Its note may still wait for the model then, so a
job in the queue looks again: it refreshes the note, or drops the correction if there is none.
A correction waits for a note whose turn is set aside.
"""

from collections.abc import Sequence

from memd import wire
from memd.errors import Invalid, no_such_note
from memd.facts import corrections
from memd.facts.verdicts import last_word
from memd.notes.pieces import Piece
from memd.notes.refresh import refresh_notes
from memd.store.addresses import turn_of
from memd.store.draft import Draft
from memd.store.ids import parse_note_id
from memd.store.records import work
from memd.store.records.corrections import UNCORRECTED, Mark, Replacement
from memd.store.records.turns import TurnRecord
from memd.store.times import micros

STEP_NOTES = 32

_EARLIER_VERSION = (
    "this note is from an earlier version of its `key`, so no mark can make it current; "
    "publish its text again under that key"
)


async def mark(draft: Draft, arrival: work.Arrival, event: wire.Mark) -> None:
    """A note that exists is marked at once, so that needs no model."""
    id, number = event.id or arrival.entry, parse_note_id(event.note) or 0
    await draft.fetch(draft.notes.load([number]), draft.corrections.load([number]))
    serial = draft.state.issued.serial
    job = work.Review(arrival.entry, [number], serial, id, event.reply_to)
    if all(each.id != id for each in (draft.corrections.get(number) or UNCORRECTED).marks):
        at = micros(event.at) if event.at else arrival.published
        corrections.add_mark(
            draft, number, Mark(id, at, serial, event.pin, event.outdated, event.kind)
        )
    # A version of the key that still waits for its notes may say the same again.
    if draft.notes.get(number) is None or (draft.has_jobs and await _futile_mark(draft, job)):
        draft.enqueue(job)
    else:
        await review(draft, job)


async def _futile_mark(draft: Draft, job: work.Review) -> Mark | None:
    """The job's mark, if it calls a note current whose key had a later version by then."""
    if not job.id or (note := draft.notes.get(job.notes[0])) is None:
        return None
    marks = (draft.corrections.get(note.number) or UNCORRECTED).marks
    own = next((each for each in marks if each.id == job.id and each.outdated is False), None)
    turn = await draft.find_one(draft.turns, turn_of(note.latest)) if own else None
    if not (own and turn and turn.key and turn.outdated):
        return None
    [current] = await draft.find(draft.turns, await draft.find(draft.current, [turn.key]))
    return own if current.serial <= own.serial else None


async def name_replaced(draft: Draft, entry: str, turn: TurnRecord, ids: Sequence[str]) -> None:
    """Record what a new turn replaces. An id that no earlier turn has is taken for a note's."""
    await draft.fetch(draft.ids.load(ids))
    named = {id: draft.ids.get(id) for id in ids if id != turn.id}
    turn.replaces = [address for address in named.values() if address is not None]
    notes = (parse_note_id(id) for id, address in named.items() if address is None)
    numbers = [number for number in notes if number is not None]
    await draft.fetch(draft.corrections.load(numbers))
    for number in numbers:
        corrections.add_replacement(draft, number, _replacement(turn, names_note=True))
    # The turn's own notes are made first, so that they can be named as the successors.
    enqueue_reviews(draft, entry, numbers, turn.serial)
    for replaced in await draft.find(draft.turns, turn.replaces):
        replaced.replaced_by = [*replaced.replaced_by, turn.address]
    for address in turn.replaces:
        draft.enqueue(work.Replace(entry, address, by=turn.address))


async def replace_pieces(draft: Draft, job: work.Replace, stop: int) -> None:
    """Replace the notes of a named turn's pieces, from where the job is up to `stop`."""
    if (by := await draft.find_one(draft.turns, job.by)) is None:
        return
    turn = draft.turns[job.turn]
    addresses = range(turn.address + job.piece, turn.address + stop)
    numbers = [row.note for row in await draft.find(draft.rows, addresses)]
    if turn.pin and not turn.notes:
        numbers.append(turn.address)
    await draft.fetch(draft.corrections.load(numbers))
    for number in numbers:
        corrections.add_replacement(draft, number, _replacement(by, names_note=False))
    await review(draft, work.Review(job.entry, numbers))


async def review(draft: Draft, job: work.Review) -> None:
    await draft.fetch(draft.notes.load(job.notes), draft.corrections.load(job.notes))
    notes = {note.number: note for note in draft.notes.found(job.notes)}
    absent = [number for number in job.notes if number not in notes]
    await corrections.withdraw_forgotten(draft, absent)
    if job.serial is not None:
        held = {n for n in job.notes if corrections.pass_holds(draft, n, job.serial)}
        waiting = zip(absent, await draft.get(draft.read_set_aside(absent, 1)), strict=True)
        absent = [number for number, turns in waiting if not (turns or number in held)]
        await draft.fetch(draft.feedback.load(absent))
        for number in absent:
            corrections.drop_until(draft, number, job.serial)
            del draft.feedback[number]
    if futile := await _futile_mark(draft, job):
        corrections.drop_mark(draft, job.notes[0], futile)
    await refresh_notes(draft, notes)
    if job.entry is not None and not futile:
        await draft.fetch(draft.turns.load(turn_of(note.latest) for note in notes.values()))
        for note in notes.values():
            draft.announce("evolved", note.number, draft.turns[turn_of(note.latest)])
    error = no_such_note(draft.name) if absent else Invalid(_EARLIER_VERSION) if futile else None
    draft.reply(job.reply_to, wire.Error.of(error, job.id) if error else wire.Done(id=job.id))


async def review_replaced(draft: Draft, entry: work.Cause, turns: Sequence[TurnRecord]) -> None:
    """Refresh what these turns replace, after they were erased, cut or made into notes again."""
    found = await draft.get(draft.read_replaced(t.address for t in turns if t.replaces is not None))
    numbers = list({number: None for each in found for number in each})
    if numbers:
        # Done at once where it is small, so that it has happened when `forgotten` is sent.
        await review(draft, work.Review(entry, numbers[:STEP_NOTES]))
        enqueue_reviews(draft, entry, numbers[STEP_NOTES:], None)


async def overtake(draft: Draft, pieces: Sequence[Piece]) -> None:
    """These pieces are being erased ahead of the queue, where a repeat of one may still wait.

    What was said of their notes has to last until the queue has made that repeat.
    """
    replacing = (address for piece in pieces for address in piece.turn.replaced_by)
    await draft.fetch(draft.turns.load(replacing), draft.corrections.load(p.note for p in pieces))
    for piece in pieces:
        for by in draft.turns.found(piece.turn.replaced_by):
            corrections.add_replacement(draft, piece.note, _replacement(by, names_note=False))
    held = {p.note: None for p in pieces if corrections.hold(draft, p.note, p.turn.serial)}
    enqueue_reviews(draft, None, list(held), draft.state.issued.serial)


async def forget_turns(draft: Draft, entry: work.Cause, turns: Sequence[TurnRecord]) -> None:
    """Undo what removed turns replaced, and drop the corrections that were kept under them."""
    await _retire_earlier_wordings(draft, turns)
    await review_replaced(draft, entry, turns)
    if draft.state.size.corrected:
        addresses = [turn.address for turn in turns if turn.pin and not turn.notes]
        await draft.fetch(draft.corrections.load(addresses))
        for address in addresses:
            corrections.drop_until(draft, address, draft.state.issued.serial)


async def _retire_earlier_wordings(draft: Draft, turns: Sequence[TurnRecord]) -> None:
    """Forgetting an edited message does not take the edit back, so marks stand in for it."""
    forget = draft.state.forget.event
    if forget is None or not (forget.turn or forget.note_ids):
        return
    for turn in (each for each in turns if each.message_id and each.replaces):
        [numbers] = await draft.get(draft.read_replaced([turn.address]))
        await draft.fetch(draft.notes.load(numbers), draft.corrections.load(numbers))
        for note in draft.notes.found(numbers):
            word = last_word(draft.corrections.get(note.number) or UNCORRECTED, None)
            if isinstance(word, Replacement) and word.turn == turn.address:
                mark = Mark(f"edit-{turn.serial}", turn.at, turn.serial, outdated=True)
                corrections.add_mark(draft, note.number, mark)


async def missing(draft: Draft, turn: TurnRecord | None, ids: Sequence[str]) -> list[str]:
    """Those of the ids in a turn's `replaces` that it does not replace."""
    if turn is None or not ids:
        return []
    numbers = {id: parse_note_id(id) or 0 for id in ids}
    await draft.fetch(draft.ids.load(ids), draft.corrections.load(numbers.values()))
    named = set(turn.replaces or ())

    def is_replaced(id: str) -> bool:
        known = draft.corrections.get(numbers[id]) or UNCORRECTED
        return draft.ids.get(id) in named or any(r.turn == turn.address for r in known.replacements)

    return [id for id in numbers if not is_replaced(id)]


def _replacement(turn: TurnRecord, *, names_note: bool) -> Replacement:
    return Replacement(turn.address, turn.at, turn.serial, names_note)


def enqueue_reviews(
    draft: Draft, entry: work.Cause, numbers: list[int], serial: int | None
) -> None:
    for start in range(0, len(numbers), STEP_NOTES):
        draft.enqueue(work.Review(entry, numbers[start : start + STEP_NOTES], serial))
