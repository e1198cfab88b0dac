"""The pinned turns and notes that lead a context."""

import numpy as np
from msgspec.structs import replace

from memd.facts.verdicts import is_pinned, is_retired, pin_mark
from memd.read.present.bodies import load_bodies
from memd.read.present.changes import likely_changes
from memd.read.present.lines import Line
from memd.read.present.load import Hit, Loaded, hits_of, load
from memd.read.present.show import as_line, line_order
from memd.read.scope import Scope
from memd.store.addresses import CLOCK_SLACK, turn_of
from memd.store.ids import note_id
from memd.store.imported import is_from_file
from memd.store.indexes import postings, relations
from memd.store.reads import Read
from memd.store.records.rows import Rows
from memd.store.records.turns import TurnRecord
from memd.store.space import Space

# Cautious both ways: enough is loaded to fill half of any budget.
_CHARACTERS_PER_TOKEN = 3
_SMALLEST_LINE = 16
_PAGE = 64
_MOST_PINS = 10_000
_MOST_MARKED = 1000
_REPEATS_READ = 64
_MOST_PIECES = 256
"""Of each turn, how many are checked for having been superseded."""


def read_pins(space: Space, *, past: bool) -> Read[list[postings.Postings]]:
    facets = [postings.pin_facet(past=is_past) for is_past in {False, past}]
    return space.read_facets(facets, _MOST_PINS)


async def pinned_turns(
    scope: Scope, lists: list[postings.Postings], budget: int
) -> list[TurnRecord]:
    """The newest pinned turns in scope, with their texts loaded."""
    if not any(found.total for found in lists):
        return []
    space = scope.space
    pins = np.concatenate([found.entries for found in lists])
    pins = pins[scope.admits(pins["address"]) & scope.in_time(pins["at"])]
    order = np.lexsort((pins["serial"], pins["at"], pins["at"] <= space.now + CLOCK_SLACK))
    addresses = pins["address"][order[::-1]].tolist()
    chosen, room = [], budget * _CHARACTERS_PER_TOKEN
    while addresses and room > 0:
        page, addresses = addresses[:_PAGE], addresses[_PAGE:]
        for turn in await scope.keep(await space.find(space.turns, page)):
            if room > 0:
                chosen.append(turn)
                room -= max(turn.size, _SMALLEST_LINE)
    await load_bodies(space, chosen)
    return chosen


async def pinned_lines(scope: Scope, turns: list[TurnRecord]) -> list[Line]:
    """A line for each turn, or for each of its pieces if they differ, then the pinned notes.

    What somebody has unpinned, retired or replaced is left out.
    """
    space = scope.space
    if not (turns or space.state.size.corrected):
        return []
    pieces, marked = await _pieces(scope, turns), await _pinned_by_marks(scope)
    whole, said = {turn.address for turn in turns}, set(pieces["note"].tolist())
    marked = [item for item in marked if item.hit.note not in said and whole.isdisjoint(item.turns)]
    items = await _changed_pieces(scope, hits_of(pieces))
    others = await space.get(space.read_rows([item.address for item in marked]))
    changes = await likely_changes(scope, pieces.join(others))
    superseded = {item.hit.address for item in items if item.outdated}
    left_out = {item.hit.address for item in items if not _is_shown(scope, item)}
    await space.fetch(
        space.corrections.load(t.address for t in turns if space.state.size.corrected)
    )
    lines = []
    for turn in turns:
        body = space.bodies.get(turn.address)
        if body is None or is_retired(space.corrections_of(turn.address), turn, scope.as_of):
            continue
        spans = dict(enumerate(body.spans or [], turn.address))
        if {*superseded, *left_out, *changes}.isdisjoint(spans):
            spans = {turn.address: (0, len(body.text))}
        lines += [
            Line(
                turn.id,
                body.text[start:end],
                turn.local_time,
                turn.first_person,
                turn.role,
                line_order(turn) + address - turn.address,
                superseded=address in superseded,
                source=turn.source,
                is_correction=turn.corrects_document,
                is_ahead=turn.at > space.now + CLOCK_SLACK,
                change=changes.get(address),
            )
            for address, (start, end) in spans.items()
            if start < end and address not in left_out
        ]
    return lines + [replace(as_line(item), change=changes.get(item.address)) for item in marked]


async def pinned_notes(scope: Scope, turns: list[TurnRecord], shown: list[Line]) -> list[Loaded]:
    """The notes of the pinned lines that are shown, with all that a reply needs."""
    places = {line.note: place for place, line in enumerate(shown)}
    hits = hits_of(await _pieces(scope, [turn for turn in turns if turn.id in places]))
    hits += [item.hit for item in await _pinned_by_marks(scope) if note_id(item.hit.note) in places]
    items = [item for item in await load(scope, hits, len(hits)) if _is_shown(scope, item)]
    return sorted(items, key=lambda i: places.get(i.turn.id, places.get(note_id(i.hit.note), 0)))


async def _pieces(scope: Scope, turns: list[TurnRecord]) -> Rows:
    addresses = [t.address + piece for t in turns for piece in range(min(t.pieces, _MOST_PIECES))]
    return await scope.space.get(scope.space.read_rows(addresses))


async def _changed_pieces(scope: Scope, hits: list[Hit]) -> list[Loaded]:
    """Those pieces whose notes may be superseded, or have been corrected."""
    space = scope.space
    if not hits:
        return []
    await space.fetch(space.corrections.load(h.note for h in hits if space.state.size.corrected))
    changed = [h for h in hits if h.superseded_at or h.is_repeated or space.corrections_of(h.note)]
    return await load(scope, changed, 0)


async def _pinned_by_marks(scope: Scope) -> list[Loaded]:
    space, key = scope.space, scope.space.keys.relations
    if not space.state.size.corrected:
        return []
    [tails] = await space.get(relations.read_tails(key, [relations.PINNED], _MOST_MARKED))
    numbers = list({int.from_bytes(tail[-8:]): None for tail in tails})
    await space.fetch(space.corrections.load(numbers), space.notes.load(numbers))
    notes = [
        note
        for note in space.notes.found(numbers)
        if (mark := pin_mark(space.corrections_of(note.number), scope.as_of)) and mark.pin
    ]
    repeated = [note.number for note in notes if note.count > 1]
    repeats = await space.get(space.read_repeats(repeated, _REPEATS_READ, scope.until))
    addresses = {note.latest for note in notes}
    addresses |= {places[0].address for places in await scope.holds(repeats) if places}
    rows = await space.get(space.read_rows(sorted(addresses)))
    items = await load(scope, hits_of(rows.take(await scope.allows(rows))), 0)
    return [item for item in items if _is_shown(scope, item)]


def _is_shown(scope: Scope, item: Loaded) -> bool:
    corrections = scope.space.corrections_of(item.hit.note)
    own = scope.space.turns.get(turn_of(item.hit.address)) or item.turn
    said = None if is_from_file(item.turn) else item.turn
    is_withdrawn = item.outdated and is_retired(corrections, said, scope.as_of)
    return is_pinned(corrections, own, scope.as_of) and not is_withdrawn
