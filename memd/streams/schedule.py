"""Fair turns at spaces: a worker leases a due space, does a bounded step, and puts it last.

Leases only spare workers from doing the same step twice. What keeps a space consistent is the
version check in its commit.
"""

from collections.abc import Awaitable, Callable
from enum import Enum
from functools import partial
from itertools import count
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from memd.connection import Connection
from memd.keys import Keys
from memd.streams.loop import Loops
from memd.streams.scripts import script

_CLAIM, _RENEW, _RELEASE = script("claim"), script("renew"), script("release")
_WAKE = script("wake")
_RETRY_SECONDS = 1.0
_LONGEST_WAIT_MS = 2000


class Wait(Enum):
    """What a step can say in place of how long events have waited, as `release.lua` reads it."""

    NOTHING_WAITS = "idle"
    UNKNOWN = ""


class Outcome(NamedTuple):
    """What a step leaves behind."""

    due_in: float | None
    """Seconds until the space needs another step, or None if only an event can cause one."""
    waiting_since_ms: int | Wait = Wait.UNKNOWN
    """When its oldest unfinished event was published."""
    is_empty: bool = False
    has_changes: bool = False


Step = Callable[[str, bool], Awaitable[Outcome]]
"""Takes a space's name, and whether the worker that last held it went silent."""


async def wake(redis: Connection, keys: Keys, schedule: str, space: str) -> None:
    due, _, _, sleepers = keys.schedule(schedule)
    await redis.call(*_WAKE([due, sleepers], [space]))


class Schedule:
    def __init__(
        self, name: str, redis: Connection, keys: Keys, loops: Loops, worker: str, lease: float
    ) -> None:
        self._name = name
        self._redis = redis
        self._keys = keys
        self._due, self._leases, self._holders, self._wake = keys.schedule(name)
        self._loops = loops
        self._worker = worker
        self._lease_ms = int(lease * 1000)
        # Each claim has its own name. A worker that was paused may claim a space again while its
        # first step is still running, and that step must not end the second lease.
        self._claims = (f"{worker}/{number}" for number in count())
        self._held: dict[str, str] = {}

    async def serve(self, step: Step, lanes: int) -> None:
        """Take steps in up to `lanes` spaces at once, until the worker stops and they are done."""
        free = anyio.Semaphore(lanes, fast_acquire=True)
        async with anyio.create_task_group() as renewal:
            renewal.start_soon(self._keep_leases)
            async with anyio.create_task_group() as steps:
                await self._loops.run(self._name, partial(self._start_next, step, free, steps))
            renewal.cancel_scope.cancel()

    async def _start_next(self, step: Step, free: anyio.Semaphore, steps: TaskGroup) -> None:
        # Only this loop takes lanes, so one that is free now is still free after the claim.
        with self._loops.idle():
            async with free:
                pass
        if self._loops.stopping.is_set():
            return
        keys = [self._due, self._leases, self._holders]
        claim = next(self._claims)
        wait_ms, space, former = await self._redis.call(*_CLAIM(keys, [claim, self._lease_ms]))
        if space is not None:
            self._held[claim] = space.decode()
            free.acquire_nowait()
            was_abandoned = former is not None and not former.decode().startswith(self._worker)
            steps.start_soon(self._hold, step, claim, was_abandoned, free)
        # With no free lane, it would take a wake-up from a worker that has one.
        if wait_ms and free.value:
            with self._loops.idle():
                await self._redis.call("BLPOP", self._wake, min(wait_ms, _LONGEST_WAIT_MS) / 1000)

    async def _hold(
        self, step: Step, claim: str, was_abandoned: bool, free: anyio.Semaphore
    ) -> None:
        space = self._held[claim]
        outcome = Outcome(_RETRY_SECONDS, has_changes=True)

        async def take_step() -> None:
            nonlocal outcome
            outcome = await step(space, was_abandoned)

        try:
            await self._loops.attempt(self._name, take_step, space)
        except anyio.get_cancelled_exc_class():
            outcome = Outcome(0, has_changes=True)
            raise
        finally:
            del self._held[claim]
            with anyio.move_on_after(2, shield=True):
                await self._loops.attempt(self._name, partial(self._release, claim, space, outcome))
            free.release()

    async def _release(self, claim: str, space: str, outcome: Outcome) -> None:
        keys, since = self._keys, outcome.waiting_since_ms
        await self._redis.call(
            *_RELEASE(
                [*keys.schedule(self._name), keys.spaces, keys.waiting, keys.changed],
                [
                    claim,
                    space,
                    "" if outcome.due_in is None else max(round(outcome.due_in * 1000), 0),
                    since.value if isinstance(since, Wait) else since,
                    "1" if outcome.is_empty else "",
                    "1" if outcome.has_changes else "",
                ],
            )
        )

    async def _keep_leases(self) -> None:
        while True:
            await anyio.sleep(self._lease_ms / 3000)
            if self._held:
                held = [word for pair in self._held.items() for word in pair]
                renew = _RENEW([self._leases, self._holders], [self._lease_ms, *held])
                await self._loops.attempt(self._name, partial(self._redis.call, *renew))
