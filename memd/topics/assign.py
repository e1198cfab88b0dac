"""Keeps each current note in one trace, at once and cheaply. Upkeep improves on it later."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memd.store.draft import Draft
from memd.store.reads import Read
from memd.store.records import topics
from memd.store.records.notes import NoteRecord
from memd.store.records.rows import Neighbour, Row
from memd.store.records.topics import ROOT, TRACE, Backlog, Topic
from memd.topics import hierarchy

LARGE_TRACE = 200
"""A trace of more notes is split before anything else is derived."""
FULL_TRACE = 300


class Move(NamedTuple):
    """The occurrence that stood for a note in the hierarchy, and the one that does now."""

    note: NoteRecord
    before: Row | None
    after: Row | None
    neighbours: list[Neighbour]


def read_choices(draft: Draft, neighbours: Iterable[Row]) -> Read[None]:
    """The topics that notes with these neighbours may join. The backlog is loaded."""
    catch_all = (backlog.catch_all for backlog in draft.backlog.found([ROOT]))
    return hierarchy.read_with_ancestors(draft, [*(row.trace for row in neighbours), *catch_all])


async def assign_topics(draft: Draft, moves: Sequence[Move]) -> None:
    if not moves:
        return
    arrivals = [(move, move.after) for move in moves if move.after and not move.before]
    nearest = await _nearest_traces(draft, [row for move, row in arrivals if not move.neighbours])
    await draft.fetch(draft.backlog.load([ROOT]), draft.topics.load([ROOT]))
    backlog = draft.backlog[ROOT] = draft.backlog.get(ROOT) or Backlog()
    near = [draft.notes[other.row.note].trace for move in moves for other in move.neighbours]
    own = [move.note.trace for move in moves]
    await hierarchy.load_paths(draft, [*own, *near, *nearest.values(), backlog.catch_all])

    for move in moves:
        if move.before and move.after:
            members = draft.topics[move.note.trace].members
            members[members.index(move.before.address)] = move.after.address
    for move, row in arrivals:
        trace = _choose(draft, backlog, [*_by_vote(draft, move, row), nearest.get(row.note, ROOT)])
        _add(draft, backlog, trace, move.note, row.address)
    departures = [(move.note, move.before) for move in moves if move.before and not move.after]
    await draft.fetch(
        draft.captions.load(
            topic.number for note, _ in departures for topic in hierarchy.path(draft, note.trace)
        )
    )
    for note, row in departures:
        _remove(draft, backlog, note, row.address)

    if draft.topics.get(ROOT) is None:
        del draft.backlog[ROOT]
        backlog.pending.clear()
    draft.state.topics.untidy = bool(backlog.pending)


async def _nearest_traces(draft: Draft, rows: list[Row]) -> dict[int, int]:
    """For notes that are near no other note, the nearest trace."""
    rows = [row for row in rows if row.is_readable]
    if not rows:
        return {}
    found = await draft.nearest("topics", np.stack([row.vector for row in rows]), 6)
    return {
        row.note: next((id for id in near.ids.tolist() if topics.level_of(id) == TRACE), ROOT)
        for row, near in zip(rows, found, strict=True)
    }


def _by_vote(draft: Draft, move: Move, row: Row) -> list[int]:
    """Chatter draws only chatter after it, and what an LLM wrote of it."""
    votes: dict[int, float] = defaultdict(float)
    for other, cosine in move.neighbours:
        if other.kind != "chatter" or row.kind == "chatter" or row.generated:
            votes[draft.notes[other.note].trace] += cosine**4
    return sorted(votes, key=votes.__getitem__, reverse=True)


def _choose(draft: Draft, backlog: Backlog, preferred: list[int]) -> Topic:
    choices: list[Topic] = draft.topics.found([*preferred, backlog.catch_all])
    for topic in choices:
        if topic.level == TRACE and topic.notes < FULL_TRACE:
            return topic
    if former := hierarchy.path(draft, backlog.catch_all):
        category = former[-2]
    else:
        root = draft.topics[ROOT] = draft.topics.get(ROOT) or Topic(ROOT)
        category = hierarchy.create(draft, hierarchy.create(draft, root))
    trace = hierarchy.create(draft, category)
    backlog.catch_all = trace.number
    backlog.add_urgent(trace.number)
    return trace


def _add(draft: Draft, backlog: Backlog, trace: Topic, note: NoteRecord, address: int) -> None:
    note.trace = trace.number
    trace.members.append(address)
    _count(draft, backlog, trace, +1)


def _remove(draft: Draft, backlog: Backlog, note: NoteRecord, address: int) -> None:
    trace = draft.topics[note.trace]
    was_described = trace.members.index(address) < trace.described
    trace.members.remove(address)
    trace.described -= was_described
    note.trace = ROOT
    _count(draft, backlog, trace, -1)
    for topic in hierarchy.path(draft, trace.number):
        if was_described:
            hierarchy.drop_description(draft, topic.number)
        if (caption := draft.captions.get(topic.number)) and note.number in caption.sources:
            del draft.captions[topic.number]
    if was_described or not trace.members:
        # The lowest topic that lives on: renewing it renews all above it.
        for lowest in [each for each in hierarchy.path(draft, trace.number) if each.notes][-1:]:
            backlog.add_urgent(lowest.number)
    if not trace.members:
        hierarchy.delete(draft, trace)


def _count(draft: Draft, backlog: Backlog, trace: Topic, change: int) -> None:
    for topic in draft.topics[ROOT], *hierarchy.path(draft, trace.number):
        topic.notes += change
    trace.drift += 1
    if trace.notes > LARGE_TRACE:
        backlog.add_urgent(trace.number)
    elif trace.has_drifted:
        backlog.add(trace.number)
