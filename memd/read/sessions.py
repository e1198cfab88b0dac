"""Answering `list` with `of: "sessions"`. A page costs the same however many there are."""

from memd import wire
from memd.read.browse import Cursor, horizon_of
from memd.read.matching.conditions import Period, period_of
from memd.store.indexes import relations
from memd.store.indexes.relations import Place
from memd.store.reads import Read
from memd.store.space import Space


async def list_sessions(space: Space, request: wire.GetList) -> wire.ListReply:
    wanted = request.filter or wire.Filter()
    period = period_of(wanted, None)
    cursor = Cursor.parse(request.cursor) if request.cursor else None
    horizon = horizon_of(space, cursor)
    newest = Place(2**62 if period.until is None else period.until + 1, 0, 0)
    before = min(newest, Place(*cursor[:2], 0) if cursor else Place(horizon + 1, 0, 0))
    # One more than a page, to know whether there is a next.
    limit, lasts = request.k + 1, []
    if cursor is None or cursor.at <= horizon:
        lasts, before = await _last_turns(space, wanted, period, before, limit), newest
    if len(lasts) < limit:
        ahead = await _last_turns(space, wanted, period, before, limit)
        lasts += [place for place in ahead if place.at > horizon]
    page = lasts[: request.k]
    next = str(Cursor(*page[-1][:2], horizon=horizon)) if len(lasts) > len(page) else None
    return wire.ListReply(items=[*await _shown(space, page)], next=next)


async def _last_turns(
    space: Space, wanted: wire.Filter, period: Period, before: Place, limit: int
) -> list[Place]:
    if wanted.session is None:
        places = await space.get(relations.read_last_turns(space.keys.relations, before, limit))
    else:
        names = {wanted.session} if isinstance(wanted.session, str) else {*wanted.session}
        await space.fetch(space.sessions.load(names))
        places = [Place(*each.last) for each in space.sessions.found(names) if each.last]
    places = [place for place in places if place < before and period.includes(place.at)]
    return sorted(places, reverse=True)[:limit]


async def _shown(space: Space, lasts: list[Place]) -> list[wire.SessionSummary]:
    last_turns = await space.find(space.turns, (place.address for place in lasts))
    names = [turn.session for turn in last_turns]
    firsts = relations.read_first_places(space.keys.relations, list(map(relations.turns_in, names)))
    windows = Read([("EXISTS", space.keys.window(name)) for name in names], list)
    await space.fetch(space.sessions.load(names), firsts, windows)
    await space.fetch(space.turns.load(place.address for place in firsts.value if place))
    shown = []
    for last, place, has_window in zip(last_turns, firsts.value, windows.value, strict=True):
        first = (place and space.turns.get(place.address)) or last
        is_going = space.hides(first) and space.hides(last)
        if not is_going and (session := space.sessions.get(last.session)):
            shown.append(
                wire.SessionSummary(
                    session=last.session,
                    turns=session.turns,
                    first=first.local_time,
                    last=last.local_time,
                    live=bool(has_window),
                )
            )
    return shown
