"""Where sentences end.

These rules are ours rather than ICU's because note ids depend on them, and must not change with
a library's version.
"""

import re
from itertools import pairwise

from memd.text.caches import cached

Span = tuple[int, int]

QUESTION_MARKS = ("?", "？", "؟")

_END = re.compile(
    r"""(?<![.!?…])(?P<stop>[.!?…]++)["'”’»)\]*_]*+(?=\s)"""
    r"|[。！？।؟۔።။។]++[”’」』）]*+"
    r"|[\n\u2028\u2029]"
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:(?i:mrs?|ms|dr|prof|st|mt|jr|sr|vs|cf|fig|approx|dept|e\.g|i\.e|z\.b)|[A-HJ-Z])"
    r"|(?m:^)[ \t]*\d{1,3})\Z"
)
_MAY_END_A_SENTENCE = re.compile(
    r"(?i:\b(?:etc|inc|ltd|co|no|[ap]\.m|jan|feb|aug|sept?|oct|nov|dec))\Z"
)
_NEXT = re.compile(r"\s*+(.?)")
_LONGEST_CACHED = 2000


def sentences(text: str) -> list[Span]:
    """The start and end of each sentence, without the blanks around it. A line ends one too."""
    return list(_recent(text)) if len(text) <= _LONGEST_CACHED else _find(text)


def _find(text: str) -> list[Span]:
    ends = [match.end() for match in _END.finditer(text) if _ends_sentence(text, match)]
    return spans_between(text, [0, *ends, len(text)])


# Embedding, labelling and linking each ask for a new note's sentences.
_recent = cached(512)(_find)


def spans_between(text: str, cuts: list[int]) -> list[Span]:
    """What lies between each cut and the next, trimmed of blanks, where anything is left."""
    spans = []
    for start, end in pairwise(cuts):
        if rest := text[start:end].lstrip():
            first = end - len(rest)
            spans.append((first, first + len(rest.rstrip())))
    return spans


def _ends_sentence(text: str, match: re.Match[str]) -> bool:
    stop = match["stop"]
    if stop is None or match[0] in ("!", "?"):
        return True
    before = max(match.start() - 8, 0), match.start()
    if stop == "." and _ABBREVIATION.search(text, *before):
        return False
    is_plain = match[0] == stop and stop[-1] != "…" and not stop.endswith("..")
    if is_plain and not (stop == "." and _MAY_END_A_SENTENCE.search(text, *before)):
        return True
    following = _NEXT.match(text, match.end())
    return not (following and (following[1].islower() or following[1].isdigit()))
