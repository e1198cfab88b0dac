"""Answering `list`, `window` and `note`."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from memd import wire
from memd.errors import Invalid, no_such_note
from memd.read.filters import resolve_scope
from memd.read.present.load import Loaded, hits_of, load
from memd.read.present.repeats import latest_visible
from memd.read.present.show import as_note, as_turns
from memd.read.present.successors import mark_older_versions
from memd.read.scope import Scope
from memd.store.addresses import CLOCK_SLACK, SESSION_SHIFT, TURN_STEP, turn_of
from memd.store.ids import note_id, parse_note_id
from memd.store.indexes import relations
from memd.store.indexes.relations import Place
from memd.store.records.notes import NoteRecord
from memd.store.records.rows import Mask, Rows, turns_of
from memd.store.records.turns import TurnRecord
from memd.store.space import Space
from memd.store.times import moment

# A page may come back short, with a cursor, rather than search or send without bound.
_MOST_TURNS_SEARCHED = 4000
_SEARCHED_BEFORE_LISTING = 2000
_MOST_CHARACTERS = 2_000_000
_REPEATS_IN_HISTORY = 50
_TURNS_AROUND = 2
_POSITIONS_SEARCHED = 16


class Cursor(NamedTuple):
    """The last item given: its turn's time and serial, and how many pieces lie before it."""

    at: int
    serial: int
    piece: int = 0
    horizon: int = 0
    """What is dated after this comes last. It stays as the first page had it."""

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if not re.fullmatch(r"-?[0-9]{1,18}:[0-9]{1,9}:[0-9]{1,5}(:[0-9]{1,18})?", text):
            raise Invalid("`cursor` must be the `next` of an earlier reply")
        return cls(*map(int, text.split(":")))

    def __str__(self) -> str:
        return ":".join(map(str, self))


def horizon_of(space: Space, cursor: Cursor | None) -> int:
    """A time past this is taken for a wrong clock, which must not lead every list."""
    return (cursor and cursor.horizon) or space.now + CLOCK_SLACK


async def list_page(space: Space, request: wire.GetList) -> wire.ListReply:
    scope = await resolve_scope(space, request.filter, every_version=True)
    cursor = Cursor.parse(request.cursor) if request.cursor else None
    horizon = horizon_of(space, cursor)
    found: list[tuple[Cursor, TurnRecord | Loaded]] = []
    searched = 0
    # One more than a page, to know whether there is a next.
    while len(found) <= request.k and searched < _MOST_TURNS_SEARCHED and space.turns.can_load_more:
        if searched >= _SEARCHED_BEFORE_LISTING:
            await scope.list_turns()
        turns = await _next_turns(scope, cursor, horizon, max(request.k + 1, min(searched, 500)))
        if not turns:
            cursor = None
            break
        searched += len(turns)
        if request.of == "turns":
            found += [(Cursor(*turn.order), turn) for turn in await scope.keep(turns)]
            cursor = Cursor(*turns[-1].order)
        else:
            notes, cursor = await _notes_in(scope, turns, cursor, request.k + 1)
            found += [(Cursor(*n.turn.order, n.address - n.turn.address), n) for n in notes]

    page = _within_size(found[: request.k])
    if len(page) < len(found):
        cursor = page[-1][0]
    items: list[wire.Note | wire.StoredTurn | wire.SessionSummary] = [
        *await as_turns(space, [item for _, item in page if isinstance(item, TurnRecord)]),
        *await _marked(space, [item for _, item in page if isinstance(item, Loaded)]),
    ]
    return wire.ListReply(items=items, next=cursor and str(cursor._replace(horizon=horizon)))


async def window(space: Space, request: wire.GetWindow) -> wire.WindowReply:
    return wire.WindowReply(turns=await as_turns(space, await window_turns(space, request.session)))


async def window_turns(space: Space, session: str) -> list[TurnRecord]:
    """A window, oldest first, without its oldest turns if it is too large for one reply."""
    turns = await visible(space, await space.get(space.read_window(session)))
    sizes = np.cumsum([turn.size for turn in reversed(turns)])
    return turns[len(turns) - np.searchsorted(sizes, _MOST_CHARACTERS, side="right") :]


async def visible(space: Space, addresses: Sequence[int]) -> list[TurnRecord]:
    return [turn for turn in await space.find(space.turns, addresses) if not space.hides(turn)]


async def note(space: Space, request: wire.GetNote) -> wire.NoteReply:
    number = parse_note_id(request.note) or 0
    await space.fetch(space.notes.load([number]), space.feedback.load([number]))
    if record := space.notes.get(number):
        scope = Scope(space)
        remaining = await latest_visible(scope, [number]) if space.is_erasing else {}
        hits = hits_of(await space.get(space.read_rows([remaining.get(number, record.latest)])))
        items = await load(scope, hits, 1)
        for shown in await _marked(space, items):
            history = await _history(space, record, items[0])
            before, after = await _turns_around(space, items[0].turn)
            return wire.NoteReply(note=shown, history=history, before=before, after=after)
    raise no_such_note(space.name)


async def _turns_around(
    space: Space, turn: TurnRecord
) -> tuple[list[wire.StoredTurn], list[wire.StoredTurn]]:
    """Its neighbours in its session. Forgotten turns leave gaps, so more positions are tried."""
    reach = _POSITIONS_SEARCHED * TURN_STEP
    near = range(turn.address - reach, turn.address + reach + 1, TURN_STEP)
    session = turn.address >> SESSION_SHIFT
    addresses = {address for address in near if address >> SESSION_SHIFT == session}
    if space.state.order.has_late_turns:
        own = turn.session, Place(*turn.order, turn.address)
        read = relations.read_around(space.keys.relations, [own], _TURNS_AROUND, _TURNS_AROUND)
        addresses |= {place.address for place in (await space.get(read))[0]}
    found = await visible(space, list(addresses))
    found.sort(key=lambda each: each.order)
    before = [each for each in found if each.order < turn.order][-_TURNS_AROUND:]
    after = [each for each in found if each.order > turn.order][:_TURNS_AROUND]
    return await as_turns(space, before), await as_turns(space, after)


async def _next_turns(
    scope: Scope, cursor: Cursor | None, horizon: int, limit: int
) -> list[TurnRecord]:
    """First those up to the horizon, then those past it."""
    if cursor is None or cursor.at <= horizon:
        newest = horizon if scope.until is None else min(horizon, scope.until)
        if turns := await _turns_before(scope, cursor or Cursor(newest, 2**32), limit):
            return turns
        cursor = None
    # One is enough to learn that there are none, as is usual.
    for most in (limit,) if cursor else (1, limit):
        turns = [turn for turn in await _turns_before(scope, cursor, most) if turn.at > horizon]
        if not turns:
            break
    return turns


async def _turns_before(scope: Scope, cursor: Cursor | None, limit: int) -> list[TurnRecord]:
    """The next turns, newest first. They begin with the cursor's own if it has pieces left."""
    space = scope.space
    start = cursor and (cursor.at, cursor.serial + bool(cursor.piece))
    if scope.turns is None:
        start = start or (None if scope.until is None else (scope.until, 2**32))
        places = await space.walk_timeline(start, limit, backwards=True)
        places = [place for place in places if scope.since is None or place.at >= scope.since]
    else:
        turns = scope.turns
        if start:
            at, serial = turns["at"], turns["serial"]
            turns = turns[(at < start[0]) | ((at == start[0]) & (serial < start[1]))]
        turns = turns[np.lexsort((turns["serial"], turns["at"]))[::-1][:limit]]
        places = list(map(Place._make, turns[list(Place._fields)].tolist()))
    addresses = [place.address for place in places]
    await space.fetch(space.turns.load_some(addresses))
    loaded = set(space.turns.loaded(addresses))
    places = list(takewhile(lambda place: place.address in loaded, places))
    found = space.turns.found(place.address for place in places)
    if found or not places:
        return found
    # A forget has just erased all of these, and older ones may remain.
    return await _turns_before(scope, Cursor(places[-1].at, places[-1].serial), 2 * limit)


async def _notes_in(
    scope: Scope, turns: Sequence[TurnRecord], cursor: Cursor | None, limit: int
) -> tuple[list[Loaded], Cursor]:
    """The notes whose latest occurrence in scope is among the next pieces, and where those end."""
    addresses: list[int] = []
    for turn in turns:
        top = turn.address + (cursor.piece if cursor and turn.order == cursor[:2] else TURN_STEP)
        taken = [a for a in reversed(turn.addresses) if a < top][: 4 * limit - len(addresses)]
        addresses += taken
        end = Cursor(*turn.order, taken[-1] - turn.address if taken else 0)
        if len(addresses) >= 4 * limit:
            break
    rows = await scope.space.get(scope.space.read_rows(addresses))
    if scope.space.is_erasing:
        rows = rows.take(await scope.allows(rows))
        hits = hits_of(rows.take(await _are_last_visible(scope, rows)))
        return await load(scope, hits, len(hits)), end
    is_whole = scope.matcher is None
    rows = rows.take(await scope.allows(rows) & (rows["latest"] | (not is_whole)))
    _, first = np.unique(rows["note"], return_index=True)
    hits = hits_of(rows.take(np.sort(first)))
    loaded = await load(scope, hits, len(hits))
    return [item for item in loaded if item.turns[0] == turn_of(item.hit.address)], end


async def _are_last_visible(scope: Scope, rows: Rows) -> Mask:
    """Whether each is its note's latest occurrence, once hidden turns are passed over."""
    shown = await visible(scope.space, turns_of(rows["address"]).tolist())
    is_shown = np.isin(turns_of(rows["address"]), np.array([t.address for t in shown], np.uint64))
    latest = await latest_visible(scope, rows["note"][is_shown & ~rows["latest"]].tolist())
    stands_in = np.isin(rows["address"], np.array(list(latest.values()), np.uint64))
    return np.asarray(is_shown & (rows["latest"] | stands_in))


def _within_size(
    page: list[tuple[Cursor, TurnRecord | Loaded]],
) -> list[tuple[Cursor, TurnRecord | Loaded]]:
    sizes = np.cumsum([item.size if isinstance(item, TurnRecord) else 0 for _, item in page])
    return page[: np.searchsorted(sizes, _MOST_CHARACTERS, side="right")]


async def _marked(space: Space, items: Sequence[Loaded]) -> list[wire.Note]:
    """Notes, with each older version of a key marked as superseded by the current one."""
    await mark_older_versions(space, items)
    return [note for item in items if (note := as_note(item))]


async def _history(space: Space, note: NoteRecord, item: Loaded) -> list[wire.HistoryEntry]:
    """What made the note what it is, oldest first. It is read off what remains, not kept apart."""
    first, *repeats = reversed(
        await visible(space, item.turns[:1] if item.is_summary else item.turns)
    )
    history = [
        wire.HistoryEntry(
            at=first.local_time, change="created", turn=first.id, generated=item.hit.generated
        ),
        *(
            wire.HistoryEntry(at=turn.local_time, change="repeated", turn=turn.id)
            for turn in repeats[-_REPEATS_IN_HISTORY:]
        ),
        *(
            wire.HistoryEntry(at=moment(rating.at), change="feedback", useful=rating.useful)
            for rating in space.feedback.get(note.number) or []
        ),
        *(
            wire.HistoryEntry(
                at=moment(mark.at),
                change="marked",
                pin=mark.pin,
                outdated=mark.outdated,
                kind=mark.kind,
                generated=bool(mark.annotation),
            )
            for mark in space.corrections_of(note.number).marks
        ),
    ]
    stated = {edge.note for edge in item.gains if edge.stated}
    changes = [edge for edge in item.gains if edge.stated or edge.note not in stated]
    if (remark := item.remark) and (remark.tags or remark.context):
        history.append(
            wire.HistoryEntry(
                at=item.turn.local_time,
                change="evolved",
                turn=item.turn.id,
                tags=remark.tags,
                context=remark.context or None,
                generated=True,
            )
        )
    others = await space.find(space.notes, (edge.note for edge in changes))
    causes = {other.number: turn_of(other.latest) for other in others}
    turns = {turn.address: turn for turn in await visible(space, list(causes.values()))}
    history += [
        wire.HistoryEntry(
            at=turn.local_time,
            change="superseded" if edge.kind == "replaces" else "evolved",
            turn=turn.id,
            note=note_id(edge.note),
            tags=edge.tags,
            context=edge.context,
            generated=edge.generated,
        )
        for edge in changes
        if (turn := turns.get(causes.get(edge.note, 0)))
    ]
    return sorted(history, key=lambda entry: (entry.change != "created", entry.at))


async def recall_window(
    space: Space, request: wire.Recall
) -> tuple[set[int], list[wire.StoredTurn]]:
    if request.session is None:
        return set(), []
    turns = await window_turns(space, request.session)
    as_of = request.as_of
    turns = [turn for turn in turns if (turn.local_time <= as_of if as_of else not turn.outdated)]
    return {turn.address for turn in turns}, await as_turns(space, turns)
