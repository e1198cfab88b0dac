"""Finding candidates."""

from typing import NamedTuple

import numpy as np

from memd import wire
from memd.inference.embedder import Embedded
from memd.recall.query import Query
from memd.recall.scope import Scope
from memd.store.postings import Postings
from memd.store.rows import Rows


class Candidates(NamedTuple):
    rows: Rows
    lists: list[Postings]
    documents: int
    explanation: wire.Explanation


async def gather(
    scope: Scope, query: Query, embedded: Embedded, strategy: wire.Strategy, wanted: int
) -> Candidates:
    space = scope.space
    lists = await space.get(space.read_terms(query.terms, 2048))
    if scope.as_of is not None:
        lists += await space.get(space.read_terms(query.terms, 2048, past=True))
    addresses = scope.addresses
    if addresses is None:
        [near] = await space.nearest(
            "notes", embedded.vectors, min(int(wanted / scope.share), 4000)
        )
        rare = sorted(lists, key=lambda found: found.total)
        addresses = np.concatenate([near.ids, *(found.entries["address"] for found in rare)])
        addresses = np.unique(addresses[scope.admits(addresses)][: 3 * wanted])
    rows = await space.get(space.read_rows(addresses))
    rows = rows.join(await space.get(space.read_rows(await scope.versions_instead(rows))))
    rows = rows.take(await scope.allows(rows))
    return Candidates(rows, lists, space.state.occurrences, wire.Explanation(strategy="flat"))
