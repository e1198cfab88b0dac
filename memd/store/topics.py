"""The hierarchy as it is stored: the root, then domains, categories and traces.

One hash holds three kinds of record, so that placing a note rewrites only the smallest:

    `Topic`     where a topic hangs and what it holds. Always exact.
    `Profile`   what it is about, worked out from its members. Upkeep renews it.
    `Caption`   a label and summary that an LLM wrote, if one did.

Beside them is one `Backlog`. Profiles' vectors are also in the vector index.

A profile or a caption draws only on notes that are under its topic now. So erasing a note needs
to drop them only along that note's own path, and nothing of the note can be left elsewhere.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from memd.connection import Script
from memd.store.reads import Read

if TYPE_CHECKING:
    from memd.store.draft import Draft
    from memd.store.space import Space

# A topic's number is a serial that is never used twice, then two bits for its level.
ROOT, DOMAIN, CATEGORY, TRACE = range(4)
LEVEL_NAMES: dict[int, Literal["domain", "category", "trace"]] = {
    DOMAIN: "domain",
    CATEGORY: "category",
    TRACE: "trace",
}
_ID = re.compile(r"([dct])([1-9][0-9]{0,8})")
_PATHS = Script(Path(__file__).with_name("paths.lua"))


class Topic(Struct, array_like=True):
    number: int
    parent: int = ROOT
    members: list[int] = []
    """Its children. A trace's are its notes, each as the address of its latest occurrence."""
    notes: int = 0
    described: int = 0
    """How many of a trace's first members its profile was made from."""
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


class Profile(Struct, array_like=True):
    quantized: bytes
    """The direction of its notes' mean as int8. Empty if the embedder could read none."""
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
    """Traces that await upkeep."""
    is_urgent: bool = False
    """One of them is too large or has no profile, so upkeep cannot wait for a lull."""
    catch_all: int = 0
    """The trace for notes that resemble nothing."""


def topic_field(kind: bytes) -> Callable[[int], bytes]:
    return lambda number: b"%s%d" % (kind, number)


def level_of(number: int) -> int:
    return number & 3


def topic_id(number: int) -> str:
    return f"{LEVEL_NAMES[level_of(number)][0]}{number >> 2}"


def parse_topic_id(id: str) -> int | None:
    match = _ID.fullmatch(id)
    return int(match[2]) << 2 | " dct".index(match[1]) if match else None


def directions(profiles: list[Profile | None], dimensions: int) -> NDArray[np.float32]:
    """Each profile's vector at unit length, or zero if it has none."""
    blank = bytes(dimensions)
    packed = b"".join([(profile and profile.quantized) or blank for profile in profiles])
    vectors = np.frombuffer(packed, np.int8).reshape(-1, dimensions).astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors


async def load_paths(space: "Space", numbers: Iterable[int]) -> None:
    """Load topics and all their ancestors."""
    wanted = set(numbers)
    while wanted:
        await space.fetch(space.topics.load([ROOT, *wanted]))
        wanted = {topic.parent for topic in space.topics.found(wanted)} - {ROOT}


def path(space: "Space", number: int) -> list[Topic]:
    """A loaded topic's ancestors from its domain down, then itself. Empty if it is gone."""
    topic = space.topics.get(number) if number != ROOT else None
    return [*path(space, topic.parent), topic] if topic else []


def read_paths(space: "Space", traces: Iterable[int]) -> Read[dict[int, list[str]]]:
    """The ids of each trace's domain, its category and itself, in one round trip."""
    wanted = list(set(traces) - {ROOT})
    return Read(
        [_PATHS([space.keys.topics], wanted)] if wanted else [],
        lambda replies: {
            trace: [topic_id(number) for number in found]
            for trace, found in zip(wanted, replies[0] if replies else (), strict=True)
        },
    )


async def notes_under(space: "Space", ids: Iterable[str]) -> list[int]:
    """The notes in these topics, of any level. An unknown topic has none."""
    addresses: set[int] = set()
    wanted = [number for id in ids if (number := parse_topic_id(id))]
    while wanted:
        await space.fetch(space.topics.load(wanted))
        found = space.topics.found(wanted)
        addresses.update(*(topic.members for topic in found if topic.level == TRACE))
        wanted = [child for topic in found if topic.level != TRACE for child in topic.members]
    notes: list[int] = []
    for part in np.array_split(np.fromiter(addresses, np.uint64), len(addresses) // 2000 + 1):
        notes += (await space.get(space.read_rows(part)))["note"].tolist()
    return notes


def create(draft: "Draft", parent: Topic) -> Topic:
    draft.state.last_topic += 1
    topic = Topic(draft.state.last_topic << 2 | parent.level + 1, parent.number)
    draft.topics[topic.number] = topic
    parent.members.append(topic.number)
    parent.drift += 1
    return topic


def delete(draft: "Draft", topic: Topic) -> None:
    """Remove an empty topic, and any ancestor that this leaves empty."""
    drop_profile(draft, topic.number)
    del draft.topics[topic.number], draft.captions[topic.number]
    if topic.number != ROOT:
        parent = draft.topics[topic.parent]
        parent.members.remove(topic.number)
        parent.drift += 1
        if not parent.members:
            delete(draft, parent)


def drop_profile(draft: "Draft", number: int) -> None:
    del draft.profiles[number]
    draft.write(*draft.index.remove(draft.keys, "topics", number))


def set_profile(draft: "Draft", number: int, profile: Profile) -> None:
    drop_profile(draft, number)
    draft.profiles[number] = profile
    if profile.quantized:
        [vector] = directions([profile], draft.state.dimensions)
        draft.write(*draft.index.add(draft.keys, "topics", number, vector))
