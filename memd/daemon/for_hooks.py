"""The process that a hook starts: it sends the spool, answers hooks, and leaves when idle.

Like `memd mcp`, it keeps the embedded Redis running, and is a worker only while there is no other.
"""

import os
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
import anyio.to_thread
import msgspec
import structlog
from anyio.abc import SocketListener, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from memd.client.memory import Memory
from memd.client.spool import Spool
from memd.client.transport.redis import over_redis
from memd.client.transport.spooled import send_spooled
from memd.config import Settings
from memd.credentials.catalogue import fill_cache
from memd.daemon.hook_answers import context_for
from memd.daemon.logs import log_as_service
from memd.daemon.standby import with_daemon
from memd.editors.channel import SOCKET_NAME, Answer, Question
from memd.editors.ledger import remove_old_ledgers
from memd.errors import MemdError, first_cause

_CHECK_EVERY = 0.5
_RETRY_EVERY = 2.0
_LONGEST_QUESTION = 1024 * 1024
_PATIENCE = 60.0

log = structlog.get_logger("memd.daemon.for_hooks")  # Its own name is `__main__`.


@dataclass
class HookDaemon:
    settings: Settings
    idle: float
    _memory: Memory | None = None
    _trouble: str | None = None
    """Why there is no `_memory`."""
    _has_tried: anyio.Event = field(default_factory=anyio.Event)
    _is_leaving: anyio.Event = field(default_factory=anyio.Event)
    _last_used: float = field(default_factory=anyio.current_time)
    _callers: int = 0
    _sent: dict[str, str] = field(default_factory=dict)
    """The last entry that was sent for each space."""

    async def run(self, listener: SocketListener) -> None:
        spool = Spool(self.settings)
        remove_old_ledgers(spool)
        async with anyio.create_task_group() as working:
            working.start_soon(self._stay_connected)
            async with listener, anyio.create_task_group() as serving:
                serving.start_soon(listener.serve, self._serve)
                serving.start_soon(_cancel_on_signal, serving.cancel_scope)
                if self.settings.mask_secrets:
                    serving.start_soon(anyio.to_thread.run_sync, fill_cache)
                await self._until_idle(spool)
                serving.cancel_scope.cancel()
            self._is_leaving.set()
            working.cancel_scope.deadline = anyio.current_time() + self.settings.shutdown_timeout

    async def _until_idle(self, spool: Spool) -> None:
        """Also ends if the folder is deleted, since no hook can reach this process then."""
        path = anyio.Path(spool.directory / SOCKET_NAME)
        while await path.exists():
            spool.remove_abandoned()
            # The first start fetches Redis, which may take longer than any idle time.
            is_free = self._has_tried.is_set() and not self._callers
            if is_free and anyio.current_time() > self._last_used + self.idle:
                return
            await anyio.sleep(_CHECK_EVERY)

    async def _stay_connected(self) -> None:
        while not self._is_leaving.is_set():
            try:
                async with with_daemon(self.settings) as memory:
                    self._memory = memory
                    self._has_tried.set()
                    await self._keep_sending(memory)
            except* MemdError as errors:
                self._report(errors)
            self._memory = None
            self._has_tried.set()
            with anyio.move_on_after(_RETRY_EVERY):
                await self._is_leaving.wait()

    async def _keep_sending(self, memory: Memory) -> None:
        """Sends what waited through an outage, and what came in while this process was leaving."""
        while True:
            is_last = self._is_leaving.is_set()
            try:
                await self._send_spool(memory)
            except MemdError as error:
                self._report(error)
            if is_last:
                return
            with anyio.move_on_after(_RETRY_EVERY):
                await self._is_leaving.wait()

    async def _serve(self, stream: SocketStream) -> None:
        self._callers += 1
        hung_up = anyio.IncompleteRead, anyio.BrokenResourceError
        with suppress(*hung_up), anyio.move_on_after(_PATIENCE):
            async with stream:
                lines = BufferedByteReceiveStream(stream)
                asked = await lines.receive_until(b"\n", _LONGEST_QUESTION)
                answer = await self._answer(msgspec.json.decode(asked, type=Question))
                await stream.send(msgspec.json.encode(answer) + b"\n")
        self._callers -= 1
        self._last_used = anyio.current_time()

    async def _answer(self, question: Question) -> Answer:
        await self._has_tried.wait()
        if not (memory := self._memory):
            return Answer(error=f"{self._trouble}. What was said is kept until then")
        try:
            await self._send_spool(memory)
            return Answer(await context_for(question, memory, self._sent.get(question.space)))
        except MemdError as error:
            self._report(error)
            return Answer(error=str(error))

    async def _send_spool(self, memory: Memory) -> None:
        self._sent.update(await send_spooled(over_redis(memory.transport).redis, self.settings))

    def _report(self, error: BaseException) -> None:
        if (trouble := str(first_cause(error))) != self._trouble:
            self._trouble = trouble
            log.warning("hooks get no answers", reason=self._trouble)


async def _cancel_on_signal(scope: anyio.CancelScope) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        await anext(signals)
    scope.cancel()


async def _main() -> None:
    descriptor, idle = sys.argv[1:]
    log_as_service()
    log.info("serving hooks", pid=os.getpid())
    listener = await SocketListener.from_socket(socket.socket(fileno=int(descriptor)))
    await HookDaemon(Settings.load(), float(idle)).run(listener)
    log.info("stopped")


if __name__ == "__main__":
    anyio.run(_main, backend_options={"use_uvloop": True})
