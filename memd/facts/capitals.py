"""Putting capitals back into a sentence that was typed with none, where its words leave no doubt.

A claim knows a name by its capital: "i moved to bristol" gets one, and "i moved to mobile" none.
"""

import re

from memd.text.english import FILLERS, STOP_WORDS
from memd.text.places import is_well_known

_BARE_CONTRACTION = re.compile(r"\b(?:(i)(m|ve)|(don|doesn|isn)(t))\b")
_ALWAYS = re.compile(
    r"\b(?:i|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:jan|febr)uary|april|june|july|august"
    r"|(?:septem|octo|novem|decem)ber|(?<=in )(?:march|may))\b"
)
_ENDS_A_NAME = r"(?= (?:to|and|as|in|now|any ?more|again|last|yesterday|today|recently)\b|$)"
_NAME = rf"([^\W\d][\w&'-]*(?: [\w&'-]+){{0,2}}?){_ENDS_A_NAME}"
_PLACE = re.compile(rf"(?:(?<= in )|(?<= to )|(?<= from )){_NAME}")
_EMPLOYER = re.compile(rf"\b(works? at|left|quit|resigned from|joined) {_NAME}")
_NO_EMPLOYER = STOP_WORDS | FILLERS | {"home", "night", "nights", "weekends", "work"}


def with_capitals(sentence: str) -> str:
    sentence = _BARE_CONTRACTION.sub(lambda m: "'".join(filter(None, m.groups())), sentence)
    sentence = _PLACE.sub(lambda m: m[1].title() if is_well_known(m[1]) else m[1], sentence)
    sentence = _EMPLOYER.sub(lambda m: f"{m[1]} {_employer(m[2])}", sentence)
    return _ALWAYS.sub(lambda m: m[0].title(), sentence)


def _employer(words: str) -> str:
    # "i quit smoking" is a habit.
    is_name = _NO_EMPLOYER.isdisjoint(words.split()) and not words.split()[0].endswith("ing")
    return words.title() if is_name else words
