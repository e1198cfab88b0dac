"""File locks. The kernel frees one when its last holder dies, so none is ever stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio

POLL = 0.02


class FileLock:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def try_take(self, *, shared: bool = False) -> bool:
        try:
            mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.flock(self.descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    async def take(self, *, shared: bool = False) -> None:
        while not self.try_take(shared=shared):  # noqa: ASYNC110 (flock has nothing to await)
            await anyio.sleep(POLL)

    def release(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)


@contextmanager
def open_lock(path: Path) -> Iterator[FileLock]:
    """A lock that lasts until the block ends, or as long as a child that inherited it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield FileLock(descriptor)
    finally:
        os.close(descriptor)
