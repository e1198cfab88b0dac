"""A query's vector."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

import anyio
import numpy as np

from memd.errors import MemdError
from memd.inference.embedder import Embedded, Embedder, unit_rows
from memd.read.query import Query

Embed = Callable[[str], Coroutine[Any, Any, Embedded]]


async def embed_query(query: Query, embed: Embed) -> Embedded:
    """A long query's question is embedded alone, so that the rest cannot drown it."""
    question, background = await embed(query.text), query.background
    if not background.text:
        return question
    rest = await embed(background.text)
    shares = question.readable, rest.readable * background.weight
    vectors = question.vectors * shares[0] + rest.vectors * shares[1]
    return Embedded(unit_rows(vectors), np.maximum(shares[0], np.minimum(rest.readable, shares[1])))


@asynccontextmanager
async def embedding(query: Query, embed: Embed) -> AsyncIterator[None]:
    """Embed the query while the block runs. `embed` must remember what it has made."""
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(embed_query, query, embed)
            yield
    except* MemdError as errors:
        raise errors.exceptions[0] from None


def remembering(embedder: Embedder) -> Embed:
    """Several spaces mostly read a question alike, and then share its vector."""
    known: dict[str, Embedded] = {}

    async def embed(text: str) -> Embedded:
        if text not in known:
            known[text] = await embedder.embed_query(text)
        return known[text]

    return embed
