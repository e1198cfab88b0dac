"""Weighing the words of a question that is not in English.

The ranker was fitted on English, whose stop words are never terms and whose other words are one
term each. In a small space "mein" is as rare as "Tochter", and would count for as much.
"""

import re
from functools import cache

from msgspec.structs import replace

from memd.read.query import Query
from memd.text.language import other_language
from memd.text.scripts import EAST_ASIAN, HIRAGANA
from memd.text.words import terms

_COMMON = 0.25
_PART_OF_A_WORD = 1 / 3
"""A word of two characters is indexed under each, and under the pairs that they are in."""
_CHARACTERS = re.compile(f"[{EAST_ASIAN}]")
_HIRAGANA = re.compile(f"[{HIRAGANA}]")
"""Japanese writes its particles and endings in these."""


def in_its_language(query: Query, asked: str) -> Query:
    common = _stop_terms(other_language(asked))

    def weigh(weights: dict[str, float]) -> dict[str, float]:
        return {term: weight * _share(term, common) for term, weight in weights.items()}

    background = replace(query.background, terms=weigh(query.background.terms))
    return replace(query, terms=weigh(query.terms), background=background)


def _share(term: str, common: frozenset[str]) -> float:
    share = _COMMON if term in common or _HIRAGANA.search(term) else 1
    return share * _PART_OF_A_WORD if _CHARACTERS.match(term) else share


@cache
def _stop_terms(language: str | None) -> frozenset[str]:
    from stopwordsiso import stopwords

    return frozenset(terms(" ".join(stopwords(language or []))))
