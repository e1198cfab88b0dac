"""Two models of whether a message holds somebody else's text. Both read words alone.

`python -m benchmarks.fit_passed_on` fits them.
"""

import math
import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from memd.inference.kinds.logistic import fitted
from memd.text.sentences import sentences

_CLAUSE_END = re.compile(r"[,:;] |：")
_END_CHARACTERS = 400
_FIRST_WORDS, _LAST_WORDS = 5, 7


class PassedOn:
    """Both models' answers. Those for the texts given are worked out together, which is cheaper."""

    def __init__(self, said: Sequence[str] = (), messages: Sequence[str] = ()) -> None:
        self._pointing, self._passing_on = _pointing(said), _passing_on(messages)

    def pointing(self, sentence: str) -> float:
        """The chance that a sentence, or a clause of it, points at somebody else's text."""
        return (self._pointing if sentence in self._pointing else _pointing([sentence]))[sentence]

    def passing_on(self, message: str) -> float:
        """The chance that some part of a message is somebody else's, wherever that part lies."""
        return (self._passing_on if message in self._passing_on else _passing_on([message]))[
            message
        ]


def _pointing(said: Sequence[str]) -> dict[str, float]:
    if not said:
        return {}
    parts = {sentence: [sentence, *_CLAUSE_END.split(sentence)] for sentence in said}
    texts = list({part: None for own in parts.values() for part in own})
    chances = dict(zip(texts, fitted("pointer").chances(texts).tolist(), strict=True))
    return {sentence: max(chances[part] for part in own) for sentence, own in parts.items()}


def _passing_on(messages: Sequence[str]) -> dict[str, float]:
    if not messages:
        return {}
    texts, figures = zip(*map(features, messages), strict=True)
    chances = fitted("passing-on").chances(list(chain(*texts)), np.array(figures, np.float32))
    return dict(zip(messages, chances.tolist(), strict=True))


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
