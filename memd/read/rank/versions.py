"""Ordering notes that stored links show to be versions of one fact.

The version that a question asks for goes just ahead of its best-placed other version. No note is
dropped, and none moves down except by being passed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from memd.read.rank.measures import Measures, Places
from memd.read.retrieve.links import Link, Relation
from memd.read.retrieve.matches import Numbers
from memd.read.tense import Tense

_MOST_PASSES = 32
STEP = 0.001
"""How far a note is put ahead of another, or behind it."""


class Versions(NamedTuple):
    gains: Numbers
    sources: Places
    """For each candidate, the one whose place it took. Mostly that is itself."""
    successions: list[tuple[int, int]]
    """The places of each superseded note and of its successor."""


def order_versions(m: Measures, totals: Numbers) -> Versions:
    lifted, sources = totals.copy(), np.arange(len(totals))
    moves, successions = [], []
    for link, older, newer, newer_at in _pairs(m, totals):
        is_sure = link.relation is not Relation.REVISES
        if (wants_newer := _wants_newer(m, newer_at)) is not None:
            passed, wanted = (older, newer) if wants_newer else (newer, older)
            # Two medicines look like versions of one fact, until the question names one of them.
            if is_sure or not _names_only(m, passed, wanted):
                moves.append((passed, wanted, STEP))
        if is_sure:
            successions.append((older, newer))
            if not wants_newer:
                moves.append((older, newer, -STEP))
    # Taken in the direction that they run in time, one pass carries a place along a whole chain.
    at = m.rows["at"].tolist()
    moves.sort(key=lambda move: at[move[0]] if at[move[1]] >= at[move[0]] else -at[move[0]])
    for _ in range(_MOST_PASSES):
        before = lifted.copy()
        for leader, version, step in moves:
            if lifted[version] < lifted[leader] + step - STEP / 2:
                lifted[version], sources[version] = lifted[leader] + step, sources[leader]
        if (lifted == before).all():
            break
    # What the best answer superseded follows it, though it may have handed its own chance over.
    best = int(lifted.argmax())
    for older, newer in successions:
        if newer == best and lifted[older] < lifted[best] - STEP:
            lifted[older], sources[older] = lifted[best] - STEP, sources[best]
    return Versions(lifted - totals, sources, successions)


def _pairs(m: Measures, totals: Numbers) -> Iterator[tuple[Link, int, int, int]]:
    """Each link between versions, its older and newer note's best rows, and the newer's time."""
    links = [link for link in m.links if link.relation is not Relation.RELATED]
    if not links:
        return
    rising, notes = np.argsort(totals), m.rows["note"]
    best = dict(zip(notes[rising].tolist(), rising.tolist(), strict=True))
    # A filter or `as_of` may hide a note's last turn, so the times are those of the candidates.
    times = m.rows.columns[["at", "serial", "note"]].tolist()
    last_said = {note: (at, serial) for at, serial, note in sorted(times)}
    for link in links:
        if link.older in best and link.newer in best:
            older, newer = link.older, link.newer
            if link.relation is not Relation.STATED and last_said[older] > last_said[newer]:
                older, newer = newer, older
            yield link, best[older], best[newer], last_said[newer][0]


def _wants_newer(m: Measures, newer_at: int) -> bool | None:
    """None if the question does not say."""
    query = m.query
    if query.tense is Tense.DATED:
        return newer_at < max(end for _, end in query.spans)
    return {Tense.PRESENT: True, Tense.EARLIER: False}.get(query.tense)


def _names_only(m: Measures, one: int, other: int) -> bool:
    """Whether one note has a telling word of the question that the other lacks."""
    is_telling = np.array([weight == 1 for weight in m.query.terms.values()], np.bool_)
    return bool(((m.own[one] > 0) & (m.own[other] == 0) & is_telling).any())
