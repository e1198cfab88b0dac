"""LangGraph's `BaseStore`, on one memd space."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import anyio.to_thread
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchOp,
    TTLConfig,
)

from memd import wire
from memd.blocking import Memory
from memd.errors import Invalid
from memd.langgraph import items, matching
from memd.langgraph.versions import MOST_AT_ONCE, Versions

Found = tuple[wire.StoredTurn, float | None]


class MemdStore(BaseStore):
    """Items that a graph keeps between threads, searched by memd's own ranking.

    `fields` are the paths in a value that a query searches. By default it searches every string.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Memory,
        space: str,
        *,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        if not isinstance(memory, Memory):
            raise Invalid("a store needs a client from `memd.blocking`, also in an async graph")
        if isinstance(fields, str):
            raise Invalid(f"`fields` must be a list of paths, such as [{fields!r}]")
        wire.build(wire.Message, {"space": space})
        self.memory = memory
        self.space = space
        self.fields = fields
        self.ttl_config = ttl
        self._versions = Versions(memory, space)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's stores, reads see none of the batch's puts, and the last put wins."""
        ops = list(ops)
        # Built first, so that a batch with a bad value changes nothing.
        puts = {_key(op): self._turn(op) for op in ops if isinstance(op, PutOp)}
        asked = self._versions.of([_key(op) for op in ops if isinstance(op, GetOp)])
        results: list[Result] = []
        used: list[wire.StoredTurn] = []
        for op in ops:
            match op:
                case GetOp():
                    current = asked.get(_key(op), [])[:1]
                    results.append(_plain_item(current[0]) if current else None)
                    used += current if op.refresh_ttl else []
                case SearchOp():
                    found = self._search(op)
                    results.append([items.as_item(turn, score) for turn, score in found])
                    used += [turn for turn, _ in found if op.refresh_ttl]
                case ListNamespacesOp():
                    results.append(self._namespaces(op))
                case PutOp():
                    results.append(None)
                case _:
                    raise Invalid(f"a store has no operation {type(op).__name__}")
        self._versions.renew([turn for turn in used if turn.ttl and turn.key not in puts])
        self._versions.write(puts)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await anyio.to_thread.run_sync(self.batch, list(ops))

    def _turn(self, op: PutOp) -> wire.Turn | None:
        return None if op.value is None else items.as_turn(op, self.space, self.fields)

    def _search(self, op: SearchOp) -> list[Found]:
        """What the query ranks, and then every other item that passes, newest first."""
        end = _page_end(op)
        passes = matching.value_test(op.filter or {})
        filter = matching.turn_filter(op.namespace_prefix, op.filter or {})
        scores: dict[str, float] = {}
        if op.query and op.query.strip():
            scores = self._scores(op.query, filter, passes, end)
        best = list(scores)[:end]
        versions = self._versions.of(best)
        ranked = [versions[key][0] for key in best if key in versions]
        rest = self._versions.newest_first(filter, min(end + 1, MOST_AT_ONCE))
        passing = (t for t in _once_each(chain(ranked, rest)) if passes(items.value_of(t)))
        return [(turn, scores.get(turn.key or "")) for turn in islice(passing, op.offset, end)]

    def _scores(
        self, query: str, filter: dict[str, Any], passes: matching.Test, wanted: int
    ) -> dict[str, float]:
        """By key, the best first. Wanting more only adds to the end, so pages fit together."""
        notes = self._recall(query, filter)
        passing = [note for note in notes if passes(items.value_of(note))]
        if len(passing) < len(notes) and len(ranked := _by_key(passing)) < wanted:
            # Items that fail the filter took up places, so the others that pass are asked for.
            turns = self._versions.newest_first(filter)
            keys = (t.key for t in turns if t.key not in ranked and passes(items.value_of(t)))
            more: list[wire.Note] = []
            while some := list(islice(keys, MOST_AT_ONCE)):
                more += self._recall(query, filter | {"key": some})
            passing += sorted(more, key=lambda note: -note.score)
        return _by_key(passing)

    def _recall(self, query: str, filter: dict[str, Any]) -> list[wire.Note]:
        # `k` is the same for every page, so that all pages come from one ranking.
        return self.memory.recall(
            query, space=self.space, filter=filter, k=MOST_AT_ONCE, budget=0
        ).notes

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        end, conditions = _page_end(op), op.match_conditions or ()
        filter = matching.turn_filter(matching.fixed_prefix(conditions), {})
        found = {items.as_item(turn).namespace for turn in self._versions.newest_first(filter)}
        fitting = (n for n in found if all(matching.fits(n, each) for each in conditions))
        return sorted({namespace[: op.max_depth] for namespace in fitting})[op.offset : end]


def _key(op: GetOp | PutOp) -> str:
    return items.turn_key(op.namespace, op.key)


def _by_key(notes: Iterable[wire.Note]) -> dict[str, float]:
    """An item's score is that of its first note."""
    scores: dict[str, float] = {}
    for note in notes:
        if note.key:
            scores.setdefault(note.key, note.score)
    return scores


def _page_end(op: SearchOp | ListNamespacesOp) -> int:
    if min(op.offset, op.limit) < 0:
        raise Invalid(f"`offset` and `limit` must be 0 or more, got {op.offset} and {op.limit}")
    return op.offset + op.limit


def _plain_item(turn: wire.StoredTurn) -> Item:
    item = items.as_item(turn)
    return Item(**{name: getattr(item, name) for name in Item.__slots__})


def _once_each(turns: Iterable[wire.StoredTurn]) -> Iterator[wire.StoredTurn]:
    seen = set()
    for turn in turns:
        if turn.key not in seen:
            seen.add(turn.key)
            yield turn
