"""A session's threads, and where a `record`'s new messages join them. No I/O.

A thread is the conversation as one caller's history has it. An edit changes a thread. A rewind, or
another conversation in the session, leaves it for a new one, and a later call may take it up again.
Each turn says which message it follows, so the threads are worked out anew and never stored.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from memd.write.history.align import SHORTEST_HISTORY, Line, Matches, align

# What a message follows is an address, or one of these.
LATEST = 0
"""The current thread's last message, for want of anything better."""
NOTHING = 1
STORED_BEFORE = 2**64 - 1

_EARLIER_THREADS = 32
_LINES_COMPARED = 150_000
_REWORDED = -1


class Known(NamedTuple):
    """A message of the session. It may be forgotten, or cut."""

    address: int
    follows: int
    before: int
    """For a message that was edited into a history, the address of the one that followed it."""
    line: Line
    agent: str | None = None
    is_whole: bool = False


_Aligned = tuple[list[Known], Matches]


class Reading(NamedTuple):
    thread: list[Known]
    matches: Matches
    known: dict[int, Known]
    """By index: the matches, and any other message whose id the session has."""
    reworded: dict[int, list[int]]
    """By index: for an unknown message with a known id, the addresses of its earlier wordings."""

    def joints(self, new: Sequence[int]) -> list[tuple[int, int, int]]:
        """Each of these indexes, with the `follows` and `before` of its turn."""
        addresses = [self.thread[place].address for _, place in self.matches]
        start = LATEST
        if self.matches:
            # Messages ahead of the first known one take the place of as many lines.
            index, place = self.matches[0]
            start = self.thread[place - index - 1].address if place > index else NOTHING
        follows, before = [start, *addresses], [*addresses, 0]
        joints = []
        for index in new:
            stretch = bisect_right(self.matches, index, key=lambda match: match[0])
            joints.append((index, follows[stretch], before[stretch]))
            follows[stretch] = STORED_BEFORE
        return joints


def read(session: Sequence[Known], messages: Sequence[Line], agent: str | None = None) -> Reading:
    """What a session, in the order stored, has of a call."""
    session, messages = _without_shared_ids(session, messages)
    # An id stands for its latest wording, so an edit back to an earlier one is new.
    latest = {each.line.id: each for each in session if each.line.id}
    wordings = defaultdict(list)
    for each in session:
        wordings[each.line.id].append(each.address)
    session = [
        each._replace(line=each.line._replace(id=_REWORDED))
        if latest.get(each.line.id, each) is not each
        else each
        for each in session
    ]
    by_id = {
        index: latest[line.id]
        for index, line in enumerate(messages)
        if line.id in latest and latest[line.id].line.words == line.words
    }
    named = [each.address for each in by_id.values()][-1:]
    thread, matches = _best_thread(session, messages, named)
    own = [each for each in session if not each.is_whole or each.agent == agent]
    if agent and len(own) < len(session):
        # Agents may share a history, but two that each say "Done" have both said it.
        own_thread, own_matches = _best_thread(own, messages, named)
        if len(matches) <= max(len(own_matches), 1):
            thread, matches = own_thread, own_matches
    known = {index: thread[place] for index, place in matches} | by_id
    still_there = {each.address for each in known.values()}
    reworded = {
        index: [address for address in wordings[line.id] if address not in still_there]
        for index, line in enumerate(messages)
        if line.id in latest and index not in known
    }
    return Reading(thread, matches, known, reworded)


def _without_shared_ids(
    session: Sequence[Known], messages: Sequence[Line]
) -> tuple[Sequence[Known], Sequence[Line]]:
    """An id that different messages of one call have, such as an answer's parts, names none."""
    counts = Counter(line.id for line in set(messages) if line.id)
    shared = {id for id, count in counts.items() if count > 1}

    def bare(line: Line) -> Line:
        return line._replace(id=0) if line.id in shared else line

    if not shared:
        return session, messages
    return [each._replace(line=bare(each.line)) for each in session], [*map(bare, messages)]


def _best_thread(session: Sequence[Known], messages: Sequence[Line], named: list[int]) -> _Aligned:
    """`named` has the address of the last message that is known by its id, if there is one."""
    threads = _Threads(session)
    current = threads.ending_at(threads.latest)
    best = max(_readings(current, messages), key=lambda reading: len(reading[1]))
    may_return = len(messages) >= SHORTEST_HISTORY and not _is_change_back(*best)
    # A call that goes back to an earlier wording may get the same answer, but not more.
    more_than_an_exchange = len(best[1]) + SHORTEST_HISTORY
    named = list(set(named) - {each.address for each in current})
    most = min(_EARLIER_THREADS, _LINES_COMPARED // (len(session) + len(messages) + 1))
    for end in *islice(threads.sharing(messages, current), most), *named:
        for reading in _readings(threads.ending_at(end), messages):
            if _is_better(reading, best) and (
                end in named
                or may_return
                or len(reading[1]) >= more_than_an_exchange
                or _goes_on(*reading, len(messages))
            ):
                best = reading
    return best


def _readings(thread: list[Known], messages: Sequence[Line]) -> Iterator[_Aligned]:
    """Of the thread, and of its part from a call that began with the same exchange as this one.

    Such a call lined up with nothing, so it may have been the start of another conversation.
    """
    lines = [each.line for each in thread]
    matches = align(lines, messages)
    # So if the thread ends with one, getting the same answer does not make this call an edit of it.
    ends = [place for _, place in matches[-2:]]
    if ends == [len(thread) - 3, len(thread) - 1] and thread[-2].follows == LATEST:
        matches.pop()
    yield thread, matches
    exchange = [line.words for line in messages[:2]]
    starts = (
        place
        for place in reversed(range(1, len(thread) - 1))
        if thread[place].follows == LATEST != thread[place + 1].follows
        and [lines[place].words, lines[place + 1].words] == exchange
    )
    if start := next(starts, None):
        matches = align(lines[start:], messages)
        if matches[:2] == [(0, 0), (1, 1)]:
            yield thread[start:], matches


def _is_better(one: _Aligned, other: _Aligned) -> bool:
    """A call that has a whole thread is not another one trimmed, however much the two share."""
    for (thread, whole), (_, trimmed), verdict in (one, other, True), (other, one, False):
        is_trimmed = any(index < place for index, place in trimmed)
        if is_trimmed and len(whole) == len(thread) >= SHORTEST_HISTORY:
            return verdict
    return len(one[1]) > len(other[1])


def _goes_on(thread: list[Known], matches: Matches, count: int) -> bool:
    """Whether a call has the thread's last message, and new ones after it."""
    index, place = matches[-1]
    return index < count - 1 and all(each.follows == LATEST for each in thread[place + 1 :][:1])


def _is_change_back(current: list[Known], matches: Matches) -> bool:
    """Whether a call that only repeats an earlier thread undoes an edit or a rewind.

    It does not if what came in between began by itself, and so is another conversation.
    """
    rest = current[matches[-1][1] + 1 :] if matches else []
    return bool(matches) and not (rest and rest[0].follows == LATEST)


class _Threads:
    def __init__(self, session: Sequence[Known]) -> None:
        self.latest = NOTHING
        self._by_address = {each.address: each for each in session}
        self._previous: dict[int, int] = {}
        self._left: dict[int, None] = {}
        """The ends of the earlier threads, oldest first."""
        stored = [NOTHING]
        for each in session:
            # The message that it names may be erased, or older than what was read.
            previous = stored[bisect_right(stored, each.follows or self.latest) - 1]
            self._previous[each.address] = previous
            stored.append(each.address)
            if each.before in self._previous:
                self._previous[each.before] = each.address
            elif not each.before or previous == self.latest:
                self._left[self.latest] = None
                self._left.pop(previous, None)
                self.latest = each.address
        self._left.pop(NOTHING, None)

    def sharing(self, messages: Sequence[Line], current: list[Known]) -> Iterator[int]:
        """The ends of earlier threads, latest first, whose own part has one of these messages."""
        words = {line.words for line in messages}
        has_one = {NOTHING: False} | {each.address: False for each in current}
        for end in reversed(self._left):
            own, address = [], end
            while address not in has_one:
                has_one[address] = False
                own.append(address)
                address = self._previous[address]
            found = has_one[address]
            for address in reversed(own):
                found = has_one[address] = found or self._by_address[address].line.words in words
            if has_one[end]:
                yield end

    def ending_at(self, address: int) -> list[Known]:
        backwards: dict[int, Known] = {}
        while address in self._by_address and address not in backwards:
            backwards[address], address = self._by_address[address], self._previous[address]
        return list(backwards.values())[::-1]
