"""Which time an English question asks about. Its first verb decides, unless it says otherwise."""

import re
from enum import Enum, auto


class Tense(Enum):
    PRESENT = auto()
    """How things stand. A question in another language is taken for this."""
    EARLIER = auto()
    """How things stood before they changed."""
    DATED = auto()
    """How things stood in a period that it names."""
    PAST = auto()
    """Something that happened, whether or not it has changed since."""


_VERB = re.compile(
    r"\b(?:(?P<past>did|was|were|had|used to|(?<=^who )\w+[^e\W]ed)"
    r"|do|does|am|is|are|have|has|can|should|must|will|(?:what|where|who|when|how)'s)(?:n't)?\b"
)
_NOW = re.compile(r"\b(?:now|nowadays|current(?:ly)?|these days|still|latest|any ?more)\b")
_FORMER = re.compile(r"\b(?:previous|former)\b")
# These go with the verb, so they do not count in "Where am I from originally?".
_FORMERLY = re.compile(r"\b(?:previously|formerly|originally)\b")
# These mean an earlier state only in the past tense: not in "What do I take before my run?"
_BEFORE = re.compile(
    r"\b(?:used? to|before|prior to|until|original|initial(?:ly)?|first|back then"
    r"|(?:my|our|the) old|start (?:on|out|with)|(?:switch|move|change) (?:away )?from)\b"
)


def tense_of(question: str, *, names_period: bool = False) -> Tense:
    if names_period:
        return Tense.DATED
    asked = question.lower().strip()
    verb = _VERB.search(asked)
    is_past = bool(verb and verb["past"])
    # In "before my current job", the present is only a landmark.
    if _NOW.search(asked.partition(" before ")[0] if is_past else asked):
        return Tense.PRESENT
    if _FORMER.search(asked) or (is_past and _BEFORE.search(asked)):
        return Tense.EARLIER
    if (is_past or not verb) and _FORMERLY.search(asked):
        return Tense.EARLIER
    # "Did I finish it?" asks how things stand.
    return Tense.PAST if is_past and not asked.startswith("did ") else Tense.PRESENT
