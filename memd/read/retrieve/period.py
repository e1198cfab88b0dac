"""The turns of the time that a question names: some days, or the conversation before this one."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from memd.read.query import Query
from memd.read.recap import Recap
from memd.read.retrieve.matches import Positions
from memd.read.scope import Scope
from memd.store.addresses import SESSION_SHIFT
from memd.store.indexes.relations import Place
from memd.store.reads import Read
from memd.store.records.rows import Mask, Rows, turns_of
from memd.store.times import DAY, SECOND, micros

_TURNS_PER_PERIOD = 30
_TURNS_PER_RECAP = 240
_SLICES = 8
_WEEK = 6
_PAGE = 256
_MOST_PAGES = 16
_PAUSE = 3 * 3600 * SECOND
"""A silence this long ends a conversation, even within one session."""
_STILL_GOING = 600 * SECOND


class Recapped(NamedTuple):
    """For each candidate of a recap, how it belongs to the time that was asked about."""

    said_then: Mask
    tells_of_it: Mask


def read_days(scope: Scope, query: Query) -> list[Read[list[Place]]]:
    """Some turns of each period. A recap gets more, from all over it."""
    read, reads = scope.space.read_timeline, []
    for since, until in query.spans:
        if query.recap:
            slices = min((until - since) // DAY + 1, _SLICES)
            edges = [since + (until - since) * part // slices for part in range(slices + 1)]
            limit = _TURNS_PER_RECAP // slices // len(query.days)
            reads += [read(low, high - 1, limit) for low, high in pairwise(edges)]
            reads.append(read(None, since - 1, _TURNS_PER_PERIOD * 3))  # It may have been planned.
        else:
            reads.append(read(since, until - 1, _TURNS_PER_PERIOD))
        # What happened on a day is often told a few days later.
        reads.append(read(until, until + 3 * DAY, _TURNS_PER_PERIOD))
    return reads


def listed_in_days(scope: Scope, query: Query) -> Positions:
    """A filter may admit too few of the timeline's turns, but has a list of its own."""
    if scope.turns is None or not query.recap:
        return np.empty(0, np.int64)
    turns = scope.turns["address"][_is_within(query, scope.turns["at"])]
    return np.asarray(turns[:: len(turns) // _TURNS_PER_RECAP + 1], np.int64)


def in_recap(query: Query, rows: Rows, last_time: Positions) -> Recapped:
    if query.recap is Recap.LAST_TIME:
        said_then = np.isin(turns_of(rows["address"]).astype(np.int64), last_time)
        return Recapped(said_then, np.zeros(len(rows), np.bool_))
    tells_of_it = np.zeros(len(rows), np.bool_)
    start, end = rows["first_day"].astype(np.int64), rows["last_day"].astype(np.int64)
    for first, last in query.days:
        tells_of_it |= (start <= last) & (end >= first) & (end - start <= max(last - first, _WEEK))
    return Recapped(_is_within(query, rows["at"]), tells_of_it)


async def last_conversation(scope: Scope, query: Query, session: str | None) -> Positions:
    """The turns of the latest conversation in scope, other than the one that is going on.

    That one is in `session`. Without a session, it is whatever was said a moment ago.
    """
    space, now = scope.space, micros(query.now)
    await space.fetch(space.sessions.load([session] if session else []))
    own = [each.number for each in space.sessions.found([session] if session else [])]
    going_on: list[Place] = []
    earlier: list[Place] = []
    async with aclosing(_backwards(scope, now)) as places:
        async for place in places:
            pause = (going_on[-1].at if going_on else now) - place.at
            if session:
                is_going_on = place.address >> SESSION_SHIFT in own and pause < _PAUSE
            else:
                is_going_on = pause < _STILL_GOING
            if is_going_on and not earlier:
                going_on.append(place)
            elif not _continue(earlier, place):
                break
    if not (earlier or session):
        for place in going_on:
            _continue(earlier, place)
    return np.array([place.address for place in earlier[:_TURNS_PER_RECAP]], np.int64)


def _continue(conversation: list[Place], place: Place) -> bool:
    """Add the next older turn if it belongs. Returns whether one older still might."""
    if conversation and conversation[-1].at - place.at >= _PAUSE:
        return False
    if not conversation or (conversation[0].address ^ place.address) >> SESSION_SHIFT == 0:
        conversation.append(place)
    return len(conversation) < _TURNS_PER_RECAP


async def _backwards(scope: Scope, now: int) -> AsyncGenerator[Place, None]:
    """The turns in scope up to `now`, latest first, as far as the budget goes."""
    start = min(now, now if scope.until is None else scope.until), 2**32
    if scope.turns is not None:
        turns = np.sort(scope.turns[scope.turns["at"] <= start[0]], order=["at", "serial"])
        for address, at, serial in turns[::-1][: _PAGE * _MOST_PAGES].tolist():
            yield Place(at, serial, address)
        return
    for _ in range(_MOST_PAGES):
        page = await scope.space.walk_timeline(start, _PAGE, backwards=True)
        for place in (await scope.holds([page]))[0]:
            yield place
        if len(page) < _PAGE:
            return
        start = page[-1].at, page[-1].serial


def _is_within(query: Query, times: Positions) -> Mask:
    return np.asarray(np.any([(times >= a) & (times < b) for a, b in query.spans], axis=0))
