"""What kind of sentence a text is, as bits that ranking can test without reading the text.

The word lists are English. Text in another language has only the traits that its punctuation,
digits and capitals give it, so it is ranked by its words and meaning alone.
"""

import re
from enum import IntFlag, auto

from memd.text.english import RELATION


class Trait(IntFlag):
    """Stored with every note, so a bit keeps its place."""

    ASKS = auto()
    ONLY_ASKS = auto()
    ENDS_ASKING = auto()
    FIRST_PERSON = auto()
    TIME = auto()
    DURATION = auto()
    NUMBER = auto()
    NAME = auto()
    LIKING = auto()
    DEED = auto()
    """The speaker tells of something that they did."""
    ADDRESSES = auto()
    """It speaks to someone, so a name in it may be only a greeting."""
    POINTS_BACK = auto()
    OF_A_RELATION = auto()
    """It tells of somebody such as "my sister", and not of its speaker."""


_WORDS = {
    Trait.FIRST_PERSON: "i me my mine myself we us our ours",
    Trait.ADDRESSES: "you your yours yourself hey hi hello thanks bye congrats wow",
    Trait.TIME: """yesterday today tonight tomorrow ago last next recently weekend week month year
        monday tuesday wednesday thursday friday saturday sunday january february march april june
        july august september october november december summer winter autumn""",
    Trait.DURATION: "seconds minutes hour hours days weeks months years since",
    Trait.NUMBER: """two three four five six seven eight nine ten eleven twelve twenty thirty
        hundred thousand dozen twice second third""",
    Trait.LIKING: "love loves favorite favourite prefer prefers enjoy enjoys fan hate hates",
}
_BITS: dict[str, int] = {}
for _trait, _words in _WORDS.items():
    for _word in _words.split():
        _BITS[_word] = _BITS.get(_word, 0) | _trait.value

_WORD = re.compile(r"[a-z]+")
_PATTERNS = {
    Trait.ASKS.value: re.compile(r"[?？؟](?!\w+=)"),
    Trait.ONLY_ASKS.value: re.compile(r"\A[^.!。！\n]*[?？؟]\s*\Z"),
    Trait.ENDS_ASKING.value: re.compile(r"[?？؟]\s*\Z"),
    Trait.NUMBER.value: re.compile(r"\d"),
    Trait.NAME.value: re.compile(r"[a-z] [A-Z][A-Za-z]"),
    Trait.DEED.value: re.compile(
        r"\b(?:I|[Ww]e)(?:['’]ve| have)?(?: just| recently| also| even| finally)? "
        r"(?:[a-z]+[a-df-z]ed|went|got|had|took|made|saw|met|bought|found|won|lost|been|did)\b"
    ),
    Trait.ADDRESSES.value: re.compile(r", [A-Z][a-z]+[.!?]"),
    Trait.OF_A_RELATION.value: re.compile(
        rf"(?is)\A\W{{0,3}}(?:(?!(?:i|im|ive|me|we)\b)\w++\W++){{0,2}}?"
        rf"(?:my|our) (?:\w+ )?{RELATION}\b(?!.*\b(?:i|im|ive|me|we|us)\b)"
    ),
    Trait.POINTS_BACK.value: re.compile(
        r"(?i)\A\W{0,3}(?:yes|yeah|yep|yup|no|nope|sure|it|that|they|he|she|those|his|her|its|their)\b"
    ),
}


def traits(text: str) -> int:
    bits = 0
    for word in _BITS.keys() & _WORD.findall(text.lower()):
        bits |= _BITS[word]
    for bit, pattern in _PATTERNS.items():
        if pattern.search(text):
            bits |= bit
    return bits
