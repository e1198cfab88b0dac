"""Embedding a space's next batch while the one before it is being linked.

Without this, a space that is imported alone leaves the model idle while Python works, and the
other way round. What is begun here belongs to one step, and goes when the step ends or erases
anything.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

from memd.errors import first_cause
from memd.inference.embedder import Embedded, Embedder
from memd.inference.models import Models


class _Begun:
    """An embedder that has already been asked for one list of texts."""

    def __init__(self, embedder: Embedder, texts: list[str]) -> None:
        self.name, self.dimensions = embedder.name, embedder.dimensions
        self.embedder, self._texts = embedder, texts
        self.scope = anyio.CancelScope()
        self._is_done = anyio.Event()
        self._result: Embedded | Exception

    async def run(self) -> None:
        with self.scope:
            try:
                self._result = await self.embedder.embed(self._texts)
            except Exception as error:  # noqa: BLE001 (the batch that it belongs to raises it)
                self._result = error
            self._is_done.set()

    async def embed(self, texts: Sequence[str]) -> Embedded:
        if texts != self._texts:
            return await self.embedder.embed(texts)
        await self._is_done.wait()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    async def embed_query(self, text: str) -> Embedded:
        return await self.embedder.embed_query(text)


class Ahead:
    def __init__(self, tasks: TaskGroup, is_allowed: Callable[[], bool]) -> None:
        self.is_allowed = is_allowed
        """Whether the step may stay for one more batch."""
        self._tasks = tasks
        self._current: _Begun | None = None
        self._next: _Begun | None = None

    def begin(self, embedder: Embedder, texts: list[str]) -> None:
        self._next = _Begun(embedder, texts)
        self._tasks.start_soon(self._next.run)

    def move_on(self) -> bool:
        """Make the next batch the current one. False if none was begun."""
        if self._current:
            self._current.scope.cancel()
        self._current, self._next = self._next, None
        return self._current is not None

    def for_current(self, models: Models) -> Models:
        """The same models, with what was begun for the current batch."""
        if self._current and self._current.embedder is models.embedder:
            return models._replace(embedder=self._current)
        return models

    def drop(self) -> None:
        for begun in filter(None, (self._current, self._next)):
            begun.scope.cancel()
        self._current = self._next = None


@asynccontextmanager
async def embedding_ahead(is_allowed: Callable[[], bool]) -> AsyncIterator[Ahead]:
    try:
        async with anyio.create_task_group() as tasks:
            yield Ahead(tasks, is_allowed)
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise first_cause(group) from None
