"""Following the stored links of the best candidates, to notes that the question would not find.

A later version of a fact may share no word with the question, and lie far from it in meaning.
"""

from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from memd.read.scope import Scope
from memd.read.tense import Tense
from memd.store.indexes import postings
from memd.store.records.notes import Edge, NoteRecord
from memd.store.records.rows import Rows
from memd.store.space import Space

_BRINGING = 4
"""How many of the best notes bring in what is merely related to them."""
_CHAIN_STEPS = 8
_VERSIONS = 2048
_SAME_DAY = 64


class Relation(Enum):
    RELATED = auto()
    """They are alike, or share a rare word."""
    REVISES = auto()
    """They may be versions of one fact."""
    REPLACES = auto()
    """The one that was said later superseded the other."""
    STATED = auto()
    """Somebody said that one replaces the other, whatever their times."""


class Link(NamedTuple):
    older: int
    newer: int
    relation: Relation


class Followed(NamedTuple):
    addresses: set[int]
    """Where the notes that the links lead to were last said."""
    links: list[Link]
    retired: frozenset[int]
    """The notes that are outdated, with nothing known to hold in their place."""


async def follow_links(scope: Scope, tense: Tense, rows: Rows, best: list[int]) -> Followed:
    """`best` are the numbers of the likeliest notes among `rows`, best first."""
    space, present = scope.space, set(rows["note"].tolist())
    # Only a note's latest row says whether it is superseded.
    doubtful = rows["note"][(rows["superseded_at"] != 0) | ~rows["latest"]].tolist()
    numbers = list(dict.fromkeys([*best, *doubtful]))
    await space.fetch(space.notes.load(numbers))
    seeds, leaders = space.notes.found(numbers), space.notes.found(best)

    wanted = {edge.note for note in seeds for edge in note.edges if edge.joins_versions}
    if tense in (Tense.PRESENT, Tense.EARLIER):
        edges = (edge for note in leaders[:_BRINGING] for edge in note.edges)
        wanted |= {edge.note for edge in edges if edge.newer == (tense is Tense.PRESENT)} - present
    await space.fetch(space.notes.load(wanted))
    reached = await _with_successors(space, [*seeds, *space.notes.found(wanted)])
    heads = await _last_versions(scope, leaders[: 2 * _BRINGING], reached, rows)

    links = {link for note in reached.values() for link in _links_of(note, reached)}
    addresses = {note.latest for note in reached.values()}
    retired = [note.number for note in reached.values() if note.retired and scope.as_of is None]
    return Followed(addresses | set(heads.values()), [*links, *heads], frozenset(retired))


async def _with_successors(space: Space, notes: Sequence[NoteRecord]) -> dict[int, NoteRecord]:
    """These notes by number, with those that superseded them, and those that superseded those."""
    reached = {note.number: note for note in notes}
    for _ in range(_CHAIN_STEPS):
        missing = {note.superseded_by for note in notes if note.superseded_by} - reached.keys()
        if not (notes := await space.find(space.notes, missing)):
            break
        reached |= {note.number: note for note in notes}
    return reached


def _links_of(note: NoteRecord, reached: dict[int, NoteRecord]) -> Iterator[Link]:
    for edge in note.edges:
        older, newer = (note.number, edge.note) if edge.newer else (edge.note, note.number)
        yield Link(older, newer, _relation(edge, reached.get(older)))
    # A turn may replace more notes than it has room to link to.
    if note.superseded_by and all(edge.note != note.superseded_by for edge in note.edges):
        yield Link(note.number, note.superseded_by, Relation.STATED)


def _relation(edge: Edge, older: NoteRecord | None) -> Relation:
    if not edge.joins_versions:
        return Relation.RELATED
    # A mark may have taken a supersession back.
    if edge.kind == "revises" or older is None or not older.superseded_by:
        return Relation.REVISES
    return Relation.STATED if edge.stated else Relation.REPLACES


async def _last_versions(
    scope: Scope, leaders: Sequence[NoteRecord], reached: Collection[int], found: Rows
) -> dict[Link, int]:
    """Links from the candidates to the last word on a leader's matter, and where that was said.

    A stored link reaches only the next few versions, and a reading may have thousands.
    """
    space = scope.space
    if not (updated := list(filter(_is_updated, leaders))):
        return {}
    await space.fetch(space.occurrences.load(note.latest for note in updated))
    wanted = list({matter for note in updated for matter in _matters(space, note)})
    lists = await space.get(postings.read_lists(space.keys.terms, postings.TERM, wanted, _VERSIONS))
    last_day = postings.posting_day(2**62 if scope.until is None else scope.until)
    heads: dict[int, tuple[int, int]] = {}
    for matter, (entries, _) in zip(wanted, lists, strict=True):
        entries = entries[scope.admits(entries["address"]) & (entries["day"] <= last_day)]
        recent = entries["address"][np.lexsort((entries["address"], entries["day"]))[-_SAME_DAY:]]
        rows = await space.get(space.read_rows(recent))
        if len(allowed := rows.columns[await scope.allows(rows)]):
            heads[matter] = max(allowed[["at", "serial", "note", "address"]].tolist())[2:]
    # Any version may end up first, so each needs a link of its own.
    listed = [address for entries, _ in lists for address in entries["address"].tolist()]
    numbers = {
        *reached,
        *found["note"][np.isin(found["address"], np.array(listed, np.uint64))].tolist(),
    }
    await space.fetch(space.notes.load([*numbers, *(number for number, _ in heads.values())]))

    links = {}
    for matter, (entries, _) in zip(wanted, lists, strict=True):
        head = space.notes.get(heads[matter][0]) if matter in heads else None
        if head is None or not any(edge.joins_versions for edge in head.edges):
            continue
        holders = set(entries["address"].tolist())
        # The list holds only the newest versions, and a leader may be older.
        holders |= {n.latest for n in updated if matter in _matters(space, n)}
        for note in space.notes.found(numbers):
            if note.latest in holders and note is not head and _is_updated(note):
                relation = Relation.REPLACES if note.superseded_by else Relation.REVISES
                links[Link(note.number, head.number, relation)] = heads[matter][1]
    return links


def _is_updated(note: NoteRecord) -> bool:
    return any(edge.joins_versions and edge.newer for edge in note.edges)


def _matters(space: Space, note: NoteRecord) -> list[int]:
    occurrence = space.occurrences.get(note.latest)
    return occurrence.matters if occurrence else []
