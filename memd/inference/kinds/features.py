"""Sentences as hashed word and character n-grams, which need no vocabulary and fit any script.

Every model in this package was fitted on exactly these, so a change here needs them all refitted.
"""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memd.text.caches import cached
from memd.text.lists import without_bullet
from memd.text.scripts import UNSPACED

_BITS = 16
BUCKETS = 1 << _BITS

# Where a script has no spaces, or as in Korean joins endings to a word, each character is a word.
_WORD = re.compile(rf"[^\W{UNSPACED}]+|\S")
_ASCII_WORD = re.compile(r"[0-9A-Z_a-z]+|\S")
_ACCENT = re.compile("[\u0300-\u036f]")
_APOSTROPHE = re.compile("['’]")
_DIGIT = re.compile(r"\d")
_WORD_GRAMS = range(1, 3)
_CHARACTER_GRAMS = range(2, 6)
_MIX = np.uint32(0x9E3779B1)


class Grams(NamedTuple):
    """A table with a row for each place in the sentences, which follow one another."""

    buckets: NDArray[np.uint32]
    """A column for each length of n-gram that starts at that place."""
    starts: NDArray[np.intp]
    """Each sentence's first row."""
    weights: NDArray[np.float32]
    """What one of a sentence's n-grams counts for, so that long and short ones weigh alike."""


def grams(sentences: Sequence[str]) -> tuple[Grams, Grams]:
    """The word n-grams and the character n-grams of at least one sentence."""
    words, spelled = zip(*map(_read, sentences), strict=True)
    letters = np.frombuffer("".join(spelled).encode("utf-32-le", errors="replace"), np.uint32)
    return (
        _hash(np.array(list(chain(*words)), np.uint32), list(map(len, words)), _WORD_GRAMS),
        _hash(letters, list(map(len, spelled)), _CHARACTER_GRAMS),
    )


@cached(1024)
def _read(sentence: str) -> tuple[list[int], str]:
    """Its words' hashes, and its words with a blank between each. Several models ask for these."""
    plain = _plain(sentence)
    spelled = " ".join(["^", *(_ASCII_WORD if plain.isascii() else _WORD).findall(plain)])
    return list(map(zlib.crc32, spelled.encode(errors="replace").split(b" "))), spelled


def _plain(sentence: str) -> str:
    """People leave out apostrophes and accents. Bullets, and which number is given, say nothing."""
    text = without_bullet(sentence).casefold()
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return _DIGIT.sub("0", _APOSTROPHE.sub("", text))


def _hash(symbols: NDArray[np.uint32], lengths: list[int], sizes: range) -> Grams:
    """Most calls are for one short sentence, so the number of numpy calls is what costs."""
    counts = np.array(lengths)
    ends = counts.cumsum()
    ahead = np.arange(sizes[-1])[:, None] + np.arange(len(symbols))
    # Past its sentence's end an n-gram goes on with zeros, never with the next sentence.
    states = symbols.take(ahead, mode="clip") * (ahead < ends.repeat(counts))
    states[0] *= _MIX
    for shorter, state in pairwise(states):
        state ^= shorter ^ (shorter >> 15)
        state *= _MIX
    weights = (counts * len(sizes)).astype(np.float32) ** -0.5
    buckets = np.ascontiguousarray(states[sizes[0] - 1 :].T >> (32 - _BITS))
    return Grams(buckets, ends - counts, weights)
