"""A remembered line, and the parts that it is shown with. None of them can pass for the frame."""

import re
from calendar import monthrange
from collections.abc import Iterable
from datetime import date, datetime
from urllib.parse import quote

import msgspec

from memd.text.caches import cached
from memd.text.dates.find import Period
from memd.wire.payloads import without_payloads

# Controls, bidirectional overrides and invisible characters. Joiners stay: scripts need them.
_HIDDEN = re.compile(
    "[\x00-\x08\x0e-\x1b\x1f\x7f-\x84\x86-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e"
    "\u2060-\u206f\ufeff\U000e0000-\U000e007f]"
)
_FRAME_PUNCTUATION = re.compile(r'[][():;="：；（）“”]')
_FRAME_IN_SOURCE = re.compile(r'[][();"：；（）“”]|:(?= |$)')
_LONGEST_SOURCE = 160
LONGEST_CHANGE = 160
_SINGLE_QUOTES = str.maketrans('"“”＂', "''''")


class Line(msgspec.Struct, frozen=True):
    note: str
    text: str
    at: datetime
    speaker: str | None = None
    role: str = "user"
    order: int = 0
    """Its place in the conversation, among lines of the same time."""
    asked: str | None = None
    """The question that a short reply answers."""
    periods: list[Period] = []
    superseded: bool = False
    generated: bool = False
    """Written by an LLM, rather than said by the speaker."""
    source: str | None = None
    """The file or URL that it is from. It is shown in place of the speaker."""
    is_correction: bool = False
    """Its `source` does not say it: somebody has put that right."""
    is_ahead: bool = False
    """It is dated far in the future, which does not make it the newest."""
    change: "Line | None" = None
    """For a pin: a later line of its speaker that has probably changed it."""

    def __post_init__(self) -> None:
        if (text := without_payloads(self.text)) is not self.text:
            msgspec.structs.force_setattr(self, "text", text)

    def shortened_to(self, text: str) -> "Line":
        """With a part of its text, and only the periods that this part names."""
        periods = [period for period in self.periods if period.phrase in text]
        return msgspec.structs.replace(self, text=text, periods=periods)


def owner_and_remarks(line: Line, *, pinned: bool = False) -> tuple[str, list[str]]:
    remarks = ["pinned"] if pinned else []
    if line.superseded:
        remarks.append("superseded")
    if change := line.change:
        quoted = _one_line(change.text, LONGEST_CHANGE).translate(_SINGLE_QUOTES)
        remarks.append(f'may be outdated by "{quoted}", {change.at.date()}')
    if line.generated:
        remarks.append("inferred")
    if line.asked:
        remarks.append(f'replying to "{_one_line(line.asked, 160).translate(_SINGLE_QUOTES)}"')
    if line.periods:
        remarks += _resolved(line)
    who, role = _attribution(line.speaker, line.role)
    if line.source:
        who, role = _document(line.source), "correction" if line.is_correction else "document"
    if role:
        remarks.insert(0, role)
    return who, remarks


def beginning(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    # Half of "500 mg" would mislead, so end on a space where one is near.
    space = text.rfind(" ", max(length - 24, 1), length + 1)
    return text[: space if space > 0 else length].rstrip() + "…"


@cached(256)
def _attribution(speaker: str | None, role: str) -> tuple[str, str | None]:
    """A name, and the role where the name alone would hide or misstate it."""
    name = _label(speaker or "", 64) or role
    is_plain = role == "user" and name.casefold() not in ("system", "assistant", "tool")
    return name, None if is_plain or name == role else role


@cached(256)
def _document(source: str) -> str:
    """A path or URL stays usable: only what could pass for the frame is percent-encoded."""
    name = _one_line(source, _LONGEST_SOURCE)
    return _FRAME_IN_SOURCE.sub(lambda match: quote(match[0]), name)


def _resolved(line: Line) -> Iterable[str]:
    """What each relative time means. "Today" and a date with its year explain themselves."""
    day = line.at.date()
    remarks = (
        f"{_label(period.phrase, 48)} = {_days(period.start, period.end)}"
        for period in line.periods[:3]
        if not (period.start == period.end == day or str(period.start.year) in period.phrase)
    )
    return dict.fromkeys(remarks)


def _days(start: date, end: date) -> str:
    if start == end:
        return str(start)
    if (start.month, start.day, end.month, end.day, end.year) == (1, 1, 12, 31, start.year):
        return str(start.year)
    if (
        start.day == 1
        and (end - start).days == end.day - 1 == monthrange(end.year, end.month)[1] - 1
    ):
        return str(start)[:7]
    return f"{start} to {end}"


def _label(text: str, length: int) -> str:
    return _one_line(_FRAME_PUNCTUATION.sub(" ", text), length)


def _one_line(text: str, length: int) -> str:
    return " ".join(_HIDDEN.sub("", beginning(text, length)).split())


def body(text: str) -> str:
    if text.isprintable():
        return text
    rows = (row.rstrip() for row in _HIDDEN.sub("", text).splitlines())
    return "\n | ".join(row for row in rows if row)
