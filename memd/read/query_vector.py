"""A query's vector."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
import numpy as np

from memd.errors import MemdError
from memd.inference.embedder import Embedded, Embedder, unit_rows
from memd.read.embedders import Moving
from memd.read.query import Query

Embed = Callable[[Query], Coroutine[Any, Any, Embedded]]


def remembering(embedder: Embedder) -> Embed:
    """Several spaces mostly read a question alike, and then share its vector."""
    known: dict[tuple[str, str, float], Embedded] = {}

    async def embed(query: Query) -> Embedded:
        if (key := (query.text, query.background.text, query.background.weight)) not in known:
            make = partial(_embed_query, query)
            known[key] = await (
                embedder.join(make) if isinstance(embedder, Moving) else make(embedder)
            )
        return known[key]

    return embed


@asynccontextmanager
async def embedding(query: Query, embed: Embed) -> AsyncIterator[None]:
    """Embed the query while the block runs. `embed` must remember what it has made."""
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(embed, query)
            yield
    except* MemdError as errors:
        raise errors.exceptions[0] from None


async def _embed_query(query: Query, embedder: Embedder) -> Embedded:
    """A long query's question is embedded alone, so that the rest cannot drown it."""
    question, background = await embedder.embed_query(query.text), query.background
    if not background.text:
        return question
    rest = await embedder.embed_query(background.text)
    shares = question.readable, rest.readable * background.weight
    vectors = question.vectors * shares[0] + rest.vectors * shares[1]
    return Embedded(unit_rows(vectors), np.maximum(shares[0], np.minimum(rest.readable, shares[1])))
