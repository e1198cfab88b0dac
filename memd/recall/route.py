"""Finding the notes nearest a query by descending the hierarchy, in place of the vector index.

Each layer scores only the children of the topics chosen above. A mean vector hides a branch's
minorities, so the notes that keywords found vote for their branches, and a layer keeps every
topic that is close to the best.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memd import wire
from memd.store import topics
from memd.store.space import Space
from memd.store.topics import CATEGORY, DOMAIN, ROOT, TRACE, Topic
from memd.store.vectors import Floats, Nearest

_NARROWEST_BEAM = 3
_WIDEST_BEAM = {DOMAIN: 8, CATEGORY: 16, TRACE: 24}
_CLOSE = 0.15
_VOTES = 0.25
"""What a branch gains, as a cosine, when all the keyword hits are in it."""
_MOST_NOTES = 1500


class Route(NamedTuple):
    nearest: Nearest
    path: list[list[str]]
    """The topics chosen at each layer, best first."""
    topics_scored: int
    notes_scored: NDArray[np.uint64]

    def explanation(self, candidates: NDArray[np.uint64]) -> wire.Explanation:
        """`candidates` are the addresses whose vectors ranking compares with the query."""
        scored = self.topics_scored + len(np.union1d(self.notes_scored, candidates))
        return wire.Explanation(strategy="routed", vectors_scored=scored, path=self.path)


async def route(space: Space, vector: Floats, k: int, voters: list[int]) -> Route:
    """The `k` nearest notes in the best traces. `voters` has the trace of each keyword hit."""
    await topics.load_paths(space, [ROOT, *voters])
    votes = Counter(topic.number for trace in voters for topic in topics.path(space, trace))
    beam, path, scored = space.topics.found([ROOT]), [], 0
    for level in DOMAIN, CATEGORY, TRACE:
        numbers = [child for topic in beam for child in topic.members]
        await space.fetch(space.topics.load(numbers), space.profiles.load(numbers))
        children = space.topics.found(numbers)
        profiles = [space.profiles.get(child.number) for child in children]
        scores = topics.directions(profiles, len(vector)) @ vector
        # A topic whose profile is being renewed might hold anything.
        scores[[profile is None for profile in profiles]] = scores.max(initial=0)
        scores += _VOTES * np.sqrt(
            [votes[child.number] / max(len(voters), 1) for child in children]
        )
        beam = _beam(children, scores, _WIDEST_BEAM[level])
        if level == TRACE:
            before = np.cumsum([0, *(trace.notes for trace in beam)])[:-1]
            beam = beam[: np.searchsorted(before, max(_MOST_NOTES, k))]
        path.append([topics.topic_id(topic.number) for topic in beam])
        scored += len(children)

    rows = await space.get(space.read_rows([note for trace in beam for note in trace.members]))
    rows = rows.take((rows["readable"] >= 0.5) & ~rows["echo"])
    cosines = rows.vectors @ vector
    best = np.argsort(-cosines)[:k]
    return Route(Nearest(rows["address"][best], cosines[best]), path, scored, rows["address"])


def _beam(candidates: list[Topic], scores: Floats, widest: int) -> list[Topic]:
    close = int((scores >= scores.max(initial=-1) - _CLOSE).sum())
    width = min(max(close, _NARROWEST_BEAM), widest)
    return [candidates[index] for index in np.argsort(-scores)[:width]]
