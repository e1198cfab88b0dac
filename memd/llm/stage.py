"""The LLM stage: one annotation for each lease of a space, on a schedule apart from ingest.

A reply is committed by a draft that has just seen all of its sources, so its words never wait
anywhere that a forget would miss. Failure only moves work into the future.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import anyio

from memd import wire
from memd.config import Settings
from memd.errors import Failed, Invalid, Unavailable
from memd.llm import agenda, annotate, choose
from memd.llm.agenda import Waiting
from memd.llm.prompts import MOST_GROUPS, Question, Reading, Shown
from memd.llm.reading import MOST_TURNS, reading
from memd.llm.repeats import repeating
from memd.store.draft import Draft, Stale
from memd.store.space import Space, Store
from memd.store.times import SECOND
from memd.streams.loop import Loops
from memd.streams.schedule import Outcome, wake

if TYPE_CHECKING:
    from memd.llm.client import LLM

FIRST_RETRY = SECOND
_LAST_RETRY = 7 * 86_400 * SECOND
_BUSY_SECONDS = 5.0
_STALE_SECONDS = 0.05
_PATIENCE_SECONDS = 120.0

# Turns earn credit and calls spend it. Topics are labelled only from what is left over.
_TURNS_PER_CALL = 4
_MOST_CREDIT = 1000
LABELS_COST = 64


def load_llm(settings: Settings) -> "LLM | None":
    if settings.llm_url is None:
        return None
    if not find_spec("httpx"):
        raise Invalid("MEMD_LLM_URL needs httpx; install memd-daemon[llm]")
    from memd.llm.client import LLM

    return LLM(settings)


@dataclass
class Enricher:
    store: Store
    llm: "LLM"
    loops: Loops

    async def step(self, name: str, was_abandoned: bool) -> Outcome:
        space = await self.store.open(name)
        state = space.state
        if not state.size.turns:
            return Outcome(None)
        if self.llm.pause:
            return Outcome(self.llm.pause)
        if not state.stamp.has_labels:
            # A worker of an earlier release could not read what would be written.
            return Outcome(_BUSY_SECONDS)
        if space.inbox_length or space.queue_length or state.reindex.is_running:
            # Ingest goes first. This also covers a worker that died between commit and wake.
            await wake(self.store.redis, self.store.keys, "work", name)
            return Outcome(_BUSY_SECONDS)

        unread = agenda.read_waiting(space.keys.unread, MOST_TURNS)
        ended = agenda.read_waiting(space.keys.unsummarised, MOST_GROUPS)
        await space.fetch(unread, ended)
        if waiting := choose.batch(unread.value, MOST_TURNS, space.now):
            await self._read(space, waiting)
        elif waiting := choose.batch(ended.value, MOST_GROUPS, space.now):
            await self._summarise(space, waiting)
        elif state.llm.credit >= _TURNS_PER_CALL and not (
            state.topics.untidy or state.llm.loose_labels
        ):
            await self._label(space)
        else:
            due = min((each.due for each in (*unread.value, *ended.value)), default=None)
            return Outcome(due and (due - space.now) / SECOND)
        return Outcome(self.llm.pause)

    async def _read(self, space: Space, waiting: list[Waiting]) -> None:
        question, waiting = await reading(space, waiting)
        turns = len({note.turn.address for note in question.new})

        async def finish(draft: Draft) -> None:
            draft.write(("ZREM", draft.keys.unread, *(each.member for each in waiting)))
            if turns:
                # Turns that trickle in get a call each. Their topics deserve labels too.
                _earn(draft, max(turns - _TURNS_PER_CALL, 1))

        await self._ask(space, question, finish, partial(_postpone, space.keys.unread, waiting))

    async def _summarise(self, space: Space, waiting: list[Waiting]) -> None:
        names = [each.member.decode() for each in waiting]
        await space.fetch(space.sessions.load(names))
        question, finished = await choose.summarising(space, waiting)

        async def finish(draft: Draft) -> None:
            await draft.fetch(draft.sessions.load(names))
            for name in names[: len(finished)]:
                # A session that has gone on meanwhile is due again when it next ends.
                if draft.sessions.get(name) == space.sessions.get(name):
                    draft.write(("ZREM", draft.keys.unsummarised, name))
            _earn(draft, -_TURNS_PER_CALL * bool(question.sessions))

        postpone = partial(_postpone, space.keys.unsummarised, finished or waiting[:1])
        await self._ask(space, question, finish, postpone)

    async def _label(self, space: Space) -> None:
        question = await choose.labelling(space)

        async def finish(draft: Draft) -> None:
            _earn(draft, -LABELS_COST if question.topics else -draft.state.llm.credit)

        async def cut_back(draft: Draft) -> None:
            draft.state.llm.credit //= 4

        await self._ask(space, question, finish, cut_back)

    async def _ask(
        self,
        space: Space,
        question: Question,
        on_success: Callable[[Draft], Awaitable[None]],
        on_failure: Callable[[Draft], Awaitable[None]],
    ) -> None:
        if not question.shown:
            await self._commit(space.name, on_success)
            return
        reply: Any = None
        try:
            # Shutdown does not wait for a model. The next worker asks again.
            with self.loops.idle():
                reply = await self.llm.ask(*question.prompt())
        except Unavailable as outage:
            self.loops.report("enrich", outage)
        except Failed as failure:
            self.loops.report("enrich", Unavailable(str(failure)))
            await self._commit(space.name, on_failure)
        if reply is None:
            return
        event, shown = question.annotation(space.name, reply), question.shown
        if isinstance(question, Reading) and event.relations:
            shown += await self._retire_repeats(question, event)

        async def keep(draft: Draft) -> None:
            if await _store(draft, shown, event):
                await on_success(draft)

        await self._commit(space.name, keep)
        await wake(self.store.redis, self.store.keys, "work", space.name)

    async def _retire_repeats(self, question: Reading, event: wire.Annotation) -> list[Shown]:
        """Returns the sources that it adds. A failure must not cost the reply that is in hand."""
        try:
            repeats = await repeating(await self.store.open(event.space), question, event)
            if repeats.shown:
                with self.loops.idle():
                    repeats.add_to(event, await self.llm.ask(*repeats.prompt()))
        except (Unavailable, Failed) as failure:
            self.loops.report("enrich", Unavailable(str(failure)))
            return []
        return repeats.shown

    async def _commit(self, name: str, change: Callable[[Draft], Awaitable[None]]) -> None:
        """Decide again if a step commits first. A reply was paid for, so it outwaits Redis."""
        deadline = anyio.current_time() + _PATIENCE_SECONDS
        while not self.loops.stopping.is_set() and anyio.current_time() < deadline:
            try:
                draft = await Draft.open(self.store, name)
                if draft.state.size.turns:
                    await change(draft)
                    await draft.commit()
                return
            except Stale:
                await self.loops.pause(_STALE_SECONDS)
            except Unavailable as outage:
                self.loops.report("enrich", outage)
                await self.loops.pause(1)


async def _store(draft: Draft, shown: list[Shown], event: wire.Annotation) -> bool:
    """An id may have been published again since, but an address is never used twice."""
    await draft.fetch(draft.occurrences.load(note.address for note in shown))
    return all(
        (occurrence := draft.occurrences.get(note.address)) and occurrence.text == note.text
        for note in shown
    ) and await annotate.store(draft, None, event)


async def _postpone(key: str, waiting: list[Waiting], draft: Draft) -> None:
    for each in waiting:
        delay = min(FIRST_RETRY * 4**each.tries, _LAST_RETRY)
        agenda.postpone(draft, key, each, draft.now + delay)


def _earn(draft: Draft, credit: int) -> None:
    draft.state.llm.credit = max(min(draft.state.llm.credit + credit, _MOST_CREDIT), -LABELS_COST)
