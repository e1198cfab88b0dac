"""Moving what this machine's hooks have kept from the spool to the events stream."""

from contextlib import suppress
from pathlib import Path

import anyio

from memd import wire
from memd.client.spool import Spool
from memd.config import Settings
from memd.connection import Connection, Script
from memd.keys import Keys

ADD_WHEN_FULL = Script(Path(__file__).with_name("add_when_full.lua"))
_LOCK_POLL = 0.01


async def send_spooled(
    redis: Connection, settings: Settings, *, even_when_full: bool = False
) -> dict[str, str]:
    """Returns each space's last entry. One process sends at a time, which keeps the order."""
    spool, stream, sent = Spool(settings), Keys(settings.prefix).events, {}
    while spool.waiting():
        with suppress(BlockingIOError), spool.lock("send", wait=False):
            for fields in spool.entries():
                if even_when_full:
                    entry = await redis.call(*ADD_WHEN_FULL([stream], fields))
                else:
                    entry = await redis.call("XADD", stream, "*", *fields)
                sent[wire.salvage(fields, "space") or ""] = entry.decode()
            break
        await anyio.sleep(_LOCK_POLL)
    return sent
