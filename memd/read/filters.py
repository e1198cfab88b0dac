"""Resolving a request's `filter` and `as_of` to a scope."""

from datetime import datetime

import numpy as np

from memd import wire
from memd.read.matching.conditions import (
    AllOf,
    AnyOf,
    Node,
    OfTurn,
    Period,
    TurnIds,
    conditions_in,
    period_of,
    tags_in,
    tree_of,
)
from memd.read.matching.listing import FEW_TURNS, Lister
from memd.read.matching.matcher import Matcher
from memd.read.scope import Scope
from memd.store.indexes import postings, tags
from memd.store.records.rows import turns_of
from memd.store.space import Space
from memd.store.times import micros

_BROAD = 1 / 8
"""A filter that admits this share of a space costs less to check than to list."""
_SAMPLE_RUNS = 16
_SAMPLE_RUN = 3


async def resolve_scope(
    space: Space,
    wanted: wire.Filter | None,
    as_of: datetime | None = None,
    *,
    every_version: bool = False,
) -> Scope:
    scope = Scope(space, as_of=micros(as_of) if as_of else None, every_version=every_version)
    if wanted is None and as_of is None:
        return scope
    if not space.state.size.turns:
        scope.turns = np.empty(0, postings.FACET)
        return scope
    wanted = wanted or wire.Filter()
    named = list(set(tags_in(wanted)))
    counts = await space.get(tags.count_notes(space.keys.relations, named)) if named else []
    given = dict(zip(named, counts, strict=True))
    if not (tree := tree_of(wanted, given, scope.as_of)).parts:
        return scope
    period = period_of(wanted, scope.as_of)
    scope.since, scope.until = period.since, period.until
    scope.lenders = AllOf(list(filter(_limits_lending, tree.parts)))
    scope.matcher = Matcher(space, tree)
    scope.lister = Lister(scope.matcher, scope.until)

    within = space.count_timeline(period.since, period.until)
    space.defer(within, up_to_end := space.count_timeline(None, period.until))
    if not await scope.lister.measure():
        scope.share = await _sampled_share(scope.matcher, within.value, up_to_end.value)
        if scope.share >= _BROAD and scope.share * space.state.size.turns > 2 * FEW_TURNS:
            return scope
    await scope.list_turns()
    return scope


def _limits_lending(part: Node) -> bool:
    """`ids` and conditions on notes choose what is shown, not where it may borrow words."""
    if isinstance(part, AnyOf) and part.parts:
        part = part.parts[0] if isinstance(part.parts[0], TurnIds) else part
    if isinstance(part, TurnIds | Period):
        return False
    return any(isinstance(each, OfTurn) for each in conditions_in(part))


async def _sampled_share(matcher: Matcher, within: int, up_to_end: int) -> float:
    """About how much of the space matches, from a few short runs of turns across the period.

    That has `within` turns, and `up_to_end` with those before it.
    """
    space = matcher.space
    middles = (np.arange(_SAMPLE_RUNS) + 0.5) / _SAMPLE_RUNS
    starts = np.unique((up_to_end - middles * within).astype(int))
    runs = space.read_timeline_runs(starts.tolist(), _SAMPLE_RUN)
    turns = np.array([place.address for place in await space.get(runs)], np.uint64)
    await matcher.look_at(turns.tolist())
    matches = matcher.turns_match(turns, matcher.tree, if_unknown=True)
    if matcher.of_notes:
        rows = await matcher.read_heads(turns[matches].tolist())
        matches = np.isin(turns, turns_of(rows["address"][await matcher.rows_match(rows)]))
    passed = max(int(matches.sum()), 1) / max(len(turns), 1)
    return min(passed * max(within, 1) / max(space.state.size.turns, 1), 1)
