"""Lay remembered lines out as a prompt's context, within a token budget.

    [Mon 2023-05-08]
    - Ana (yesterday = 2023-05-07): I signed the lease yesterday
    - Ben (replying to "When do you move?"): On the first
    - coder (assistant; superseded): Run this:
     | make deploy
    - docs/deploy.md (document): Releases go out on Tuesdays

Only the frame starts a line. Remembered text comes after the colon, behind the gutter or in quotes
that it cannot close, and a speaker's name holds none of the frame's punctuation.
"""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

import msgspec

from memd.read.present.lines import LONGEST_CHANGE, Line, beginning, body, owner_and_remarks
from memd.read.present.profile import Profile, Section, lay_out_profile
from memd.text.token_count import estimate_tokens

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_HEADER_TOKENS = 10
_SHORTEST_LINE = 5
_CHARACTERS_PER_TOKEN = 12  # No estimate is this generous, so text past it need not be read.


class _Entry(NamedTuple):
    line: Line
    shown: str
    tokens: int


class Head(NamedTuple):
    """What leads a context."""

    text: str
    tokens: int
    pinned: list[Line]
    profile: Section


def pack(
    pinned: Sequence[Line], ranked: Iterable[Line], budget: int, profile: Profile | None = None
) -> tuple[str, int]:
    """The context, and a cautious count of its tokens that is never above `budget`.

    Pinned lines come first, newest first, in up to half of the budget, and then the profile. The
    rest goes to as many ranked lines as fit, taken best first and shown in the order said.
    """
    head = lay_out_head(pinned, profile or Profile(), budget)
    rest = _choose_ranked(
        head.profile.without_its_words(ranked), budget - head.tokens, _with_changes(head.pinned)
    )
    rest.sort(key=lambda entry: _when(entry.line))
    day = head.pinned[-1].at.date() if head.pinned and not head.profile.lines else None
    text, tokens = _lay_out(list(_without_repeated_questions(rest)), day)
    return "\n".join(filter(None, (head.text, text))), head.tokens + tokens


def lay_out_head(pinned: Sequence[Line], profile: Profile, budget: int) -> Head:
    entries = _choose_pinned(pinned, budget // 2)
    shown, (text, tokens) = [entry.line for entry in entries], _lay_out(entries)
    section = lay_out_profile(profile, budget - tokens, _with_changes(shown))
    text = "\n".join(filter(None, (text, section.text)))
    return Head(text, tokens + section.tokens, shown, section)


def _with_changes(pinned: list[Line]) -> list[Line]:
    """All that pinned lines show whole."""
    changes = (line.change for line in pinned if line.change)
    return [*pinned, *(change for change in changes if len(change.text) <= LONGEST_CHANGE)]


def _when(line: Line) -> tuple[date, datetime, int]:
    # The day comes first so that it has one header, whatever zones its lines are in.
    return line.at.date(), line.at, line.order


def _choose_pinned(pinned: Sequence[Line], room: int) -> list[_Entry]:
    # The pieces of one turn share a time, and still read forwards.
    lines = sorted(pinned, key=lambda line: line.order)
    lines.sort(key=lambda line: (not line.is_ahead, *_when(line)[:2]), reverse=True)
    unique: dict[object, Line] = {}
    for line in lines:
        unique.setdefault((line.speaker, line.text), line)
    lines = list(unique.values())
    chosen: list[_Entry] = []
    left = room
    for index, line in enumerate(lines):
        is_new_day = not chosen or chosen[-1].line.at.date() != line.at.date()
        available = left - _HEADER_TOKENS * is_new_day
        if available < _SHORTEST_LINE:
            break
        entry: _Entry | None = _entry(line, room, pinned=True)
        if entry and entry.tokens > available:
            # One long text must not crowd out every older pin.
            older = (_entry(each, room, pinned=True) for each in lines[index + 1 : index + 9])
            spared = sum(each.tokens + _HEADER_TOKENS for each in older)
            entry = _cut(line, max(available - spared, available // 2), pinned=True)
            entry = entry or _cut(line, available, pinned=True)
        if entry:
            chosen.append(entry)
            left = available - entry.tokens
    return chosen


def _choose_ranked(ranked: Iterable[Line], room: int, pinned: list[Line]) -> list[_Entry]:
    chosen: list[_Entry] = []
    days: set[date] = set()
    seen: set[object] = set()
    for line in ranked:
        if room < _SHORTEST_LINE:
            break
        words = line.speaker, line.text.casefold(), line.asked
        if (line.note, line.asked) in seen or words in seen or (pinned and _is_among(line, pinned)):
            continue
        day = line.at.date()
        available = room if day in days else room - _HEADER_TOKENS
        entry: _Entry | None = _entry(line, room)
        if entry and entry.tokens > available:
            entry = None if chosen else _cut(line, available)
        if entry:
            chosen.append(entry)
            days.add(day)
            seen.update(((line.note, line.asked), words))
            room = available - entry.tokens
    return chosen


def _is_among(line: Line, pinned: list[Line]) -> bool:
    return any(
        line.text == shown.text or (line.at == shown.at and line.text in shown.text)
        for shown in pinned
        if line.speaker == shown.speaker
    )


def _without_repeated_questions(entries: list[_Entry]) -> Iterable[_Entry]:
    """A reply need not quote the line just above it."""
    above = ""
    for entry in entries:
        if entry.line.asked and entry.line.asked in above:
            bare = _entry(msgspec.structs.replace(entry.line, asked=None), entry.tokens)
            entry = bare if bare.tokens <= entry.tokens else entry
        above = entry.line.text
        yield entry


def _lay_out(entries: list[_Entry], current: date | None = None) -> tuple[str, int]:
    """`current` is the day whose header stands above them already."""
    rows, tokens = [], 0
    for line, shown, cost in entries:
        if (day := line.at.date()) != current:
            rows.append(f"[{_WEEKDAYS[day.weekday()]} {day}]")
            tokens += _HEADER_TOKENS
            current = day
        rows.append(shown)
        tokens += cost
    return "\n".join(rows), tokens


def _cut(line: Line, room: int, *, pinned: bool = False) -> _Entry | None:
    """The longest beginning of the line that fits, found by bisection."""
    best = None
    low, high = 1, min(len(line.text) - 1, room * _CHARACTERS_PER_TOKEN)
    while low <= high:
        middle = (low + high) // 2
        short = msgspec.structs.replace(line.shortened_to(beginning(line.text, middle)), asked=None)
        if (entry := _entry(short, room, pinned=pinned)).tokens <= room:
            best, low = entry, middle + 1
        else:
            high = middle - 1
    return best


def _entry(line: Line, room: int, *, pinned: bool = False) -> _Entry:
    who, remarks = owner_and_remarks(line, pinned=pinned)
    head = f"- {who} ({'; '.join(remarks)})" if remarks else f"- {who}"
    if len(line.text) > room * _CHARACTERS_PER_TOKEN + 1:
        return _Entry(line, "", room + 1)
    shown = f"{head}: {body(line.text)}"
    return _Entry(line, shown, estimate_tokens(shown) + 1)
