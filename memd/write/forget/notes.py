"""Forgetting notes: their words are cut out of the turns that hold them, a few at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from memd.llm.retract import retract_note, retract_shown
from memd.notes.pieces import STEP_CHARACTERS, cut, pieces_of, try_to_split
from memd.notes.remove import remove_occurrences
from memd.store import dead, forgotten
from memd.store.addresses import is_generated, turn_of
from memd.store.draft import Draft
from memd.store.ids import note_id, parse_note_id
from memd.store.records import work
from memd.store.records.notes import NoteRecord
from memd.store.records.turns import TurnRecord
from memd.write import aside, kept_out
from memd.write.correct import review_replaced
from memd.write.forget.erase import STEP_OCCURRENCES, remove_turns
from memd.write.history.unmasked import keep_masked_digests

_JOBS_SEARCHED = 256


async def forget_notes(draft: Draft, entry: str, ids: Sequence[str]) -> bool:
    """Take one step: first in the turns that made the notes, then in those that still wait."""
    numbers = [number for id in ids if (number := parse_note_id(id)) is not None]
    if not numbers:
        return True
    progress = draft.state.forget
    while page := numbers[progress.erased_notes :][:STEP_OCCURRENCES]:
        letters = await dead.take_under(draft, "note", map(note_id, page))
        if letters or await _queue_set_aside(draft, entry, page):
            return False
        if notes := await draft.find(draft.notes, page):
            await _cut_from_turns(draft, entry, notes, set(numbers))
            return False
        progress.erased_notes += len(page)
    is_done = await _cut_from_queue(draft, entry, set(numbers))
    return is_done and await dead.drop_under(draft, "note", [dead.ANY])


async def _queue_set_aside(draft: Draft, entry: str, numbers: Sequence[int]) -> bool:
    """Queue some set-aside turns with these notes, to be cut there. False if there are none."""
    found = await draft.get(draft.read_set_aside(numbers, STEP_OCCURRENCES))
    addresses = sorted({address for each in found for address in each})[:STEP_OCCURRENCES]
    waiting = [turn for turn in await draft.find(draft.turns, addresses) if turn.failed]
    await dead.drop_under(draft, "id", [turn.id for turn in waiting])
    for turn in waiting:
        await aside.queue_again(draft, entry, turn)
    return bool(waiting)


async def _cut_from_turns(
    draft: Draft, entry: str, notes: Sequence[NoteRecord], going: set[int]
) -> None:
    """Cut all that is going out of some turns of these notes."""
    if is_generated(notes[0].latest):
        await retract_note(draft, notes[0].latest)
        return
    notes = [note for note in notes if not is_generated(note.latest)]
    repeats = await draft.get(draft.read_repeats((note.number for note in notes), STEP_OCCURRENCES))
    known = defaultdict(list)
    for note, places in zip(notes, repeats, strict=True):
        for address in [place.address for place in places] or [note.latest]:
            known[turn_of(address)].append(address)
    addresses = list(known)[:STEP_OCCURRENCES]
    if await retract_shown(draft, addresses):
        return

    cuts, room = {}, STEP_OCCURRENCES
    for turn in await _load_some(draft, addresses):
        if room > 0:
            found = sorted({*known[turn.address], *_pieces_going(draft, turn, going)})
            cuts[turn.address] = found[:room]
            # A turn is counted once, in the step that cuts the last of them.
            draft.state.forget.turns += len(found) <= room
            room -= len(found)
    await remove_occurrences(draft, [address for found in cuts.values() for address in found])
    await _cut(draft, entry, cuts)


async def _cut_from_queue(draft: Draft, entry: str, going: set[int]) -> bool:
    progress = draft.state.forget
    jobs = await draft.get(draft.read_queue(_JOBS_SEARCHED, progress.searched_jobs))
    waiting = {job.turn: index for index, job in enumerate(jobs) if isinstance(job, work.Derive)}
    loaded = await _load_some(draft, waiting)
    cuts = {}
    for turn in loaded:
        await try_to_split(turn, draft.bodies[turn.address])
        if found := _pieces_going(draft, turn, going):
            cuts[turn.address] = found
    if await retract_shown(draft, cuts):
        return False
    progress.searched_jobs += waiting[loaded[-1].address] + 1 if loaded else len(jobs)
    progress.turns += len(cuts)
    await _cut(draft, entry, cuts)
    return progress.searched_jobs >= draft.queue_length


def _pieces_going(draft: Draft, turn: TurnRecord, going: set[int]) -> list[int]:
    pieces = pieces_of(draft.name, turn, draft.bodies[turn.address])
    return [piece.address for piece in pieces if piece.note in going]


async def _load_some(draft: Draft, addresses: Iterable[int]) -> list[TurnRecord]:
    """The first of these turns, with as many of their texts as one step should hold."""
    chosen, size = [], 0
    for turn in await draft.find(draft.turns, addresses):
        if size < STEP_CHARACTERS:
            chosen.append(turn)
            size += turn.size
    await draft.fetch(draft.bodies.load(turn.address for turn in chosen))
    return chosen


async def _cut(draft: Draft, entry: str, cuts: Mapping[int, list[int]]) -> None:
    affected = draft.turns.found(cuts)
    keeps_out = draft.state.forget.event and draft.state.forget.event.keep_out
    await keep_masked_digests(draft, affected)
    for turn in affected:
        body = draft.bodies[turn.address]
        text, spans = body.text, body.spans or []
        cut(turn, body, cuts[turn.address])
        if keeps_out:
            gone = [spans[address - turn.address] for address in cuts[turn.address]]
            await kept_out.remember(draft, turn, text, gone, body.text)
        draft.outgoing.scrub = True
    await dead.drop_under(draft, "id", [turn.id for turn in affected])
    emptied = [turn for turn in affected if not draft.bodies[turn.address].text.strip()]
    shortened = [turn for turn in affected if turn not in emptied]
    if keeps_out:
        await forgotten.remember_cut(draft, shortened)
    await remove_turns(draft, entry, emptied)
    await review_replaced(draft, entry, shortened)
