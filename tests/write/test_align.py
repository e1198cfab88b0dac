"""Which messages are new, as a pure function. One letter is one message."""

import os
import random
from itertools import pairwise

import pytest

from memd.write.history import threads
from memd.write.history.align import Line, align
from tests.write.conversation import MOVES, Conversation, most_known

RUNS = int(os.environ.get("MEMD_TEST_RUNS", "40"))


class Session(list):
    def record(self, messages):
        """The indexes of the messages that are stored."""
        reading = threads.read(self, messages)
        new = [index for index in range(len(messages)) if index not in reading.known]
        for index, follows, before in reading.joints(new):
            self.append(threads.Known(len(self) + 2, follows, before, messages[index]))
        return new


def lines(letters):
    return [Line(ord(letter)) for letter in letters]


def new(transcript, messages):
    known = dict(align(lines(transcript), lines(messages)))
    return "".join(letter for index, letter in enumerate(messages) if index not in known)


@pytest.mark.parametrize(
    ("transcript", "messages", "expected"),
    [
        ("", "ab", "ab"),
        ("ab", "", ""),
        ("abcd", "abcdef", "ef"),
        ("abcd", "abcd", ""),
        ("abcd", "cd", ""),
        ("abcdef", "abcd", ""),  # A slow sender's older history
        ("abcd", "abXd", "X"),
        ("abcd", "Xbcd", "X"),
        ("abcd", "abcX", "X"),
        ("abcd", "abXY", "XY"),
        ("abcdef", "abXdefgh", "Xgh"),
        ("aYcdefgh", "aYcdeYgh", "Y"),  # Edited to words that are said earlier,
        ("abcdefYh", "abYdefYh", "Y"),  # or later
        ("abcdefgh", "efghij", "ij"),
        ("abcdefgh", "abghij", "ij"),
        ("abcdefgh", "aghi", "i"),
        ("abcdYN", "abYN", "YN"),  # Wound back, and "yes" as in the part that was left
        ("abcdYN", "abXZYN", "XZYN"),
        ("abcdef", "cd", "cd"),
        ("ab", "aXbc", "Xc"),
        ("abcdefghij", "cdefXY", "XY"),  # Wound back in a trimmed history
        ("abcdefgh", "acefghij", "ij"),
        ("abcdefgh", "Sghij", "Sij"),  # A summary in place of the beginning
        ("abcdXef", "abcdefg", "g"),  # A turn was published in between
        ("aNbcdefNgN", "aNbcXN", "XN"),  # Back to an earlier message, and on from there
        ("cdef", "abcdefg", "abg"),
        ("YNcN", "YN", "YN"),
        ("YNcd", "Y", "Y"),
        ("aN", "bN", "bN"),
        ("aNbN", "cNdN", "cNdN"),
        ("aMN", "bMN", "bMN"),
        ("abYN", "abYNYN", "YN"),
        ("abYNYNcN", "abcNYNYN", "YNYN"),
        ("abYNYNcd", "dYNYN", "YNYN"),
        ("YNaNYN", "YNYN", "YN"),
    ],
)
def test_only_what_is_new_is_left(transcript, messages, expected):
    assert new(transcript, messages) == expected


def test_two_speakers_may_say_the_same():
    ana, ben, nobody = Line(1, 7), Line(1, 8), Line(1)
    assert align([ana], [ben]) == []
    assert align([nobody], [ana]) == align([ana], [nobody]) == [(0, 0)]


def test_a_history_that_grew_gives_exactly_its_new_messages():
    dice = random.Random(1)
    for _ in range(2000):
        old, more = ("".join(dice.choices("abc", k=dice.randrange(40))) for _ in range(2))
        assert new(old, old + more) == more


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("ab xy abcd xyzw abcdef xyzwuv", "ab xy cd zw ef uv"),  # Two conversations
        ("ab xy pq xyz abc pqr", "ab xy pq z c r"),
        ("hiab hixy hiabcd hixyzw hipq hiabcdef", "hiab xy cd zw pq ef"),  # That open alike
        ("abcd wxyz abcdef wxyzuv abcdef wxyzuv", "abcd wxyz ef uv - -"),  # Retries
        ("ab xy abcd xyzw cdef zwuv", "ab xy cd zw ef uv"),  # Trimmed
        ("hiabcd hiwxyz hiabcX hiwxYz", "hiabcd wxyz X Y"),  # Edited
        ("aN xN aNbN xNyN aNbNcN xNyNzN", "aN xN bN yN cN zN"),  # With the same answers
        ("abc abX abc abX", "abc X c X"),  # An edit, and back
        ("abcd abXd abcd abcdef", "abcd X c ef"),
        ("abcd abXY abcZ", "abcd XY cZ"),
        ("abcd abXd abcZ", "abcd X cZ"),
        ("abcdefgh abSghij abSghijkl", "abcdefgh Sij kl"),  # A summary
    ],
)
def test_a_session_stores_each_message_of_its_threads_once(calls, expected):
    session = Session()
    stored = ["".join(call[i] for i in session.record(lines(call))) for call in calls.split()]
    assert " ".join(each or "-" for each in stored) == expected


def test_an_id_stands_for_its_latest_wording():
    session = Session()
    assert [session.record([Line(dose, id=7)]) for dose in (5, 5, 50, 5)] == [[0], [], [0], [0]]


def test_every_call_is_read_by_the_documented_rule():
    for seed in range(RUNS):
        model = Conversation(random.Random(seed))
        for _ in range(25):
            history, (sent, _) = model.history, model.next_call()
            thread, call = ([Line(hash(m[1:])) for m in each] for each in (history, sent))
            matches = align(thread, call)
            assert len(matches) == most_known(thread, call), seed
            assert all(call[index] == thread[place] for index, place in matches)
            assert all(a < c and b < d for (a, b), (c, d) in pairwise(matches))


@pytest.mark.parametrize(
    ("has_ids", "stock", "chats", "moves"),
    [
        (True, 0.5, 3, MOVES),
        # Without ids, words that come back cannot always be told from words that are said again.
        (False, 0, 1, ["whole", "trimmed", "edit", "rewind", "latest", "retry"]),
        (False, 0, 1, ["whole", "trimmed", "new", "rewind", "latest", "retry"]),
        (False, 0.5, 1, ["whole"]),
        (False, 0, 3, ["whole"]),
    ],
)
def test_exactly_the_messages_that_are_really_new_are_stored(has_ids, stock, chats, moves):
    for seed in range(RUNS):
        dice, session = random.Random(seed), Session()
        models = [Conversation(dice, name, 0, moves) for name in "abc"[:chats]]
        for _ in range(25):
            call, new = (model := dice.choice(models)).next_call()
            model.stock = stock  # Each conversation opens with words of its own.
            messages = [Line(hash(each[1:]), id=has_ids and hash(each.id)) for each in call]
            assert session.record(messages) == new, seed
