"""Finding a named speaker, and what they said, in a space where many speak."""

import re

import numpy as np

from memd.connection import Script
from memd.read.focus import focus_on
from memd.read.query import Query
from memd.read.retrieve.matches import Matches, Positions
from memd.store.addresses import PIECE_BITS
from memd.store.indexes import postings
from memd.store.reads import Read
from memd.store.records.rows import is_among
from memd.store.space import MOST_SPEAKERS, SCRIPTS, Space

_SEARCH = Script(SCRIPTS / "speakers.lua")
_SEARCHED_BY_FIRST_NAME = 4096
_WORDS_IN_A_NAME = 3
_WORD = re.compile(r"\w+(?:[-.@]\w+|['’](?!s\b)\w+)*")
_TURNS_LISTED = 2048
_LATEST = 96
_BY_WORDS = 48


async def with_quiet_speakers(space: Space, talkative: list[str], asked: str | None) -> list[str]:
    """Those who speak most, and any of the others that the question may name."""
    if len(talkative) < MOST_SPEAKERS or not asked:
        return talkative
    question = focus_on(asked).question
    words = _WORD.findall(question)
    phrases = {
        " ".join(words[start : start + length])
        for start in range(len(words))
        for length in range(1, _WORDS_IN_A_NAME + 1)
    }
    phrases |= {phrase.title() for phrase in phrases}
    # Lua lowers only ASCII, so the text must be lowered likewise.
    lower = question.replace("’", "'").encode().lower()
    arguments = [MOST_SPEAKERS, _SEARCHED_BY_FIRST_NAME, lower, *phrases]
    found = await space.store.redis.call(*_SEARCH([space.keys.speakers], arguments))
    return list(dict.fromkeys([*talkative, *(name.decode() for name in found)]))


def read_turns_of_named(space: Space, query: Query) -> Read[list[postings.Postings]]:
    """Among a few speakers, each has their share of any search, and nothing is read."""
    names = query.names if query.is_in_crowd else []
    facets = [postings.facet("speaker", name) for name in names]
    return space.read_facets(facets, _TURNS_LISTED // max(len(names), 1))


def said_by(lists: list[postings.Postings], matches: Matches) -> Positions:
    """Of each speaker's turns, the latest, and those that have the question's words."""
    found = [np.empty(0, np.int64)]
    for entries, _ in lists:
        turns = entries["address"][np.argsort(-entries["at"])].astype(np.int64)
        theirs = np.flatnonzero(is_among(matches.addresses >> PIECE_BITS, turns >> PIECE_BITS))
        best = theirs[np.argsort(-matches.scores[theirs])[:_BY_WORDS]]
        found += [matches.addresses[best], turns[: _LATEST // len(lists)]]
    return np.concatenate(found)
