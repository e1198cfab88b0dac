"""Choosing the words of a long query's background that are worth looking up."""

from math import log

from msgspec.structs import replace

from memd.read.query import Query
from memd.store.space import Space

_KEPT = 16


async def with_rarest_terms(space: Space, query: Query) -> Query:
    """Add the background's rarest terms. One that no note has would only dilute the others."""
    if not (words := list(query.background.terms)):
        return query
    lists = await space.get(space.read_terms(words, 0))
    counts = {word: found.total for word, found in zip(words, lists, strict=True) if found.total}
    notes = space.state.size.occurrences + 1
    worth = {word: query.background.terms[word] * log(notes / n) for word, n in counts.items()}
    rarest = sorted(worth, key=lambda word: -worth[word])[:_KEPT]
    if not rarest:
        return query
    in_all = query.background.weight * max(sum(query.terms.values()), 1)
    # A weight of 1 marks the question's own telling words.
    added = dict.fromkeys(rarest, min(in_all / len(rarest), 0.9))
    identifiers = [term for term in query.background.identifiers if term in added]
    return replace(query, terms=query.terms | added, identifiers=query.identifiers + identifiers)
