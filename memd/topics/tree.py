"""Answering `tree`."""

from memd import wire
from memd.errors import NotFound
from memd.store.addresses import is_generated
from memd.store.records import topics
from memd.store.records.topics import ROOT, TRACE, Description, Topic
from memd.store.space import Space
from memd.text.sentences import sentences

MOST_TOPICS = 1000

_QUOTE_LENGTH = 160


async def tree(space: Space, request: wire.GetTree) -> wire.TreeReply:
    top = ROOT if request.topic is None else topics.parse_topic_id(request.topic)
    await space.fetch(space.topics.load([top or ROOT]))
    if top is None or (top != ROOT and space.topics.get(top) is None):
        raise NotFound("`topic` is not a topic of this space; it may have merged with another")

    shown, is_truncated = await _load_levels(space, top, request.depth)
    descriptions = space.descriptions.found(shown)
    quoted = await space.find(space.notes, (note for each in descriptions for note in each.summary))
    await space.fetch(space.occurrences.load(note.latest for note in quoted))
    children = [_children(space, topic, shown) for topic in space.topics.found([top])]
    return wire.TreeReply(topics=children[0] if children else [], truncated=is_truncated)


async def _load_levels(space: Space, top: int, depth: int) -> tuple[set[int], bool]:
    """The topics to show, and whether some did not fit. The largest are opened first."""
    level = space.topics.found([top])
    shown: set[int] = set()
    is_truncated = False
    for _ in range(min(depth, TRACE)):
        numbers: list[int] = []
        for topic in sorted(level, key=lambda each: -each.notes):
            children, room = _below(topic), MOST_TOPICS - len(shown) - len(numbers)
            is_truncated |= len(children) > room
            if len(children) <= room or topic.number == top:
                numbers += children[:room]
        tables = space.topics, space.descriptions, space.captions
        await space.fetch(*(table.load(numbers) for table in tables))
        level = space.topics.found(numbers)
        shown.update(numbers)
    return shown, is_truncated


def _below(topic: Topic) -> list[int]:
    return [] if topic.level == TRACE else topic.members


def _children(space: Space, parent: Topic, shown: set[int]) -> list[wire.Topic]:
    children = space.topics.found(number for number in _below(parent) if number in shown)
    return [_show(space, child, shown) for child in sorted(children, key=lambda c: -c.notes)]


def _show(space: Space, topic: Topic, shown: set[int]) -> wire.Topic:
    label = summary = ""
    description, caption = space.descriptions.get(topic.number), space.captions.get(topic.number)
    # While a forget is under way, any of these may hold words that it has yet to erase.
    if space.is_erasing:
        caption = None
    elif caption:
        label, summary = caption.label, caption.summary
    elif description:
        label, summary = description.label, _summary(space, description)
    return wire.Topic(
        id=topics.topic_id(topic.number),
        level=topics.LEVEL_NAMES[topic.level],
        label=label,
        summary=summary,
        notes=topic.notes,
        topics=_children(space, topic, shown),
        generated=caption is not None,
    )


def _summary(space: Space, description: Description) -> str:
    addresses = [note.latest for note in space.notes.found(description.summary)]
    quoted = space.occurrences.found(a for a in addresses if not is_generated(a))
    return " … ".join(_quote(occurrence.text, description) for occurrence in quoted)


def _quote(text: str, description: Description) -> str:
    """The sentence with most of the topic's words, a statement if there is one."""
    best = max(
        (" ".join(text[start:end].split()) for start, end in sentences(text)),
        key=lambda said: (
            sum(w.text in said.lower() for w in description.words) - said.endswith("?") / 2
        ),
        default="",
    )
    return best if len(best) <= _QUOTE_LENGTH else best[:_QUOTE_LENGTH].rsplit(" ", 1)[0] + "…"
