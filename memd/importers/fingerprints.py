"""What a space keeps for the importer, by which a source is known even after a forget.

A fingerprint is any text about a source. The space gets only its hash, and a value that is
encrypted with it, so a file's name does not outlast a forget either.
"""

from collections.abc import Mapping
from hashlib import blake2b, shake_256
from typing import cast

from memd import wire
from memd.client.memory import Memory


async def exchange(memory: Memory, space: str, values: Mapping[str, str | None]) -> dict[str, str]:
    """Keep the values of those that have none yet, and return all that the space has."""
    sent = {
        hashed(key): value and _crypt(key, value.encode(errors="surrogateescape")).hex()
        for key, value in values.items()
    }
    reply = wire.unless_error(await memory.call(wire.Fingerprints(space=space, values=sent)))
    found = cast(wire.Recognised, reply).values
    return {
        key: _crypt(key, bytes.fromhex(value)).decode(errors="surrogateescape")
        for key in values
        if (value := found.get(hashed(key)))
    }


def hashed(text: str) -> str:
    return blake2b(ascii(text).encode(), digest_size=16).hexdigest()


def _crypt(key: str, data: bytes) -> bytes:
    pad = shake_256(ascii(key).encode()).digest(len(data))
    return bytes(one ^ other for one, other in zip(data, pad, strict=True))
