"""What a space keeps for the importer, by which a source is known even after a forget.

A fingerprint is any text about a source. The space gets only its hash, and a value that is
encrypted with it, so a file's name does not outlast a forget either.
"""

from collections.abc import Mapping, Sequence
from hashlib import blake2b, shake_256
from typing import cast

from memd import wire
from memd.client.memory import Memory
from memd.wire.messages import MAX_NAMES

_READ_AHEAD = 16


async def exchange(memory: Memory, space: str, values: Mapping[str, str | None]) -> dict[str, str]:
    """Keep the values of those that have none yet, and return all that the space has."""
    sent = [
        (hashed(key), value and _crypt(key, value.encode(errors="surrogateescape")).hex())
        for key, value in values.items()
    ]
    found: dict[str, str] = {}
    for start in range(0, len(sent), MAX_NAMES):
        event = wire.Fingerprints(space=space, values=dict(sent[start : start + MAX_NAMES]))
        found |= cast(wire.Recognised, wire.unless_error(await memory.call(event))).values
    return {
        key: _crypt(key, bytes.fromhex(value)).decode(errors="surrogateescape")
        for key in values
        if (value := found.get(hashed(key)))
    }


async def read_list(memory: Memory, space: str, kind: str, owner: str) -> list[str]:
    """A value never changes, so a list is kept as one fingerprint for each item."""
    items: list[str] = []
    while True:
        keys = [_item(kind, owner, len(items) + ahead) for ahead in range(_READ_AHEAD)]
        items += (found := await exchange(memory, space, dict.fromkeys(keys))).values()
        if len(found) < _READ_AHEAD:
            return items


async def append(
    memory: Memory, space: str, kind: str, owner: str, length: int, items: Sequence[str]
) -> None:
    """Add to a list of that length."""
    values = {_item(kind, owner, index): item for index, item in enumerate(items, length)}
    await exchange(memory, space, values)


def _item(kind: str, owner: str, index: int) -> str:
    return f"{kind} {index} of {owner}"


def hashed(text: str) -> str:
    return blake2b(ascii(text).encode(), digest_size=16).hexdigest()


def _crypt(key: str, data: bytes) -> bytes:
    pad = shake_256(ascii(key).encode()).digest(len(data))
    return bytes(one ^ other for one, other in zip(data, pad, strict=True))
