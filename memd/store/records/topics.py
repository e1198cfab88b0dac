"""The hierarchy as it is stored: the root, then domains, categories and traces.

One hash holds three kinds of record, so that placing a note rewrites only the smallest:

    `Topic`     where a topic hangs and what it holds. Always exact.
    `Description`   what it is about, worked out from its members. Upkeep renews it.
    `Caption`   a label and summary that an LLM wrote, if one did.

Beside them is one `Backlog`. Descriptions' vectors are also in the vector index.

A description or a caption draws only on notes that are under its topic now. So erasing a note needs
to drop them only along that note's own path, and nothing of the note can be left elsewhere.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

# A topic's number is a serial that is never used twice, then two bits for its level.
ROOT, DOMAIN, CATEGORY, TRACE = range(4)
LEVEL_NAMES: dict[int, Literal["domain", "category", "trace"]] = {
    DOMAIN: "domain",
    CATEGORY: "category",
    TRACE: "trace",
}
_ID = re.compile(r"([dct])([1-9][0-9]{0,8})")


class Topic(Struct, array_like=True):
    number: int
    parent: int = ROOT
    members: list[int] = []
    """Its children. A trace's are its notes, each as the address of its latest occurrence."""
    notes: int = 0
    described: int = 0
    """How many of a trace's first members its description was made from."""
    drift: int = 0
    """Members that came or went since it was last regrouped."""

    @property
    def level(self) -> int:
        return level_of(self.number)

    @property
    def has_drifted(self) -> bool:
        return self.drift >= 0.4 * len(self.members)


class Word(Struct, array_like=True):
    text: str
    stems: list[str]
    count: float
    """About how many of the topic's notes it is a keyword of."""
    anywhere: int
    """How many occurrences in the space have it."""


class Direction(Struct, array_like=True):
    """The start of a `Description`. Routing reads a thousand of them, and needs no more."""

    quantized: bytes
    """The direction of its notes' mean as int8. Empty if the embedder could read none."""


class Description(Direction):
    label: str
    subjects: dict[str, float]
    words: list[Word]
    summary: list[int]
    """Notes to quote. Their words are looked up on reading."""


class Caption(Struct, array_like=True):
    label: str
    summary: str
    sources: list[int]
    """The caption goes when one of these notes leaves the topic, or with its annotation."""
    notes: int
    """The topic's size when it was written."""
    annotation: int = 0


class Backlog(Struct, array_like=True):
    pending: list[int] = []
    """Topics that await upkeep, the urgent ones first."""
    is_urgent: bool = False
    """One of them is too large or has no description, so upkeep cannot wait for a lull."""
    catch_all: int = 0
    """The trace for notes that resemble nothing."""

    def add(self, number: int) -> None:
        if number not in self.pending:
            self.pending.append(number)

    def add_urgent(self, number: int) -> None:
        if number in self.pending:
            self.pending.remove(number)
        self.pending.insert(0, number)
        self.is_urgent = True


def topic_field(kind: bytes) -> Callable[[int], bytes]:
    return lambda number: b"%s%d" % (kind, number)


def level_of(number: int) -> int:
    return number & 3


def topic_id(number: int) -> str:
    return f"{LEVEL_NAMES[level_of(number)][0]}{number >> 2}"


def parse_topic_id(id: str) -> int | None:
    match = _ID.fullmatch(id)
    return int(match[2]) << 2 | " dct".index(match[1]) if match else None


def directions(descriptions: Sequence[Direction | None], dimensions: int) -> NDArray[np.float32]:
    """Each description's vector at unit length, or zero if it has none."""
    blank = bytes(dimensions)
    packed = b"".join(
        [(description and description.quantized) or blank for description in descriptions]
    )
    vectors = np.frombuffer(packed, np.int8).reshape(-1, dimensions).astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors
