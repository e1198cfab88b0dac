"""Events that wait on this machine's disk until they can be sent. One file a message, oldest first.

Hooks write here, so nothing in this file may import redis-py: it takes too long to load.
"""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

import msgspec

from memd import wire
from memd.config import Settings
from memd.credentials.masking import mask_messages

_ABANDONED_AFTER = 60


class Spool:
    """What is bound for one Redis and prefix. Only its owner can read it."""

    def __init__(self, settings: Settings) -> None:
        destination = ascii((settings.redis_url, settings.prefix)).encode()
        self.data_dir = Path(settings.data_dir).expanduser().absolute()
        self.masks_secrets = settings.mask_secrets
        self.directory = self.data_dir / f"hooks-{blake2b(destination, digest_size=6).hexdigest()}"

    def create(self) -> None:
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.directory.mkdir(mode=0o700, exist_ok=True)

    def put(self, *events: wire.Event) -> None:
        masked = mask_messages(events) if self.masks_secrets else events
        with self._new_file() as file:
            write_events(file, masked)

    def reserve(self) -> BinaryIO:
        """The next place, for `write_events`. Sending waits there until the file is closed."""
        with self._new_file() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            return os.fdopen(os.dup(file.fileno()), "wb")

    def waiting(self) -> list[Path]:
        return sorted(self.directory.glob("*.event"))

    def entries(self) -> Iterator[list[bytes]]:
        """Each event as a stream entry's fields. A file is deleted once its last is done with.

        Raises `BlockingIOError` on reaching a reserved place.
        """
        for path in self.waiting():
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                content = file.read()
            # A killed writer or a failing disk must not hold up the files behind this one.
            with suppress(msgspec.DecodeError):
                yield from msgspec.msgpack.decode(content, type=list[list[bytes]])
            path.unlink()

    def remove_abandoned(self) -> None:
        """Delete what a killed writer left half written."""
        for draft in self.directory.glob("*.draft"):
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    draft.unlink()

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[None]:
        """Keep other processes out of a block. Without `wait` it may raise `BlockingIOError`."""
        descriptor = os.open(self.directory / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def _new_file(self) -> Iterator[BinaryIO]:
        """It joins the spool when the block ends."""
        self.create()
        # Never before a file that is waiting, even if the clock was set back.
        after = [int(path.stem.partition("-")[0]) + 1 for path in self.waiting()[-1:]]
        draft = self.directory / f"{max([time.time_ns(), *after]):020}-{os.getpid()}.draft"
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            yield file
        draft.rename(draft.with_suffix(".event"))


def write_events(file: BinaryIO, events: Sequence[wire.Event]) -> None:
    entries = [[f.encode() if isinstance(f, str) else f for f in wire.to_entry(e)] for e in events]
    file.write(msgspec.msgpack.encode(entries))
    file.flush()
    os.fsync(file.fileno())
