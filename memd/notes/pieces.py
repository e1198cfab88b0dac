"""A turn's pieces: finding them, cutting one out, and what is stored about each."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import PurePosixPath
from typing import NamedTuple

import anyio
import numpy as np
from numpy.typing import NDArray

from memd.facts.supersede import Statement
from memd.notes.split import split
from memd.store.ids import digest, note_number, speaker_digest, term_digest, voice
from memd.store.indexes.postings import count_terms
from memd.store.records.notes import Occurrence
from memd.store.records.rows import NO_DAY, ROLES, Row
from memd.store.records.turns import Body, TurnRecord
from memd.text.dates.find import find_periods
from memd.text.echoes import is_packed
from memd.text.traits import traits
from memd.text.words import terms

# A step loads about this much text, and splits a turn longer than that off the event loop.
STEP_CHARACTERS = 32_000

_SHORT_PIECE_BYTES = 250
_FIRST_DAY = date(1970, 1, 1).toordinal()


class Piece(NamedTuple):
    turn: TurnRecord
    address: int
    text: str
    note: int
    is_echo: bool
    """It quotes a `context` that memd gave."""


async def find_spans(turn: TurnRecord, body: Body) -> list[tuple[int, int]]:
    """Split a turn, unless that was done before."""
    if body.spans is None:
        is_long = turn.size > STEP_CHARACTERS
        body.spans = (
            await anyio.to_thread.run_sync(split, body.text) if is_long else split(body.text)
        )
        longest = max((len(body.text[low:high].encode()) for low, high in body.spans), default=0)
        turn.weight = 1 + longest // _SHORT_PIECE_BYTES
    turn.pieces = len(body.spans)
    return body.spans


async def try_to_split(turn: TurnRecord, body: Body) -> bool:
    """Whether it has its spans. One that cannot be split has no notes, and blocks no forget."""
    # Splitting may be the very thing that it was set aside for, perhaps by killing a worker.
    if body.spans is None and not turn.failed:
        with suppress(Exception):
            await find_spans(turn, body)
    return body.spans is not None


def pieces_of(
    space: str, turn: TurnRecord, body: Body, start: int = 0, stop: int | None = None
) -> list[Piece]:
    quotes_context = is_packed(body.text)
    return [
        Piece(
            turn,
            turn.address + index,
            text,
            note_number(space, voice(turn.speaker, turn.role), turn.origin, text),
            # The agent's own words, before or after the quotation, are no echo.
            quotes_context and (text.startswith(("- ", "| ")) or is_packed(text)),
        )
        for index, (low, high) in enumerate((body.spans or [])[start:stop], start)
        if (text := body.text[low:high])
    ]


def cut(turn: TurnRecord, body: Body, addresses: Iterable[int]) -> None:
    """Take pieces out of a turn's text. The others keep their addresses."""
    gone = {address - turn.address for address in addresses}
    kept: list[str] = []
    spans: list[tuple[int, int]] = []
    position = removed = 0
    for index, (low, high) in enumerate(body.spans or []):
        if index in gone:
            body.labels.pop(digest(body.text[low:high]), None)
            kept.append(body.text[position:low])
            spans.append((low - removed, low - removed))
            position, removed = high, removed + high - low
        else:
            spans.append((low - removed, high - removed))
    body.text, body.spans = "".join(kept) + body.text[position:], spans
    turn.size = len(body.text)
    turn.digests.append(digest(body.text))


def _title_terms(turn: TurnRecord) -> list[str]:
    """Every piece of a document is found by its file's name, which the text may never repeat."""
    return terms(re.sub(r"[_-]", " ", PurePosixPath(turn.source).stem)) if turn.source else []


def describe(
    piece: Piece, quantized: NDArray[np.int8], scale: float, readable: float, generation: int
) -> tuple[Row, Occurrence]:
    turn, text = piece.turn, piece.text
    words = terms(text) + _title_terms(turn)
    periods = [] if piece.is_echo else find_periods(text, turn.local_time)
    is_claim = not (piece.is_echo or turn.key)
    matters = Statement(text, turn.first_person, turn.role).matters if is_claim else []
    row = Row(
        address=piece.address,
        note=piece.note,
        key=digest(turn.key) if turn.key else 0,
        preface=0,
        at=turn.at,
        serial=turn.serial,
        speaker=speaker_digest(turn.speaker),
        traits=traits(text),
        first_day=periods[0].start.toordinal() - _FIRST_DAY if periods else NO_DAY,
        last_day=periods[0].end.toordinal() - _FIRST_DAY if periods else NO_DAY,
        length=len(words),
        pieces=turn.pieces,
        generation=generation,
        role=ROLES.index(turn.role),
        readable=readable,
        outdated=turn.outdated,
        echo=piece.is_echo,
        scale=scale,
        quantized=quantized.tobytes(),
    )
    counted = count_terms(words + matters)
    return row, Occurrence(text, counted, periods, matters=list(map(term_digest, matters)))
