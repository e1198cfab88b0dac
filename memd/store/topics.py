"""The topic hierarchy in Redis."""

from collections.abc import Iterable, Sequence

from memd.store.reads import Read
from memd.store.space import Space


def read_paths(space: Space, traces: Iterable[int]) -> Read[dict[int, list[str]]]:
    """Each trace's domain, category and own id."""
    return Read([], lambda replies: {})


async def notes_under(space: Space, topics: Sequence[str]) -> list[int]:
    """The notes in these topics, of any level. An unknown topic has none."""
    return []
