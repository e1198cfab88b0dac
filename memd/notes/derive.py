"""From stored turns to notes: split, embed, describe, link, refresh."""

from collections.abc import Iterator, Sequence

from memd import wire
from memd.errors import NeedsOperator
from memd.inference.embedder import Embedded
from memd.inference.models import Models
from memd.notes.labelling import label_pieces
from memd.notes.link import link
from memd.notes.pieces import Piece, describe
from memd.notes.prefaces import find_prefaces
from memd.notes.refresh import refresh_notes
from memd.store.addresses import TURN_STEP, turn_of
from memd.store.draft import Draft
from memd.store.indexes import postings, relations
from memd.store.records.notes import NoteRecord, Occurrence
from memd.store.records.rows import Row, quantize
from memd.store.records.topics import ROOT
from memd.text.words import keywords

_VERSIONS_READ = 8


async def derive(draft: Draft, pieces: Sequence[Piece], models: Models) -> None:
    """Make an occurrence of each piece, and a note of each that is no repeat."""
    before = [piece.turn.address - TURN_STEP for piece in pieces]
    await draft.fetch(
        draft.rows.load([*(piece.address for piece in pieces), *before]),
        draft.notes.load(piece.note for piece in pieces),
        # Prefaces, topics and refreshing will want these, and here they cost no round trip.
        draft.turns.load(before),
        draft.occurrences.load(before),
        draft.backlog.load([ROOT] if pieces else []),
        draft.feedback.load(piece.note for piece in pieces),
        draft.corrections.load(piece.note for piece in pieces),
    )
    # A turn that was set aside half done has some of its occurrences already.
    pieces = [piece for piece in pieces if draft.rows.get(piece.address) is None]
    if not pieces:
        return
    repeated = draft.notes.found(piece.note for piece in pieces)
    await draft.fetch(draft.rows.load(note.latest for note in repeated))

    embedded = await embed(draft, pieces, models)
    await draft.give_way()
    described, tags = describe_all(draft, pieces, embedded), models.tagger.tags(embedded.vectors)
    new: list[Row] = []
    repeats: list[tuple[Row, Row]] = []
    for piece, (row, occurrence), subjects in zip(pieces, described, tags, strict=True):
        add_occurrence(draft, row, occurrence)
        if note := draft.notes.get(row.note):
            repeats.append((row, draft.rows[note.latest]))
            _repeat(draft, note, row)
        else:
            add_note(draft, row, keywords(piece.text), subjects if row.is_readable else [])
            draft.announce("created", row.note, piece.turn)
            new.append(row)

    label_pieces(draft, pieces, models.embedder.name, embedded.sentences)
    await find_prefaces(draft, pieces)
    neighbours = await link(draft, new)
    await refresh_notes(draft, [piece.note for piece in pieces], neighbours=neighbours)
    await _announce_repeats(draft, repeats)


async def embed(draft: Draft, pieces: Sequence[Piece], models: Models) -> Embedded:
    """Also records in the space what its vectors are made with."""
    embedded = await models.embedder.embed([piece.text for piece in pieces])
    state = draft.state
    if state.embedding.dimensions not in (0, models.embedder.dimensions):
        # The index would refuse the vectors half way through the commit.
        raise NeedsOperator(
            f"{state.embedding.embedder} has changed its dimensions; "
            f"run memd reindex --space {draft.name!r}"
        )
    state.embedding.is_tuned = state.is_tuned
    state.embedding.embedder = models.embedder.name
    state.embedding.dimensions = models.embedder.dimensions
    state.embedding.index = draft.index.name
    return embedded


def describe_all(
    draft: Draft, pieces: Sequence[Piece], embedded: Embedded
) -> Iterator[tuple[Row, Occurrence]]:
    figures = zip(pieces, *quantize(embedded.vectors), embedded.readable.tolist(), strict=True)
    for piece, quantized, scale, readable in figures:
        yield describe(piece, quantized, float(scale), readable, draft.state.embedding.generation)


def add_occurrence(draft: Draft, row: Row, occurrence: Occurrence) -> None:
    draft.rows[row.address] = row
    draft.occurrences[row.address] = occurrence
    postings.edit_terms(draft.terms, row, occurrence.terms, add=True)
    draft.state.size.occurrences += 1
    draft.state.size.length += row.length


def add_note(draft: Draft, row: Row, words: list[str], subjects: list[str]) -> None:
    draft.notes[row.note] = NoteRecord(row.note, row.address, words, subjects)
    draft.state.size.notes += 1


def _repeat(draft: Draft, note: NoteRecord, row: Row) -> None:
    latest = draft.rows[note.latest]
    for occurrence in (row, latest) if note.count == 1 else (row,):
        draft.relate(
            relations.repeats_of(note.number) + relations.Place(*occurrence.order).packed()
        )
    note.count += 1
    if row.order > latest.order:
        note.latest, latest.latest = row.address, False


async def _announce_repeats(draft: Draft, repeats: Sequence[tuple[Row, Row]]) -> None:
    """Each pair is a repeat and the occurrence before it. A state that returns is news again."""
    keyed = [row for row, _ in repeats if row.key]
    prefixes = [relations.versions_of(row.key) for row in keyed]
    found = await draft.get(relations.read_places(draft.keys.relations, prefixes, _VERSIONS_READ))
    versions = dict(zip((row.address for row in keyed), found, strict=True))
    for row, before in repeats:
        between = [place[:2] for place in versions.get(row.address, ())]
        has_returned = any(before.order[:2] < order < row.order[:2] for order in between) or any(
            edge.joins_versions and not edge.newer and before.at <= edge.at <= row.at
            for edge in draft.notes[row.note].edges
        )
        kind: wire.ChangeKind = "created" if has_returned else "evolved"
        draft.announce(kind, row.note, draft.turns[turn_of(row.address)])
