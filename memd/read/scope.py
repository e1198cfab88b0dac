"""The part of a space that a request may see.

No filter is ever passed to an index. A narrow scope lists its occurrences, which are then all
scored. A broad one lists nothing, and checks what the indexes find. One in between lists its
turns, so that fewer candidates need checking. So does a broad one whose lists are short, and then
none do.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memd.read.matching.conditions import AllOf, Period
from memd.read.matching.listing import Lister, Turns
from memd.read.matching.matcher import Matcher
from memd.store.addresses import turn_of
from memd.store.ids import digest
from memd.store.indexes import relations
from memd.store.indexes.relations import Place
from memd.store.records.annotations import Annotation
from memd.store.records.rows import Addresses, Mask, Rows, is_among, is_among_sorted, turns_of
from memd.store.records.turns import TurnRecord
from memd.store.space import Space

_PIECES_OF_A_VERSION = 32
_MOST_SIFTED = 4000
_MOST_STAND_INS = 64
_PLACES_OF_STAND_INS = 4096


@dataclass
class Scope:
    space: Space
    since: int | None = None
    until: int | None = None
    as_of: int | None = None
    every_version: bool = False
    share: float = 1.0
    """About how much of the space is in it."""
    turns: Turns | None = None
    """When it is not broad: every turn that may be in it."""
    addresses: Addresses | None = None
    """When it is narrow: every occurrence that may be in it."""
    matcher: Matcher | None = None
    lister: Lister | None = None
    """None once it has been tried."""
    lenders: AllOf = field(default_factory=lambda: AllOf([]))
    """What a turn must match, beside the time, for its words to show in another's note."""
    _listed: Addresses | None = None
    """The addresses of `turns`, where they are quick to search."""
    _lending: set[int] = field(default_factory=set)
    """The turns that are known to match that."""

    async def list_turns(self) -> None:
        """Fill in `turns` and `addresses`, as far as the budgets allow."""
        lister, self.lister = self.lister, None
        if lister and (listed := await lister.list_turns()):
            self.turns, self.addresses = listed
            self.share = min(
                self.share, max(len(self.turns), 1) / max(self.space.state.size.turns, 1)
            )

    def admits(self, addresses: Addresses) -> Mask:
        """Whether each occurrence may be in scope, judged by its address alone."""
        if self.turns is None:
            return np.ones(len(addresses), np.bool_)
        if self._listed is None:
            self._listed = self.turns["address"].copy()
        return is_among_sorted(turns_of(addresses), self._listed)

    async def sift(self, best_first: NDArray[np.int64], wanted: int) -> NDArray[np.int64]:
        """The first `wanted` of these occurrences that match the filter.

        An index knows a repeated note by its latest occurrence. If the filter rules that one
        out, an earlier one that it admits takes its place.
        """
        if self.matcher is None:
            return best_first[:wanted]
        addresses = best_first.astype(np.uint64)
        kept = np.zeros(len(addresses), np.bool_)
        waiting = np.flatnonzero(self.admits(addresses))[:_MOST_SIFTED]
        step = wanted
        while len(waiting) and kept.sum() < wanted:
            batch, waiting = waiting[:step], waiting[step:]
            kept[batch] = await self._match(self.matcher, addresses[batch])
            missing = wanted - int(kept.sum())
            step = max(missing * (int(batch[-1]) + 1) // max(int(kept.sum()), wanted // 4, 1), 16)
        refused = np.flatnonzero(~kept[: min(wanted, _MOST_STAND_INS)])
        stand_ins = await self._stand_ins(self.matcher, addresses[refused].tolist())
        for index in refused.tolist():
            if stand_in := stand_ins.get(int(addresses[index])):
                addresses[index], kept[index] = stand_in, True
        return addresses[kept][:wanted].astype(np.int64)

    async def allows(self, rows: Rows) -> Mask:
        """Whether each row is in scope."""
        turns = turns_of(rows["address"])
        allowed = self.admits(rows["address"]) & self.in_time(rows["at"])
        if self.matcher:
            allowed[allowed] = await self.matcher.rows_match(rows.take(allowed))
        if self.as_of is not None and rows["key"].any():
            allowed &= (rows["key"] == 0) | is_among_sorted(
                turns, await self._versions(rows["key"])
            )
        elif not self.every_version:
            allowed &= ~rows["outdated"]
        if self.space.state.llm.annotations and (written := allowed & rows["generated"]).any():
            allowed[written] = await self._allows_generated(rows["address"][written].tolist())
        return allowed

    async def latest(self, count: int) -> list[int]:
        """About the latest `count` turns that may be in scope."""
        if self.turns is None:
            looked_at = int(count / max(self.share, 0.25))
            read = self.space.read_timeline(self.since, self.until, looked_at)
            turns = np.array([place.address for place in await self.space.get(read)], np.uint64)
            if self.matcher:
                turns = turns[await self._match(self.matcher, turns)][:count]
                if len(turns) < count // 4:
                    await self.list_turns()
        if self.turns is not None:
            turns = self.turns["address"][np.argsort(self.turns["at"])[-count:]]
        return list(turns.tolist())

    @property
    def is_filtered(self) -> bool:
        """Whether it limits which turns may lend their words."""
        return bool(self.lenders.parts) or self.since is not None or self.until is not None

    async def look_at(self, addresses: Iterable[int]) -> None:
        """Prepare for `lends` or `covers`, which refuse a turn that was not looked at."""
        if self.matcher and self.lenders.parts:
            turns = list(set(map(turn_of, addresses)) - self._lending)
            await self.matcher.look_at(turns)
            self._lending.update(compress(turns, self._which_lend(self.matcher, turns)))

    def lends(self, address: int, at: int) -> bool:
        """Whether a note may show words that it has from the occurrence there."""
        return Period(self.since, self.until).includes(at) and self._all_lend([turn_of(address)])

    def covers(self, annotation: Annotation | None) -> bool:
        """Whether what an LLM wrote may show. Its words may come from any turn that it saw."""
        if annotation is None or self.space.is_erasing:
            return False
        times = np.array([annotation.first_said, annotation.last_said])
        return bool(self.in_time(times).all()) and self._all_lend(annotation.turns)

    async def load_annotations(self, numbers: Sequence[int]) -> None:
        """Load annotations, and prepare for `covers`."""
        await self.space.fetch(self.space.annotations.load(numbers))
        await self.look_at(t for each in self.space.annotations.found(numbers) for t in each.turns)

    async def versions_instead(self, rows: Rows) -> Addresses:
        """With `as_of`: pieces of the versions that held then, for the keys among `rows`.

        An index may find only the wrong ones of a key's many similar versions.
        """
        if self.as_of is None or not rows["key"].any():
            return np.empty(0, np.uint64)
        pieces = np.arange(_PIECES_OF_A_VERSION, dtype=np.uint64)
        missing = np.setdiff1d(await self._versions(rows["key"]), turns_of(rows["address"]))
        return (missing[:, None] + pieces).ravel()

    async def keep(self, turns: Sequence[TurnRecord]) -> list[TurnRecord]:
        """The turns that are in scope, or have a note that is."""
        addresses = np.array([turn.address for turn in turns], np.uint64)
        allowed = self.admits(addresses) & self.in_time(np.array([turn.at for turn in turns]))
        keys = np.array([digest(turn.key) if turn.key else 0 for turn in turns], np.uint64)
        if self.as_of is not None:
            allowed &= (keys == 0) | is_among_sorted(addresses, await self._versions(keys))
        elif not self.every_version:
            allowed &= np.array([not turn.outdated for turn in turns], np.bool_)
        if self.matcher:
            allowed &= await self.matcher.records_match(turns)
        return [
            turn
            for turn, ok in zip(turns, allowed, strict=True)
            if ok and not self.space.hides(turn)
        ]

    async def holds(self, lists: Sequence[Sequence[Place]]) -> list[list[Place]]:
        """For each of some notes in scope, those of its places that are too."""
        places = [place for each in lists for place in each]
        if self.matcher is None or not places:
            return list(map(list, lists))
        addresses = np.array([place.address for place in places], np.uint64)
        allowed = self.admits(addresses) & self.in_time(np.array([place.at for place in places]))
        allowed[allowed] = await self._match(self.matcher, addresses[allowed])
        verdicts = iter(allowed.tolist())
        return [[place for place in each if next(verdicts)] for each in lists]

    def in_time(self, times: NDArray[Any]) -> Mask:
        return np.asarray(Period(self.since, self.until).includes(times))

    def _all_lend(self, turns: Sequence[int]) -> bool:
        if self.matcher is None or not self.lenders.parts or self._lending.issuperset(turns):
            return True
        return bool(self._which_lend(self.matcher, turns).all())

    def _which_lend(self, matcher: Matcher, turns: Sequence[int]) -> Mask:
        return matcher.turns_match(np.array(turns, np.uint64), self.lenders, if_unknown=False)

    async def _match(self, matcher: Matcher, addresses: Addresses) -> Mask:
        """Whether each occurrence matches the filter. Its row is read only if that decides."""
        await matcher.look_at(addresses.tolist())
        may = matcher.turns_match(turns_of(addresses), matcher.tree, if_unknown=True)
        if not matcher.of_notes:
            return may
        rows = await matcher.read_heads(addresses[may].tolist())
        return is_among(addresses, rows["address"][await matcher.rows_match(rows)])

    async def _stand_ins(self, matcher: Matcher, refused: list[int]) -> dict[int, int]:
        """For each that is a repeat, the latest occurrence of its note that is in scope."""
        rows = await matcher.read_heads(refused)
        rows = rows.take((rows["repeats"] > 1) | ~rows["latest"])
        limit = _PLACES_OF_STAND_INS // max(len(rows), 1)
        read = self.space.read_repeats(rows["note"].tolist(), limit, self.until)
        held = await self.holds(await self.space.get(read))
        pairs = zip(rows["address"].tolist(), held, strict=True)
        return {address: places[0].address for address, places in pairs if places}

    async def _allows_generated(self, addresses: list[int]) -> list[bool]:
        space = self.space
        if not self.is_filtered:
            return [not space.is_erasing] * len(addresses)
        await space.fetch(space.turns.load(map(turn_of, addresses)))
        numbers = [
            t.annotation_of(a) if (t := space.turns.get(turn_of(a))) else 0 for a in addresses
        ]
        await self.load_annotations(numbers)
        return [self.covers(space.annotations.get(number)) for number in numbers]

    async def _versions(self, keys: Addresses) -> Addresses:
        """The sorted addresses of the turns that these keys named at `as_of`."""
        prefixes = [relations.versions_of(key) for key in set(keys.tolist()) if key]
        read = relations.read_places(self.space.keys.relations, prefixes, 1, self.as_of)
        found = [places[0].address for places in await self.space.get(read) if places]
        return np.sort(np.array(found, np.uint64))
