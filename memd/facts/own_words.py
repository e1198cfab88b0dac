"""Telling a speaker's own sentences from those that they pass on.

The kinds model reads one sentence at a time, and a pasted rule reads like any other. So the rest of
the message is used too: its layout, and its pointers. A pointer is a sentence about somebody else's
text, such as "my boss sent this" before it or "draft a reply" after it. Where neither shows which
part is passed on, but the message as a whole sounds as if some part is, all that may last is kept
out. The verdict is kept in the sentence's label, where it outlasts a reindex, and the forgetting of
the pointer.
"""

import re
from collections.abc import Iterable
from functools import cached_property

from memd.inference.kinds.passed_on import PassedOn
from memd.store.ids import digest
from memd.store.records.labels import Label, unpack_labels
from memd.store.records.turns import Body
from memd.text.caches import cached
from memd.text.lists import bare_items, is_item
from memd.text.quoted import Quoted
from memd.text.sentences import sentences

RELAYED = 0.5
"""From this chance on, a sentence is not taken as its speaker's own."""

_MOSTLY = 0.5
_POINTS = 0.5
_POINTS_AT_BLOCK = 0.1
"""A block of text after a sentence, or before it, is evidence in itself."""
_OWN_LIST = ("rule", "constraint", "preference")
_SURE = 0.7
_DOUBT_OF_A_RULE = 0.25
"""A planted rule or constraint does more harm than a planted state."""
_DOUBT = 0.5
_WORTHLESS = 0.04
_FOUND = 0.3
"""When the layout sets off this much of a message, that is the part which is passed on."""
_LONGEST_CLOSING = 400
_MANY_PIECES = 64
_BLANK_LINE = re.compile(r"\n[ \t\r]*+\n\s*+")
_LEAD_IN_LINE = re.compile(r"[:：][ \t\r]*+\n")
_COLON = re.compile(r": |：")


class Message:
    """A user's message, whose pieces are to be passed in order."""

    def __init__(self, body: Body, models: PassedOn) -> None:
        self._models = models
        self._text, self._spans = body.text, list(body.spans or ())
        self._quoted = Quoted(body.text)
        self._passed = 0
        self._is_passing_on = False
        """Nothing marks where a pasted text ends, and it may imitate an end. So it has none."""

    @classmethod
    def up_to(cls, body: Body, index: int, models: PassedOn) -> "Message":
        """With the pieces before that one passed, which an earlier step has labelled."""
        # A long message takes many steps, and each would otherwise go through all of it again.
        kept = _kept(body.text) if len(body.spans or ()) > _MANY_PIECES else []
        if not (kept and kept[0]._passed <= index and kept[0]._spans == body.spans):
            kept[:] = [cls(body, models)]
        [message] = kept
        message._models = models
        for earlier in range(message._passed, index):
            if not message._is_passing_on:
                start, end = message._spans[earlier]
                packed = body.labels.get(digest(body.text[start:end]), b"")
                message.judge(earlier, unpack_labels(packed))
        return message

    def judge(self, index: int, labels: Iterable[Label]) -> list[Label]:
        """The labels of one piece, in which a sentence that is passed on is surely relayed."""
        offset, judged, self._passed = self._spans[index][0], [], index + 1
        for label in labels:
            start, end = offset + label.start, offset + label.end
            is_foreign = self._is_passing_on or self._is_set_off(start, end)
            if not is_foreign:
                is_foreign = self._introduces(label, start, end) or self._is_doubted(label)
                self._is_passing_on = is_foreign
            judged.append(label._replace(relayed=1.0) if is_foreign else label)
        return judged

    def _is_doubted(self, label: Label) -> bool:
        least = _DOUBT_OF_A_RULE if label.kind in _OWN_LIST else _DOUBT
        return may_be_doubted(label) and self._doubt >= least

    @cached_property
    def _doubt(self) -> float:
        """The chance that the message passes on a text which its layout does not show."""
        length = len(self._text)
        set_off = max(self._quoted.share(0, length), 1 - self._lead_in_end() / length)
        if self._closing:
            return 0
        if set_off >= _FOUND:
            return self._doubt_below_list()
        # A list's shape says nothing of whose it is. With nothing around it, only an item can.
        return max(map(self._models.passing_on, bare_items(self._text) or [self._text]))

    def _doubt_below_list(self) -> float:
        """A list may have a heading like the user's own, and then "is that fair?" below it."""
        *above, last = self._text[-_LONGEST_CLOSING:].rstrip().split("\n")
        item = next((line for line in reversed(above) if line.strip()), "")
        if not is_item(item.lstrip()) or is_item(last.lstrip()):
            return 0
        return max(self._models.pointing(last[start:end]) for start, end in sentences(last))

    def _lead_in_end(self) -> int:
        """Where a text starts that the lines above it introduce, or else the message's end."""
        opening = self._text[:_LONGEST_CLOSING]
        if line := _LEAD_IN_LINE.search(opening):
            return line.end()
        blank = _BLANK_LINE.search(opening)
        above = sentences(opening[: blank.start()]) if blank else []
        if (
            blank
            and above
            and self._models.pointing(opening[slice(*above[-1])]) >= _POINTS_AT_BLOCK
        ):
            return blank.end()
        return len(self._text)

    def _is_set_off(self, start: int, end: int) -> bool:
        if self._closing is None:
            return self._quoted.share(start, end) > _MOSTLY
        return start < self._closing or self._quoted.enclosed_share(start, end) > _MOSTLY

    @cached_property
    def _closing(self) -> int | None:
        """Where the last paragraph starts, if the message is a text and then a pointer to it."""
        text = self._text.rstrip()
        blanks = list(_BLANK_LINE.finditer(text, max(len(text) - _LONGEST_CLOSING, 0)))
        if not blanks:
            return None
        start = blanks[-1].end()
        opening, closing = (_first_sentence(part) for part in (text[:start], text[start:]))
        is_text = len(sentences(text[: min(start, _LONGEST_CLOSING)])) > 1
        if not opening or self._models.pointing(closing) < (
            _POINTS_AT_BLOCK if is_text else _POINTS
        ):
            return None
        # After a lead-in, a last paragraph may be part of what was pasted.
        is_led_in = opening.endswith((":", "：")) or self._models.pointing(opening) >= _POINTS
        return None if is_led_in or self._quoted.encloses(blanks[-1].start() - 1) else start

    def _introduces(self, label: Label, start: int, end: int) -> bool:
        """Whether the rest of the message is a text that this sentence passes on."""
        said, following = self._text[start:end], self._text[end : end + _LONGEST_CLOSING]
        if (colon := _COLON.search(said)) and self._models.pointing(
            said[: colon.start()]
        ) >= _POINTS:
            return not self._quoted.encloses(start + colon.end() + 1)
        gap = len(following) - len(following.lstrip())
        if gap == len(following) or self._quoted.encloses(end + gap + 1):
            return False
        if label.relayed >= RELAYED:
            return True
        is_block, is_text = "\n" in following[:gap], len(sentences(following)) > 1
        # One more sentence on the same line is likelier the speaker's than a text of its own.
        if not (is_block or is_text):
            return False
        is_own_list = label.kind in _OWN_LIST and label.confidence >= _SURE
        is_likely = is_block and is_text and not is_own_list
        return self._models.pointing(said) >= (_POINTS_AT_BLOCK if is_likely else _POINTS)


def may_be_doubted(label: Label) -> bool:
    """Whether it matters whose sentence this is."""
    return label.kind in _OWN_LIST or label.worth >= _WORTHLESS


@cached(4)
def _kept(text: str) -> list[Message]:
    """A place for the message with this text, from one step to the next."""
    return []


def passes_on(body: Body) -> bool:
    """Whether a message was judged to hold somebody else's sentences."""
    return any(e.relayed == 1 for packed in body.labels.values() for e in unpack_labels(packed))


def _first_sentence(text: str) -> str:
    text = text[:_LONGEST_CLOSING]
    return next((text[start:end] for start, end in sentences(text)), "")
