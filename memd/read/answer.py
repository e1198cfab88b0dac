"""From a request's entry to its reply."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio
from msgspec.structs import replace

from memd import metrics, wire
from memd.credentials.masking import mask_message, without_blocking
from memd.inference.models import Models
from memd.read import browse
from memd.read.embedders import embedder_for
from memd.read.pipeline import reads_ahead, recall
from memd.read.profile.answer import profile
from memd.read.rerank import Reranking
from memd.read.sessions import list_sessions
from memd.store.space import Space, Store
from memd.store.turn_table import Allowance
from memd.streams import outgoing
from memd.streams.requests import Aside
from memd.topics.tree import tree

_FIRST_TURN_WAIT_MS = 200
_LAST_ENTRY = f"{2**63}-0"
_WAITERS_PER_SPACE = 256
_MOST_WAITERS = 2048
_SHORTEST_POLL = 0.001
_LONGEST_POLL = 0.05
_POLL_PER_WAITER = 0.002


@dataclass
class Answerer:
    store: Store
    models: Models
    masks_secrets: bool = True
    _waiters: Counter[str] = field(default_factory=Counter)

    async def answer(self, fields: list[bytes], aside: Aside) -> wire.Answer:
        sent = wire.parse_request(wire.from_entry(fields))
        request = await without_blocking(mask_message, sent) if self.masks_secrets else sent
        try:
            return await self._answer(request, aside)
        finally:
            if request is not sent:
                # A credential has passed through the stream, and so through Redis's files.
                scrub = outgoing.even_when_full("SET", self.store.keys.scrub, 1)
                await self.store.redis.call(*scrub)

    async def _answer(self, request: wire.Request, aside: Aside) -> wire.Answer:
        also = request.also if isinstance(request, wire.Recall) else []
        names = list(dict.fromkeys([request.space, *also]))
        spaces, is_pending = await self._open(names, request, aside)
        if request.after is None and not any(space.state.size.notes for space in spaces):
            # There is nothing to answer from yet, and a first turn may be a moment away.
            wait_ms = min(request.wait_ms, _FIRST_TURN_WAIT_MS)
            spaces, _ = await self._open(
                names, replace(request, after=_LAST_ENTRY, wait_ms=wait_ms), aside
            )
        allowance = Allowance()
        for space in spaces:
            space.turns.allowance = allowance
            if isinstance(request, wire.Recall | wire.GetProfile):
                space.use_hot_records()
        reply: wire.Answer
        match request:
            case wire.Recall():
                embedders = [await embedder_for(space, self.models, aside) for space in spaces]
                reranker = self.models.reranker if request.rerank else None
                reranking = Reranking(reranker, aside) if reranker else None
                with metrics.RECALL.time():
                    reply = await recall(spaces, request, embedders, reranking)
            case wire.GetList(of="sessions"):
                reply = await list_sessions(spaces[0], request)
            case wire.GetProfile():
                embedder = None
                if request.query:
                    embedder = await embedder_for(spaces[0], self.models, aside)
                reply = await profile(spaces[0], request, embedder)
            case wire.GetList():
                reply = await browse.list_page(spaces[0], request)
            case wire.GetWindow():
                reply = await browse.window(spaces[0], request)
            case wire.GetNote():
                reply = await browse.note(spaces[0], request)
            case wire.GetTree():
                reply = await tree(spaces[0], request)
        reply.pending = is_pending
        return reply

    async def _open(
        self, names: Sequence[str], request: wire.Read, aside: Aside
    ) -> tuple[list[Space], bool]:
        """The spaces once their events up to `after` are done, and whether time ran out first."""
        started, patience = anyio.current_time(), request.wait_ms / 1000
        spaces, is_pending = await self._look(names, request)
        # One held-up space must not fill the worker with its waiting requests.
        waiters, own = self._waiters, request.space
        has_room = waiters[own] < _WAITERS_PER_SPACE and waiters.total() < _MOST_WAITERS
        if not (is_pending and patience and has_room):
            return spaces, is_pending
        waiters[own] += 1
        try:
            async with aside(patience):
                while is_pending and (waited := anyio.current_time() - started) < patience:
                    # Many waiters look less often each, or they would starve the work.
                    longest = max(_LONGEST_POLL, waiters.total() * _POLL_PER_WAITER)
                    pause = min(max(waited / 4, _SHORTEST_POLL), longest, patience - waited)
                    await anyio.sleep(pause)
                    spaces, is_pending = await self._look(names, request)
        finally:
            waiters[own] -= 1
            if not waiters[own]:
                del waiters[own]
        return spaces, is_pending

    async def _look(self, names: Sequence[str], request: wire.Read) -> tuple[list[Space], bool]:
        store, after = self.store, request.after
        # The stream is read first: an event leaves it only after it has reached its inbox.
        unaccepted = [("XRANGE", store.keys.events, "-", after, "COUNT", 1)] if after else []
        own, *others = names
        spaces = [await store.open(own, *reads_ahead(store, own, request), first=unaccepted)]
        spaces += [await store.open(name, *reads_ahead(store, name, request)) for name in others]
        is_pending = any(spaces[0].read_ahead[command] for command in unaccepted)
        is_pending |= after is not None and any(
            space.oldest_waiting is not None and space.oldest_waiting <= wire.entry_order(after)
            for space in spaces
        )
        is_pending |= after is not None and any(space.state.is_moving for space in spaces)
        if isinstance(request, wire.GetList) and request.of == "sessions":
            # A space that an earlier memd stored lists its sessions once it is migrated.
            state = spaces[0].state
            is_listed = state.stamp.lists_sessions and not state.migration.is_running
            is_pending |= state.size.turns > 0 and not is_listed
        if isinstance(request, wire.GetTree):
            # Upkeep follows the last event at once, and may have labels to renew.
            is_pending |= spaces[0].state.topics.untidy and spaces[0].oldest_waiting is None
        return spaces, is_pending
