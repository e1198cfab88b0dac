"""Listing the turns that may match a filter, from the indexes and within fixed budgets.

A cover is a set of conditions whose turns include every match. The cheapest one is read, cut
down by the other conditions' lists, and then by the turns' own records.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from memd import wire
from memd.read.matching.conditions import (
    AllOf,
    AnyOf,
    Condition,
    Field,
    GivenTags,
    MetaEquals,
    Node,
    Not,
    NoteIds,
    Period,
    Topics,
    TurnIds,
    conditions_in,
    judge,
)
from memd.read.matching.matcher import MOST_BYTES, Matcher
from memd.store.indexes import postings, tags
from memd.store.indexes.relations import Place
from memd.store.reads import Read
from memd.store.records.rows import Addresses, Rows, is_among, turns_of
from memd.store.records.turns import TurnRecord

Turns = NDArray[np.void]
"""`postings.FACET` records, sorted by address."""

FEW_TURNS = 512
FEW_OCCURRENCES = 2048
MOST_POSTINGS = 262_144
MOST_CHECKED = 10_000
SHORT_LISTS = 16_384
"""Reading this many postings costs less than checking one recall's candidates."""
_MOST_PIECES_CHECKED = 40_000
_REPEATS_LISTED = 256
_FACETS_PER_CALL = 500


class Cover(NamedTuple):
    size: float
    """About how many turns its conditions have. Infinite if they cannot be listed."""
    conditions: list[Condition]

    @property
    def is_named(self) -> bool:
        """Whether it is made of given notes and turns."""
        named = (isinstance(each, NoteIds | Topics | TurnIds) for each in self.conditions)
        return self.size < math.inf and all(named)


class Listed(NamedTuple):
    turns: Turns
    """All that match, and perhaps others."""
    occurrences: Addresses | None
    """The same for occurrences, if they are few."""


class Lister:
    def __init__(self, matcher: Matcher, until: int | None) -> None:
        self._matcher = matcher
        self._space = matcher.space
        self._until = until
        self._sizes: dict[Condition, float] = {}
        # Every turn has a role, so this covers a filter that has no cover of its own.
        self._everything = Field("role", frozenset(get_args(wire.Role)))

    async def measure(self) -> bool:
        """Size up each condition, reading no list. Returns whether listing is plainly cheap."""
        space, conditions = self._space, list(conditions_in(self._matcher.tree))
        listed = [each for each in conditions if isinstance(each, Field | MetaEquals)]
        values = sum(len(e.values if isinstance(e, Field) else e.facets) for e in listed)
        if values > space.state.size.turns:
            listed = []  # Reading every turn costs less than looking up every value.
        counts: dict[Condition, Read[int]] = {
            each: postings.count_lists(space.keys.facets, [*each.facets]) for each in listed
        }
        for each in conditions:
            if isinstance(each, Period):
                counts[each] = space.count_timeline(each.since, each.until)
        await space.fetch(
            *counts.values(),
            space.ids.load(id for e in conditions if isinstance(e, TurnIds) for id in e.ids),
            space.notes.load(n for e in conditions if isinstance(e, NoteIds) for n in e.numbers),
        )
        for each in conditions:
            size = counts[each].value if each in counts else await self._count(each)
            # The timeline costs far more for each turn than a packed list does.
            self._sizes[each] = (
                math.inf if isinstance(each, Period) and size > MOST_CHECKED else size
            )
        self._sizes[self._everything] = space.state.size.turns
        cover = self._cover(self._matcher.tree)
        # A list's size is known to within a block.
        return cover.is_named or cover.size <= FEW_TURNS + postings.BLOCK or self._are_lists_short()

    def _are_lists_short(self) -> bool:
        """Whether short lists, with that of all turns at most, decide the whole filter."""
        listed = (each for each in self._matcher.of_turns if not isinstance(each, Period))
        size = sum(self._sizes[each] for each in (*listed, self._everything))
        return size <= SHORT_LISTS and not self._matcher.of_notes

    async def list_turns(self) -> Listed | None:
        """None if that would cost too much. Call `measure` first."""
        tree, cover = self._matcher.tree, self._cover(self._matcher.tree)
        # The list of all turns has their times too, and costs less than much of the timeline.
        dated = sum(self._sizes[each] for each in cover.conditions if isinstance(each, Period))
        if cover.size > MOST_POSTINGS or (dated > FEW_TURNS and self._are_lists_short()):
            cover = self._cover(self._everything)
        if cover.size > MOST_POSTINGS:
            return None
        lists = {each: await self._read(each) for each in cover.conditions}
        entries = np.frombuffer(b"".join([e.tobytes() for e in lists.values()]), postings.FACET)
        named = entries["address"]
        # `take` and `compress` copy records whole. Indexing goes field by field, and is slow.
        addresses, first = np.unique(turns_of(named), return_index=True)
        turns = entries.take(first)
        turns["address"] = addresses

        truth = await self._truth(turns, lists, MOST_POSTINGS - cover.size)
        may = judge(tree, truth, len(turns), if_unknown=True)
        must = judge(tree, truth, len(turns), if_unknown=False)
        if cover.is_named:
            return Listed(
                turns.compress(may), await self._named_occurrences(np.unique(named), cover)
            )
        if may.sum() > FEW_TURNS and (may == must).all():
            if not self._matcher.of_notes and len(truth) == len(self._matcher.of_turns):
                self._matcher.settle(addresses, truth)
            return Listed(turns.compress(may), None)
        return await self._checked(turns.compress(may))

    def _cover(self, node: Node) -> Cover:
        match node:
            case AllOf(parts):
                return min(map(self._cover, parts), key=lambda c: c.size, default=_NO_COVER)
            case AnyOf(parts):
                covers = list(map(self._cover, parts))
                joined = [each for cover in covers for each in cover.conditions]
                dear = sum(
                    self._sizes[e] for e in joined if isinstance(e, Period | Topics | GivenTags)
                )
                size = sum(cover.size for cover in covers)
                return Cover(size, joined) if dear <= MOST_CHECKED else _NO_COVER
            case Not():
                return _NO_COVER
            case _:
                return Cover(self._sizes[node], [node])

    async def _count(self, condition: Condition) -> float:
        space = self._space
        match condition:
            case TurnIds(ids):
                return len(space.ids.found(ids))
            case NoteIds(numbers):
                return sum(min(note.count, _REPEATS_LISTED) for note in space.notes.found(numbers))
            case GivenTags(notes=notes):
                return notes if notes <= MOST_CHECKED else math.inf
            case Topics():
                # A trace has at least one note.
                if len(traces := await self._matcher.traces(condition)) > FEW_OCCURRENCES:
                    return math.inf
                notes = sum(len(trace.members) for trace in await space.find(space.topics, traces))
                return notes if notes <= FEW_OCCURRENCES else math.inf
            case _:
                return math.inf

    async def _read(self, condition: Condition) -> Turns:
        """A condition's turns. For one on notes, each entry has its occurrence's address."""
        space = self._space
        match condition:
            case Field() | MetaEquals():
                facets, found = [*condition.facets], []
                for start in range(0, len(facets), _FACETS_PER_CALL):
                    found += await space.get(space.read_facets(facets[start:][:_FACETS_PER_CALL]))
                joined = b"".join([each.entries.tobytes() for each in found])
                return np.frombuffer(joined, postings.FACET)
            case Period(since, until):
                return _entries(await space.get(space.read_timeline(since, until, MOST_CHECKED)))
            case TurnIds():
                return _entries([Place(*t.order, t.address) for t in await self._named(condition)])
            case NoteIds(numbers):
                latest = [note.latest for note in space.notes.found(numbers)]
            case GivenTags():
                listed = tags.read_notes(space.keys.relations, condition.tags, MOST_CHECKED)
                having = dict.fromkeys(await space.get(listed))
                latest = [note.latest for note in await space.find(space.notes, having)]
            case Topics():
                traces = space.topics.found(await self._matcher.traces(condition))
                latest = [address for trace in traces for address in trace.members]
            case _:
                raise AssertionError("a condition with no list is in no cover")
        return await self._places_of(await self._matcher.read_heads(latest))

    async def _named(self, condition: TurnIds) -> Sequence[TurnRecord]:
        turns = await self._space.find(self._space.turns, self._space.ids.found(condition.ids))
        self._matcher.learn(turns)
        return turns

    async def _places_of(self, latest: Rows) -> Turns:
        """Where notes were said, given the latest row of each."""
        repeated = latest["note"][latest["repeats"] > 1].tolist()
        limit = max(MOST_CHECKED // len(self._matcher.of_notes) // max(len(repeated), 1), 1)
        if all(isinstance(each, TurnIds) for each in self._matcher.of_turns):
            limit = min(limit, _REPEATS_LISTED)  # No other condition can rule the latest out.
        read = self._space.read_repeats(repeated, limit, self._until)
        repeats = [place for places in await self._space.get(read) for place in places]
        return _entries([*map(Place, *(latest[name].tolist() for name in Place._fields)), *repeats])

    async def _truth(
        self, turns: Turns, lists: dict[Condition, Turns], room: float
    ) -> dict[Condition, NDArray[np.bool_]]:
        """What the lists say of these turns, the shortest first, while they are worth reading."""
        truth: dict[Condition, NDArray[np.bool_]] = {}
        for each in sorted(self._matcher.of_turns, key=self._sizes.__getitem__):
            if isinstance(each, Period):
                truth[each] = each.includes(turns["at"])
                continue
            if each not in lists:
                if len(turns) <= FEW_TURNS or self._sizes[each] > room:
                    continue
                room -= self._sizes[each]
                lists[each] = await self._read(each)
            truth[each] = is_among(turns["address"], lists.pop(each)["address"])
        return truth

    async def _named_occurrences(self, named: Addresses, cover: Cover) -> Addresses | None:
        pieces: list[int] = named.tolist()
        for each in cover.conditions:
            if isinstance(each, TurnIds):
                pieces += [a for turn in await self._named(each) for a in turn.addresses]
        return np.unique(np.array(pieces, np.uint64)) if len(pieces) <= MOST_CHECKED else None

    async def _checked(self, turns: Turns) -> Listed:
        """Those whose own records match, if there are few enough to read."""
        matcher, kept = self._matcher, []
        if len(turns) > MOST_CHECKED:
            return Listed(turns, None)
        for part in np.array_split(turns["address"], len(turns) // FEW_TURNS + 1):
            pieces = np.array(await matcher.read(part.tolist()), np.uint64)
            kept.append(
                pieces[matcher.turns_match(turns_of(pieces), matcher.tree, if_unknown=True)]
            )
            # Most of the budget is kept for checking candidates.
            if matcher.bytes_read > MOST_BYTES // 3 or sum(map(len, kept)) > _MOST_PIECES_CHECKED:
                return Listed(turns, None)
        pieces = np.concatenate(kept)
        turns = turns[matcher.turns_match(turns["address"], matcher.tree, if_unknown=True)]
        if matcher.of_notes:
            rows = await matcher.read_heads(pieces.tolist())
            matches = await matcher.rows_match(rows)
            turns = turns[matcher.having(turns["address"], rows, matches)]
            pieces = rows["address"][matches]
        is_few = len(turns) <= FEW_TURNS and len(pieces) <= FEW_OCCURRENCES
        return Listed(turns, pieces if is_few else None)


_NO_COVER = Cover(math.inf, [])


def _entries(places: Sequence[Place]) -> Turns:
    return np.array([(p.address, p.at, p.serial) for p in places], postings.FACET)
