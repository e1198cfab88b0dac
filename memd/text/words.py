"""Words in any script: the terms that are indexed, and the keywords and names that are shown."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from icu4py.breakers import WordBreaker
from Stemmer import Stemmer

from memd.text.caches import cached
from memd.text.english import BASE_FORMS, FILLERS, STOP_WORDS
from memd.text.scripts import EAST_ASIAN, HAN, SOUTHEAST_ASIAN, UNSPACED
from memd.text.sentences import sentences

# After `_clean`, whatever is not ASCII is a letter, a digit or a mark.
_LETTER = rf"[^\x00-/:-@\[-`{{-\x7f{UNSPACED}]"
# An atomic group, because Debian 12's Python 3.11.2 gets `(...)*+` wrong.
_TOKEN = re.compile(
    rf"(?P<cjk>[{EAST_ASIAN}]+)|(?P<thai>[{SOUTHEAST_ASIAN}]+)"
    rf"|{_LETTER}++(?>(?:(?:[-.'@+\\]|[_/:]++|(?<=\d),(?=\d{{3}}\b)){_LETTER}++)*)"
    r"(?:(?<=[A-Za-z])(?:\+\+|#)(?!\w))?"
)
_NOT_PLAIN = re.compile(r"[^\w\x00-\x7f]")
_CONTRACTION = re.compile(r"'(?:s|m|d|re|ve|ll)$", re.IGNORECASE)
_SEGMENT_BREAK = re.compile(r"[/\\:@]+")
_PART_BREAK = re.compile(r"[-.'+_/\\:@]+(?=[^+])")
_HUMP = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+")
_VERSION = re.compile(r"(?<![\d.])\d++(?:\.\d++)+")
_ACCENT = re.compile("[\u0300-\u036f]")
_HAN_CHARACTER = re.compile(f"[{HAN}]")
_HAN_PARTICLES = frozenset("的了是在我你他她它们們和也都就这這那吗嗎呢吧啊个個有么麼什")
# Scripts that tell the language well enough to pick its stemmer.
_STEMMED_SCRIPTS = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
_LONGEST_CACHED = 40


class _Word(NamedTuple):
    written: str
    stem: str
    is_name: bool


def terms(text: str) -> list[str]:
    """What a text is indexed or searched under, in order and with repeats."""
    found: list[str] = []
    for chunk in text.split():
        found += _cached_terms(chunk) if len(chunk) <= _LONGEST_CACHED else _terms(chunk)
    return found


def keywords(text: str, limit: int = 6) -> list[str]:
    """The words that say most about a text, in lower case, the most telling first."""
    weights: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for word in _telling_words(text):
        spelling.setdefault(word.stem, word.written)
        # With no corpus at hand, length stands in for rarity.
        weights[word.stem] += min(len(word.written), 9) + 6 * word.is_name
    return [spelling[stem].lower() for stem, _ in weights.most_common(limit)]


def names(text: str) -> list[str]:
    """Proper names and identifiers as written, word by word, each once.

    A capital at the start of a sentence proves nothing, so a plain word there is not counted.
    """
    return list(dict.fromkeys(word.written for word in _telling_words(text) if word.is_name))


def _terms(chunk: str) -> tuple[str, ...]:
    found: list[str] = []
    for token in _TOKEN.finditer(_clean(chunk)):
        if token.lastgroup == "cjk":
            found += _character_terms(token[0])
        elif token.lastgroup == "thai":
            found += WordBreaker(token[0], "")
        else:
            found += _word_terms(token[0])
    return tuple(found)


_cached_terms = cached(1 << 15)(_terms)


def _clean(text: str) -> str:
    if text.isascii():
        return text
    return _NOT_PLAIN.sub(_plain, unicodedata.normalize("NFKC", text))


def _plain(match: re.Match[str]) -> str:
    character = match[0]
    if character in "\u2019\u2010":
        return "'" if character == "\u2019" else "-"
    if character in "\u00ad\u200c\u200d" or "\u064b" <= character <= "\u0652":
        return ""  # Joiners and Arabic vowel signs are optional inside a word.
    is_mark = unicodedata.category(character) in ("Mn", "Mc") and character != "\ufe0f"
    return character if is_mark else " "


def _character_terms(run: str) -> Iterator[str]:
    """Pairs and single characters, since a dictionary cuts one name differently in each context."""
    for index, character in enumerate(run):
        if _HAN_CHARACTER.match(character):
            if character not in _HAN_PARTICLES:
                yield character
        elif index == 0 and character >= "\uac00":
            yield character  # A Korean word may be one syllable, with its particle attached.
        if index + 1 < len(run):
            yield run[index : index + 2]


def _word_terms(token: str) -> list[str]:
    token = _CONTRACTION.sub("", token).replace(",", "")
    whole = token.casefold()
    if whole.endswith("n't") or whole == "cannot":
        return ["not"]
    parts = [hump for part in _PART_BREAK.split(token) for hump in _humps(part)]
    found = [_stem(word) for part in parts if (word := part.casefold()) not in STOP_WORDS]
    if len(parts) == 1:
        return found
    # A path is also asked for by its file's name, and "v1.2.3" as "1.2.3".
    inner = (*_SEGMENT_BREAK.split(whole), *_VERSION.findall(whole))
    exact = (_stem(whole), *(each for each in inner if not each.isalnum()))
    return [*dict.fromkeys(exact), *found]


def _humps(word: str) -> list[str]:
    """The parts of "maxRetries" or "5mg". A hash has none worth indexing."""
    if not (word.isascii() and word.isalnum()):
        return [word]
    humps: list[str] = _HUMP.findall(word)
    return humps if len(humps) <= (8 if word.isalpha() else 3) else [word]


def _stem(word: str) -> str:
    if len(word) > _LONGEST_CACHED:
        return word
    if not word.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFD", word))
        if bare and bare.isascii():
            word = bare
        elif language := _STEMMED_SCRIPTS.get(unicodedata.name(word[0], "").partition(" ")[0]):
            return Stemmer(language, 0).stemWord(word) or word
        else:
            return word
    if not word.isalpha():
        return word
    # A stemmer must not be shared between threads, and costs under a microsecond to make.
    stem: str = Stemmer("english", 0).stemWord(BASE_FORMS.get(word, word))
    return stem


@cached(128)  # A note's names are wanted soon after its keywords.
def _telling_words(text: str) -> Sequence[_Word]:
    found: list[_Word] = []
    for start, end in sentences(text):
        opens_sentence = True
        for chunk in text[start:end].split():
            read = _cached_words if len(chunk) <= _LONGEST_CACHED else _words
            words, opens_sentence = read(chunk, opens_sentence)
            found += words
    return found


def _words(chunk: str, opens_sentence: bool) -> tuple[tuple[_Word, ...], bool]:
    """The telling words between two blanks, and whether the sentence has yet to open."""
    found = []
    for token in _TOKEN.finditer(_clean(chunk)):
        spelt = WordBreaker(token[0], "") if token.lastgroup else [_CONTRACTION.sub("", token[0])]
        found += [
            _Word(word, _stem(word.lower()), _is_name(word, opens_sentence))
            for word in spelt
            if _is_telling(word.lower())
        ]
        opens_sentence = False
    return tuple(found), opens_sentence


_cached_words = cached(1 << 15)(_words)


def _is_telling(word: str) -> bool:
    base = BASE_FORMS.get(word, word)
    if base in STOP_WORDS or base in FILLERS or word.endswith("n't"):
        return False
    if word.isdigit():
        return 3 <= len(word) <= 64
    return 2 <= len(word) <= 64 and word[0] not in _HAN_PARTICLES


def _is_name(word: str, opens_sentence: bool) -> bool:
    if word[0].isupper() and not opens_sentence:
        return True
    if word.replace("-", "").isalpha():
        return word[1:] != word[1:].lower()
    return word.isascii() and word[0].isalpha() and len(word) > 3 and "'" not in word
