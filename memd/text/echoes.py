"""Telling when a text quotes a `context` that memd gave. Such a quotation is an echo."""

import re

from memd.text.sentences import Span

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
PROFILE_BREAK = "--"
"""The row between a profile's two groups."""

_FRAME = re.compile(r"\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d\](?:\s+|\\n)- .{1,500}?: ")
_DAY = r"[ \t>]*\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d\][ \t\r]*"
_LINE = r"\n[ \t>]*- [^\n:]{1,500}: .*(?:\n[ \t>]* \|.*)*"
_QUOTED = re.compile(f"^{_DAY}(?:{_LINE})+\n?", re.MULTILINE)

_PROFILE_HEADER = r"\[Profile(?: of [^\]\n]{1,70}|: each line binds only its speaker)?\]"
_PROFILE_DAY = rf"\[(?:\d\d? )?(?:{'|'.join(MONTHS)})(?: \d{{4}})?\](?: \([^\n]{{1,400}}?\))?:"
_BREAK = rf"\n[ \t>]*{PROFILE_BREAK}[ \t\r]*$"
_PROFILE_FRAME = re.compile(rf"(?:{_PROFILE_HEADER}.{{0,300}}?|[-*•] ){_PROFILE_DAY}", re.DOTALL)
_QUOTED_PROFILE = re.compile(
    rf"^[ \t>]*{_PROFILE_HEADER}[ \t\r]*"
    rf"(?:(?:{_BREAK})?\n[ \t>]*- (?:[^\n\[\]]{{1,200}} )?{_PROFILE_DAY}.*"
    r"(?:\n[ \t>]* \|.*)*)+\n?",
    re.MULTILINE,
)
_ECHO = re.compile(
    rf"(?:{_PROFILE_HEADER}|{_PROFILE_DAY}|{_FRAME.pattern}|^[ \t>]*- [^\n:]{{1,200}} \(pinned[;)])"
    # The lines that go on with it: further entries, a gutter, or the rest of a rewrapped one.
    rf".*(?:{_BREAK}|"
    r"\n(?:[ \t>]*(?:\||- [^\n:]{1,500}: )|[ \t]+\S|(?<=.{59}[^.!?\n]\n)[a-z]).*)*",
    re.MULTILINE,
)


def is_packed(text: str) -> bool:
    """Whether a text holds lines of a context, even indented, rewrapped or quoted as JSON."""
    return "[" in text and bool(_PROFILE_FRAME.search(text) or _FRAME.search(text))


def echo_spans(text: str) -> list[Span]:
    """Where a text has lines of a context or a profile, each from the start of its line."""
    return [(text.rfind("\n", 0, each.start()) + 1, each.end()) for each in _ECHO.finditer(text)]


def without_context(text: str) -> str:
    """A text without the lines of a context or a profile that it quotes under their headers."""
    return _QUOTED_PROFILE.sub("", _QUOTED.sub("", text))
