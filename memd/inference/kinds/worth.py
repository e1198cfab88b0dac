"""The chance that a later conversation should know a user's sentence.

It is read from the sentence's words, the chances of its kinds, and its vector if that is from a
built-in embedder. `python -m benchmarks.fit_profile` fits it.
"""

from collections.abc import Sequence

import numpy as np

from memd.inference.embedder import Vectors
from memd.inference.kinds.head import WORDS_ONLY, Chances
from memd.inference.kinds.logistic import fitted, is_fitted
from memd.text.sentences import QUESTION_MARKS
from memd.text.token_count import estimate_tokens

_USUAL_TOKENS, _MOST_TOKENS = 15, 50
_STATE_AND_EVENT = slice(3, 5)


def worths(
    sentences: Sequence[str], chances: Chances, embedder: str, vectors: Vectors | None
) -> Vectors:
    if vectors is None or not is_fitted(f"worth/{embedder}"):
        embedder, vectors = WORDS_ONLY, None
    return fitted(f"worth/{embedder}").chances(sentences, figures(sentences, chances, vectors))


def figures(sentences: Sequence[str], chances: Chances, vectors: Vectors | None) -> Vectors:
    """What the model knows of each sentence, beside its words."""
    tokens = np.clip(list(map(estimate_tokens, sentences)), 1, _MOST_TOKENS)
    known = [
        chances.kinds,
        np.log(chances.kinds + 0.01) / 4,
        chances.change,
        chances.change[:, None] * chances.kinds[:, _STATE_AND_EVENT],
        np.log(tokens / _USUAL_TOKENS),
        np.array([text.endswith(QUESTION_MARKS) for text in sentences]),
    ]
    return np.column_stack(known if vectors is None else [*known, vectors]).astype(np.float32)
