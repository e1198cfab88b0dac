"""Loaded records as the wire shows them, and as lines of a context."""

import re
from collections.abc import Sequence

import msgspec

from memd import wire
from memd.facts.verdicts import is_pinned, marked_kind
from memd.read.present.bodies import load_bodies
from memd.read.present.lines import Line
from memd.read.present.load import Loaded
from memd.store.addresses import CLOCK_SLACK
from memd.store.ids import note_id
from memd.store.records.labels import note_kind
from memd.store.records.notes import Edge, NoteRecord
from memd.store.records.turns import TurnRecord
from memd.store.space import Space
from memd.text.dates.find import find_periods
from memd.text.sentences import QUESTION_MARKS
from memd.wire.annotation import Remark
from memd.wire.messages import CORRECTION

# How `_context` begins for a reply.
_ANSWERING = re.compile(
    r'.*?, \d{4}-\d\d-\d\d, answering "(.*?)"(?=\. (?:Inferred|Updated|Later)|\Z)'
)


def as_note(item: Loaded, as_of: int | None = None) -> wire.Note | None:
    """None if it was erased while the request was being answered."""
    space, turn = item.space, item.turn
    if (note := space.notes.get(item.hit.note)) is None:
        return None
    edges = [edge for edge in note.edges if as_of is None or edge.at <= as_of]
    remark = item.remark or Remark(0)
    corrections = space.corrections_of(note.number)
    turns = [each for each in space.turns.found(item.turns) if not space.hides(each)]
    # A key's value may have been pinned once, and have come back without a pin.
    versions = (each for each in turns if each.outdated == turn.outdated)
    # A guess must not put a turn under a tag that its publisher kept it out of.
    gains = [edge for edge in item.gains if edge.generated or not turn.tags]
    own = note.tags if item.hit.generated or not turn.tags else []
    tags = [*turn.tags, *own, *remark.tags, *(tag for edge in gains for tag in edge.tags)]
    return wire.Note(
        id=note_id(note.number),
        space=space.name,
        text=item.occurrence.text,
        at=turn.local_time,
        turns=[each.id for each in turns],
        session=turn.session,
        speaker=None if item.is_summary else turn.speaker,
        role=turn.role,
        agent=turn.agent,
        meta=msgspec.json.decode(turn.meta) if turn.meta else {},
        key=turn.key,
        keywords=list(dict.fromkeys([*note.keywords, *remark.keywords])),
        tags=list(dict.fromkeys(tags)),
        context=_context(item, note),
        path=item.path,
        links=_links(edges),
        superseded_by=None if item.superseded_by is None else note_id(item.superseded_by),
        generated=item.hit.generated,
        kind=marked_kind(corrections, as_of) or turn.kind or note_kind(item.occurrence.labels),
        source=turn.source,
        pinned=any(is_pinned(corrections, each, as_of) for each in versions),
        outdated=item.outdated,
    )


def as_line(item: Loaded) -> Line:
    turn = item.turn
    return Line(
        note=note_id(item.hit.note),
        text=item.occurrence.text,
        at=turn.local_time,
        speaker="summary" if item.is_summary else turn.first_person,
        role=turn.role,
        order=line_order(turn) + item.address - turn.address,
        asked=item.preface if _answers(item) else None,
        periods=item.occurrence.periods,
        superseded=item.outdated,
        generated=item.hit.generated,
        source=None if item.is_summary else turn.source,
        is_correction=turn.corrects_document,
        is_ahead=turn.at > item.space.now + CLOCK_SLACK,
    )


def line_of_note(note: wire.Note) -> Line:
    """As `as_line`, for a caller that chooses among a reply's notes and has no records."""
    answering = _ANSWERING.match(note.context)
    return Line(
        note=note.id,
        text=note.text,
        at=note.at,
        speaker=note.speaker or (note.agent if note.role != "user" else None),
        role=note.role,
        asked=answering[1] if answering else None,
        periods=find_periods(note.text, note.at),
        superseded=note.outdated,
        generated=note.generated,
        source=note.source,
        is_correction=note.meta.get(CORRECTION) is True,
    )


def line_order(turn: TurnRecord) -> int:
    return turn.serial << 16


async def as_turns(space: Space, turns: Sequence[TurnRecord]) -> list[wire.StoredTurn]:
    await load_bodies(space, turns)
    return [
        wire.StoredTurn(space=space.name, text=body.text, **turn.published_fields())
        for turn in turns
        if (body := space.bodies.get(turn.address))
    ]


def link_kind(edge: Edge) -> wire.LinkKind:
    if edge.kind == "similar" or edge.kind == "mentions":
        return edge.kind
    return "updated_by" if edge.newer else "updates"


def _links(edges: Sequence[Edge]) -> list[wire.Link]:
    """One for each note. An LLM's link shows where there is no other, or where it says more."""
    best: dict[int, Edge] = {}
    for edge in edges:
        best[edge.note] = max(best.get(edge.note, edge), edge, key=_force)
    return [wire.Link(note_id(e.note), link_kind(e), e.generated) for e in best.values()]


def _force(edge: Edge) -> tuple[bool, ...]:
    return edge.stated, edge.kind == "replaces", edge.joins_versions, not edge.generated


def _answers(item: Loaded) -> bool:
    is_first_piece = item.address == item.turn.address
    return is_first_piece and item.preface is not None and item.preface.endswith(QUESTION_MARKS)


def _context(item: Loaded, note: NoteRecord) -> str:
    """One line: who said it, when and in answer to what, then what later notes added."""
    turn = item.turn
    who = "Summary" if item.is_summary else turn.first_person
    line = f"{who}, {turn.local_time.date()}"
    if item.preface is not None:
        relation = "answering" if _answers(item) else "following"
        line += f', {relation} "{item.preface}"'
    elif note.keywords:
        line += f", on {', '.join(note.keywords[:3])}"
    if item.remark and item.remark.context:
        line += f". Inferred: {item.remark.context.rstrip('.')}"
    for edge in item.gains:
        if edge.context and edge.generated:
            line += f". Inferred later: {edge.context.rstrip('.')}"
        elif edge.context:
            line += f'. {"Updated" if edge.joins_versions else "Later"}: "{edge.context}"'
    return " ".join(line.split())
