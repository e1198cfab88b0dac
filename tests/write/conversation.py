"""Two plain models of `record`: what really happened in a chat, and the rule for reading words."""

from itertools import product
from typing import NamedTuple

STOCK = {"user": ["yes", "no"], "assistant": ["Noted"]}
ROLES = list(STOCK)
MOVES = ("whole", "trimmed", "new", "edit", "edit back", "rewind", "latest", "retry", "late")


class Message(NamedTuple):
    id: str
    role: str
    text: str


class Conversation:
    """Sends a history in every way that programs do. It knows which messages are really new."""

    def __init__(self, dice, name="", stock=0.5, moves=MOVES):
        self.dice, self.name, self.stock, self.moves = dice, name, stock, moves
        self.count, self.history, self.calls, self.sent = 0, [], [], set()
        self.never_again = set()
        self.wordings = {}
        """By message, the earlier texts that it has replaced."""

    def next_call(self):
        """The messages to send, and the indexes of those that are new."""
        call = None
        while not call:
            history, call = self._move(self.dice.choice(self.moves) if self.history else "whole")
        new = [index for index, each in enumerate(call) if each not in self.sent]
        self.history = history
        self.calls.append(call)
        self.sent |= {*call}
        return call, new

    def _message(self, place, text=None):
        self.count += 1
        role, is_stock = ROLES[place % 2], self.dice.random() < self.stock
        said = self.dice.choice(STOCK[role]) if is_stock else f"Remark {self.name}{self.count}"
        return Message(f"{self.name}{self.count}", role, text or said)

    def _move(self, move):
        """The history after a move, and what is sent of it."""
        dice, old = self.dice, self.history
        more = [self._message(place) for place in range(dice.choice([2, 2, 4]))]
        place = dice.randrange(len(old) or 1)
        match move:
            case "whole":
                return old + more, old + more
            case "new":
                return old + more, more
            case "trimmed":
                head, tail = dice.choice([0, 1, 2, 4]), dice.randint(2, 6)
                return old + more, old[:head] + old[head:][-tail:] + more
            case "edit" | "edit back":
                earlier = [
                    t for t in self.wordings.get(old[place], []) if t not in self.never_again
                ]
                edited = self._message(place, earlier[0] if earlier and move != "edit" else None)
                self.wordings[edited] = [old[place].text, *earlier]
                history = [*old[:place], edited, *old[place + 1 :]]
                return history, history if len(old) > 2 else None
            case "rewind":
                history = old[:place] + [self._message(place)] * (place % 2) + more
                return history, history if place else None
            case "latest":
                return old, old[min(place, len(old) - 2) :]
            case "retry":
                return old, self.calls[-1]
            case "late":
                current = [call for call in self.calls if set(old).issuperset(call)]
                return old, dice.choice(current or [None])


def most_known(thread, call):
    """How many of a call's messages the table in docs/architecture.md takes as known."""
    size, counts = len(thread), [0]
    for head, new, tail in product(range(size + 1), (0, 1), range(size + 1)):
        stop = head + new + tail
        if head + tail > size or stop > len(call) or call[:head] != thread[:head]:
            continue
        if call[head + new : stop] == thread[size - tail :] and (
            (tail and not head and not new)
            or (not tail and len(call) >= 3)
            or (tail >= 2 and stop < len(call))
            or (tail >= 3 and call[: stop - 2] != thread[: stop - 2])
            or (tail and new and head and head + tail == size)
            or (tail and new and stop == size == len(call) >= 4)
        ):
            counts.append(head + tail)
    common = [[0] * (size + 1) for _ in range(len(call) + 1)]
    for i, j in product(range(1, len(call) + 1), range(1, size + 1)):
        step = common[i - 1][j - 1] + (call[i - 1] == thread[j - 1])
        common[i][j] = max(step, common[i - 1][j], common[i][j - 1])
        if min(i, j) >= 4 and call[i - 4 : i] == thread[j - 4 : j] and len({*call[i - 4 : i]}) == 4:
            counts.append(common[i][j])
    return max(counts)
