"""Which requests a worker runs, which wait, and which it refuses.

Few run at once, since they share one processor and each slows the others. The rest wait in a
line for each space, and the spaces take turns. A request that would wait too long is refused when
it arrives, so the worker's time goes to answers that somebody is still waiting for.
"""

import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio

from memd.errors import Unavailable

MOST_RUNNING = 40
MOST_WAITING = 4096
MOST_BYTES = 64 * 1024 * 1024
BURST_WAIT = 7.0
"""Seconds that a request may wait when a line has just formed."""
STEADY_WAIT = 1.0
"""The same for a line that does not go away. It is also how long recovery takes."""
LONGEST_RUN = 30.0

_BURST_SECONDS = 2.0
_LONGEST_WAIT = 8.0
_FEWEST_RUNNING = 2
_WIDEST = 32
"""The rest of `MOST_RUNNING` is kept for spaces that have nothing running."""
_LATE = 0.005
_SHORT_LINE = 4
_FIRST_PACE = 0.005
_TUNING_SECONDS = 0.1
_LONGEST_PAUSE, _WORK_AFTER_PAUSE = 0.05, 0.25


class Busy(Unavailable):
    def __init__(self) -> None:
        super().__init__("the worker has more requests than it can answer; try again, or add one")


@dataclass(eq=False)
class Ticket:
    """A request's place in line, and then its right to run."""

    space: str
    size: int
    called: anyio.Event = field(default_factory=anyio.Event)
    started: float | None = None
    deadline: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class Admission:
    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        processor_clock: Callable[[], float] = time.process_time,
    ) -> None:
        self._clock = clock
        self._processor_clock = processor_clock
        self._lines: dict[str, deque[Ticket]] = {}
        """In the order of their turns."""
        self._waiting = 0
        self._bytes = 0
        self._lines_since = 0.0
        self._running: Counter[str] = Counter()
        self._width = _FEWEST_RUNNING
        """How many may run before a space has to wait for its own to finish."""
        self._tuned = clock(), processor_clock()
        self._lateness = 0.0
        self._pace = _FIRST_PACE
        """Seconds between one answer and the next."""
        self._all_done = anyio.Event()
        self._no_way_until = 0.0

    def admit(self, space: str, size: int) -> Ticket | None:
        """A place in line for a request of so many bytes, or None if it must be refused."""
        own = len(self._lines.get(space, ()))
        # A space with nothing in line may use a reserve, which no flood from another can fill.
        room = 1 if own else 2
        if self._waiting >= room * MOST_WAITING or self._bytes + size > room * MOST_BYTES:
            return None
        ahead = min(self._waiting, (own + 1) * len(self._lines))
        patience = BURST_WAIT if self._clock() - self._lines_since < _BURST_SECONDS else STEADY_WAIT
        if ahead > _SHORT_LINE and ahead * self._pace > patience:
            return None
        self._bytes += size
        self._line_up(ticket := Ticket(space, size))
        return ticket

    @asynccontextmanager
    async def turn(self, ticket: Ticket) -> AsyncIterator[None]:
        """Wait for the ticket's turn, and run. Raises `Unavailable` if either takes too long."""
        try:
            with anyio.move_on_after(_LONGEST_WAIT):
                if ticket.started is None:
                    await ticket.called.wait()
            if ticket.started is None:
                raise Busy
            with ticket.deadline:
                ticket.deadline.deadline = anyio.current_time() + LONGEST_RUN
                yield
            if ticket.deadline.cancelled_caught:
                raise Unavailable(f"the request was stopped after {LONGEST_RUN:g} s")
        finally:
            self.leave(ticket)

    @asynccontextmanager
    async def aside(self, ticket: Ticket, seconds: float) -> AsyncIterator[None]:
        """Let others run while this request waits, that long at most, for something else."""
        self._stop(ticket)
        ticket.deadline.deadline += seconds
        yield
        ticket.called = anyio.Event()
        self._line_up(ticket)
        await ticket.called.wait()

    def leave(self, ticket: Ticket) -> None:
        self._bytes -= ticket.size
        if ticket.started is not None:
            took = (self._clock() - ticket.started) / self._running.total()
            # One slow request says little about the next.
            self._pace += (min(took, 4 * self._pace) - self._pace) / 16
            self._stop(ticket)
        elif not ticket.called.is_set():
            self._take(ticket)

    async def give_way(self) -> None:
        """For background work: pause while requests run, so that they have the processor.

        Requests that go on for long get no such help, or they could starve that work.
        """
        if not self._running or self._clock() < self._no_way_until:
            return
        with anyio.move_on_after(_LONGEST_PAUSE) as pause:
            await self._all_done.wait()
        if pause.cancelled_caught:
            self._no_way_until = self._clock() + _WORK_AFTER_PAUSE

    def tune(self, lateness: float) -> None:
        """Run more at once while the processor has time to spare, as with a hosted embedder.

        `lateness` is how long a timer was just kept waiting. It shows a processor that other
        programs are using, on which this one's own use looks low.
        """
        self._lateness = max(self._lateness, lateness)
        now, used = self._clock(), self._processor_clock()
        if (elapsed := now - self._tuned[0]) < _TUNING_SECONDS:
            return
        busy, self._tuned = (used - self._tuned[1]) / elapsed, (now, used)
        is_late, self._lateness = self._lateness > _LATE, 0.0
        if busy > 0.8 or is_late:
            self._width = max(self._width // 2, _FEWEST_RUNNING)
        elif busy < 0.6 and self._waiting and now - self._lines_since >= elapsed:
            self._width = min(self._width * 2 if busy < 0.3 else self._width + 1, _WIDEST)
            self._call_next()

    def _line_up(self, ticket: Ticket) -> None:
        if not self._waiting:
            self._lines_since = self._clock()
        self._lines.setdefault(ticket.space, deque()).append(ticket)
        self._waiting += 1
        self._call_next()

    def _take(self, ticket: Ticket) -> None:
        self._lines[ticket.space].remove(ticket)
        self._waiting -= 1
        if not self._lines[ticket.space]:
            del self._lines[ticket.space]

    def _stop(self, ticket: Ticket) -> None:
        ticket.started = None
        self._running[ticket.space] -= 1
        if not self._running[ticket.space]:
            del self._running[ticket.space]
        self._call_next()
        if not self._running:
            self._all_done.set()
            self._all_done = anyio.Event()

    def _call_next(self) -> None:
        while (running := self._running.total()) < MOST_RUNNING:
            idle = (space for space in self._lines if space not in self._running)
            space = next(idle, next(iter(self._lines), None) if running < self._width else None)
            if space is None:
                return
            self._lines[space] = line = self._lines.pop(space)
            self._take(ticket := line[0])
            self._running[space] += 1
            ticket.started = self._clock()
            ticket.called.set()
