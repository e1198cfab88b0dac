"""Lay the profile out, within its share of a context.

    [Profile of Ana]
    - [May 2023]: Peanuts put me in hospital.
    - [Feb]: Answer in metric.
    --
    - [Apr 2023]: We're on Postgres 16.

Rules and constraints come first, then preferences and states, and each group is newest first.
A break parts the groups where the dates would seem out of order without it. Within a group a year
is named once. Where there are several speakers, each line names its own:
`- Ben [May 2023]: …`.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from memd.read.present.lines import Line, beginning, body, owner_and_remarks
from memd.text.echoes import MONTHS, PROFILE_BREAK
from memd.text.lists import is_heading, is_item
from memd.text.token_count import estimate_tokens

_LONGEST = 200
_SHORTEST_LINE = 10
_YEAR_TOKENS = 4
_BREAK_TOKENS = 2
_SHARED = "[Profile: each line binds only its speaker]"


class ProfileLine(NamedTuple):
    line: Line
    """What is shown. Its text may be a shorter wording of `said`."""
    said: str
    """The sentence as it stands in its note."""
    start: int
    is_firm: bool
    shows_day: bool = False
    is_speech: bool = True
    """It is a user's own. Any other line always names its owner."""
    is_changed: bool = False
    """A later note has probably changed it."""


class Profile(NamedTuple):
    lines: Sequence[ProfileLine] = ()
    """Best first."""
    room: int = 0
    is_shared: bool = False
    """Whether the space has several speakers, and the request named none."""


class Section(NamedTuple):
    text: str = ""
    tokens: int = 0
    lines: Sequence[ProfileLine] = ()

    def without_its_words(self, lines: Iterable[Line]) -> Iterable[Line]:
        """What other lines have to add to the profile."""
        notes = {each.line.note for each in self.lines}
        sentences = {each.said for each in self.lines}
        for line in lines:
            text = line.text
            if line.note not in notes and text not in sentences:
                yield line
                continue
            for own, said, *_ in self.lines:
                if own.note == line.note or (own.speaker, said) == (line.speaker, text):
                    is_cut = own.text == beginning(said, _LONGEST - 1)
                    text = text.replace(own.text.removesuffix("…") if is_cut else said, "…")
            if text == line.text:
                yield line
            elif any(map(str.isalnum, text)):
                periods = [period for period in line.periods if period.phrase in text]
                yield replace(line, text=text.replace("… …", "…"), periods=periods)


def lay_out_profile(profile: Profile, room: int, pinned: Sequence[Line]) -> Section:
    """As many lines as fit, taken best first. What a pin says already is left out."""
    is_shared = profile.is_shared
    header = _SHARED if is_shared else _header(profile.lines)
    room = min(room, profile.room)
    left = room - estimate_tokens(header) - 1
    seen: set[object] = set()
    notes: dict[str, list[ProfileLine]] = {}
    costs: dict[str, int] = {}
    years: set[object] = set()
    firmness: set[object] = set()
    for each, heading in _with_headings(profile.lines):
        line = each.line
        words = line.speaker, each.said.casefold().rstrip(".!"), heading and heading.said
        if left < _SHORTEST_LINE:
            break
        if words in seen or any(p.speaker == line.speaker and each.said in p.text for p in pinned):
            continue
        placed = {one.start: one for one in (heading, *notes.get(line.note, ()), each) if one}
        together = [_shortened(placed[start]) for start in sorted(placed)]
        # An estimate's own margin pays for the line break.
        cost = sum(map(estimate_tokens, _rows(together, is_shared, shows_year=False)))
        # Each group shows each of its years once at most.
        year = _precedence(together)[:3]
        added = cost - costs.get(line.note, 0) + _YEAR_TOKENS * (year not in years)
        added += _BREAK_TOKENS * (bool(firmness) and year[1] not in firmness)
        if added <= left:
            notes[line.note], costs[line.note] = together, cost
            seen.add(words)
            years.add(year)
            firmness.add(year[1])
            left -= added
    if not notes:
        return Section()
    groups = sorted(notes.values(), key=_precedence, reverse=True)
    rows: list[str] = []
    after_break = _after_break(groups)
    for _, of_a_year in groupby(groups, key=lambda group: _precedence(group)[:3]):
        for place, group in enumerate(of_a_year):
            rows += [PROFILE_BREAK] * (group is after_break)
            rows += _rows(group, is_shared, shows_year=not place)
    return Section("\n".join([header, *rows]), room - left, [e for group in groups for e in group])


def _with_headings(
    lines: Sequence[ProfileLine],
) -> Iterator[tuple[ProfileLine, ProfileLine | None]]:
    """Each line, with its heading if it is an item: "- push to main" needs its "Never:".

    Such a heading is not shown alone. The best of its items takes its turn.
    """
    headings: dict[str, list[ProfileLine]] = {}
    for each in lines:
        if is_heading(each.said):
            headings.setdefault(each.line.note, []).append(each)
    above: dict[int, ProfileLine] = {}
    best_items: dict[int, ProfileLine] = {}
    for each in lines:
        earlier = [one for one in headings.get(each.line.note, ()) if one.start < each.start]
        if earlier and is_item(each.said):
            heading = above[id(each)] = max(earlier, key=lambda one: one.start)
            best_items.setdefault(id(heading), each)
    for each in lines:
        each = best_items.get(id(each), each)
        yield each, above.get(id(each))


def _shortened(each: ProfileLine) -> ProfileLine:
    if len(each.line.text) <= _LONGEST:
        return each
    return each._replace(line=replace(each.line, text=beginning(each.line.text, _LONGEST - 1)))


def _after_break(notes: Sequence[list[ProfileLine]]) -> list[ProfileLine] | None:
    """The second group's first note, if it is newer than the one above. Two notes need no break."""
    for above, below in pairwise(notes if len(notes) > 2 else ()):
        if _precedence(above)[1] and not _precedence(below)[1]:
            return below if below[0].line.at.date() > above[0].line.at.date() else None
    return None


def _precedence(group: Sequence[ProfileLine]) -> tuple[object, ...]:
    line = group[0].line
    is_firm = any(each.is_firm for each in group)
    return not line.is_ahead, is_firm, line.at.year, line.at, line.order


def _header(lines: Sequence[ProfileLine]) -> str:
    named = (each.line for each in lines if each.is_speech and each.line.speaker)
    name = next((owner_and_remarks(line)[0] for line in named), "user")
    return "[Profile]" if name == "user" else f"[Profile of {name}]"


def _rows(sentences: Sequence[ProfileLine], is_shared: bool, *, shows_year: bool) -> list[str]:
    """The short sentences of one note share a row, and so a date."""
    lines, end = [sentences[0].line], sentences[0].start + len(sentences[0].said)
    for line, said, start, *_ in sentences[1:]:
        last = lines[-1]
        is_plain = start - end <= 2 and (last.text[-1] in ".!?。！？…" or is_item(line.text))
        text = f"{last.text}{' ' if is_plain else ' … '}{line.text}"
        if len(text) <= _LONGEST:
            lines[-1] = replace(last, text=text, periods=[*last.periods, *line.periods])
        else:
            lines.append(line)
        end = start + len(said)
    at = lines[0].at
    day = f"{at.day} " * any(each.shows_day for each in sentences) + MONTHS[at.month - 1]
    dates = [f"{day} {at.year:04}" if shows_year else day, *[day] * (len(lines) - 1)]
    is_named = is_shared or not sentences[0].is_speech
    doubts = ["may be outdated"] * sentences[0].is_changed
    return [_row(line, date, is_named, doubts) for line, date in zip(lines, dates, strict=True)]


def _row(line: Line, date: str, is_named: bool, doubts: list[str]) -> str:
    who, remarks = owner_and_remarks(line)
    remarks += doubts
    frame = f"[{date}] ({'; '.join(remarks)})" if remarks else f"[{date}]"
    owner = f"{who} " if is_named else ""
    return f"- {owner}{frame}: {body(line.text)}"
