"""Which of the messages in one `record` a thread of the session has already. No I/O.

A caller may send only the new messages or a whole history, which it may have trimmed, edited or
wound back. So equal words are not enough: a second "yes" is a new message. `align` has three ways
to read a call, and the reading that knows the most messages wins.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

# The index of a message, and the place of the thread's line that it repeats. Both only rise.
Matches = list[tuple[int, int]]

SHORTEST_HISTORY = 3
"""One exchange may well come again word for word, so a history has more messages than that."""
_SURE_RUN = 4


class Line(NamedTuple):
    """A message, as hashes. A `speaker` or an `id` of 0 is not given, and agrees with any."""

    words: int
    """Of its role and text."""
    speaker: int = 0
    id: int = 0


def align(thread: Sequence[Line], messages: Sequence[Line]) -> Matches:
    """The messages that are known."""
    places = _places(thread, messages)
    opening = next((i for i, own in enumerate(places) if not own >> i & 1), len(places))
    readings = (
        _to_the_end(places, len(thread), opening),
        [(index, index) for index in range(opening)] if len(places) >= SHORTEST_HISTORY else [],
        _to_a_sure_message(places, len(thread), list(_sure_messages(thread, messages, places))),
    )
    return max(readings, key=len)


def _to_the_end(places: list[int], size: int, opening: int) -> Matches:
    """The thread's first messages if any, one new message at most, and the thread's last ones."""
    shapes = []
    for stop, length in sorted(_runs_to_the_end(places, size)):
        for new in 0, 1:
            tail = min(length, stop - new)
            head = stop - new - tail
            is_retry_or_grown = not (head or new)
            is_trimmed = tail >= 2 if stop < len(places) else min(tail, stop - opening) >= 3
            is_insertion = new and head and head + tail == size
            is_edit = new and stop == size == len(places) > SHORTEST_HISTORY
            fits = tail and head <= min(opening, size - tail)
            if fits and (is_retry_or_grown or is_trimmed or is_insertion or is_edit):
                shapes.append((head, tail, stop))
    head, tail, stop = max(shapes, key=lambda shape: shape[0] + shape[1], default=(0, 0, 0))
    ending = [(stop - back, size - back) for back in range(tail, 0, -1)]
    return [(index, index) for index in range(head)] + ending


def _runs_to_the_end(places: list[int], size: int) -> Iterator[tuple[int, int]]:
    """Where in the call each run of the thread's last lines stops, and how long it is."""
    # Read backwards. Each run has a bit, at the place of the first line that it has so far.
    runs = 0
    for index in reversed(range(-1, len(places))):
        own = places[index] if index >= 0 else 0
        ended, runs = runs & ~(own << 1), (runs | 1 << size) >> 1 & own
        while ended:
            place = ended.bit_length() - 1
            ended ^= 1 << place
            yield index + 1 + size - place, size - place


def _sure_messages(
    thread: Sequence[Line], messages: Sequence[Line], places: list[int]
) -> Iterator[tuple[int, int]]:
    """Those with a known id, and those that end four different messages in a row of the thread."""
    by_id = {(line.words, line.id): place for place, line in enumerate(thread) if line.id}
    for index, message in enumerate(messages):
        first = max(index + 1 - _SURE_RUN, 0)
        if (place := by_id.get((message.words, message.id))) is not None:
            yield index, place
        elif len({each.words for each in messages[first : index + 1]}) == _SURE_RUN:
            run = reduce(and_, (places[index - back] << back for back in range(_SURE_RUN)))
            if run:
                yield index, run.bit_length() - 1


def _to_a_sure_message(places: list[int], size: int, sure: Matches) -> Matches:
    """Up to one of those, all that the thread has in order: their longest common subsequence."""
    if not sure:
        return []
    # Bit `p` of `gains[i]`: with place `p`, the thread has one more of the first `i` messages.
    everywhere, gains = (1 << size) - 1, [0]
    for own in places[: sure[-1][0]]:
        flat = everywhere ^ gains[-1]
        gains.append(everywhere & ~((flat + (flat & own)) | (flat & ~own)))

    def in_common(messages: int, lines: int) -> int:
        return (gains[messages] & (1 << lines) - 1).bit_count()

    matches = [max(sure, key=lambda match: in_common(*match))]
    for index in reversed(range(matches[0][0])):
        following = matches[-1][1]
        place = (places[index] & (1 << following) - 1).bit_length() - 1
        if place >= 0 and in_common(index, place) + 1 == in_common(index + 1, following):
            matches.append((index, place))
    return matches[::-1]


def _places(lines: Sequence[Line], wanted: Sequence[Line]) -> list[int]:
    """Where each wanted line is among `lines`, as the bits of an integer."""
    wanted_words = {line.words for line in wanted}
    by_words: dict[int, int] = defaultdict(int)
    by_speaker: dict[tuple[int, int], int] = defaultdict(int)
    by_id: dict[tuple[int, int], int] = defaultdict(int)
    for place, line in enumerate(lines):
        if line.words in wanted_words:
            by_words[line.words] |= 1 << place
            by_speaker[line.words, line.speaker] |= 1 << place
            by_id[line.words, line.id] |= 1 << place

    def of(words: int, speaker: int, id: int) -> int:
        said = by_speaker[words, speaker] | by_speaker[words, 0] if speaker else by_words[words]
        return (by_id[words, id] or said & by_id[words, 0]) if id else said

    return [of(*line) for line in wanted]
