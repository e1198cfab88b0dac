"""Transcripts in CSV, as spreadsheets save them."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from memd.errors import Invalid
from memd.importers.found import MOST_CHARACTERS, NO_TEXT, Bad, Fields, Found
from memd.importers.readers.columns import COLUMNS, as_turn, fields_of
from memd.importers.readers.times import Ambiguous, DateOrder, order_shown_by, read_time

_DELIMITERS = ",;\t|"
_LINES_SEARCHED = 30


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    fields: dict[int, str]


def read_table(stream: TextIO, name: str, order: DateOrder | None) -> Found:
    """Dates are checked first, so a file with an ambiguous one stores nothing."""
    csv.field_size_limit(MOST_CHARACTERS)
    header = _find_header(stream)

    def times() -> Iterator[tuple[str, str]]:
        rows = (row for row in _rows(stream, header) if isinstance(row, Fields))
        return ((row.where, row.values["at"]) for row in rows if "at" in row.values)

    order = order or order_shown_by(at for _, at in times())
    for where, at in () if order else times():
        try:
            read_time(at, None)
        except Ambiguous as error:
            raise Invalid(f"{where}: {error}. Nothing of this file was stored") from None
        except Invalid:
            continue  # It is reported in its turn.

    for row in _rows(stream, header):
        if isinstance(row, Fields):
            if "session" not in row.values:
                row = Fields(row.where, row.values | {"session": name}, is_in_files_session=True)
            try:
                if "at" in row.values:
                    row.values["at"] = read_time(row.values["at"], order)
            except Invalid as error:
                row = Bad(row.where, str(error))
        yield row


def _find_header(stream: TextIO) -> _Header:
    """The line and delimiter that give the most known columns. A title may stand above it."""
    records = {delimiter: list(_first_records(stream, delimiter)) for delimiter in _DELIMITERS}
    # Read with the wrong delimiter, the lines of a quoted cell look like rows of their own.
    quoted = {
        line
        for found in records.values()
        for lines, _ in found
        for line in lines[1:_LINES_SEARCHED]
    }
    candidates = [
        _Header(lines[-1], delimiter, [name.strip() for name in names], fields)
        for delimiter, found in records.items()
        for lines, names in found
        if lines[0] not in quoted and "text" in (fields := fields_of(names)).values()
    ]
    if not candidates:
        raise Invalid(
            f"no header in the first {_LINES_SEARCHED} lines has a column named "
            f"{', '.join(COLUMNS['text'][:5])} or transcript; if it has, check --encoding"
        )
    best, *later = sorted(candidates, key=lambda header: header.line)
    for header in later:
        # Below a row of several names, another delimiter is only some cell's text.
        is_row = header.line > best.line and sum(map(bool, best.names)) > 1
        is_cell = is_row and header.delimiter != best.delimiter
        if len(header.fields) > len(best.fields) and not is_cell:
            best = header
    return best


def _first_records(stream: TextIO, delimiter: str) -> Iterator[tuple[range, list[str]]]:
    """The rows that begin in the lines searched, each with the numbers of its lines."""
    first = 1
    while first <= _LINES_SEARCHED:
        stream.seek(0)
        lines = islice(iter(lambda: stream.readline(MOST_CHARACTERS), ""), first - 1, None)
        if not (line := next(lines, "")):
            return
        dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
        reader = csv.reader(chain([line], lines), strict=True, **dialect)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:  # A title may have a quote that never closes.
            cells, length = next(csv.reader([line], **dialect)), 1
        yield range(first, first := first + length), cells


def _rows(stream: TextIO, header: _Header) -> Found:
    stream.seek(0)
    lines = islice(stream, header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        where = f"line {header.line + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            last = header.line + reader.line_num
            yield Bad(where, f"not CSV, up to line {last}: {error}; check the quotes")
            continue
        if any(cells[len(header.names) :]):
            yield Bad(where, f"more cells than the header; quote text with {header.delimiter!r}")
        elif any(cells) and cells != header.names:
            fields = _as_turn(header, cells)
            yield Fields(where, fields) if "text" in fields else NO_TEXT


def _as_turn(header: _Header, cells: list[str]) -> dict[str, Any]:
    filled = {index: cell.replace("\r\n", "\n") for index, cell in enumerate(cells) if cell}
    known = {header.fields[i]: cell for i, cell in filled.items() if i in header.fields}
    return as_turn(known, {header.names[i]: c for i, c in filled.items() if i not in header.fields})
