"""Loading what it takes to show the occurrences that were chosen."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from memd.notes import SUMMARY_PIECE, fact_source, note_id, turn_of
from memd.recall.scope import Scope, is_hidden
from memd.store import relations, topics
from memd.store.records import NoteRecord, Occurrence, TurnRecord
from memd.store.rows import Rows
from memd.store.space import Space
from memd.wire.annotation import Remark

MOST_TURNS_NAMED = 1000


class Hit(NamedTuple):
    """The columns of a chosen row that loading needs."""

    address: int
    note: int
    lead: int
    trace: int
    repeats: int
    latest: bool
    superseded_at: int
    generated: bool

    @property
    def is_repeated(self) -> bool:
        return self.repeats > 1 or not self.latest


class Loaded(Struct):
    """A note, as one of its occurrences."""

    space: Space
    hit: Hit
    address: int
    turn: TurnRecord
    occurrence: Occurrence
    lead: str | None
    turns: list[int]
    """The addresses of its turns that are in scope, latest first."""
    superseded_by: int | None = None
    path: list[str] = []
    remark: Remark | None = None
    """What an LLM wrote of it."""
    annotations: set[int] = set()
    """Those behind its links whose words may show."""

    @property
    def is_summary(self) -> bool:
        return self.address - self.turn.address == SUMMARY_PIECE


def hits_of(rows: Rows) -> list[Hit]:
    return list(map(Hit, *(rows[name].tolist() for name in Hit._fields)))


async def load(scope: Scope, hits: Sequence[Hit], detailed: int) -> list[Loaded]:
    """The hits that are still there. The first `detailed` get all that a `wire.Note` needs."""
    space = scope.space
    if space.state.forgetting:
        hits = [hit for hit in hits if note_id(hit.note) != space.state.forgetting.note]
    if space.is_erasing:
        hits = [hit for hit in hits if not hit.generated]
    repeated = [hit for hit in hits if hit.is_repeated]
    prefixes = [relations.repeats_of(hit.note) for hit in repeated]
    places = relations.read_places(space.keys.relations, prefixes, MOST_TURNS_NAMED, scope.until)
    paths = topics.read_paths(space, [hit.trace for hit in hits[:detailed]])
    may_be_superseded = [hit for hit in hits if hit.is_repeated or hit.superseded_at]
    await space.fetch(
        space.turns.load(turn_of(hit.address) for hit in hits),
        space.occurrences.load(a for hit in hits for a in (hit.address, hit.lead) if a),
        space.notes.load(hit.note for hit in (*hits[:detailed], *may_be_superseded)),
        places,
        paths,
    )

    others = {
        hit.note: [place.address for place in scope.holds(found)]
        for hit, found in zip(repeated, places.value, strict=True)
    }
    shown = {hit.note: _shown(hit, others.get(hit.note)) for hit in hits}
    await space.fetch(
        space.turns.load(map(turn_of, shown.values())), space.occurrences.load(shown.values())
    )
    loaded = [
        item
        for hit in hits
        if (item := _assemble(space, hit, shown[hit.note], others.get(hit.note)))
    ]
    await _mark_superseded(scope, [item for item in loaded if item.hit in may_be_superseded])
    await _add_details(space, loaded[:detailed], paths.value)
    if space.state.annotations:
        await _add_generated(scope, loaded, detailed)
    return loaded


def _shown(hit: Hit, others: list[int] | None) -> int:
    """A repeat shows its latest turn, unless it means something else there, as "yes" may."""
    return others[0] if others and not hit.lead else hit.address


def _assemble(space: Space, hit: Hit, address: int, others: list[int] | None) -> Loaded | None:
    for candidate in address, hit.address:
        turn, occurrence = space.turns.get(turn_of(candidate)), space.occurrences.get(candidate)
        if turn and occurrence and not is_hidden(space, turn):
            turns = list(dict.fromkeys(map(turn_of, [*(others or ()), candidate])))
            return Loaded(space, hit, candidate, turn, occurrence, _lead(space, hit), turns)
    return None


def _lead(space: Space, hit: Hit) -> str | None:
    # While a forget is under way, borrowed words may be among those that it has yet to erase.
    if not hit.lead or space.state.forgetting:
        return None
    source, own = space.occurrences.get(hit.lead), space.occurrences.get(hit.address)
    return source.text[slice(*own.lead_span)] if source and own and own.lead_span else None


async def _mark_superseded(scope: Scope, items: Sequence[Loaded]) -> None:
    space = scope.space
    for item in items:
        note = space.notes.get(item.hit.note)
        if note and scope.as_of is None:
            item.superseded_by = note.superseded_by
        elif note and scope.as_of is not None:
            item.superseded_by = await _successor_by(space, note, item.turn.at, scope.as_of)


async def _successor_by(space: Space, note: NoteRecord, said: int, as_of: int) -> int | None:
    """The note that had replaced this one at `as_of`."""
    rivals = [edge for edge in note.edges if edge.kind == "replaces"]
    prefixes = [relations.repeats_of(edge.note) for edge in rivals]
    repeats = await space.get(relations.read_places(space.keys.relations, prefixes, 1, as_of))
    times = {
        edge.note: places[0].at if places else edge.at
        for edge, places in zip(rivals, repeats, strict=True)
    }
    return max(
        (n for n, at in times.items() if said < at <= as_of), key=times.__getitem__, default=None
    )


async def _add_details(space: Space, items: Sequence[Loaded], paths: dict[int, list[str]]) -> None:
    """Usually needs no round trip: only repeats and hidden hits call for more."""
    await space.fetch(
        space.notes.load(item.hit.note for item in items),
        space.turns.load(address for item in items for address in item.turns),
    )
    notes = {item.hit.note: space.notes.get(item.hit.note) for item in items}
    traces = {number: note.trace for number, note in notes.items() if note}
    if missing := [trace for trace in traces.values() if trace and trace not in paths]:
        paths |= await space.get(topics.read_paths(space, missing))
    for item in items:
        item.path = paths.get(traces.get(item.hit.note, 0), [])


async def _add_generated(scope: Scope, items: Sequence[Loaded], detailed: int) -> None:
    """What an LLM wrote of these notes. A fact is superseded when its source is."""
    space = scope.space
    facts = {source for item in items if (source := fact_source(item.address))}
    sources = space.read_rows(list(facts))
    notes = space.notes.found(item.hit.note for item in items[:detailed])
    links = {note.number: {edge.annotation for edge in note.edges} - {0} for note in notes}
    own = {item.address: item.turn.annotation_of(item.address) for item in items}
    wanted = {own[item.address] for i, item in enumerate(items) if i < detailed or item.is_summary}
    await space.fetch(sources, space.annotations.load(wanted.union(*links.values())))

    for item in items[:detailed]:
        numbers = links.get(item.hit.note, ())
        item.annotations = {n for n in numbers if scope.covers(space.annotations.get(n))}
        if (record := space.annotations.get(own[item.address])) and scope.covers(record):
            item.remark = record.remark_on(item.address)
    for item in items:
        if item.is_summary and (record := space.annotations.get(own[item.address])):
            item.turns = record.summed_up(item.turn.address)
    origins = dict(
        zip(*(sources.value[name].tolist() for name in ("address", "note")), strict=True)
    )
    await space.fetch(
        space.notes.load(origins.values()),
        space.turns.load(address for item in items[:detailed] for address in item.turns),
    )
    for item in items:
        origin = origins.get(fact_source(item.address))
        if origin and (note := space.notes.get(origin)):
            item.superseded_by = (
                note.superseded_by
                if scope.as_of is None
                else await _successor_by(space, note, item.turn.at, scope.as_of)
            )
