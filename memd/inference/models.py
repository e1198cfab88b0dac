"""The models that every worker has."""

from typing import NamedTuple

from memd.config import Settings
from memd.inference.embedder import Embedder
from memd.inference.load import load_embedder
from memd.inference.tags import Tagger


class Models(NamedTuple):
    embedder: Embedder
    tagger: Tagger


async def load_models(settings: Settings) -> Models:
    embedder = await load_embedder(settings)
    return Models(embedder, await Tagger.create(embedder))
