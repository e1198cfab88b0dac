"""Choosing who shares a call, and what a call for summaries or labels is shown."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypeVar

import numpy as np

from memd.llm.agenda import LINGER, Waiting
from memd.llm.prompts import MOST_GROUPS, Labelling, Shown, Summarising
from memd.llm.shown import is_conversation, show, show_conversation
from memd.store.addresses import is_generated
from memd.store.indexes import postings
from memd.store.records.topics import ROOT, TRACE, Topic
from memd.store.records.turns import TurnRecord
from memd.store.space import Space

T = TypeVar("T")

_SESSION_TURNS_READ = 10_000
_PAGE = 256
_SUMMARY_TURNS = 60
_SUMMARY_CHARACTERS = 10_000
_PIECES_OF_A_TURN = 64
_TOPIC_NOTES_SHOWN = 5
_TOPICS_TRIED = 4 * MOST_GROUPS


def batch(waiting: Sequence[Waiting], most: int, now: int) -> list[Waiting]:
    """Those that share the next call. Each failure halves it, until the cause is alone."""
    if not waiting or waiting[0].due > now:
        return []
    tries = waiting[0].tries
    alike = [each for each in waiting if each.tries == tries and each.due <= now + LINGER]
    return alike[: max(most >> tries, 1)]


async def summarising(space: Space, waiting: list[Waiting]) -> tuple[Summarising, list[Waiting]]:
    """Short sessions share a call, and a long one takes several. Also returns those it finishes."""
    sessions: list[list[Shown]] = []
    finished: list[Waiting] = []
    turns_left, room = _SUMMARY_TURNS, _SUMMARY_CHARACTERS
    for each in waiting:
        turns = await _since_last_summary(space, each.member.decode())
        part, is_whole = await _opening(space, turns, turns_left, room)
        if sessions and not is_whole:
            break
        if len(part) > 1 or (part and (part[0].turn.pieces > 1 or not is_whole)):
            sessions.append(part)
            turns_left -= len(part)
            room -= sum(len(turn.words) for turn in part)
        if not is_whole:
            break
        finished.append(each)
    return Summarising(sessions), finished


async def labelling(space: Space) -> Labelling:
    """From the top down, topics with no caption, or with one written for a very different size."""
    level = await space.find(space.topics, [ROOT])
    wanting: list[Topic] = []
    while level and level[0].level != TRACE and len(wanting) < _TOPICS_TRIED:
        numbers = [child for topic in level for child in topic.members]
        await space.fetch(space.topics.load(numbers), space.captions.load(numbers))
        level = sorted(space.topics.found(numbers), key=lambda topic: -topic.notes)
        wanting += [
            topic
            for topic in level
            if not (caption := space.captions.get(topic.number))
            or not caption.notes / 2 < topic.notes < caption.notes * 2
        ]
    topics: list[Topic] = []
    samples = []
    for topic in wanting[:_TOPICS_TRIED]:
        if len(topics) < MOST_GROUPS and (sample := await _sample(space, topic)):
            topics.append(topic)
            samples.append(sample)
    return Labelling(topics, samples)


async def _since_last_summary(space: Space, session: str) -> list[TurnRecord]:
    [found] = await space.get(
        space.read_facets([postings.facet("session", session)], _SESSION_TURNS_READ)
    )
    addresses = np.sort(found.entries, order=["at", "serial"])["address"].tolist()[::-1]
    latest: list[TurnRecord] = []
    for start in range(0, len(addresses), _PAGE):
        page = await space.find(space.turns, addresses[start : start + _PAGE])
        latest += takewhile(lambda turn: not turn.ends_summary, page)
        if any(turn.ends_summary for turn in page):
            break
    return [turn for turn in reversed(latest) if is_conversation(turn) and not turn.key]


async def _opening(
    space: Space, turns: list[TurnRecord], most: int, room: int
) -> tuple[list[Shown], bool]:
    """The first turns that fit, each with the words of all its notes, and whether that is all."""
    part: list[Shown] = []
    for turn in turns:
        pieces = range(turn.address, turn.address + min(turn.pieces, _PIECES_OF_A_TURN))
        if notes := await show_conversation(space, pieces):
            words = " ".join(note.words for note in notes)[:_SUMMARY_CHARACTERS]
            room -= len(words)
            if room < 0 or len(part) == most:
                return part, False
            part.append(notes[0]._replace(words=words))
    return part, True


async def _sample(space: Space, topic: Topic) -> list[Shown]:
    level = [topic]
    while level and level[0].level != TRACE:
        numbers = _spread([child for each in level for child in each.members], _TOPIC_NOTES_SHOWN)
        level = await space.find(space.topics, numbers)
    said = [address for trace in level for address in trace.members if not is_generated(address)]
    return await show(space, _spread(said, _TOPIC_NOTES_SHOWN))


def _spread(items: list[T], count: int) -> list[T]:
    """Evenly chosen, from the first on."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
