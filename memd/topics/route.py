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
from memd.store.indexes.vectors import Floats, Nearest
from memd.store.records import topics
from memd.store.records.topics import CATEGORY, DOMAIN, ROOT, TRACE
from memd.store.space import Space
from memd.topics import hierarchy

_BEAM = {DOMAIN: (3, 16), CATEGORY: (4, 40), TRACE: (6, 80)}
_CLOSE = 0.35
_VOTES = 0.6
"""What a branch gains, as a cosine, when all the keyword hits are in it."""
_FEWEST_NOTES, _MOST_NOTES = 800, 5000
_SHARE_OF_NOTES = 0.06
_MOST_NOTES_ASIDE = 500
_MOST_KEPT = 1500
_SAME_WAY = 0.9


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


async def route(
    space: Space, vector: Floats, k: int, voters: list[int], avoid: Floats | None = None
) -> Route:
    """The `k` nearest notes in the best traces. `voters` has the trace of each keyword hit.

    Traces that point the way of the unit vector `avoid` are passed over.
    """
    await hierarchy.load_paths(space, [ROOT, *voters])
    votes = Counter(topic.number for trace in voters for topic in hierarchy.path(space, trace))
    beam, path, scored = space.topics.found([ROOT]), [], 0
    most_notes = min(max(space.state.size.notes * _SHARE_OF_NOTES, _FEWEST_NOTES), _MOST_NOTES)
    most_notes = most_notes if avoid is None else _MOST_NOTES_ASIDE
    for level in DOMAIN, CATEGORY, TRACE:
        children = np.array([child for topic in beam for child in topic.members], np.int64)
        await space.fetch(space.directions.load(children.tolist()))
        described = list(map(space.directions.get, children.tolist()))
        directions = topics.directions(described, len(vector))
        scores = directions @ vector
        is_unknown = np.array([each is None for each in described], np.bool_)
        if avoid is not None and level == TRACE:
            others = directions @ avoid < _SAME_WAY
            children, scores, is_unknown = children[others], scores[others], is_unknown[others]
        # A topic whose description is being renewed might hold anything.
        scores[is_unknown] = scores.max(initial=0)
        shares = np.array([votes[child] for child in children.tolist()]) / max(len(voters), 1)
        close = int((scores >= scores.max(initial=-1) - _CLOSE).sum())
        narrowest, widest = _BEAM[level]
        best = np.argsort(-scores - _VOTES * np.sqrt(shares))[: min(max(close, narrowest), widest)]
        beam = await space.find(space.topics, children[best].tolist())
        if level == TRACE:
            before = np.cumsum([0, *(trace.notes for trace in beam)])[:-1]
            beam = beam[: np.searchsorted(before, max(most_notes, k))]
        path.append([topics.topic_id(topic.number) for topic in beam])
        scored += len(children)

    members = [note for trace in beam for note in trace.members]
    rows = await space.get(space.read_rows(members, is_scan=len(members) > _MOST_KEPT))
    is_usable = (rows["readable"] >= 0.5) & ~rows["echo"]
    addresses, cosines = rows["address"][is_usable], (rows.vectors @ vector)[is_usable]
    best = np.argsort(-cosines)[:k]
    return Route(Nearest(addresses[best], cosines[best]), path, scored, addresses)
