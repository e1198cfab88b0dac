"""Questions as people type them: with no apostrophe, no capital and no question mark."""

import re
from collections.abc import Sequence

from memd.text.sentences import QUESTION_MARKS

_NEGATED = "do|does|did|is|are|was|were|has|have|had|ca|wo|could|should|would"
# Only a word that stands alone is changed, and never part of a path or an identifier.
_ALONE = r"(?<!\S)(?:{})(?=[,.?!]*(?:\s|$))"
_SPELLINGS = [
    (re.compile(_ALONE.format(typed)), tidy)
    for typed, tidy in {
        r"([Ww]h(?:at|ere|en|o|y)|[Hh]ow|[Tt]h(?:at|ere))s": r"\1's",
        r"([Ww]h(?:at|ere|en|y)|[Hh]ow)'?d": r"\1 did",
        rf"((?i:{_NEGATED}))nt": r"\1n't",
        r"(i|^I)(m|ve)": r"\1'\2",
        r"([Yy]ou)(ve|re)": r"\1'\2",
        r"^[Ww](?:at|ht|aht)(?= (?:did|do|does|happene?d|(?:is|was) (?:my|the))\b)": "what",
        r"^[Ww]ats": "what's",
        r"(?:(?<=\bdid )|(?<=\bdo )|(?<=\bcan )|(?<=\bhave ))u|u(?= (?:said|told)\b)": "you",
        r"abt": "about",
        r"happend": "happened",
    }.items()
]
# After a singular verb, "bills" is no plural.
_OWNER = re.compile(r"(?:(?<='s )|(?<=\bis )|(?<=\bwas ))(\w\w+)s(?= \w)")
# "im" and "dont" are words in other languages.
_ENGLISH = re.compile(
    r"\b(?:wh(?:at|ere|en|o|y|ich)|how|my|the|did|you|that|about)\b|[ds]n't\b", re.IGNORECASE
)
_OPENERS = re.compile(r"\A(?:(?:hey|hi|ok|okay|so|btw|um+|oh|wait|also|but)\b[\s,.!]+)+(?=\w)")
_QUESTION_WORD = re.compile(
    r"\b(?:what|which|when|where|who|whose|why|how)\b|什[么麼]|怎[么麼]|多少|[哪谁誰吗嗎]|[でま]すか"
)
# "Do the dishes" and "can you fix it" set tasks, and "was getting an error" tells of a problem.
_YES_OR_NO = re.compile(
    r"(?:(?:is|are|does)(?:n't)? \w|(?:do|have)(?:n't)? (?:i|we|you)\b|did(?:n't)? you\b"
    r"|(?:am|was|were|did|has|had|can|could|should|will|would)(?:n't)? (?:i|we|my|our)\b)"
)


def respelled(text: str, speakers: Sequence[str] = ()) -> str:
    """An English question with the apostrophes and letters that haste left out."""
    tidy = text = text.replace("’", "'")
    for typed, spelling in _SPELLINGS:
        tidy = typed.sub(spelling, tidy)
    first_names = {name.partition(" ")[0].lower() for name in speakers}

    def possessive(match: re.Match[str]) -> str:
        is_name = match[1].lower() in first_names and match[0].lower() not in first_names
        return f"{match[1]}'s" if is_name else match[0]

    tidy = _OWNER.sub(possessive, tidy)
    return tidy if _ENGLISH.search(tidy) else text


def without_openers(lower: str) -> str:
    return _OPENERS.sub("", lower)


def is_question(lower: str) -> bool:
    """A speaker's name must have been replaced with "i" or "my"."""
    return lower.endswith(QUESTION_MARKS) or bool(
        _QUESTION_WORD.search(lower) or _YES_OR_NO.match(lower)
    )
