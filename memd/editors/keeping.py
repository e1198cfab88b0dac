"""Putting a message in the spool. No credential is ever written there unmasked.

Until the patterns are cached, masking takes seconds, which a hook does not have. The hook then only
reserves the message's place, and pipes the words to this module, run as a process of its own.
"""

import sys
from typing import Any, BinaryIO

import msgspec

from memd import wire
from memd.client.spool import Spool, write_events
from memd.credentials.masking import can_mask_at_once, mask_messages
from memd.editors.conversation import in_parts


def keep(spool: Spool, fields: dict[str, Any]) -> None:
    """`fields` are a turn's, but its text may have any length."""
    if not spool.masks_secrets or can_mask_at_once(fields["text"]):
        spool.put(*_turns(fields, mask=spool.masks_secrets))
        return
    wire.build(
        wire.Turn, fields | {"text": "…"}
    )  # The other process could tell nobody of an error.
    with spool.reserve() as place:
        _keep_in_background(fields, place)


def _turns(fields: dict[str, Any], *, mask: bool) -> list[wire.Turn]:
    return [wire.build(wire.Turn, part) for part in in_parts(fields, mask=mask)]


def _keep_in_background(fields: dict[str, Any], place: BinaryIO) -> None:
    import subprocess

    # The editor waits until the hook's pipes close, and may signal its whole process group.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=place,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin is not None
    with process.stdin as pipe:
        pipe.write(msgspec.json.encode(fields))


if __name__ == "__main__":
    given = msgspec.json.decode(sys.stdin.buffer.read())
    write_events(sys.stdout.buffer, mask_messages(_turns(given, mask=True)))
