"""Embedders that fail on cue, one that costs nothing, and a worker process that can be hurt.

Run as a module, this is a worker whose embedder obeys AILMENT, such as `die:some word`.
With `split`, it dies when it splits a text with that word.
"""

import os
import signal
import subprocess
import sys
import zlib
from contextlib import contextmanager
from functools import lru_cache

import anyio
import numpy as np

from memd.config import Settings
from memd.daemon.embedded import running
from memd.inference.embedder import Embedded, unit_rows
from memd.inference.models import Models, load_models
from memd.inference.tags import Tagger
from memd.notes import pieces


class Ailing:
    """A real embedder that first passes each batch to `before`, which may raise or wait."""

    def __init__(self, models, before):
        self._real, self._before = models.embedder, before
        self.name, self.dimensions = self._real.name, self._real.dimensions
        self.embed_query = self._real.embed_query

    async def embed(self, texts):
        await self._before(" ".join(texts))
        return await self._real.embed(texts)


def ailing(models, before):
    return Models(Ailing(models, before), models.tagger)


class Hashed:
    """The sum of a fixed random vector for each word. It knows no meanings."""

    def __init__(self, name, dimensions):
        self.name, self.dimensions = name, dimensions

    async def embed(self, texts):
        vectors = [
            sum(_vector(word, self.dimensions) for word in text.lower().split() or [""])
            for text in texts
        ]
        return Embedded(unit_rows(np.array(vectors)), np.ones(len(texts), np.float32))

    async def embed_query(self, text):
        return await self.embed([text])


async def hashed_models(name="hashed", dimensions=384):
    embedder = Hashed(name, dimensions)
    return Models(embedder, await Tagger.create(embedder))


@lru_cache(maxsize=20_000)
def _vector(word, dimensions):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(dimensions, np.float32)


@contextmanager
def ailing_worker(settings, ailment):
    """A process that dies, or stops as if paused, when it is about to embed that word."""
    own = {
        "AILMENT": ailment,
        "MEMD_REDIS_URL": settings.redis_url,
        "MEMD_PREFIX": settings.prefix,
        "MEMD_LEASE": str(settings.lease),
    }
    with subprocess.Popen([sys.executable, "-m", __name__], env=os.environ | own) as worker:
        try:
            yield worker
        finally:
            worker.kill()


async def _serve():
    action, word = os.environ["AILMENT"].split(":")
    settings = Settings.load()

    def hurt(text):
        if word in text:
            os.kill(os.getpid(), signal.SIGSTOP if action == "stop" else signal.SIGKILL)
        return text

    async def before(text):
        hurt(text)

    if action == "split":
        split = pieces.split
        pieces.split = lambda text, *rest, **options: split(hurt(text), *rest, **options)

    with anyio.open_signal_receiver(signal.SIGTERM) as signals:
        async with running(settings, ailing(await load_models(settings), before)):
            await anext(signals)


if __name__ == "__main__":
    anyio.run(_serve)
