"""Reads what a note says is so: "I work at Norvik" is (Ana, employer, Norvik).

This is a small grammar of plain English statements, and it passes over whatever it is unsure of:
a missed claim costs a link, where a misread one retires a true fact.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from memd.text.words import terms


class Claim(Struct, frozen=True):
    """Two claims on one `matter` clash if they give it two values, or one denies the other's."""

    matter: str  # whose what: "ana/employer"
    value: str = ""
    holds: bool = True
    # How far it rules out a clashing claim: 2 is surely, 1 is probably, 0 is hardly.
    # Wording that announces a change ("now", "no longer") adds 1.
    force: int = 1


class Clause(Struct, frozen=True):
    text: str
    claims: list[Claim]


def _any_of(words: str) -> str:
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


def _finder(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b{_any_of(words)}\b", re.IGNORECASE)


_SENTENCES = re.compile(r"(?<=[.!?])\s+|\n")
_CLAUSES = re.compile(r"[,;:]\s| [-–] |—| (?:and|but|so|because) ")
_SHORT = 240
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")
# Sentences that are not about how things stand.
_UNREAL = _finder(
    "if unless whether when whenever while would could might maybe perhaps probably suppose"
    " imagine pretend wish hope said says told thought claims for_example sometimes"
    r" years_ago once as_a_(?:kid|child) in_(?:19|20)\d\d"
)
_MODIFIERS = (
    "also too as_well another part-time",
    "now nowadays currently actually anymore any_more these_days instead no_longer again",
    "just recently finally already still really officially",
    "no_longer do_not does_not not",
)
_ADDITIVE, _CHANGE, _FILLER, _DENIAL = map(_finder, _MODIFIERS)
_WORD = re.compile(r"[a-z]+")
# Most clauses have no modifier, and looking words up is much quicker than searching for them.
_MODIFIER_WORDS = frozenset(_WORD.findall(phrase)[-1] for phrase in " ".join(_MODIFIERS).split())
_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"}
_CONTRACTIONS |= {"'m": " am", "'re": " are", "'ve": " have"}
_CONTRACTION = re.compile("|".join(_CONTRACTIONS), re.IGNORECASE)

_NAME = r"[A-Z][\w&'-]*(?: [A-Z][\w&'-]*){0,3}"
_PERSON = re.compile(r"((?i:I|we|(?:the )?user|(?:my|our) \w+)|[A-Z]\w+(?: [A-Z]\w+)?) (.+)")
_NOBODY = _finder("it that this these those there here he she they you your his her their its what")
_HAVE = r"(?:(?:have|has|am|is|are) )?"
_MOVED = rf"{_HAVE}(?:moved|relocated)"
# What one says of oneself: the wording, the matter, whether it holds, and its force.
_LIFE = [
    (re.compile(rf"{wording} (?:the )?({_NAME})"), matter, holds, force)
    for wording, matter, holds, force in [
        (rf"{_HAVE}work(?:s|ing)? (?:as an? \w+(?: \w+)? )?(?:at|for)", "employer", True, 1),
        (
            rf"{_HAVE}(?:started|got|took) (?:working|a (?:new )?job) (?:at|for)",
            "employer",
            True,
            2,
        ),
        (rf"{_HAVE}(?:joined|started at)", "employer", True, 0),
        (rf"{_HAVE}(?:quit|resigned from|(?:left|quit|lost) \w+ job at)", "employer", False, 2),
        (rf"{_HAVE}left", "employer", False, 1),
        ("used to work (?:at|for)", "employer", False, 2),
        (rf"{_HAVE}(?:lives?|living|based) in", "home", True, 1),
        (rf"{_MOVED} (?:back |from {_NAME} )?to", "home", True, 2),
        (rf"(?:{_MOVED} (?:away from|out of|from)|used to live in)", "home", False, 2),
    ]
]
_LEAVING = _finder("left quit resigned")
_GAVE_UP = re.compile(rf"(?:{_HAVE}(?:stopped|quit|gave up|given up)|used to) (.+)")
_REPLACED = re.compile(
    rf"{_HAVE}(?:(?:switched|migrated|moved) from (.+) to |sold (?:my|our) (.+))"
)
_HOW_OFTEN = re.compile(
    r"(?:(?:always|usually|often) )?(.+) (?:(?:every|each|most) \w+|daily|a lot)"
)
_OWNS = re.compile(r"(?:have|has|owns?) (\w+) (\w+)")

_IS = re.compile(
    r"(?P<thing>(?:\S+ ){1,6}?)"
    r"(?:(?:(?:is|was|has been|has|got) )?(?P<set>moved|changed|raised|lowered|rescheduled) to"
    r"|is|are|(?P<verb>costs|weighs|starts|ends|opens|closes|expires|runs|listens))"
    r"(?: (?:set to|on|at|in))? (?P<value>.+)"
)
# These name something else in every conversation.
_PASSING = _finder("answer result total sum output value one thing problem question first second")
_HAS_ONE = _finder("name address email manager boss owner landlord doctor timezone employer")
_NEW = re.compile(r"\b(?:new|current) ")
_STREET = re.compile(rf"\d\w* {_NAME}|{_NAME} \d\w*")
_FAVOURITE = _finder("favou?rite preferred")
NUMBER = re.compile(
    r"\d+(?:[.,:/-]\d+)*|\b"
    + _any_of("one two three four five six seven eight nine ten eleven twelve")
    + r"\b"
)
_MONTH = _finder(
    "january february march april may june july august september october november december"
)
# A thing is in one state of each line at a time.
_STATES = {
    state: line.split()[0]
    for line in """open closed shut
        locked unlocked
        on off
        up down
        online offline
        enabled disabled
        active inactive
        running stopped paused
        passing failing
        broken fixed working
        full empty
        free busy
        available unavailable
        public private
        pending approved rejected confirmed cancelled canceled
        single engaged married divorced
        red orange yellow green blue purple black white grey
        monday tuesday wednesday thursday friday saturday sunday""".splitlines()
    for state in line.split()
}
_SAME_STATE = {"shut": "closed", "canceled": "cancelled", "fixed": "working"}


def read(text: str, speaker: str) -> list[Clause]:
    """Every clause of `text`, with what it claims. "I" and "my" mean `speaker`."""
    plain = _CONTRACTION.sub(lambda m: _CONTRACTIONS[m[0].lower()], text.replace("’", "'"))
    clauses: list[Clause] = []
    for sentence in _SENTENCES.split(plain):
        # Deep in a long note, "the trail" is whichever was named last.
        unclear = len(text) > _SHORT and not _FIRST_PERSON.search(sentence)
        if unclear or _UNREAL.search(sentence) or "?" in sentence or '"' in sentence:
            clauses.append(Clause(sentence, []))
        else:
            clauses += _read_sentence(sentence.rstrip(".! "), speaker.casefold())
    return clauses


def _read_sentence(sentence: str, speaker: str) -> Iterator[Clause]:
    person = None
    for text in _CLAUSES.split(sentence):
        bare, change, holds, is_additive = _without_modifiers(text)
        # In "I left Norvik and joined Halden", the second clause borrows its subject.
        said = bare
        if _NOBODY.match(bare):
            person = None
        elif match := _PERSON.fullmatch(bare):
            person, said = _resolve(match[1], speaker), match[2]
        claims: list[Claim] = []
        if not is_additive:
            claims = _of_life(person, said, sentence) if person else []
            claims = claims or _of_thing(bare, speaker)
            claims = claims or (_of_habit(person, said.casefold()) if person else [])
            if person and holds and (often := _HOW_OFTEN.fullmatch(said)):
                # To do it every day is to do it, though not to do it every day is not to stop.
                claims += _of_habit(person, often[1].casefold())
        yield Clause(
            text,
            [
                Claim(claim.matter, claim.value, holds and claim.holds, claim.force + change)
                for claim in claims
                if holds or claim.holds  # "I did not leave" says nothing of now
            ],
        )


def _without_modifiers(clause: str) -> tuple[str, bool, bool, bool]:
    """The bare clause, and whether it announces a change, holds, and only adds to something."""
    if _MODIFIER_WORDS.isdisjoint(_WORD.findall(clause.lower())):
        return " ".join(clause.split()), False, True, False
    bare = " ".join(_FILLER.sub("", _CHANGE.sub("", _DENIAL.sub("", clause))).split())
    is_change, is_denied = bool(_CHANGE.search(clause)), bool(_DENIAL.search(clause))
    return bare, is_change, not is_denied, bool(_ADDITIVE.search(clause))


def _resolve(subject: str, speaker: str) -> str:
    first, *rest = subject.casefold().removeprefix("the ").split()
    if first in ("i", "my"):
        first = speaker
    elif first in ("we", "our"):
        first = "we"
    return " ".join([first.removesuffix("'s"), *rest])


def _of_life(person: str, said: str, sentence: str) -> list[Claim]:
    for wording, matter, holds, force in _LIFE:
        if match := wording.match(said):
            # One can join anything, but leaving one and joining another is a change of job.
            force += 2 * (force == 0 and bool(_LEAVING.search(sentence)))
            return [Claim(f"{person}/{matter}", match[1].casefold(), holds, force)]
    return []


def _of_habit(person: str, said: str) -> list[Claim]:
    if match := _REPLACED.match(said):
        old = match[1] or match[2]
        return [_habit(person, f"{verb} {old}", holds=False) for verb in ("use", "own", "drive")]
    if match := _GAVE_UP.match(said):
        return [_habit(person, match[1], holds=False)]
    if (match := _OWNS.fullmatch(said)) and NUMBER.fullmatch(match[1]):
        return [Claim(f"{person}/has {_stems(match[2])}", match[1])]
    if said.startswith("am ") and (kind := _STATES.get(said[3:])):
        return [Claim(f"{person}/{kind}", said[3:])]
    if (
        not _stems(said)
        or _NOBODY.search(said)
        or said.startswith(("did ", "was ", "were ", "had "))
    ):
        return []
    return [_habit(person, said, holds=True)]


def _habit(person: str, said: str, *, holds: bool) -> Claim:
    """Something that one does or does not do, so that only its denial clashes with it."""
    stems = _stems(said)
    # A bare "I know" or "I can come" is about whatever was being discussed.
    force = 2 if " " in stems or not holds else int(said.startswith(("am ", "is ", "can ")))
    return Claim(f"{person}/{stems}", "", holds, force)


def _of_thing(clause: str, speaker: str) -> list[Claim]:
    match = _IS.fullmatch(clause)
    if not match or _NOBODY.search(match["thing"]) or _PASSING.search(match["thing"]):
        return []
    thing, value = _resolve(match["thing"], speaker), match["value"].casefold()
    if is_unique := bool(_HAS_ONE.search(thing) or _FAVOURITE.search(thing)):
        thing = _NEW.sub("", thing)
    if _FAVOURITE.search(thing):
        kind, force = "", 2
    elif thing.endswith("address") and _STREET.fullmatch(match["value"]):
        kind, force = "street", 2
    elif value in _STATES:
        kind, force = _STATES[value], 2
    elif NUMBER.search(value) and value.count(" ") < 4:
        # Only like replaces like: "5 mg" by "50 mg", and not by "2 tablets".
        shape = NUMBER.sub("#", _MONTH.sub("month", value))
        kind, force = re.sub(r"(?<=#) ?(?:st|nd|rd|th|am|pm)\b| ", "", shape), 2
        value = value.replace(" ", "")
    elif re.fullmatch(rf"{_NAME}|[^ @]+@\S+", match["value"]):
        kind, force = "name", 2 * is_unique
    else:
        return []
    matter = f"{thing}/{match['verb'] or 'is'} {kind}"
    return [Claim(matter, _SAME_STATE.get(value, value), True, force + bool(match["set"]))]


def _stems(text: str) -> str:
    return " ".join(terms(text))
