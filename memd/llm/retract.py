"""Taking back what an LLM wrote, before any turn that it was shown is erased or cut."""

from collections.abc import Iterable

from memd.facts.corrections import drop_written
from memd.llm import agenda, sources
from memd.notes.refresh import refresh_notes
from memd.notes.remove import remove_occurrences
from memd.store.addresses import SUMMARY_PIECE, turn_of
from memd.store.draft import Draft
from memd.store.indexes import relations
from memd.store.reads import number_field
from memd.store.records.labels import note_kind, with_kind
from memd.store.records.notes import NoteRecord

_REPEATS_READ = 1000


async def retract_shown(draft: Draft, turns: Iterable[int]) -> bool:
    """Retract one annotation that was shown any of these turns. False if none is left."""
    numbers = await sources.shown(draft, turns, 1)
    if numbers:
        await _retract(draft, numbers[0])
    return bool(numbers)


async def retract_note(draft: Draft, address: int) -> None:
    """Forget a generated note, with all else of its call, and never ask for it again."""
    [turn] = await draft.find(draft.turns, [turn_of(address)])
    await _retract(draft, turn.annotation_of(address))
    if address - turn.address == SUMMARY_PIECE:
        turn.summary_forgotten = True
    else:
        turn.reading_forgotten = True
        draft.write(("ZREM", draft.keys.unread, number_field(turn.address)))


async def _retract(draft: Draft, number: int) -> None:
    [record] = await draft.find(draft.annotations, [number])
    await draft.fetch(
        draft.turns.load(record.turns),
        draft.notes.load(record.linked),
        draft.corrections.load(record.linked),
        draft.captions.load(record.captioned),
    )
    written: list[int] = []
    for turn in draft.turns.found(record.turns):
        own = [p for p in turn.generated if turn.annotation_of(turn.address + p) == number]
        written += [turn.address + piece for piece in own]
        turn.generated = [piece for piece in turn.generated if piece not in own]
        if turn.annotation == number:
            turn.annotation = 0
            agenda.await_reading(draft, turn)
        if turn.summary == number:
            turn.summary = 0
            agenda.await_summary(draft, turn.session, 0, "NX")
        draft.unrelate(relations.shown_to(turn.address) + number_field(number))
    for topic in record.captioned:
        if (caption := draft.captions.get(topic)) and caption.annotation == number:
            del draft.captions[topic]
    linked = draft.notes.found(record.linked)
    for note in linked:
        note.edges = [edge for edge in note.edges if edge.annotation != number]
    unmarked = [note for note in record.linked if drop_written(draft, note, number)]
    await _restore_kinds(draft, draft.notes.found(unmarked))
    await refresh_notes(draft, [note.number for note in linked])
    await remove_occurrences(draft, written)
    del draft.annotations[number]
    draft.state.llm.annotations -= 1
    draft.outgoing.scrub = True


async def _restore_kinds(draft: Draft, notes: list[NoteRecord]) -> None:
    """Give rows their own kinds back. A refresh then applies any mark that is left."""
    repeats = await draft.get(draft.read_repeats((note.number for note in notes), _REPEATS_READ))
    addresses = [note.latest for note in notes] + [p.address for each in repeats for p in each]
    await draft.load_occurrences(addresses)
    for row in draft.rows.found(addresses):
        given = draft.turns[turn_of(row.address)].kind
        own = given or note_kind(draft.occurrences[row.address].labels)
        row.traits = with_kind(row.traits, own)
