"""A cautious estimate of what OpenAI's o200k tokenizer would count, without its vocabulary.

The costs were fitted to its counts on chat, code, logs, random strings and prose in 35 languages,
with an undercount penalised far more than an overcount, and then rounded up.
"""

import math
import re
import string
from functools import lru_cache

from memd.text.english import FILLERS, STOP_WORDS


def _table(default: str, classes: dict[str, str]) -> bytes:
    found = {member: name for name, members in classes.items() for member in members}
    return bytes(ord(found.get(chr(byte), default)) for byte in range(256))


# Each byte is reduced to its class, so that counting shapes is a few scans in C.
_SHAPES = _table(
    "\n",
    {
        "a": string.ascii_lowercase,
        "A": string.ascii_uppercase,
        "0": string.digits,
        ".": string.punctuation,
        " ": " ",
        "u": "".join(map(chr, range(128, 256))),
    },
)
_SHAPE_COSTS = (
    (b" a", 0.66),
    (b"A", 0.65),
    (b".", 0.85),
    (b"\n", 1.0),
    (b"  ", 0.2),
    (b".  ", 0.8),
    (b"aA", 1.6),
    (b"a" * 12, 2.0),
)
_DIGIT_COSTS = ((b"0", 0.45), (b" 0", 1.25), (b".0", 0.8), (b"a0", 1.2))
_CONSONANTS = _table(" ", {"c": "bcdfgjklmnpqrstvwxzBCDFGJKLMNPQRSTVWXZ"})
_ENGLISH_LETTER = 0.09
_FOREIGN_LETTER = 0.3
# Words that other languages also use are no sign of English.
_ENGLISH = frozenset(
    word.encode()
    for word in {word for word in STOP_WORDS | FILLERS if len(word) > 2}
    - {"also", "for", "her", "was"}
    | {"I", "be", "if", "is", "it", "my", "of", "to", "we"}
)

_ASCII_RUN = re.compile(r"[\x00-\x7f]+")
_SCRIPT_COSTS = (
    (0x00C0, 0x017F, 1.1),  # Latin
    (0x0410, 0x044F, 0.48),  # Russian
    (0x04D4, 0x04D5, 3.0),  # The commonest letter of Ossetian: two tokens, and it splits its word
    (0x05D0, 0x05EA, 0.7),  # Hebrew
    (0x06D5, 0x06D5, 1.5),  # The commonest letter of Kurdish, whose words are rare tokens
    (0x0386, 0x06FF, 0.6),  # Greek, other Cyrillic, Armenian, Arabic
    (0x0900, 0x09FF, 0.6),  # Devanagari, Bengali
    (0x0A00, 0x0A7F, 0.9),  # Gurmukhi
    (0x0A80, 0x0AFF, 0.65),  # Gujarati
    (0x0B00, 0x0B7F, 1.45),  # Odia
    (0x0B80, 0x0D7F, 0.6),  # Tamil, Telugu, Kannada, Malayalam
    (0x0D80, 0x0DFF, 0.9),  # Sinhala
    (0x0E00, 0x0E7F, 0.6),  # Thai
    (0x1000, 0x109F, 0.8),  # Burmese
    (0x10D0, 0x10FF, 0.6),  # Georgian
    (0x1780, 0x17FF, 0.95),  # Khmer
    (0x1EA0, 0x1EFF, 1.0),  # Vietnamese
    (0x2010, 0x2026, 1.5),  # Dashes and quotation marks
    (0x3000, 0x3011, 1.5),  # CJK punctuation
    (0x3040, 0x30FF, 0.85),  # Kana
    (0xFF01, 0xFF1F, 1.5),  # Full-width punctuation
)
# The first level of each standard holds its language's commonest characters.
_COMMON_HAN_COSTS = (
    ("gb2312", b"\xb0", b"\xd8", 1.05),
    ("big5", b"\xa4", b"\xc7", 2.0),
    ("euc_jp", b"\xb0", b"\xd0", 2.0),
)

_MOST_REMEMBERED = 1 << 15
_remembered: dict[int, int] = {}
"""Counts by the hash of their text, so that no text is kept."""


def estimate_tokens(text: str) -> int:
    """About a tenth too high on English chat, and more on other text."""
    if (tokens := _remembered.get(hash(text))) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        tokens = _remembered[hash(text)] = _estimate(text)
    return tokens


def _estimate(text: str) -> int:
    if not text:
        return 0
    data = b" " + text.encode(errors="replace")
    shapes = data.translate(_SHAPES)
    count = shapes.count
    tokens = 1.5 + 2 * data.translate(_CONSONANTS).count(b"cccc")
    for shape, cost in _SHAPE_COSTS + _DIGIT_COSTS if count(b"0") else _SHAPE_COSTS:
        tokens += cost * count(shape)

    # Most English words are one token. In other languages, a token is about three letters.
    words = data.split()
    english = min(5 * len(_ENGLISH.intersection(words)) / (min(len(words), 60) or 1), 1)
    tokens += count(b"a") * (english * _ENGLISH_LETTER + (1 - english) * _FOREIGN_LETTER)
    if not text.isascii():
        tokens += sum(map(_character_cost, _ASCII_RUN.sub("", text)))
    return math.ceil(tokens)


@lru_cache(maxsize=1 << 13)
def _character_cost(character: str) -> float:
    point = ord(character)
    if 0x4E00 <= point <= 0x9FFF:
        for encoding, start, stop, cost in _COMMON_HAN_COSTS:
            if start <= character.encode(encoding, "ignore") < stop:
                return cost
    if 0xAC00 <= point <= 0xD7A3:
        # EUC-KR has a two-byte code for each of the 2,350 syllables in common use.
        return 0.95 if len(character.encode("euc_kr")) == 2 else 3.0
    costs = (cost for first, last, cost in _SCRIPT_COSTS if first <= point <= last)
    # No character takes more tokens than it has bytes.
    return next(costs, len(character.encode(errors="replace")))
