"""Answering `list` with `of: "sessions"`. A page costs the same however many there are."""

from memd import wire
from memd.read.browse import Cursor
from memd.read.matching.conditions import Period, period_of
from memd.store.indexes import relations
from memd.store.indexes.relations import Place
from memd.store.reads import Read
from memd.store.space import Space


async def list_sessions(space: Space, request: wire.GetList) -> wire.ListReply:
    wanted = request.filter or wire.Filter()
    period = period_of(wanted, None)
    before = Place(2**62 if period.until is None else period.until + 1, 0, 0)
    if request.cursor:
        before = min(before, Place(*Cursor.parse(request.cursor)[:2], 0))
    # One more than a page, to know whether there is a next.
    lasts = await _last_turns(space, wanted, period, before, request.k + 1)
    page = lasts[: request.k]
    cursor = str(Cursor(page[-1].at, page[-1].serial)) if len(lasts) > len(page) else None
    return wire.ListReply(items=[*await _shown(space, page)], next=cursor)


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
    if forget := space.state.forget.event:
        last_turns = [t for t in last_turns if not forget.all and forget.session != t.session]
    names = [turn.session for turn in last_turns]
    firsts = relations.read_first_places(space.keys.relations, list(map(relations.turns_in, names)))
    windows = Read([("EXISTS", space.keys.window(name)) for name in names], list)
    await space.fetch(space.sessions.load(names), firsts, windows)
    await space.fetch(space.turns.load(place.address for place in firsts.value if place))
    return [
        wire.SessionSummary(
            session=last.session,
            turns=session.turns,
            first=((place and space.turns.get(place.address)) or last).local_time,
            last=last.local_time,
            live=bool(has_window),
        )
        for last, place, has_window in zip(last_turns, firsts.value, windows.value, strict=True)
        if (session := space.sessions.get(last.session))
    ]
