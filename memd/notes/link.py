"""Linking new notes to those near them in meaning, or that share a rare name or word."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from memd.facts.successors import read_rivals, statement, version_kind
from memd.notes.evolve import evolve
from memd.store.addresses import CLOCK_SLACK, FIRST_FACT, SESSION_SHIFT, TURN_STEP, turn_of
from memd.store.draft import Draft
from memd.store.indexes.postings import Postings
from memd.store.reads import Read
from memd.store.records.labels import change_chances
from memd.store.records.notes import Edge, EdgeKind, NoteRecord
from memd.store.records.rows import Neighbour, Row
from memd.text.english import FILLERS
from memd.text.words import names, terms
from memd.topics.assign import read_choices

_NEIGHBOURS = 6
_NEAR = 0.35
_SIMILAR = 0.55
_RARE = 4
_CHANGE = 0.3
"""From this chance of announcing a change, a note is linked to what it probably follows."""
_WORDS_OF_A_CHANGE = 40
_PREDECESSORS = 3
_NAMESAKES = 2
_WEIGHED = 8
_FILLERS = frozenset(terms(" ".join(FILLERS)))
_NEW_LINKS: dict[EdgeKind, int] = {"similar": 3, "mentions": 4, "revises": 3, "replaces": 6}
# Links are never evicted, since each also records what its note gained through it.
_MOST_LINKS: dict[EdgeKind, int] = {"similar": 8, "mentions": 8, "revises": 6, "replaces": 12}


class _Words(NamedTuple):
    """A new note's terms."""

    names: list[str]
    telling: list[str]
    of_change: list[str]
    """The first telling ones, if it announces a change."""


_Sharers = tuple[dict[int, list[int]], dict[int, dict[int, float]]]


async def link(draft: Draft, new: Sequence[Row]) -> dict[int, list[Neighbour]]:
    """Link each new note both ways. Returns each one's nearest notes, nearest first."""
    new = [row for row in new if not (row.echo or row.outdated)]
    if not new:
        return {}
    statement_at = cache(partial(statement, draft))
    sharers, rivals = _read_sharers(draft, new), read_rivals(draft, new, statement_at)
    draft.defer(sharers, rivals)
    nearest = await _nearest(draft, [row for row in new if row.is_readable])
    await draft.fetch()
    (namesakes, shared), rival = sharers.value, rivals.value
    near = {address for found in nearest.values() for address, _ in found}
    addresses = near.union(*namesakes.values(), *shared.values(), *rival.values())
    await draft.load_occurrences(addresses)
    await draft.fetch(
        draft.notes.load(row.note for row in draft.rows.found(addresses)),
        read_choices(draft, draft.rows.found(near)),
    )

    def candidates(row: Row) -> Iterator[tuple[Row, EdgeKind]]:
        for other in draft.rows.found(rival[row.note]):
            if kind := version_kind(row, other, statement_at):
                yield other, kind
        for other, cosine in neighbours[row.note]:
            if kind := version_kind(row, other, statement_at):
                yield other, kind
            elif cosine >= _SIMILAR:
                yield other, "similar"
        for other in _predecessors(draft, row, shared[row.note]):
            yield other, version_kind(row, other, statement_at) or "mentions"
        for other in draft.rows.found(namesakes[row.note][:_NAMESAKES]):
            yield other, version_kind(row, other, statement_at) or "mentions"

    neighbours = {
        row.note: [
            Neighbour(other, cosine)
            for address, cosine in nearest.get(row.note, ())
            if (other := draft.rows.get(address)) and other.note != row.note
        ]
        for row in new
    }
    for row in new:
        note = draft.notes[row.note]
        for other, kind in candidates(row):
            if _count(note, kind) < _NEW_LINKS[kind]:
                join(draft, row, other, kind)
    return neighbours


def join(draft: Draft, one: Row, other: Row, kind: EdgeKind) -> Edge | None:
    """Link two notes, if both have room. Returns the end that the older one holds.

    The older evolves if this is a new version of it, or the newer's closest link of its kind.
    """
    older, newer = sorted((one, other), key=lambda row: row.order)
    first, second = draft.notes[older.note], draft.notes[newer.note]
    if (
        first is second
        or one.echo
        or other.echo
        or other.generated
        # A time far ahead is a mistake, so it cannot tell which version is the newer.
        or (kind in ("revises", "replaces") and older.at <= draft.now + CLOCK_SLACK < newer.at)
        or any(edge.note == second.number and not edge.stated for edge in first.edges)
        or max(_count(first, kind), _count(second, kind)) >= _MOST_LINKS[kind]
    ):
        return None
    first.edges.append(edge := Edge(second.number, kind, newer=True, at=newer.at))
    second.edges.append(Edge(first.number, kind, at=older.at))
    may_give = not newer.key and (edge.joins_versions or _count(second, kind) == 1)
    if may_give and evolve(first, edge, second, draft.occurrences[newer.address].text):
        draft.announce("evolved", first.number, draft.turns[turn_of(newer.address)])
    return edge


def _count(note: NoteRecord, kind: EdgeKind) -> int:
    return sum(edge.kind == kind and not edge.stated for edge in note.edges)


async def _nearest(draft: Draft, rows: Sequence[Row]) -> dict[int, list[tuple[int, float]]]:
    """For each note, the nearest addresses among those stored and those before it in the batch."""
    if not rows:
        return {}
    vectors = np.stack([row.vector for row in rows])
    # What an LLM wrote lies close to its sources, and must not take their places.
    stored = await draft.nearest(
        "notes", vectors, _NEIGHBOURS * (3 if draft.state.llm.annotations else 1)
    )
    batch = np.array([row.address for row in rows], np.uint64)
    nearest = {}
    for index, (row, found, among) in enumerate(
        zip(rows, stored, vectors @ vectors.T, strict=True)
    ):
        addresses = np.concatenate([found.ids, batch[:index]])
        cosines = np.concatenate([found.cosines, among[:index]])
        cosines[addresses % TURN_STEP >= FIRST_FACT] = 0
        best = np.argsort(-cosines)[:_NEIGHBOURS]
        pairs = zip(addresses[best].tolist(), cosines[best].tolist(), strict=True)
        nearest[row.note] = [(address, cosine) for address, cosine in pairs if cosine >= _NEAR]
    return nearest


def _read_sharers(draft: Draft, rows: Sequence[Row]) -> Read[_Sharers]:
    """For each note, the earlier occurrences that share a name which few notes have.

    And for a change, those of other sessions that share any such word, with how much they share.
    """
    words = [_words_of(row, draft.occurrences[row.address].text) for row in rows]
    wanted = list({term: None for own in words for term in (*own.names, *own.of_change)})
    return draft.read_terms(wanted, 1).then(
        lambda lists: _sharers(rows, words, dict(zip(wanted, lists, strict=True)))
    )


def _words_of(row: Row, text: str) -> _Words:
    is_change = change_chances(np.asarray(row.traits, np.uint32)) >= _CHANGE and not row.key
    telling = [term for term in dict.fromkeys(terms(text)) if term not in _FILLERS]
    named = terms(" ".join(names(text)[:4]))
    return _Words(named, telling, telling[:_WORDS_OF_A_CHANGE] if is_change else [])


def _sharers(rows: Sequence[Row], words: list[_Words], lists: dict[str, Postings]) -> _Sharers:
    holders: dict[str, list[int]] = {
        term: found.entries["address"].tolist()
        for term, found in lists.items()
        if found.total <= _RARE
    }

    def rare(found: Sequence[str]) -> list[list[int]]:
        return [holders[t] for t in found if t in holders and len(holders[t]) <= _RARE]

    namesakes, shared = {}, {}
    for row, own in zip(rows, words, strict=True):
        others = (a for each in rare(own.names) for a in reversed(each))
        namesakes[row.note] = list({a: None for a in others if turn_of(a) != turn_of(row.address)})
        weights: dict[int, float] = defaultdict(float)
        for each in rare(own.of_change):
            for address in each:
                if address >> SESSION_SHIFT != row.address >> SESSION_SHIFT:
                    weights[address] += 1 / len(each)
        shared[row.note] = dict(sorted(weights.items(), key=lambda item: -item[1])[:_WEIGHED])
        for each in rare(list({*own.telling, *own.names})):
            each.append(row.address)
    return namesakes, shared


def _predecessors(draft: Draft, change: Row, shared: dict[int, float]) -> list[Row]:
    """What a change probably follows. "Clive has retired" names little else of "Clive does IT"."""
    earlier = [other for other in draft.rows.found(shared) if other.order < change.order]
    earlier.sort(key=lambda other: -shared[other.address] - 4 * (other.vector @ change.vector))
    return earlier[:_PREDECESSORS]
