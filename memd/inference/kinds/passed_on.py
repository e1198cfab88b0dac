"""Two models of whether a message holds somebody else's text. Both read words alone.

`python -m benchmarks.fit_passed_on` fits them.
"""

import math
import re

import numpy as np

from memd.inference.kinds.logistic import fitted
from memd.text.sentences import sentences

_CLAUSE_END = re.compile(r"[,:;] |：")
_END_CHARACTERS = 400
_FIRST_WORDS, _LAST_WORDS = 5, 7


def pointing(sentence: str) -> float:
    """The chance that a sentence, or a clause of it, points at somebody else's text."""
    return float(fitted("pointer").chances([sentence, *_CLAUSE_END.split(sentence)]).max())


def passing_on(message: str) -> float:
    """The chance that some part of a message is somebody else's, wherever that part lies."""
    texts, figures = features(message)
    return float(fitted("passing-on").chances(texts, np.array([figures], np.float32))[0])


def features(message: str) -> tuple[list[str], list[float]]:
    """What a user says of a text is before or after it, and is often typed in another style."""
    if len(message) > 2 * _END_CHARACTERS:
        message = f"{message[:_END_CHARACTERS]} {message[-_END_CHARACTERS:]}"
    words = message.split()
    capitals = [message[start].isupper() for start, _ in sentences(message)] or [False]
    figures = [
        "\n" in message,
        "\n\n" in message,
        len(capitals) == 1,
        any(capitals) and not capitals[0],
        any(capitals) and not capitals[-1],
        not capitals[0] and any(word.istitle() for word in words),
        not capitals[0] and "I" in words,
        math.log(min(max(len(words), 1), 40)) / 2,
    ]
    return [message, " ".join(words[:_FIRST_WORDS]), " ".join(words[-_LAST_WORDS:])], figures
