"""Reads a whole space, and says where its keys disagree with one another.

`link` is anything with `.redis` and `.keys`: `memory.transport`, or a worker's `store`.
Each `check_` function works out what one key should hold from the others.
"""

from urllib.parse import quote

from harness.checker import indexes, leftovers, notes, turns
from harness.checker.contents import dump, where_is
from harness.checker.snapshot import Snapshot
from harness.checker.waiting import at_rest, eventually, texts

__all__ = ["at_rest", "check", "dump", "eventually", "problems", "texts", "where_is"]

_CHECKS = [
    function
    for module in (turns, notes, indexes, leftovers)
    for name, function in vars(module).items()
    if name.startswith("check_")
]


async def check(link, space, timeout=60):
    """Wait until the space has no work left, then fail if anything in it is wrong."""
    await at_rest(link, space, timeout)
    found = await problems(link, space)
    assert not found, "\n".join(found[:20])


async def problems(link, space):
    """All that is wrong with a space at rest, one line each."""
    keys = link.keys.space(space)
    while True:
        version = await link.redis.call("HGET", keys.state, "version")
        stored = await dump(link, f"{link.keys.prefix}:*{{{quote(space, safe='')}}}:*")
        lifetimes = await link.redis.batch([("PTTL", key) for key in stored])
        notices = await link.redis.call("XRANGE", link.keys.dead, "-", "+")
        if version == await link.redis.call("HGET", keys.state, "version"):
            break
    lasting = {key for key, left in zip(stored, lifetimes, strict=True) if left == -1}
    snapshot = Snapshot(space, keys, stored, lasting, notices)
    # The other checks follow these references, so they cannot run over broken ones.
    return list(snapshot.references()) or [line for each in _CHECKS for line in each(snapshot)]
