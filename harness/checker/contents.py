"""Reading keys whole, and searching them for a word."""

import base64
import re
from contextlib import suppress
from urllib.parse import unquote

_DUMP = {
    b"string": ("GET",),
    b"hash": ("HGETALL",),
    b"list": ("LRANGE", 0, -1),
    b"set": ("SMEMBERS",),
    b"zset": ("ZRANGE", 0, -1, "WITHSCORES"),
    b"stream": ("XRANGE", "-", "+"),
    b"vectorset": ("VRANDMEMBER", 100_000_000),
}


async def dump(link, pattern):
    """Each matching key's whole content."""
    shards = await link.redis.on_primaries("KEYS", pattern)
    names = [name for shard in shards for name in shard]
    kinds = await link.redis.batch([("TYPE", name) for name in names])
    found = {name: _DUMP[kind] for name, kind in zip(names, kinds, strict=True) if kind != b"none"}
    contents = await link.redis.batch([(c[0], name, *c[1:]) for name, c in found.items()])
    return {name.decode(): content for name, content in zip(found, contents, strict=True)}


async def where_is(link, word, *, replies=False):
    """The keys whose name or content holds a word, in any case. Sent replies count if asked."""
    needle, prefix = word.casefold(), link.keys.prefix
    return sorted(
        key
        for key, content in (await dump(link, f"{prefix}:*")).items()
        if (replies or not key.startswith(link.keys.replies("")))
        and any(needle in text.casefold() for text in (unquote(key), *_texts(content)))
    )


def _texts(content):
    if isinstance(content, list):
        for part in content:
            yield from _texts(part)
    elif content:
        yield content.decode(errors="replace")
        # A rejected event waits in the inbox as JSON, where bytes are base64.
        for quoted in re.findall(rb'"([A-Za-z0-9+/]+=*)"', content):
            with suppress(ValueError):
                yield base64.b64decode(quoted).decode(errors="replace")
