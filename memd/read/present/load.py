"""Loading what it takes to show the occurrences that were chosen."""

from collections.abc import Sequence
from itertools import chain, repeat, zip_longest
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from memd.facts.verdicts import last_word
from memd.read.present.late import prefaces_by_time
from memd.read.present.outdated import retirements
from memd.read.present.repeats import latest_visible
from memd.read.scope import Scope
from memd.store.addresses import SUMMARY_PIECE, fact_source, turn_of
from memd.store.ids import note_id
from memd.store.reads import Read
from memd.store.records.notes import Edge, Occurrence
from memd.store.records.rows import Rows
from memd.store.records.turns import TurnRecord
from memd.store.space import Space
from memd.topics import hierarchy
from memd.wire.annotation import Remark

MOST_TURNS_NAMED = 1000
_MOST_PLACES = 20_000
_PLACES_FOR_A_LINE = 32


class Hit(NamedTuple):
    """The columns of a chosen row that loading needs."""

    address: int
    note: int
    preface: int
    trace: int
    repeats: int
    latest: bool
    superseded_at: int
    generated: bool
    in_place: bool = False
    """It was chosen for when it was said, so no later repeat may stand for it."""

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
    preface: str | None
    turns: list[int]
    """The addresses of its turns that are in scope, latest first."""
    outdated: bool = False
    superseded_by: int | None = None
    path: list[str] = []
    remark: Remark | None = None
    """What an LLM wrote of it."""
    gains: list[Edge] = []
    """The links through which later notes changed it, as far as their words may show."""

    @property
    def is_summary(self) -> bool:
        return self.address - self.turn.address == SUMMARY_PIECE

    @property
    def same_turns(self) -> list[int]:
        """The turns that say the same. An answer may mean something else in its other turns."""
        return [self.turn.address] if self.preface else self.turns


def hits_of(rows: Rows | NDArray[np.void], *, in_place: bool = False) -> list[Hit]:
    columns = (rows[name].tolist() for name in Hit._fields[:-1])
    return list(map(Hit, *columns, repeat(in_place)))


async def load(scope: Scope, hits: Sequence[Hit], detailed: int) -> list[Loaded]:
    """The hits that are still there. The first `detailed` get all that a `wire.Note` needs."""
    space = scope.space
    if going := space.notes_going:
        hits = [hit for hit in hits if note_id(hit.note) not in going]
    if space.is_erasing:
        hits = [hit for hit in hits if not hit.generated]
    repeated = [hit for hit in hits if hit.is_repeated]
    numbers = [hit.note for hit in repeated]
    # The notes that are shown in full share one budget of places, and the other lines another.
    in_full = sum(hit.is_repeated for hit in hits[:detailed])
    # A line names no turns. It needs more than the latest few only to find one in a filter.
    for_a_line = MOST_TURNS_NAMED if scope.matcher else _PLACES_FOR_A_LINE
    reads = [
        space.read_repeats(part, min(_MOST_PLACES // max(len(part), 1), most), scope.until)
        for part, most in ((numbers[:in_full], MOST_TURNS_NAMED), (numbers[in_full:], for_a_line))
    ]
    paths = hierarchy.read_paths(space, [hit.trace for hit in hits[:detailed]])
    # A mark may have made current again what was outdated at `as_of`.
    asks_all = scope.as_of is not None and space.state.size.corrected
    may_be_superseded = {hit for hit in hits if asks_all or hit.is_repeated or hit.superseded_at}
    await space.fetch(
        *read_words(space, hits),
        space.notes.load(hit.note for hit in (*hits[:detailed], *may_be_superseded)),
        space.turns.load(turn_of(hit.preface) for hit in hits if hit.preface and scope.is_filtered),
        space.corrections.load(hit.note for hit in hits if space.state.size.corrected),
        *reads,
        paths,
    )

    await scope.look_at(hit.preface for hit in hits if hit.preface)
    held = await scope.holds([places for read in reads for places in read.value])
    others = {
        hit.note: [place.address for place in places]
        for hit, places in zip(repeated, held, strict=True)
    }
    if space.is_erasing:
        remaining = await latest_visible(scope, others)
        others = {note: _starting_at(remaining.get(note), each) for note, each in others.items()}
    if repeated:
        shown = [_shown(hit, others[hit.note]) for hit in repeated]
        await space.fetch(space.turns.load(map(turn_of, shown)), space.occurrences.load(shown))
    loaded = [item for hit in hits if (item := _assemble(scope, hit, others))]
    if space.state.order.has_late_turns:
        await _follow_time(scope, loaded)
    await _mark_superseded(scope, [item for item in loaded if item.hit in may_be_superseded])
    if detailed:
        await _add_details(space, loaded[:detailed], paths.value)
        await _add_gains(scope, loaded[:detailed])
    if space.state.llm.annotations:
        await _add_generated(scope, loaded, detailed)
    return loaded


def read_words(space: Space, hits: Sequence[Hit]) -> list[Read[None]]:
    """The records that every hit needs. With these loaded, most need no other."""
    return [
        space.turns.load([turn_of(hit.address) for hit in hits]),
        space.occurrences.load([a for hit in hits for a in (hit.address, hit.preface) if a]),
    ]


def _starting_at(first: int | None, addresses: list[int]) -> list[int]:
    if first is None:
        return []
    return addresses[addresses.index(first) :] if first in addresses else [first]


def _shown(hit: Hit, others: Sequence[int]) -> int:
    """A repeat shows its latest turn, unless it means something else there, as "yes" may."""
    return others[0] if others and not (hit.preface or hit.in_place) else hit.address


def _assemble(scope: Scope, hit: Hit, repeats: dict[int, list[int]]) -> Loaded | None:
    space, others = scope.space, repeats.get(hit.note, ()) if hit.is_repeated else ()
    for candidate in _shown(hit, others), hit.address:
        turn, occurrence = space.turns.get(turn_of(candidate)), space.occurrences.get(candidate)
        if turn and occurrence and not space.hides(turn):
            turns = list(dict.fromkeys([*map(turn_of, others), turn.address]))
            preface = _preface(scope, hit.preface, occurrence) if hit.preface else None
            return Loaded(space, hit, candidate, turn, occurrence, preface, turns)
    return None


def _preface(scope: Scope, address: int, own: Occurrence) -> str | None:
    space = scope.space
    source: Occurrence | None = space.occurrences.get(address)
    if source is None or own.preface_span is None or space.is_erasing:
        return None
    if scope.is_filtered:
        turn = space.turns.get(turn_of(address))
        if turn is None or not scope.lends(address, turn.at):
            return None
    start, end = own.preface_span
    return source.text[start:end]


async def _follow_time(scope: Scope, items: Sequence[Loaded]) -> None:
    openings = [item for item in items if item.address == item.turn.address]
    found = await prefaces_by_time(scope, [(item.turn, item.occurrence.text) for item in openings])
    for item in openings:
        item.preface = found.get(item.address)


async def _add_gains(scope: Scope, items: Sequence[Loaded]) -> None:
    """What each note gained from later ones, as far as those are in scope."""
    space = scope.space
    if space.is_erasing:
        return
    for item in items:
        if note := space.notes.get(item.hit.note):
            item.gains = [edge for edge in note.edges if edge.has_changed_it]
    edges = [edge for item in items for edge in item.gains]
    givers = await space.find(space.notes, (edge.note for edge in edges if scope.is_filtered))
    await scope.look_at(giver.latest for giver in givers)
    await scope.load_annotations([edge.annotation for edge in edges if edge.generated])

    def may_show(edge: Edge) -> bool:
        if edge.generated:
            return scope.covers(space.annotations.get(edge.annotation))
        if not scope.is_filtered:
            return True
        giver = space.notes.get(edge.note)
        return giver is not None and scope.lends(giver.latest, edge.at)

    for item in items:
        item.gains = list(filter(may_show, item.gains))


async def _mark_superseded(scope: Scope, items: Sequence[Loaded]) -> None:
    space = scope.space
    found = [(item, note) for item in items if (note := space.notes.get(item.hit.note))]
    said = [(note, item.turn) for item, note in found]
    for (item, _), fate in zip(found, await retirements(space, said, scope.as_of), strict=True):
        item.outdated, item.superseded_by = fate


async def _add_details(space: Space, items: Sequence[Loaded], paths: dict[int, list[str]]) -> None:
    """Usually needs no round trip: only repeats and hidden hits call for more."""
    await space.fetch(
        space.notes.load(item.hit.note for item in items),
        *_read_turns(space, items),
    )
    _name_loaded_turns(space, items)
    notes = {item.hit.note: space.notes.get(item.hit.note) for item in items}
    traces = {number: note.trace for number, note in notes.items() if note}
    if missing := [trace for trace in traces.values() if trace and trace not in paths]:
        paths |= await space.get(hierarchy.read_paths(space, missing))
    for item in items:
        item.path = paths.get(traces.get(item.hit.note, 0), [])


def _read_turns(space: Space, items: Sequence[Loaded]) -> list[Read[None]]:
    """Each note's latest turn, and earlier ones by turns, so that no note takes all the room."""
    earlier = chain.from_iterable(zip_longest(*(item.turns[1:] for item in items)))
    return [
        space.turns.load(address for item in items for address in item.turns[:1]),
        space.turns.load_some(address for address in earlier if address is not None),
    ]


def _name_loaded_turns(space: Space, items: Sequence[Loaded]) -> None:
    for item in items:
        item.turns = space.turns.loaded(item.turns)


async def _add_generated(scope: Scope, items: Sequence[Loaded], detailed: int) -> None:
    """What an LLM wrote of these notes. A fact is superseded when its source is."""
    space = scope.space
    facts = {source for item in items if (source := fact_source(item.address))}
    sources = space.read_rows(list(facts))
    own = {item.address: item.turn.annotation_of(item.address) for item in items}
    wanted = {own[item.address] for i, item in enumerate(items) if i < detailed or item.is_summary}
    await space.fetch(sources, space.annotations.load(wanted))
    await scope.load_annotations(list(wanted))

    for item in items[:detailed]:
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
        *_read_turns(space, items[:detailed]),
    )
    _name_loaded_turns(space, items[:detailed])
    for item in items:
        origin = origins.get(fact_source(item.address))
        if origin and not _has_own_word(scope, item) and (note := space.notes.get(origin)):
            [fate] = await retirements(space, [(note, item.turn)], scope.as_of)
            item.outdated, item.superseded_by = fate


def _has_own_word(scope: Scope, item: Loaded) -> bool:
    corrections = scope.space.corrections_of(item.hit.note)
    return last_word(corrections, item.turn, scope.as_of) is not None
