"""Reads a plain English statement: "I work at Norvik" gives "employer" the value "norvik".

A sentence is read only if a pattern fits all of it. So reported speech, conditions, questions and
anything with a further remark claim nothing, and need no rules of their own.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

from memd.facts.capitals import with_capitals
from memd.text.english import BASE_FORMS, FILLERS, STOP_WORDS
from memd.text.places import fold, is_nationality, place_kind
from memd.text.words import terms


class Claim(Struct, frozen=True):
    matter: str
    """What it is about: "home" is the speaker's own, and "ravi/home" is Ravi's."""
    value: str
    holds: bool = True
    """False if it denies the value, as "I left Norvik" does."""
    is_sure: bool = False
    """Whether an earlier claim that differs must have stopped being true."""
    kind: str | None = None
    """A value rules out only others of its kind: one can live in both Lisbon and Portugal."""

    @property
    def is_bare(self) -> bool:
        """Whether it is about "the" something, which only its conversation can identify."""
        return self.matter.startswith("the ")


_LONGEST = 160
_CONTRACTIONS = {"’": "'", "n't": " not", "'m": " am", "'re": " are", "'ve": " have"}
_OPENS_A_CLAIM = re.compile(r"(?:i|im|ive|we|my|our|the)\b")
_CHANGE = re.compile(r" (?:now|any ?more|again)\b")
_NAME = r"[A-ZÀ-Þ][\w&'-]*(?: [A-ZÀ-Þ][\w&'-]*){0,3}"
_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_LATELY = rf"(?: (?:in {_MONTH}|last (?:week|month)|yesterday|today|recently))?"
_HAVE = "(?:ha(?:ve|s) )?(?:just |recently )?"
_NO_LONGER = "(?:no longer|(?:do|does) not)"

_PERSON = re.compile(rf"(?P<who>[Ii]|[Ww]e|(?:My|Our) [a-z]+|{_NAME}) (?P<said>.+)")
_WORKS = re.compile(rf"works? (?P<how>at|for) (?P<at>{_NAME})(?: as an? \w+(?: \w+)?)?")
_LEFT = re.compile(
    rf"(?:{_HAVE}(?P<how>left|quit|resigned from)|{_NO_LONGER} works? (?:at|for)) (?P<at>{_NAME})"
    rf"(?: and joined (?P<next>{_NAME}))?{_LATELY}"
)
_LIVES = re.compile(
    rf"(?:lives? in|(?P<moved>{_HAVE}(?:moved|relocated) (?:from {_NAME} )?to)) (?P<at>{_NAME})"
    + _LATELY
)
_SWITCHED = re.compile(rf"{_HAVE}(?:switched|migrated) from (\S+|{_NAME}) to (?:\S+|{_NAME})")
_HABIT = re.compile(
    rf"(?:(?P<stopped>no longer |{_HAVE}(?:stopped|quit) (?=\w+ing\b))|(?P<not>do not ))?"
    r"(?P<verb>[a-z]+)(?P<is_not> not| no longer)?(?P<rest>(?: [\w-]+){0,4}?)"
    r"(?P<often> every \w+)?"
)
_POINTS_ELSEWHERE = re.compile(r"\b(?:it|that|this|these|those|there|here|him|her|them|you|one)\b")

_THING = re.compile(
    r"(?P<whose>[Tt]he|[Mm]y|[Oo]ur) (?P<new>new )?(?P<thing>(?:[\w-]+ ){1,3}?)"
    r"(?:is|(?P<set>(?:has been|has|was) )?(?P<changed>moved|changed|rescheduled) to)"
    r"(?: (?:on|at))? (?P<value>.+)"
)
# A speaker has one of each, where they may have two daughters or two order numbers.
_ONLY_ONE = re.compile(r"(?:dose|dosage|rent|salary|manager|boss|landlord)")
_VALUES = {
    "weekday": r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day",
    "date": rf"{_MONTH} \d\d?(?:st|nd|rd|th)?",
    "time": r"\d\d?(?::\d\d)? ?[ap]m",
    "email": r"[^\s@]+@[^\s@]+",
    "street": rf"\d+ {_NAME} (?:Street|Road|Avenue|Lane)(?:, {_NAME})?",
}
_AMOUNT = re.compile(r"([$€£]?)\d[\d.,:]*(?: ?([A-Za-z%]+))?")
_SPELLING = re.compile(r"(?<=\d)(?:st|nd|rd|th|[.:]0+(?!\d)|,(?=\d{3}))| ")
_OPPOSITES = "open/closed locked/unlocked on/off online/offline enabled/disabled passing/failing"
_STATES = {state: pair for pair in _OPPOSITES.split() for state in pair.split("/")}


def read(sentence: str, speaker: str) -> list[Claim]:
    """What the whole sentence claims, or nothing."""
    if len(sentence) > _LONGEST or sentence.endswith(".."):
        return []
    sentence = " ".join(sentence.rstrip(".!").split())
    # A phone adds the first capital by itself.
    if has_no_capitals := sentence[1:].islower() and _OPENS_A_CLAIM.match(sentence.lower()):
        sentence = with_capitals(sentence.lower())
    for short, full in _CONTRACTIONS.items():
        sentence = sentence.replace(short, full)
    found = [_read_clause(clause, speaker) for clause in re.split(",? and (?=I )", sentence)]
    claims = [claim for claims in found for claim in claims] if all(found) else []
    return list(map(_with_doubtful_employer, claims)) if has_no_capitals else claims


def _with_doubtful_employer(claim: Claim) -> Claim:
    """In "i work at reception now", nothing shows whether that is a name."""
    is_new_job = claim.holds and claim.matter.endswith("employer")
    return replace(claim, is_sure=False) if is_new_job else claim


def _read_clause(clause: str, speaker: str) -> list[Claim]:
    clause, changes = _CHANGE.subn("", clause)
    return _of_thing(clause, changes > 0) or _of_person(clause, speaker, changes > 0)


def _of_person(sentence: str, speaker: str, is_change: bool) -> list[Claim]:
    if not (match := _PERSON.fullmatch(sentence)):
        return []
    who, said = match["who"].casefold(), match["said"]
    whose = "" if who in ("i", speaker.casefold()) else f"{who}/"
    if who in ("i", "we"):
        return _of_life(whose, said, is_change) or _of_habit(whose, said, is_change)
    claims = _of_life(whose, said, is_change)
    if who.startswith(("my ", "our ")):
        # "My sister" may be another sister.
        return [Claim(claim.matter, claim.value, claim.holds) for claim in claims]
    return claims if _is_name(match["who"]) else []


def _of_life(whose: str, said: str, is_change: bool) -> list[Claim]:
    employer = f"{whose}employer"
    if match := _WORKS.fullmatch(said):
        # One also works "for" a manager or a client.
        return [Claim(employer, fold(match["at"]), is_sure=is_change and match["how"] == "at")]
    if match := _LEFT.fullmatch(said):
        # "I left Norvik" is also said at the end of a day's work.
        is_sure = bool(match["next"] or match["how"] != "left")
        joined = [Claim(employer, fold(match["next"]))] if match["next"] else []
        return [Claim(employer, fold(match["at"]), False, is_sure), *joined]
    if match := _LIVES.fullmatch(said):
        # One also moves to Python, or to Marketing.
        kind = place_kind(match["at"])
        if kind or not match["moved"]:
            is_sure = bool(kind and (is_change or match["moved"]))
            return [Claim(f"{whose}home", fold(match["at"]), is_sure=is_sure, kind=kind)]
    return []


def _of_habit(whose: str, said: str, is_change: bool) -> list[Claim]:
    """Something that one does or is. It has no value, so only its denial clashes with it."""
    if match := _SWITCHED.fullmatch(said):
        return [Claim(f"{whose}{_stem('use')} {fold(match[1])}", "", False, is_sure=True)]
    match = _HABIT.fullmatch(said)
    if not match or _POINTS_ELSEWHERE.search(said) or " and " in said:
        return []
    verb, holds = match["verb"], not (match["stopped"] or match["not"] or match["is_not"])
    is_past = verb.endswith("ed") or verb in BASE_FORMS or verb in ("was", "were", "had", "did")
    # Not to do it every day is not to have stopped.
    if is_past or (match["often"] and not holds):
        return []
    is_sure = is_change or bool(match["stopped"]) or "no longer" in said
    return [Claim(f"{whose}{_stem(verb)}{fold(match['rest'])}", "", holds, is_sure)]


def _of_thing(sentence: str, is_change: bool) -> list[Claim]:
    if not (match := _THING.fullmatch(sentence)):
        return []
    whose, thing, value = match["whose"].lower(), fold(match["thing"].strip()), match["value"]
    is_only_one = bool(_ONLY_ONE.fullmatch(thing.split()[-1]))
    is_sure = is_only_one or bool(match["changed"]) or (is_change and whose == "the")
    if match["new"] and not (is_only_one or thing.endswith("address")):
        thing = f"new {thing}"  # The new printer may stand beside the old one.
    if value in _STATES:
        kind, is_sure = _STATES[value], is_sure or whose == "the"
    elif found := [kind for kind, form in _VALUES.items() if re.fullmatch(form, value)]:
        kind = found[0]
    elif amount := _AMOUNT.fullmatch(value):
        kind = f"{amount[1]}#{fold(amount[2] or '')}"
    elif is_only_one and re.fullmatch(_NAME, value) and _is_name(value):
        # Robert and Bob may be one person, so the change has to be announced.
        is_sure = bool(is_change or match["new"] or match["changed"])
        return [Claim(f"{whose} {thing}/name", fold(value), is_sure=is_sure)]
    else:
        return []
    return [Claim(f"{whose} {thing}/{kind}", _SPELLING.sub("", fold(value)), is_sure=is_sure)]


def _is_name(words: str) -> bool:
    """Whether words with capitals may name a person. "OOO", "French" and "Maybe Ravi" do not."""
    return not any(
        not word.istitle()
        or word.lower() in STOP_WORDS
        or word.lower() in FILLERS
        or is_nationality(word)
        for word in words.split()
    )


def _stem(word: str) -> str:
    return "".join(terms(word)) or word
