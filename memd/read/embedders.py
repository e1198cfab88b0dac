"""The embedder that each space of a recall is searched with."""

from collections.abc import Awaitable, Callable, Sequence

from memd.errors import NeedsOperator
from memd.inference.embedder import Embedded, Embedder
from memd.inference.models import Models
from memd.store.indexes.bridge import Bridge
from memd.store.space import Space
from memd.streams.requests import Aside

# Enough to load a model that is on disk, and less than a client waits for a reply.
_LOAD_SECONDS = 4.0


async def embedder_for(space: Space, models: Models, aside: Aside) -> Embedder:
    state = space.state
    if disagreement := space.disagreement(models.name_for(state.embedding.embedder)):
        raise NeedsOperator(disagreement)
    if (own := models.ready_for(state.embedding.embedder, state.is_tuned)) is None:
        async with aside(_LOAD_SECONDS):
            own = await models.for_space(state.embedding.embedder, state.is_tuned, _LOAD_SECONDS)
    if state.reindex.former == models.embedder.name:
        return Moving(space, own.embedder, models.embedder)
    return own.embedder


class Moving:
    """For a space that has vectors of two embedders. It asks both, and joins them with a bridge."""

    def __init__(self, space: Space, new: Embedder, former: Embedder) -> None:
        self.name, self.dimensions = new.name, new.dimensions
        self._space, self._new, self._former = space, new, former

    async def embed(self, texts: Sequence[str]) -> Embedded:
        return await self._new.embed(texts)

    async def embed_query(self, text: str) -> Embedded:
        return await self.join(lambda embedder: embedder.embed_query(text))

    async def join(self, embed: Callable[[Embedder], Awaitable[Embedded]]) -> Embedded:
        """The new embedder's vector. The space's bridge then serves that vector, and no other."""
        new, former = await embed(self._new), await embed(self._former)
        if former.readable[0] >= 0.5:
            self._space.bridge = Bridge(former.vectors[0], new.vectors[0])
        return new
