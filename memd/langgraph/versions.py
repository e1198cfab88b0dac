"""Reading and writing items' turns, so that each item has one version.

memd keeps a key's older versions, and makes one current again when a later one expires. A store
must not, so every put erases the versions before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from memd import wire
from memd.blocking import Memory
from memd.errors import Unavailable
from memd.langgraph import items
from memd.wire.http import Queued

MOST_AT_ONCE = 200


class Versions:
    def __init__(self, memory: Memory, space: str) -> None:
        self._memory = memory
        self._space = space

    def newest_first(
        self, filter: Mapping[str, Any], page_size: int = MOST_AT_ONCE
    ) -> Iterator[wire.StoredTurn]:
        cursor = None
        while True:
            page = self._memory.list(
                space=self._space, of="turns", filter=filter, k=page_size, cursor=cursor
            )
            yield from cast(list[wire.StoredTurn], page.items)
            if (cursor := page.next) is None:
                return
            page_size = MOST_AT_ONCE

    def of(self, keys: Sequence[str]) -> dict[str, list[wire.StoredTurn]]:
        """Each key's versions, the current one first. A key with none is left out."""
        found: dict[str, list[wire.StoredTurn]] = {}
        keys = [key for key in dict.fromkeys(keys) if items.can_exist(key)]
        for start in range(0, len(keys), MOST_AT_ONCE):
            wanted = {"source": items.SOURCE, "key": keys[start : start + MOST_AT_ONCE]}
            for turn in self.newest_first(wanted):
                found.setdefault(turn.key or "", []).append(turn)
        return found

    def write(self, turns: Mapping[str, wire.Turn | None]) -> None:
        """Put each key's turn, or delete the key if it has None."""
        put = [key for key, turn in turns.items() if turn]
        earlier = self.of(put)
        events: list[wire.Event] = []
        for key, turn in turns.items():
            if turn is None:
                events += [self._forget(key=key)] if items.can_exist(key) else []
            elif old := earlier.get(key):
                # The new version goes first, so that a reader never finds the item missing.
                events += items.succeeding(turn, old[0]), *(self._forget(turn=t.id) for t in old)
            else:
                events.append(turn)
        self._deliver(events)
        # Another writer may have added a version since `earlier` was read.
        outdated = [turn for versions in self.of(put).values() for turn in versions[1:]]
        self._deliver([self._forget(turn=turn.id) for turn in outdated])

    def renew(self, turns: Sequence[wire.StoredTurn]) -> None:
        """Start each turn's `ttl` again, by putting a copy in its place."""
        pairs = {turn.id: (items.renewed(turn), self._forget(turn=turn.id)) for turn in turns}
        replies = self._deliver([event for pair in pairs.values() for event in pair])
        # If the original was gone, it was deleted or replaced after it was read. So is its copy.
        self._deliver(
            [
                self._forget(turn=copy.id)
                for copy, original in zip(replies[::2], replies[1::2], strict=True)
                if not cast(wire.Forgotten, original).turns
            ]
        )

    def _forget(self, **target: str) -> wire.Forget:
        return wire.build(wire.Forget, {"space": self._space, "keep_out": False, **target})

    def _deliver(self, events: Sequence[wire.Event]) -> list[wire.Reply]:
        replies = self._memory.deliver(events) if events else []
        for reply in replies:
            wire.unless_error(reply)
            if isinstance(reply, Queued):
                raise Unavailable("no worker answered; the change is queued until one does")
        return cast(list[wire.Reply], replies)
