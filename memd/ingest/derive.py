"""From stored turns to notes: split, embed, describe, link, settle."""

from collections.abc import Sequence

from memd.errors import Unavailable
from memd.inference.embedder import Embedded
from memd.inference.models import Models
from memd.ingest.leads import find_leads
from memd.ingest.link import link
from memd.ingest.pieces import Piece, describe
from memd.ingest.settle import settle
from memd.store import postings, relations
from memd.store.draft import Draft
from memd.store.records import NoteRecord, Occurrence
from memd.store.rows import Row, quantize
from memd.text.words import keywords


async def derive(draft: Draft, pieces: Sequence[Piece], models: Models) -> None:
    """Make an occurrence of each piece, and a note of each that is no repeat."""
    await draft.fetch(
        draft.rows.load(piece.address for piece in pieces),
        draft.notes.load(piece.note for piece in pieces),
    )
    # A turn that was set aside half done has some of its occurrences already.
    pieces = [piece for piece in pieces if draft.rows.get(piece.address) is None]
    if not pieces:
        return
    repeated = draft.notes.found(piece.note for piece in pieces)
    await draft.fetch(draft.rows.load(note.latest for note in repeated))

    embedded, state = await embed(draft, pieces, models), draft.state
    new: list[Row] = []
    for piece, quantized, scale, readable, subjects in zip(
        pieces,
        *quantize(embedded.vectors),
        embedded.readable.tolist(),
        models.tagger.tags(embedded.vectors),
        strict=True,
    ):
        row, occurrence = describe(piece, quantized, float(scale), readable, state.generation)
        add_occurrence(draft, row, occurrence)
        if note := draft.notes.get(row.note):
            _repeat(draft, note, row)
            draft.announce("evolved", row.note, piece.turn)
        else:
            add_note(draft, row, keywords(piece.text), subjects if row.is_readable else [])
            draft.announce("created", row.note, piece.turn)
            new.append(row)

    await find_leads(draft, pieces)
    neighbours = await link(draft, new)
    await settle(draft, [piece.note for piece in pieces], neighbours=neighbours)


async def embed(draft: Draft, pieces: Sequence[Piece], models: Models) -> Embedded:
    """Also records in the space what its vectors are made with."""
    embedded = await models.embedder.embed([piece.text for piece in pieces])
    state = draft.state
    if state.dimensions not in (0, models.embedder.dimensions):
        # The index would refuse the vectors half way through the commit.
        raise Unavailable(
            f"{state.embedder} has changed its dimensions; run memd reindex --space {draft.name!r}"
        )
    state.embedder, state.dimensions = models.embedder.name, models.embedder.dimensions
    state.index = draft.index.name
    return embedded


def add_occurrence(draft: Draft, row: Row, occurrence: Occurrence) -> None:
    draft.rows[row.address] = row
    draft.occurrences[row.address] = occurrence
    postings.edit_terms(draft.terms, row, occurrence.terms, add=True)
    draft.state.occurrences += 1
    draft.state.length += row.length


def add_note(draft: Draft, row: Row, words: list[str], subjects: list[str]) -> None:
    draft.notes[row.note] = NoteRecord(row.note, row.address, words, subjects or words[:1])
    draft.state.notes += 1


def _repeat(draft: Draft, note: NoteRecord, row: Row) -> None:
    latest = draft.rows[note.latest]
    for occurrence in (row, latest) if note.count == 1 else (row,):
        draft.relate(
            relations.repeats_of(note.number) + relations.Place(*occurrence.order).packed()
        )
    note.count += 1
    if row.order > latest.order:
        note.latest, latest.latest = row.address, False
