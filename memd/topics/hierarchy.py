"""Reading and changing a space's tree of topics."""

from collections.abc import Iterable

from memd.connection import Script
from memd.store.draft import Draft
from memd.store.reads import Read
from memd.store.records.topics import (
    ROOT,
    TRACE,
    Description,
    Topic,
    directions,
    level_of,
    parse_topic_id,
    topic_id,
)
from memd.store.space import SCRIPTS, Space

_PATHS = Script(SCRIPTS / "paths.lua")
_ANCESTORS = Script(SCRIPTS / "ancestors.lua")


async def load_paths(space: Space, numbers: Iterable[int]) -> None:
    """Load topics and all their ancestors."""
    wanted = list(numbers)
    # More than once only if this step has given a topic another parent than the stored one.
    while (read := read_with_ancestors(space, wanted)).commands:
        await space.fetch(read)


def read_with_ancestors(space: Space, numbers: Iterable[int]) -> Read[None]:
    missing: set[int] = set()
    wanted = {ROOT, *numbers}
    while wanted:
        missing |= {number for number in wanted if not space.topics.is_loaded(number)}
        wanted = {topic.parent for topic in space.topics.found(wanted - missing)} - {ROOT}
    if not missing:
        return space.topics.load(())
    return space.topics.load_by(_ANCESTORS([space.keys.topics], missing))


def path(space: Space, number: int) -> list[Topic]:
    """A loaded topic's ancestors from its domain down, then itself. Empty if it is gone."""
    topic = space.topics.get(number) if number != ROOT else None
    return [*path(space, topic.parent), topic] if topic else []


def read_paths(space: Space, traces: Iterable[int]) -> Read[dict[int, list[str]]]:
    """The ids of each trace's domain, its category and itself, in one round trip."""
    wanted = list(set(traces) - {ROOT})
    return Read(
        [_PATHS([space.keys.topics], wanted)] if wanted else [],
        lambda replies: {
            trace: [topic_id(number) for number in found]
            for trace, found in zip(wanted, replies[0] if replies else (), strict=True)
        },
    )


async def traces_under(space: Space, ids: Iterable[str]) -> list[int]:
    """The traces in these topics, of any level."""
    traces: set[int] = set()
    wanted = {number for id in ids if (number := parse_topic_id(id))}
    while wanted:
        traces.update(number for number in wanted if level_of(number) == TRACE)
        above = await space.find(space.topics, wanted - traces)
        wanted = {child for topic in above for child in topic.members}
    return list(traces)


def create(draft: Draft, parent: Topic) -> Topic:
    draft.state.issued.topic += 1
    topic = Topic(draft.state.issued.topic << 2 | parent.level + 1, parent.number)
    draft.topics[topic.number] = topic
    parent.members.append(topic.number)
    parent.drift += 1
    return topic


def delete(draft: Draft, topic: Topic) -> None:
    """Remove an empty topic, and any ancestor that this leaves empty."""
    drop_description(draft, topic.number)
    del draft.topics[topic.number], draft.captions[topic.number]
    if topic.number != ROOT:
        parent = draft.topics[topic.parent]
        parent.members.remove(topic.number)
        parent.drift += 1
        if not parent.members:
            delete(draft, parent)


def drop_description(draft: Draft, number: int) -> None:
    del draft.descriptions[number]
    draft.write(*draft.index.remove(draft.keys, "topics", number))


def set_description(draft: Draft, number: int, description: Description) -> None:
    drop_description(draft, number)
    draft.descriptions[number] = description
    if description.quantized:
        [vector] = directions([description], draft.state.embedding.dimensions)
        draft.write(*draft.index.add(draft.keys, "topics", number, vector))
