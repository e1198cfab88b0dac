"""Cut a turn into the pieces that become notes.

The text is first cut where its subject changes. A section too long for one note is broken into
the largest units that fit (blocks, then sentences, clauses and words), and these are packed back
together. No embedder is consulted, so note ids survive a change of model.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from icu4py.breakers import WordBreaker

from memd.text.scripts import HANGUL
from memd.text.sentences import Span, sentences, spans_between
from memd.wire.payloads import around_payloads

MAX_CHARACTERS = 600
MAX_WORDPIECES = 250
_PARAGRAPH = 200  # A paragraph this long can stand alone.
_SCRAP = 120  # A last piece shorter than this takes some of the one before.
_MAX_SECTIONS = 4000

# An English wordpiece averages over four letters; digits, signs and other scripts go one by one.
_WORDPIECE = re.compile(r"[A-Z]?[a-z]{1,3}|[A-Z]{1,2}|\S")
_JUMBLE = re.compile(r"[a-z0-9][A-Z]")
_HANGUL = re.compile(f"[{HANGUL}]")
_FENCED = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[^`\n]*+\n.*?(?:^[ \t]*+\1|\Z)[`~]*+", re.M | re.S)
_HEADING = re.compile(r"#{1,6}[ \t]+\S[^\n]*+|\*\*[^*\n]{1,80}\*\*:?(?=\r?\n|\Z)")
_BLOCK_START = re.compile(r"\n[ \t\r]*+\n|\n(?=[ \t]*+(?:[-*+•]|\d{1,3}[.)]|#{1,6})[ \t])")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)])[ \t]")
_NEW_SUBJECT = re.compile(
    r"(?:(?:oh|and|also|ok|okay|so|but),? ){0,2}"
    r"(?:(?:by the way|btw|incidentally|in other news|on (?:another|an? (?:different|separate"
    r"|unrelated|side)) (?:note|topic|subject)|(?:changing|to change) (?:the )?(?:subject|topic)s?"
    r"|switching (?:gears|topics)|one more thing|another thing|before i forget|p\.s|por cierto"
    r"|a propósito|übrigens|au fait|кстати)\b|(?:unrelated|separately|side note|anyway)[,:]"
    r"|顺便|对了|對了|ところで)",
    re.IGNORECASE,
)


class _Unit(NamedTuple):
    start: int
    end: int
    wordpieces: int
    opens_paragraph: bool


def split(text: str) -> list[Span]:
    """The start and end of each piece, in order. Only blanks and `data:` URLs lie outside them."""
    stretches = around_payloads(text)
    return [
        (start + first, start + last)
        for start, end in stretches
        if len(stretches) == 1 or _has_words(text[start:end])
        for first, last in _split(text[start:end])
    ]


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _split(text: str) -> list[Span]:
    pieces: list[Span] = []
    for start, end in _sections(text):
        section = text[start:end]
        spans = [(0, len(section))] if fits(section) else _pack(_units(section))
        pieces += ((start + first, start + last) for first, last in spans)
    return pieces


def _wordpieces(text: str) -> int:
    # Jumbled case marks random text, and a Korean syllable is spelt as up to three letters.
    extra = len(_JUMBLE.findall(text)) + 2 * len(_HANGUL.findall(text))
    return len(_WORDPIECE.findall(text)) + extra


def fits(text: str) -> bool:
    return len(text) <= MAX_CHARACTERS and _wordpieces(text) <= MAX_WORDPIECES


def _outside_code(text: str, cuts: list[int]) -> list[int]:
    edges = [edge for code in _FENCED.finditer(text) for edge in (code.start(), code.end())]
    return [cut for cut in cuts if bisect_right(edges, cut) % 2 == 0]


def _sections(text: str) -> list[Span]:
    """Cut at headings and announced changes of subject, where both sides have substance."""
    cuts = [0]
    for start in _outside_code(text, [start for start, _ in sentences(text)]):
        if _NEW_SUBJECT.match(text, start):
            least = 25
        elif text[start - 1] == "\n" and _HEADING.match(text, start):
            least = 80
        else:
            continue
        if min(start - cuts[-1], len(text) - start) >= max(least, len(text) // _MAX_SECTIONS):
            cuts.append(start)
    return spans_between(text, [*cuts, len(text)])


def _blocks(text: str) -> list[Span]:
    """Paragraphs, list items and fenced code. A heading stays with the prose under it."""
    cuts = _outside_code(text, [match.start() for match in _BLOCK_START.finditer(text)])
    cuts += (edge for code in _FENCED.finditer(text) for edge in code.span())
    blocks: list[Span] = []
    under_heading = False
    for start, end in spans_between(text, [0, *sorted(cuts), len(text)]):
        is_prose = not (text.startswith(("```", "~~~"), start) or _ITEM.match(text, start))
        blocks.append((blocks.pop()[0] if under_heading and is_prose else start, end))
        under_heading = bool(_HEADING.fullmatch(text, start, end))
    return blocks


def _units(text: str) -> Iterator[_Unit]:
    for start, end in _blocks(text):
        opens = end - start >= _PARAGRAPH and not _ITEM.match(text, start)
        is_code = text.startswith(("```", "~~~"), start)
        for first, last in _break_up(text, start, end, _CODE_CUTS if is_code else _PROSE_CUTS):
            yield _Unit(first, last, _wordpieces(text[first:last]), opens and first == start)


_Cutter = Callable[[str], list[int]]


def _break_up(text: str, start: int, end: int, cutters: tuple[_Cutter, ...]) -> Iterator[Span]:
    """Spans that each fit, using a finer kind of cut only where the coarser one is not enough."""
    part = text[start:end]
    if fits(part):
        yield start, end
        return
    for first, last in spans_between(part, [0, *cutters[0](part), len(part)]):
        yield from _break_up(text, start + first, start + last, cutters[1:])


def _after(pattern: str) -> _Cutter:
    compiled = re.compile(pattern)
    return lambda text: [match.end() for match in compiled.finditer(text)]


def _sentence_ends(text: str) -> list[int]:
    # A line that goes on in lower case was only wrapped.
    return [
        start
        for start, _ in sentences(text)
        if not (text[start - 1] == "\n" and text[start].islower())
    ]


def _dictionary_words(text: str) -> list[int]:
    """Word ends in scripts that use no spaces. An identifier among them stays whole."""
    if text.isascii():
        return []
    stretches = (text[start : start + 4096] for start in range(0, len(text), 4096))
    ends = accumulate(len(word) for stretch in stretches for word in WordBreaker(stretch, ""))
    return [end for end in ends if not text[end - 1 : end + 1].isascii()]


_FINE_CUTS = (
    _after(r"[,;:]\s|[，、；：]"),
    _after(r"\s+"),
    _dictionary_words,
    _after(r"[,;/&|)\]}>]+"),
    _after(r"(?s).{80}"),
)
_PROSE_CUTS = (_sentence_ends, _after(r"\n"), *_FINE_CUTS)
_CODE_CUTS = (_after(r"\n[ \t\r]*+\n"), _after(r"\n"), *_FINE_CUTS)


def _pack(units: Iterator[_Unit]) -> list[Span]:
    pieces: list[Span] = []
    previous: list[_Unit] = []
    current = [next(units)]
    wordpieces = current[0].wordpieces
    for unit in units:
        start, end = current[0].start, current[-1].end
        if (
            unit.end - start > MAX_CHARACTERS
            or wordpieces + unit.wordpieces > MAX_WORDPIECES
            or (unit.opens_paragraph and end - start >= _PARAGRAPH)
        ):
            pieces.append((start, end))
            previous, current, wordpieces = current, [], 0
        current.append(unit)
        wordpieces += unit.wordpieces
    while len(previous) > 1 and current[-1].end - current[0].start < _SCRAP:
        unit = previous.pop()
        wordpieces += unit.wordpieces
        if current[-1].end - unit.start > MAX_CHARACTERS or wordpieces > MAX_WORDPIECES:
            break
        current.insert(0, unit)
        pieces[-1] = previous[0].start, previous[-1].end
    return [*pieces, (current[0].start, current[-1].end)]
