"""The values in a JSON or JSON Lines file, one at a time, whatever the file's size."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

from memd.importers.found import MOST_CHARACTERS, Bad

Values = Iterator[tuple[str, Any] | Bad]

_CHUNK = 1024 * 1024
_TOO_LONG = f"longer than the limit of {MOST_CHARACTERS:,} characters"
_TOO_DEEP = "not JSON that can be read: nested too deeply"
_NOT_BLANK = re.compile(r"\S")
_decoder = json.JSONDecoder()


def lines(stream: TextIO) -> Values:
    """JSON Lines, unless it opens with a value that is indented over many lines."""
    texts = iter(lambda: stream.readline(MOST_CHARACTERS), "")
    blank = 0
    while (first := next(texts, "")).isspace():
        blank += 1
    # A lone brace may also be a line that was cut short.
    second = next(texts, "") if first.strip() == "{" else ""
    if first.strip() == "[" or second.lstrip().startswith('"'):
        yield from document(stream, opening="\n" * blank + first + second)
        return
    texts = chain(filter(None, (first, second)), texts)
    for number, text in enumerate(texts, blank + 1):
        where = f"line {number}"
        if len(text) == MOST_CHARACTERS and not text.endswith("\n"):
            while text and not text.endswith("\n"):
                text = next(texts, "")
            yield Bad(where, _TOO_LONG)
        elif not text.isspace():
            try:
                yield where, _decoder.decode(text.lstrip("\ufeff"))
            except ValueError as error:
                yield Bad(where, f"not JSON: {getattr(error, 'msg', 'a number is too long')}")
            except RecursionError:
                yield Bad(where, _TOO_DEEP)


def document(stream: TextIO, label: str = "item", opening: str = "") -> Values:
    """The items of the file's array, or else each value in it. `opening` was read already."""
    text, number = _Scanner(stream, opening), 1
    try:
        while text.peek():
            is_array = text.take("[")
            while not (is_array and text.take("]")):
                yield f"{label} {number}", text.value()
                number += 1
                if not is_array:
                    break
                if not text.take(",") and text.peek() != "]":
                    raise ValueError(f"not JSON: expecting ',' or ']' on line {text.line()}")
    except (ValueError, RecursionError) as error:
        reason = _TOO_DEEP if isinstance(error, RecursionError) else error
        yield Bad(f"{label} {number}", f"{reason}; the rest of the file was not read")


def is_one_object(line: str) -> bool:
    try:
        return isinstance(_decoder.decode(line), dict)
    except (ValueError, RecursionError):
        return False


class _Scanner:
    """A window on a stream, which grows until it holds the next whole value."""

    def __init__(self, stream: TextIO, opening: str) -> None:
        self._stream = stream
        self._text = opening
        self._at = 0
        self._lines_passed = 0

    def peek(self) -> str:
        while not (found := _NOT_BLANK.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, character: str) -> bool:
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = _decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                left = 0 if error.msg.startswith("Unterminated") else len(self._text) - error.pos
                # The window may end inside a word such as `false`, or an escape.
                if not (left < 16 and self._read_more()):
                    line = self._lines_passed + error.lineno
                    problem = error.msg if left else "the file ends too soon"
                    raise ValueError(f"not JSON: {problem}, on line {line}") from None
            else:
                return value

    def line(self) -> int:
        return self._lines_passed + self._text.count("\n", 0, self._at) + 1

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held >= MOST_CHARACTERS:
            raise ValueError(_TOO_LONG)
        more = self._stream.read(min(max(held, _CHUNK), MOST_CHARACTERS - held))
        if more:
            self._lines_passed = self.line() - 1
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
