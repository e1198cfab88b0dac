"""A cross-encoder: it reads a question and a text together, and says how well they match."""

from collections.abc import Sequence
from pathlib import Path

import anyio
import numpy as np
from anyio import to_thread
from numpy.typing import NDArray

from memd.inference.onnx import Session
from memd.inference.vocabulary import Vocabulary
from memd.inference.weights.folders import model_folder
from memd.text.language import language_of

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

_QUESTION_TOKENS = 64
_TEXT_TOKENS = 192
_LEAST_READABLE = 0.5


class Reranker:
    """It has one thread of its own, so it never holds up the embedding of a question."""

    def __init__(self, folder: Path) -> None:
        self._vocabulary = Vocabulary(folder / "tokenizer.json")
        self._session = Session(folder)
        self._thread = anyio.CapacityLimiter(1)

    async def score(self, question: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """A logit for each text. It is NaN where the text or the question is not English."""
        return await to_thread.run_sync(self._score_all, question, texts, limiter=self._thread)

    def _score_all(self, question: str, texts: Sequence[str]) -> NDArray[np.float32]:
        scores = np.full(len(texts), np.nan, np.float32)
        if asked := self._read(question):
            for row, text in enumerate(texts):
                if said := self._read(text):
                    # In a long query the question is mostly at the end.
                    scores[row] = self._score(asked[-_QUESTION_TOKENS:], said[:_TEXT_TOKENS])
        return scores

    def _read(self, text: str) -> list[int]:
        """Its tokens, or none if the model would not understand them."""
        ids = self._vocabulary.encode(text)
        is_readable = self._vocabulary.readable(text, ids) >= _LEAST_READABLE
        return ids if is_readable and language_of(text) != "other" else []

    def _score(self, question: list[int], text: list[int]) -> float:
        """One pair a run: there is no padding, and no score depends on another text."""
        first = [*self._vocabulary.head, *question, *self._vocabulary.tail]
        ids = np.array([[*first, *text, *self._vocabulary.tail]], np.int64)
        is_text = np.arange(ids.size)[None] >= len(first)
        return float(self._session.run(ids, np.ones_like(ids), segments=is_text).item())


async def load_reranker() -> Reranker:
    return await to_thread.run_sync(lambda: Reranker(model_folder(RERANKER)))
