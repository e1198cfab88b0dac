"""Find the days that a text refers to. A doubtful phrase is left alone rather than guessed at."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

import msgspec

from memd.text.dates.direction import Direction, direction_of
from memd.text.dates.periods import Days, away, days, distance, months, pick, shifted, weekday
from memd.text.dates.relative_words import find_relative_words


class Period(msgspec.Struct, frozen=True):
    phrase: str
    start: date
    end: date
    """Inclusive."""


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_COUNTS = {word: (count, count) for count, word in enumerate(_NUMBERS.split("|"), 1)} | {
    "a": (1, 1),
    "the": (1, 1),
    "couple": (2, 3),
    "few": (2, 5),
    "several": (3, 7),
}
_FIRST_NINE = "first second third fourth fifth sixth seventh eighth ninth"
_TO_TWENTY = (
    f"{_FIRST_NINE} tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth "
    "eighteenth nineteenth twentieth"
)
_SPELLED_DAYS = [
    *_TO_TWENTY.split(),
    *(f"twenty-{word}" for word in _FIRST_NINE.split()),
    *("thirtieth", "thirty-first"),
]
_DIRECTIONS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1}

_MONTH_NAMES = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
    "|jan|feb|mar|apr|jun|jul|aug|sept|sep|oct|nov|dec"
)
_WEEKDAY_NAMES = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
_UNITS = "day|weekend|week|month|quarter|year"
_MONTH = rf"(?P<month>{_MONTH_NAMES})(?!['’]s)"
_WEEKDAY = rf"(?P<weekday>{_WEEKDAY_NAMES})"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_UNIT = rf"(?P<unit>{_UNITS})"
_COUNT = rf"(?:an? (?=couple|few))?(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})(?: of)?"
_WHICH = rf"(?:this (?=past|coming))?(?P<which>{'|'.join(_DIRECTIONS)})"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = r"(?:,? (?:of )?(?:(?P<year>(?:1[5-9]|2[01])\d\d)|(?P<which_year>last|this|next) year))"
_DAY = r"(?P<day>[0-3]?\d)(?P<ordinal>st|nd|rd|th)?(?:(?: ?[-–] ?| to )(?P<last_day>[0-3]?\d))?"
_NOT_A_QUANTITY = (
    r"(?! ?(?:%|(?:ms|[kmg]b|px|(?:byte|bit|token|row|line|step|word|second|file|item|case)s)\b))"
)
_FLAGS = re.IGNORECASE | re.ASCII

# How many days from today a date with no year may lie, on the side that its clause points to.
# Further off, the same date in the year before or after is too likely.
_SURE_WITHIN = {
    Direction.PAST: 335,
    Direction.LIKELY_PAST: 150,
    Direction.UNSTATED: 45,
    Direction.LIKELY_AHEAD: 240,
    Direction.AHEAD: 335,
    Direction.UNCLEAR: 31,
    Direction.ELSEWHEN: -1,
}
_SIDES = {
    Direction.PAST: -1,
    Direction.LIKELY_PAST: -1,
    Direction.LIKELY_AHEAD: 1,
    Direction.AHEAD: 1,
}


class _Reading(NamedTuple):
    """The likeliest days for a phrase."""

    span: Days
    is_sure: bool = True


_Found = tuple[int, int, _Reading]
"""A phrase's start and end in the text, and its reading."""
_Fields = dict[str, str]
_Resolver = Callable[[_Fields, date, Direction], _Reading | None]


def _calendar(found: _Fields, today: date, direction: Direction) -> _Reading:
    """A year, quarter, season, month or day. With no year, the direction chooses one."""

    def within(year: int) -> Days:
        if "season" in found:
            return months(year, _SEASONS[found["season"]], 3)
        if "quarter" in found:
            return months(year, 3 * int(found["quarter"]) - 2, 3)
        if "month" not in found:
            return months(year, 1, 12)
        name = found["month"]
        month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
        if "day" not in found:
            return months(year, date(year, month, 1).month)
        first, last = sorted(int(found.get(key, found["day"])) for key in ("day", "last_day"))
        return date(year, month, first), date(year, month, last)

    is_sure = "season" not in found  # Its months depend on the hemisphere.
    if "year" in found:
        return _Reading(within(int(found["year"])), is_sure)
    if "which_year" in found:
        return _Reading(within(today.year + _DIRECTIONS[found["which_year"]]), is_sure)
    candidates = []
    for year in range(today.year - 2, today.year + 2):
        with suppress(ValueError):  # 29 February
            candidates.append(within(year))
    if side := _DIRECTIONS.get(found.get("which", "this")):
        span = pick(candidates, today, side, strictly=True)
        # In June, "last May" may be a month ago or thirteen.
        is_plain = span[0].year != today.year or found["which"] in ("past", "coming")
        return _Reading(span, is_sure and is_plain)
    span = pick(candidates, today, _SIDES.get(direction, 0))
    is_sure &= distance(span, today) <= _SURE_WITHIN[direction]
    if direction is Direction.UNCLEAR:
        # A day just gone fits either tense. One just ahead may be last year's: "I got it on…".
        is_sure &= "day" in found and span[1] <= today
    if "weekday" in found:
        is_sure &= span[0].weekday() == _WEEKDAYS.index(found["weekday"][:3])
    return _Reading(span, is_sure)


def _spelled(found: _Fields, today: date, direction: Direction) -> _Reading:
    day = _SPELLED_DAYS.index(found["ordinal"].replace(" ", "-")) + 1
    return _calendar(found | {"day": str(day)}, today, direction)


def _slashed(found: _Fields, today: date, direction: Direction) -> _Reading | None:
    """Only where the order of day and month cannot matter."""
    month, day = sorted((found["one"], found["other"]), key=int)
    if int(day) <= 12 and int(day) != int(month):
        return None
    return _calendar({"year": found["year"], "month": month, "day": day}, today, direction)


def _count(found: _Fields) -> tuple[int, int]:
    count = found.get("count", "one")
    return _COUNTS.get(count) or (int(count), int(count))


def _distant(found: _Fields, today: date, direction: Direction) -> _Reading | None:
    if "within" in found and _SIDES.get(direction) != 1:
        return None  # "We built it in two weeks" is a duration.
    sign = -1 if "ago" in found else 1
    ends = [away(today, found["unit"], sign * count) for count in _count(found)]
    return _Reading((min(ends)[0], max(ends)[1]))


def _stretch(found: _Fields, today: date, direction: Direction) -> _Reading:
    length = {"day": 1, "month": 31, "quarter": 92, "year": 366}.get(found["unit"], 7)
    reach = _DIRECTIONS[found["which"]] * length * _count(found)[1]
    # "I spent the next two weeks in bed" does not count from today.
    is_story = reach > 0 and _SIDES.get(direction) == -1
    return _Reading(days(today, min(reach, 0), max(reach, 0)), not is_story)


def _adjacent(found: _Fields, today: date, direction: Direction) -> _Reading:
    steps = _DIRECTIONS[found.get("which", "this")]
    if found["unit"] != "weekend" or steps < 0 or today.weekday() >= 5:
        return _Reading(shifted(today, found["unit"], steps))
    # On a weekday, "next weekend" may be either of two, and "this weekend" may be over.
    if steps:
        is_coming = found["which"] == "coming"
        return _Reading(shifted(today, "weekend", int(not is_coming)), is_coming)
    side = _SIDES.get(direction, -1 if "over" in found else 1)
    is_sure = direction in _SIDES or (direction is Direction.UNSTATED and "which" in found)
    return _Reading(shifted(today, "weekend", min(side, 0)), is_sure)


def _weekday(found: _Fields, today: date, direction: Direction) -> _Reading:
    day = _WEEKDAYS.index(found["weekday"][:3])
    if "week" in found:
        return _Reading(days(shifted(today, "week", _DIRECTIONS[found["week"]])[0], day, day))
    which = found.get("which")
    if which and (side := _DIRECTIONS[which]):
        span = weekday(today, day, side)
        # On a Wednesday, "next Friday" is in two days to some people, and in nine to others.
        is_near = (day - today.weekday()) * side > 0 or distance(span, today) == 1
        return _Reading(span, which in ("past", "coming") or not is_near)
    if day == today.weekday():
        return _Reading((today, today), is_sure=False)
    is_sure = direction in _SIDES and direction is not Direction.LIKELY_PAST
    if which and direction is Direction.UNSTATED:
        is_sure = day > today.weekday()
    return _Reading(weekday(today, day, _SIDES.get(direction, 1)), is_sure)


def _fixed(first: int, last: int) -> _Resolver:
    return lambda found, today, direction: _Reading(days(today, first, last))


_PATTERNS: list[tuple[str, _Resolver]] = [
    (rf"{_YEAR}(?P<by>[-/])(?P<month>\d\d?)(?P=by)(?P<day>\d\d?)(?:T[\d:.]+Z?)?", _calendar),
    (rf"(?P<day>\d\d)\.(?P<month>\d\d)\.{_YEAR}", _calendar),
    (rf"(?P<one>\d\d?)/(?P<other>\d\d?)/{_YEAR}", _slashed),
    (rf"(?:{_WEEKDAY},? (?:the )?)?{_DAY} (?:of )?{_MONTH}{_OF_YEAR}?", _calendar),
    (rf"(?P<ordinal>{'|'.join(_SPELLED_DAYS).replace('-', '[- ]')}) of {_MONTH}{_OF_YEAR}?",
     _spelled),
    (rf"(?:{_WEEKDAY},? )?{_MONTH}\.? (?:the )?{_DAY}{_OF_YEAR}?{_NOT_A_QUANTITY}", _calendar),
    (rf"(?:{_MONTH}|{_SEASON}|q(?P<quarter>[1-4])){_OF_YEAR}", _calendar),
    (rf"{_WHICH} (?:{_MONTH}|{_SEASON})(?! \d)", _calendar),
    (rf"(?:in|during|since|until|early|late|mid|(?:end|start|beginning|middle|week|weekend) of)"
     rf"[ -](?P<phrase>{_MONTH})(?!\.? \d|,? (?:of )?(?:\d{{4}}|\w{{4}} year))", _calendar),
    (rf"(?:in|during|since|until|year|early|late|(?:end|start|beginning) of) (?P<phrase>{_YEAR})"
     rf"{_NOT_A_QUANTITY}", _calendar),
    (rf"{_COUNT} {_UNIT}s? (?:(?P<ago>ago)|from (?:now|today))", _distant),
    (rf"(?P<within>in) (?!the){_COUNT} {_UNIT}s?(?! ago)", _distant),
    (rf"(?P<which>last|past|next) {_COUNT} {_UNIT}s(?! of)", _stretch),
    (r"the (?P<which>last|past) (?P<unit>week|month|year)(?! of)", _stretch),
    (rf"{_WEEKDAY} (?:of )?(?P<week>last|this|next) week", _weekday),
    (rf"{_WHICH} (?P<unit>weekend|week|month|quarter|year)(?! of)", _adjacent),
    (r"(?:(?P<over>over)|at|on|for) the (?P<unit>weekend)(?! of| before| after)", _adjacent),
    (rf"(?:{_WHICH}|on|by|until|since|for) (?P<weekday>{_WEEKDAY_NAMES}|tues?|thurs?|fri)"
     rf"(?!,? (?:the )?\d\d?(?:st|nd|rd|th)? (?:of )?(?:{_MONTH_NAMES})|,? (?:{_MONTH_NAMES})\.? \d"
     r"| (?:of )?(?:last|this|next) week| (?:morning|afternoon|evening|night)s)", _weekday),
    (r"yesterday|last night(?! of)", _fixed(-1, -1)),
    (r"today|tonight|this (?:morning|afternoon|evening)", _fixed(0, 0)),
    (r"tomorrow", _fixed(1, 1)),
    (r"the other day", _fixed(-7, -1)),
]  # fmt: skip
# A date is no part of an identifier, a path or a longer number.
_START, _END = r"(?<![\w/#@$=])(?<!\w[-.])", r"(?![\w/]|[-.:,]\d|[-.][a-z])"
_RULES = [(re.compile(f"(?:{rule}){_END}", _FLAGS), resolve) for rule, resolve in _PATTERNS]
_WORD_START = re.compile(rf"{_START}\w", _FLAGS)
_CJK_DATE = re.compile(
    r"(?<!\d)(?=\d{4} ?[年년]|\d\d? ?[月월])(?:(?P<year>\d{4}) ?[年년])?"
    r"(?: ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日号號일])?)?"
)
_ANCHORED = re.compile(
    rf"\b(?:(?:{_COUNT} )?(?:{_UNIT}s?|{_WEEKDAY}) (?P<side>before|after)"
    r"|(?P<nth>first|second|third|last) week of) \Z",
    _FLAGS,
)
_RANGE_START = re.compile(r"\b(?:between|from) \Z", _FLAGS)
_RANGE_MIDDLE = re.compile(r" (?:and|to|until|through|[-–]) ", _FLAGS)
_BEFORE_A_DURATION = re.compile(r"\b(?:first|best|worst|most|can|could)\b[^,.;]*\Z", _FLAGS)
_OWNED = re.compile(r"\b(?:my|your|his|its|our|their) \Z", _FLAGS)
_AFTER_A_MONTH = re.compile(r" *(?:$|[.,;!?)\n–-]|(?:and|but|i|we|when|with|at|to|for)\b)", _FLAGS)
# Words beside a phrase that count it from some other day: "a week from tomorrow", "the next
# month", "the last Friday of May", "on Friday the 13th".
_SHIFTED_BEFORE = re.compile(
    r"\b(?:(?:day|week|month|year)s? (?:from|ago)|a (?:week|fortnight)(?: from)?) \Z", _FLAGS
)
_IN_A_SERIES = re.compile(r"(?<=\bthe )(?:next|last|previous) [a-z]+\Z", _FLAGS)
_SHIFTED_AFTER = re.compile(
    r",? (?:the )?\d\d?(?:st|nd|rd|th)\b| (?:week|fortnight|after next|before last)\b", _FLAGS
)
_OPEN_QUOTE = re.compile(r"""(?:^|[\s:(])(?:["“][^"”\n]*|['‘][^'’\n]*)\Z""")

# Every phrase holds one of these words, or a year, within its first few words.
_CUE = re.compile(
    rf" (?:(?:{_MONTH_NAMES}|{_WEEKDAY_NAMES}|tues?|thurs?|fri|{'|'.join(_SEASONS)}|(?:{_UNITS})s?"
    r"|yesterday|today|tonight|tomorrow|night|morning|afternoon|evening)\b|(?:19|20)\d\d\b)".encode()
)
_SPACED = bytes(ord(c.lower()) if c.isascii() and c.isalnum() else 32 for c in map(chr, range(256)))
_LEAD = 24  # Characters by which a phrase may start before its cue.


def find_periods(text: str, now: datetime, *, guess: bool = False) -> list[Period]:
    """Each phrase that surely names days, in order. Relative ones count from `now`, in its zone.

    With `guess`, a doubtful phrase gets its likeliest days: good for a search, but not to show.
    """
    today = now.date()
    found = list(_english(text, today))
    found += [(start, end, _Reading(span)) for start, end, span in find_relative_words(text, today)]
    if not text.isascii():
        for match in _CJK_DATE.finditer(text):
            with suppress(ValueError, OverflowError):
                found.append((*match.span(), _calendar(_fields(match), today, Direction.UNSTATED)))
    return [
        Period(text[start:end], *reading.span)
        for start, end, reading in _join_ranges(text, sorted(found))
        if reading.is_sure or guess
    ]


def _english(text: str, today: date) -> Iterator[_Found]:
    """Try the rules only at the words just before a cue: most sentences have none."""
    tried = 0
    for cue in _CUE.finditer(b" " + text.encode("ascii", "replace").translate(_SPACED)):
        for word in _WORD_START.finditer(text, max(tried, cue.start() - _LEAD), cue.start() + 1):
            if word.start() >= tried and (found := _phrase_at(text, word.start(), today)):
                yield found
                tried = found[1]
        tried = max(tried, cue.start() + 1)


def _phrase_at(text: str, position: int, today: date) -> _Found | None:
    for pattern, resolve in _RULES:
        if (match := pattern.match(text, position)) and not _is_false_friend(match):
            found = _fields(match)
            start = match.start("phrase") if "phrase" in found else position
            direction = direction_of(text, *match.span(), is_weekday=resolve is _weekday)
            with suppress(ValueError, OverflowError):  # 31 June, or past the calendar's ends
                if reading := resolve(found, today, direction):
                    span, is_sure = reading
                    if anchored := _ANCHORED.search(text, max(start - 40, 0), start):
                        position, span = anchored.start(), _beside(_fields(anchored), span)
                    if "year" not in found and _counts_from_elsewhere(text, position, match.end()):
                        is_sure = False
                    return position, match.end(), _Reading(span, is_sure)
    return None


def _counts_from_elsewhere(text: str, start: int, end: int) -> bool:
    """Whether a phrase is relative to another day than today, as a quoted "tomorrow" is."""
    return bool(
        _SHIFTED_BEFORE.search(text, max(start - 20, 0), start)
        or _IN_A_SERIES.match(text, start, end)
        or _SHIFTED_AFTER.match(text, end)
        or _OPEN_QUOTE.search(text, max(start - 200, 0), start)
    )


def _fields(match: re.Match[str]) -> _Fields:
    return {name: value.lower() for name, value in match.groupdict().items() if value}


def _is_false_friend(match: re.Match[str]) -> bool:
    """Such as "step 3 may fail", or "my last year at school"."""
    text, found = match.string, match.groupdict()
    if found.get("which") and _OWNED.search(text, max(match.start() - 7, 0), match.start()):
        return True
    if found.get("within"):  # "my first holiday in two years"
        return bool(_BEFORE_A_DURATION.search(text, max(match.start() - 60, 0), match.start()))
    if found.get("month") not in ("may", "march", "mar", "dec", "sep"):
        return False
    return not (
        found.get("year") or found.get("ordinal") or _AFTER_A_MONTH.match(text, match.end())
    )


def _beside(found: _Fields, anchor: Days) -> Days:
    """Such as "the week before" or "the first week of" some other period."""
    if nth := found.get("nth"):
        if nth == "last":
            return days(anchor[1], -6, 0)
        week = ("first", "second", "third").index(nth)
        return days(anchor[0], 7 * week, 7 * week + 6)
    edge, sign = (anchor[0], -1) if found["side"] == "before" else (anchor[1], 1)
    if "weekday" in found:
        return weekday(edge, _WEEKDAYS.index(found["weekday"][:3]), sign)
    if found["unit"] == "weekend":
        sunday = weekday(days(edge, sign > 0, 0)[0], 6, sign)[0]
        return days(sunday, -1, 0)
    if found["unit"] == "week" and found.get("count", "the") == "the":
        return days(edge, *sorted((sign, 7 * sign)))
    return away(edge, found["unit"], sign * _count(found)[0])


def _join_ranges(text: str, found: list[_Found]) -> list[_Found]:
    joined: list[_Found] = []
    for start, end, reading in found:
        if joined and _RANGE_MIDDLE.fullmatch(text, joined[-1][1], start):
            first, _, ((since, _), is_sure) = joined[-1]
            opening = _RANGE_START.search(text, max(first - 8, 0), first)
            is_dashed = text[start - 2] in "-–" and any(map(str.isdigit, text[first:start]))
            if (opening or is_dashed) and since <= reading.span[0]:
                whole = _Reading((since, reading.span[1]), is_sure and reading.is_sure)
                joined[-1] = opening.start() if opening else first, end, whole
                continue
        joined.append((start, end, reading))
    return joined
