"""Recognising an English question that names a time and no subject: it asks for a recap."""

import re
from datetime import date
from enum import Enum, auto

from memd.text.dates.find import Period
from memd.text.words import terms


class Recap(Enum):
    PERIOD = auto()
    """Of the days that it names: "What happened on 13 May?"."""
    LAST_TIME = auto()
    """Of the conversation before this one."""


_MEETING = r"(?:time|session|conversation|chat|occasion|talk)"
_LAST_TIME = re.compile(
    rf"\b(?:last|previous|most recent) {_MEETING}\b|\bwe last\b|\blast we\b|\b(?:leave|left) off\b"
    r"|\bwhere were we\b",
    re.IGNORECASE,
)
_ASKS = re.compile(r"\?|\b(?:anything|recap|summar|tell|show|remind|list|catch)", re.I)
# "Where did I work in 2019?" has a subject, though none of its words is one.
_ASKS_FOR_ONE_THING = re.compile(r"\b(?:where(?! were we| did we)|who|which|why|how)\b", re.I)
_IS_PAST = re.compile(r"\A(?!.*\b(?:for|plan)).*\b(?:did|was|were|said|told|spoke|came|\w{3,}ed)\b")
_SOON = 31
# "When did we last talk?" is answered by a recap, since its lines are dated.
_NO_SUBJECT = frozenset(
    terms(
        """happen go come pass occur get ask say tell talk speak chat discuss mention cover write
        contact work decide agree learn plan note record remember recall remind know show give list
        recap summary summarise summarize catch conversation session channel thread topic message
        news new anything everything something thing stuff main exactly day back please ok okay hi
        hey hello"""
    )
)


def looking_back(period: Period, question: str, today: date) -> Period:
    """Nobody asks what was said on a day that is months ahead: they mean last year's."""
    has_no_year = not re.search(r"\d{4}|next|coming|week|month|days", period.phrase.lower())
    if not (has_no_year and (period.start - today).days > _SOON and _IS_PAST.search(question)):
        return period
    return Period(period.phrase, _a_year_before(period.start), _a_year_before(period.end))


def _a_year_before(day: date) -> date:
    return day.replace(year=day.year - 1, day=min(day.day, 28) if day.month == 2 else day.day)


def recap_of(rest: str, *, names_period: bool, is_question: bool) -> Recap | None:
    """`rest` is the question without the days and the speakers that it names."""
    left, last_times = _LAST_TIME.subn(" ", rest)
    if not (names_period or last_times) or _ASKS_FOR_ONE_THING.search(rest):
        return None
    asks = is_question or _ASKS.search(rest)
    if (words := terms(left)) and not (asks and _NO_SUBJECT.issuperset(words)):
        return None
    return Recap.PERIOD if names_period else Recap.LAST_TIME
