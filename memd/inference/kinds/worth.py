"""The chance that a later conversation should know a user's sentence.

It is read from the sentence's words, the chances of its kinds and of its clauses' kinds, and its
vector if that is from a built-in embedder. `python -m benchmarks.fit_profile` fits it.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np

from memd.inference.embedder import Vectors
from memd.inference.kinds.head import WORDS_ONLY, Chances, Head, words_head
from memd.inference.kinds.logistic import fitted, is_fitted
from memd.text.sentences import QUESTION_MARKS
from memd.text.token_count import estimate_tokens

_USUAL_TOKENS, _MOST_TOKENS = 15, 50
_STATE_AND_EVENT = slice(3, 5)
_LASTING = slice(4)
# People run clauses together with no comma: "any snack ideas im diabetic".
_CLAUSE_END = re.compile(
    r"[,;:(] ?|[，、；]| - | (?=(?:i|im|ive|my|but|since|because|cos)\b)", re.IGNORECASE
)
_SHORTEST_CLAUSE_BYTES = 6


def worths(
    sentences: Sequence[str], chances: Chances, embedder: str, vectors: Vectors | None
) -> Vectors:
    if vectors is None or not is_fitted(f"worth/{embedder}"):
        embedder, vectors = WORDS_ONLY, None
    known = figures(sentences, chances, vectors, words_head())
    return fitted(f"worth/{embedder}").chances(sentences, known)


def figures(
    sentences: Sequence[str], chances: Chances, vectors: Vectors | None, words: Head
) -> Vectors:
    """What the model knows of each sentence, beside its words. `words` judges the clauses."""
    clauses = list(map(_clauses, sentences))
    in_passing = _best_of(clauses, words)
    tokens = np.clip(list(map(estimate_tokens, sentences)), 1, _MOST_TOKENS)
    known = [
        chances.kinds,
        np.log(chances.kinds + 0.01) / 4,
        in_passing,
        np.log(in_passing + 0.01) / 4,
        # The more clauses, the likelier that one sounds lasting by chance.
        np.log(list(map(len, clauses))),
        chances.change,
        chances.change[:, None] * chances.kinds[:, _STATE_AND_EVENT],
        np.log(tokens / _USUAL_TOKENS),
        np.array([text.endswith(QUESTION_MARKS) for text in sentences]),
    ]
    return np.column_stack(known if vectors is None else [*known, vectors]).astype(np.float32)


def _best_of(clauses: Sequence[list[str]], words: Head) -> Vectors:
    """For each lasting kind, and for any of them, the best chance that a sentence's clause has.

    A request drowns what is said beside it: "find me a cake recipe, im allergic to eggs".
    """
    lasting = words.chances(list(chain(*clauses))).kinds[:, _LASTING]
    starts = list(accumulate(map(len, clauses[:-1]), initial=0))
    return np.maximum.reduceat(np.column_stack([lasting, lasting.sum(axis=1)]), starts)


def _clauses(sentence: str) -> list[str]:
    parts = _CLAUSE_END.split(sentence)
    long = [part for part in parts if len(part.encode(errors="replace")) >= _SHORTEST_CLAUSE_BYTES]
    return long or [sentence]
