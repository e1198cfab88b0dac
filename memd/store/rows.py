"""Rows: all that ranking needs of an occurrence, at a fixed width, followed by its vector.

A few hundred of them come back from one `HMGET` and become numpy columns without any work per
row. Each has its own int8 vector, so every candidate gets an exact cosine, whichever index
found it.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from memd import wire
from memd.notes import TURN_STEP

Addresses = NDArray[np.uint64]
Mask = NDArray[np.bool_]

ROLES: tuple[wire.Role, ...] = get_args(wire.Role)
NO_DAY = -(2**31)


class Row(msgspec.Struct, kw_only=True):
    address: int
    note: int
    key: int
    """A digest of its turn's key, or 0."""
    lead: int
    """The occurrence that explains it, such as the question that it answers, or 0."""
    at: int
    serial: int
    speaker: int
    traits: int
    first_day: int
    last_day: int
    """With `first_day`, the days since 1970 that its words refer to, or `NO_DAY`."""
    length: int
    pieces: int
    generation: int
    role: int
    readable: float
    outdated: bool
    echo: bool
    """It quotes a `context` that memd gave."""
    generated: bool = False
    scale: float
    # The rest are the note's, and are kept up to date only on its latest occurrence.
    latest: bool = False
    touched: int = 0
    """When it was last said or found useful."""
    superseded_at: int = 0
    trace: int = 0
    repeats: int = 1
    feedback: int = 0
    quantized: bytes

    @property
    def vector(self) -> NDArray[np.float32]:
        return np.frombuffer(self.quantized, np.int8) * np.float32(self.scale)

    @property
    def is_readable(self) -> bool:
        """Whether its vector says anything. Unreadable texts all get much the same one."""
        return self.readable >= 0.5

    @property
    def order(self) -> tuple[int, int, int]:
        return self.at, self.serial, self.address


class Neighbour(NamedTuple):
    row: Row
    cosine: float


_CODES = "QQQQqIIIiiHHHBe???f?qqIHb"
_FIELDS = Row.__struct_fields__
_HEAD = struct.Struct("<" + _CODES)
COLUMNS = np.dtype([(name, "<" + code) for name, code in zip(_FIELDS[:-1], _CODES, strict=True)])


@dataclass(frozen=True, slots=True)
class Rows:
    """Many rows: `rows["at"]` is a column. A vector that cannot be used is zero."""

    columns: NDArray[np.void]
    vectors: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def take(self, which: NDArray[Any] | slice) -> "Rows":
        return Rows(self.columns[which], self.vectors[which])

    def join(self, other: "Rows") -> "Rows":
        columns = np.frombuffer(self.columns.tobytes() + other.columns.tobytes(), COLUMNS)
        return Rows(columns, np.concatenate([self.vectors, other.vectors]))


def turns_of(addresses: Addresses) -> Addresses:
    return addresses & ~np.uint64(TURN_STEP - 1)


def quantize(vectors: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Each vector as int8, and the factor that gives it unit length again."""
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    steps = np.rint(vectors * (127 / peaks))
    return steps.astype(np.int8), 1 / np.maximum(np.linalg.norm(steps, axis=1), 1)


def encode_row(row: Row) -> bytes:
    return _HEAD.pack(*msgspec.structs.astuple(row)[:-1]) + row.quantized


def decode_row(raw: bytes) -> Row:
    head = dict(zip(_FIELDS, _HEAD.unpack_from(raw), strict=False))
    return Row(**head, quantized=raw[_HEAD.size :])


def decode_rows(replies: Iterable[bytes | None], dimensions: int, generation: int) -> Rows:
    width = _HEAD.size + dimensions
    present = list(filter(None, replies))
    if set(map(len, present)) - {width}:
        # During a reindex, rows from the former embedder have another width.
        present = [raw[:width].ljust(width, b"\0") for raw in present]
    table = np.frombuffer(b"".join(present), np.int8).reshape(len(present), width)
    columns = table[:, : _HEAD.size].copy().view(COLUMNS)[:, 0]
    stale = columns["generation"] != generation
    if stale.any():
        columns["scale"][stale] = columns["readable"][stale] = 0
    vectors = table[:, _HEAD.size :].astype(np.float32)
    vectors *= columns["scale"][:, None]
    return Rows(columns, vectors)
