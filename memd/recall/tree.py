"""Answering `tree`."""

from memd import wire
from memd.store.space import Space


async def tree(space: Space, request: wire.GetTree) -> wire.TreeReply:
    return wire.TreeReply(topics=[])
