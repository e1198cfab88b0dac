"""Answering `tree`."""

from memd import wire
from memd.errors import NotFound
from memd.store.addresses import is_generated
from memd.store.records import topics
from memd.store.records.topics import ROOT, TRACE, Description, Topic
from memd.store.space import Space
from memd.text.sentences import sentences

_QUOTE_LENGTH = 160


async def tree(space: Space, request: wire.GetTree) -> wire.TreeReply:
    top = ROOT if request.topic is None else topics.parse_topic_id(request.topic)
    await space.fetch(space.topics.load([top or ROOT]))
    if top is None or (top != ROOT and space.topics.get(top) is None):
        raise NotFound("`topic` is not a topic of this space; it may have merged with another")

    level, shown = space.topics.found([top]), []
    for _ in range(min(request.depth, TRACE)):
        numbers = [child for topic in level if topic.level != TRACE for child in topic.members]
        tables = space.topics, space.descriptions, space.captions
        await space.fetch(*(table.load(numbers) for table in tables))
        level = space.topics.found(numbers)
        shown += numbers
    descriptions = space.descriptions.found(shown)
    quoted = await space.find(space.notes, (note for each in descriptions for note in each.summary))
    await space.fetch(space.occurrences.load(note.latest for note in quoted))
    children = [_children(space, topic, request.depth) for topic in space.topics.found([top])]
    return wire.TreeReply(topics=children[0] if children else [])


def _children(space: Space, parent: Topic, depth: int) -> list[wire.Topic]:
    if depth == 0 or parent.level == TRACE:
        return []
    children = sorted(space.topics.found(parent.members), key=lambda child: -child.notes)
    return [_show(space, child, depth - 1) for child in children]


def _show(space: Space, topic: Topic, depth: int) -> wire.Topic:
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
        topics=_children(space, topic, depth),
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
