"""Storing what an LLM wrote, and making notes, marks, links and captions of it.

The record is the truth. What is made of it can be made again, and doing so twice changes nothing.
"""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from memd import wire
from memd.facts.corrections import add_mark
from memd.facts.profile import is_speech
from memd.inference.models import Models
from memd.llm import agenda
from memd.notes.derive import add_note, add_occurrence, describe_all, embed
from memd.notes.labelling import label_generated
from memd.notes.pieces import Piece
from memd.notes.refresh import refresh_notes
from memd.notes.remove import remove_occurrences
from memd.store.addresses import SUMMARY_PIECE, fact_address, turn_of
from memd.store.draft import Draft
from memd.store.ids import digest
from memd.store.indexes import postings, relations
from memd.store.reads import number_field
from memd.store.records import annotations, topics, work
from memd.store.records.annotations import Annotation, hex_digest
from memd.store.records.corrections import UNCORRECTED, Mark
from memd.store.records.notes import Edge
from memd.store.records.rows import Neighbour, Row
from memd.store.records.turns import TurnRecord
from memd.text.words import keywords, terms
from memd.topics import hierarchy
from memd.wire.annotation import Relation

_MOST_LINKS = {"similar": 4, "revises": 4, "replaces": 8}


class _Statement(NamedTuple):
    """A fact or a summary."""

    piece: Piece
    source: Row
    keywords: list[str]
    tags: list[str]


async def store(draft: Draft, entry: work.Cause, event: wire.Annotation) -> bool:
    """Store an annotation and queue its work. False if a turn that it was shown has changed."""
    number, ids = annotations.number_of(event), [source.turn for source in event.sources]
    await draft.fetch(draft.ids.load(ids), draft.annotations.load([number]))
    turns = await draft.find(draft.turns, draft.ids.found(ids))
    if len(turns) < len(ids) or not all(
        hex_digest(turn.digests[-1]) == source.turn_digest
        and not (turn.key or turn.has_expired(draft.now))
        for turn, source in zip(turns, event.sources, strict=True)
    ):
        return False
    read = [turns[remark.source] for remark in event.remarks]
    summed_up = [turns[summary.sources[-1]] for summary in event.summaries]
    # Whichever came first stays.
    if (
        draft.annotations.get(number)
        or any(turn.is_read for turn in read)
        or any(turn.ends_summary for turn in summed_up)
    ):
        return True

    times = [turn.at for turn in turns]
    addresses = [t.address + source.piece for t, source in zip(turns, event.sources, strict=True)]
    kept = replace(event, id=None, reply_to=None)
    last = max(turns, key=lambda turn: turn.serial).address
    record = Annotation(number, kept, addresses, last, min(times), max(times))
    draft.annotations[number] = record
    draft.state.llm.annotations += 1
    for address in record.turns:
        draft.relate(relations.shown_to(address) + number_field(number))
    for turn in read:
        turn.annotation = number
        draft.write(("ZREM", draft.keys.unread, number_field(turn.address)))
    for turn in summed_up:
        turn.summary = number
    draft.enqueue(work.Annotate(entry, number))
    return True


async def restore(draft: Draft, entry: str, event: wire.Annotation) -> wire.Done | wire.Error:
    """Apply an `annotation` event. One that is refused is no dead letter: that would keep it."""
    if await store(draft, entry, event):
        return wire.Done(id=event.id or entry)
    message = "a turn in `sources` is not in this space, or has other text"
    return wire.Error(id=event.id or entry, code="not_found", message=message)


async def end_session(draft: Draft, session: str) -> None:
    if await draft.find_one(draft.sessions, session):
        agenda.await_summary(draft, session, 0)


async def annotate(draft: Draft, number: int, models: Models) -> None:
    """Make whatever is missing of an annotation's notes and links."""
    if (record := await draft.find_one(draft.annotations, number)) is None:
        return
    was_rebuilding, draft.is_rebuilding = draft.is_rebuilding, draft.state.reindex.is_running
    rows = await _source_rows(draft, record)
    await _add_notes(draft, _statements(draft, record, rows), models)
    for relation in record.event.relations:
        if relation.source in rows and relation.other in rows:
            _link(draft, record, relation, rows[relation.source], rows[relation.other])
    for remark in record.event.remarks:
        if (row := rows.get(remark.source)) and (remark.kind or remark.tags or remark.context):
            if remark.kind:
                _mark_kind(draft, record, row, remark.kind)
            draft.announce("evolved", row.note, draft.turns[turn_of(row.address)])
    await refresh_notes(draft, {row.note for row in rows.values()} & set(record.linked))
    if record.event.labels and number not in draft.state.llm.loose_labels:
        draft.state.llm.loose_labels.append(number)
    draft.is_rebuilding = was_rebuilding


async def hang_labels(draft: Draft) -> None:
    """Caption topics from one annotation. It finds them by their notes, as a rebuild renumbers."""
    number = draft.state.llm.loose_labels.pop(0)
    if (record := await draft.find_one(draft.annotations, number)) is None:
        return
    rows = await _source_rows(draft, record)
    notes = {index: draft.notes[row.note] for index, row in rows.items()}
    await hierarchy.load_paths(draft, [note.trace for note in notes.values()])
    for label in record.event.labels:
        homes = {
            notes[index].number: topic.number
            for index in label.sources
            if index in notes
            for topic in hierarchy.path(draft, notes[index].trace)
            if topics.LEVEL_NAMES[topic.level] == label.level
        }
        for home, count in Counter(homes.values()).most_common(1):
            size, rival = draft.topics[home].notes, await draft.find_one(draft.captions, home)
            fits_best = not rival or abs(label.notes - size) <= abs(rival.notes - size)
            if 2 * count > len(label.sources) and fits_best:
                anchor = [note for note, topic in homes.items() if topic == home][:1]
                caption = topics.Caption(label.label, label.summary, anchor, label.notes, number)
                draft.captions[home] = caption
                record.captioned = sorted({*record.captioned, home})


async def _source_rows(draft: Draft, record: Annotation) -> dict[int, Row]:
    """By index, the sources that are still split as they were, with their notes loaded."""
    addresses = record.addresses
    await draft.load_occurrences(addresses)
    rows = {
        index: row
        for index, (address, source) in enumerate(zip(addresses, record.event.sources, strict=True))
        if (row := draft.rows.get(address))
        and hex_digest(digest(draft.occurrences[address].text)) == source.piece_digest
        and not row.echo
    }
    numbers = [row.note for row in rows.values()]
    await draft.fetch(draft.notes.load(numbers), draft.corrections.load(numbers))
    return rows


def _statements(draft: Draft, record: Annotation, rows: dict[int, Row]) -> list[_Statement]:
    def piece(address: int, text: str) -> Piece:
        turn = draft.turns[turn_of(address)]
        # No turn's words make this number, so a generated note is never a repeat of another.
        number = digest("generated", turn.id, str(address - turn.address), text)
        return Piece(turn, address, text, number ^ digest(draft.name), is_echo=False)

    facts = [
        _Statement(piece(fact_address(row.address, index), fact), row, remark.keywords, remark.tags)
        for remark in record.event.remarks
        if (row := rows.get(remark.source))
        for index, fact in enumerate(remark.facts)
        if fact and terms(fact) != terms(draft.occurrences[row.address].text)
    ]
    return facts + [
        _Statement(piece(turn_of(row.address) + SUMMARY_PIECE, summary.text), row, [], ["summary"])
        for summary in record.event.summaries
        if summary.text and (row := rows.get(summary.sources[-1]))
    ]


async def _add_notes(draft: Draft, statements: list[_Statement], models: Models) -> None:
    rows = await draft.find(draft.rows, (statement.piece.address for statement in statements))
    stale = [row.address for row in rows if row.generation != draft.state.embedding.generation]
    await remove_occurrences(draft, stale)
    missing = {s.piece.note: s for s in statements if draft.rows.get(s.piece.address) is None}
    if not missing:
        return
    pieces = [each.piece for each in missing.values()]
    described = describe_all(draft, pieces, await embed(draft, pieces, models))
    for (piece, _, words, tags), (row, occurrence) in zip(missing.values(), described, strict=True):
        row.generated = True
        own = terms(piece.text)
        more = [term for term in terms(" ".join(words)) if term not in own]
        occurrence.terms = postings.count_terms(own + more)
        add_occurrence(draft, row, occurrence)
        add_note(draft, row, words or keywords(piece.text), tags)
        piece.turn.generated = sorted({*piece.turn.generated, piece.address - piece.turn.address})
        draft.announce("created", row.note, piece.turn)
    label_generated(draft, [piece.address for piece in pieces])
    sources = {note: [Neighbour(each.source, 1.0)] for note, each in missing.items()}
    await refresh_notes(draft, missing, neighbours=sources)


def _mark_kind(draft: Draft, record: Annotation, row: Row, kind: wire.Kind) -> None:
    """A kind can put a note in the profile, so only a user's own may get one from a model."""
    turn = draft.turns[turn_of(row.address)]
    marks = (draft.corrections.get(row.note) or UNCORRECTED).marks
    if is_speech(turn) and not turn.kind and all(m.annotation != record.number for m in marks):
        id = hex_digest(record.number)
        mark = Mark(id, record.last_said, turn.serial, kind=kind, annotation=record.number)
        add_mark(draft, row.note, mark)
        record.linked = sorted({*record.linked, row.note})


def _may_retire(later: TurnRecord, earlier: TurnRecord) -> bool:
    if is_speech(later) and earlier.role == "assistant" and not earlier.source:
        return True
    return _voice(later) == _voice(earlier)


def _voice(turn: TurnRecord) -> tuple[str | None, ...]:
    return turn.speaker, turn.role, turn.source


def _link(draft: Draft, record: Annotation, relation: Relation, one: Row, other: Row) -> None:
    """Add a link beside any that the notes have, so that taking it back restores what was."""
    older, newer = sorted((one, other), key=lambda row: row.order)
    first, second = draft.notes[older.note], draft.notes[newer.note]
    earlier, later = draft.turns[turn_of(older.address)], draft.turns[turn_of(newer.address)]
    kind = relation.kind
    if one.generation != other.generation:
        return  # A reindex has yet to reach one of them, and then applies this again.
    if kind == "replaces" and not _may_retire(later, earlier):
        # Or a web page that a tool fetched could talk the model into retiring what a user said.
        kind = "revises"
    is_linked = any(e.note == second.number and e.annotation == record.number for e in first.edges)
    links = max(sum(e.generated and e.kind == kind for e in n.edges) for n in (first, second))
    if first is second or earlier is later or is_linked or links >= _MOST_LINKS[kind]:
        return
    back = Edge(first.number, kind, at=older.at, generated=True, annotation=record.number)
    gains = {"tags": relation.tags, "context": relation.context or None}
    first.edges.append(replace(back, note=second.number, newer=True, at=newer.at, **gains))
    second.edges.append(back)
    record.linked = sorted({*record.linked, first.number, second.number})
    draft.announce("evolved", first.number, later)
