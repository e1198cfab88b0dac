"""Finding the question in a long query, among instructions, a log or the dialogue before it."""

import re
from typing import NamedTuple

from memd.read.typed import respelled
from memd.text.sentences import QUESTION_MARKS, sentences

_SHORT = 400
"""A query of up to this many characters is read as a whole."""
_SHORT_LINES = 3
_HEAD, _TAIL = 1000, 5000
_LONGEST_QUESTION = 300
# A question may be followed by "Answer briefly.", or stand before what was pasted.
_LAST_SENTENCES, _FIRST_SENTENCES = 4, 2
_LABEL = re.compile(r"\A\W*(?:user|human|assistant|ai|question|query|q|a)\W*?[:：>]\s*", re.I)
_TAG = re.compile(r"</?[a-z_]+>")
_OPENS_A_QUESTION = re.compile(
    r"(?:what|which|where|who|whose|why|how|when(?='s| (?:is|was|are|were|do|does|did|will)\b))\b",
    re.I,
)


class Focus(NamedTuple):
    question: str
    background: str
    """The rest of the query, with what stands nearest to the question last."""
    asks: bool
    """False if no sentence asks anything, so that the last one stands for the question."""


def focus_on(text: str) -> Focus:
    if len(text) <= _SHORT and text.count("\n") < _SHORT_LINES:
        return Focus(text, "", asks=True)
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD]}\n{text[-_TAIL:]}"
    text = _TAG.sub("\n", text)
    parts = [_LABEL.sub("", text[start:end]) for start, end in sentences(text)]
    parts = [part for part in parts if any(map(str.isalnum, part))] or [text]

    places = range(len(parts))
    likely = [*reversed(places[-_LAST_SENTENCES:]), *places[:_FIRST_SENTENCES]]
    last = next((place for place in likely if _asks(parts, place)), places[-1])
    first = last
    while first and _asks(parts, first - 1) and _fits(parts[first - 1 : last + 1]):
        if text.find("\n", text.rfind(parts[first - 1]), text.rfind(parts[first])) >= 0:
            break  # In a dialogue, the line before is another turn's question.
        first -= 1
    question = " ".join(parts[first : last + 1])
    cut = question.find(" ", len(question) - _LONGEST_QUESTION) + 1 if not _fits([question]) else 0
    background = [*parts[last + 1 :], *parts[:first], question[:cut]]
    return Focus(
        question[cut:][-_LONGEST_QUESTION:], "\n".join(filter(None, background)), _asks(parts, last)
    )


def _asks(parts: list[str], place: int) -> bool:
    """Without a question mark, only the very first or last sentence is taken for a question."""
    is_outermost = place in (0, len(parts) - 1)
    opens = is_outermost and _OPENS_A_QUESTION.match(respelled(parts[place][:_LONGEST_QUESTION]))
    return bool(opens) or parts[place].rstrip("\"'”»*)").endswith(QUESTION_MARKS)


def _fits(parts: list[str]) -> bool:
    return sum(map(len, parts)) <= _LONGEST_QUESTION
