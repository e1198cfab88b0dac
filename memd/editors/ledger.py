"""What hooks keep of each conversation between their calls. It holds keyed hashes, no words."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b

from memd.client.spool import Spool

_KEPT_SECONDS = 90 * 86400
_SAME_EVENT_SECONDS = 3


class Ledger:
    def __init__(self, spool: Spool, space: str, session: str) -> None:
        name = blake2b(ascii((space, session)).encode(), digest_size=12).hexdigest()
        self._marks = spool.directory / "conversations" / name
        self._key = spool.directory / "ledger.key"
        self._briefing_owed = self._marks.with_suffix(".owed")
        self._last_exchange = self._marks.with_suffix(".last")
        self._private_exchanges = self._marks.with_suffix(".private")

    def key(self, *, create: bool = False) -> bytes:
        """That of all this spool's marks. Only the holder of the ledger's lock may create it."""
        with suppress(FileNotFoundError, NotADirectoryError):
            # It is empty if its maker was killed, or the disk was full.
            if key := self._key.read_bytes():
                return key
        if not create:
            return b""
        self._key.touch(mode=0o600)
        self._key.write_bytes(key := os.urandom(16))
        return key

    def marks(self) -> list[str]:
        """The messages that hooks have seen, in order, as a `Conversation` marks them."""
        try:
            return self._marks.read_text(errors="replace").split()
        except (FileNotFoundError, NotADirectoryError):
            return []

    def extend(self, marks: Sequence[str]) -> None:
        self._marks.parent.mkdir(mode=0o700, exist_ok=True)
        with self._marks.open("a") as file:
            file.writelines(f"{mark}\n" for mark in marks)

    def enter(self, exchange: str | None) -> bool:
        """Note a message's event. False if it may be the last one, given to a second hook."""
        own = _hashed(exchange) if exchange else b""
        is_new = True
        with suppress(FileNotFoundError):
            last = self._last_exchange.read_bytes()
            age = time.time() - self._last_exchange.stat().st_mtime
            is_new = own != last if own and last else age > _SAME_EVENT_SECONDS
        self._marks.parent.mkdir(mode=0o700, exist_ok=True)
        self._last_exchange.write_bytes(own)
        return is_new

    def opt_out(self, exchange: str) -> None:
        """Note that the prompt of an exchange, which was entered, is private."""
        with self._private_exchanges.open("a") as file:
            file.write(f"{_hashed(exchange).hex()}\n")

    def has_opted_out(self, exchange: str | None) -> bool:
        if not exchange or not self._private_exchanges.exists():
            return False
        return _hashed(exchange).hex() in self._private_exchanges.read_text(errors="replace")

    @property
    def owes_briefing(self) -> bool:
        """The conversation has begun, and no daemon was ready to say what it should know."""
        return self._briefing_owed.exists()

    @owes_briefing.setter
    def owes_briefing(self, is_owed: bool) -> None:
        self._marks.parent.mkdir(mode=0o700, exist_ok=True)
        self._briefing_owed.touch() if is_owed else self._briefing_owed.unlink(missing_ok=True)


def _hashed(exchange: str) -> bytes:
    return blake2b(ascii(exchange).encode(), digest_size=8).digest()


def remove_old_ledgers(spool: Spool) -> None:
    for path in spool.directory.glob("conversations/*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
