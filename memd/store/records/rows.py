"""Rows: all that ranking needs of an occurrence, at a fixed width, followed by its vector.

A few hundred of them come back from one `HMGET` and become numpy columns without any work per
row. Each has its own int8 vector, so every candidate gets an exact cosine, whichever index
found it.
"""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from memd import wire
from memd.store.addresses import TURN_STEP
from memd.store.records.labels import kind_in

Addresses = NDArray[np.uint64]
Mask = NDArray[np.bool_]

ROLES: tuple[wire.Role, ...] = get_args(wire.Role)
NO_DAY = -(2**31)

# A field's type carries its `struct` code.
U64 = Annotated[int, "Q"]
I64 = Annotated[int, "q"]
U32 = Annotated[int, "I"]
I32 = Annotated[int, "i"]
U16 = Annotated[int, "H"]
U8 = Annotated[int, "B"]
I8 = Annotated[int, "b"]
F16 = Annotated[float, "e"]
F32 = Annotated[float, "f"]
Flag = Annotated[bool, "?"]


class Row(msgspec.Struct, kw_only=True):
    address: U64
    note: U64
    key: U64
    """A digest of its turn's key, or 0."""
    preface: U64
    """The occurrence that explains it, such as the question that it answers, or 0."""
    at: I64
    serial: U32
    speaker: U32
    traits: U32
    """Its `Trait` bits, and above them what `labels` keeps there."""
    first_day: I32
    last_day: I32
    """With `first_day`, the days since 1970 that its words refer to, or `NO_DAY`."""
    length: U16
    pieces: U16
    generation: U16
    role: U8
    readable: F16
    outdated: Flag
    echo: Flag
    """It quotes a `context` that memd gave."""
    generated: Flag = False
    scale: F32
    # The rest are the note's, and are kept up to date only on its latest occurrence.
    latest: Flag = False
    touched: I64 = 0
    """When it was last said or found useful."""
    superseded_at: I64 = 0
    trace: U32 = 0
    repeats: U16 = 1
    feedback: I8 = 0
    quantized: bytes

    @property
    def vector(self) -> NDArray[np.float32]:
        return np.frombuffer(self.quantized, np.int8) * np.float32(self.scale)

    @property
    def is_readable(self) -> bool:
        """Whether its vector says anything. Unreadable texts all get much the same one."""
        return self.readable >= 0.5

    @property
    def kind(self) -> wire.Kind | None:
        return kind_in(self.traits)

    @property
    def order(self) -> tuple[int, int, int]:
        return self.at, self.serial, self.address


class Neighbour(NamedTuple):
    row: Row
    cosine: float


_TYPES = get_type_hints(Row, include_extras=True)
_CODES = {name: get_args(kind)[1] for name, kind in _TYPES.items() if get_args(kind)}
_HEAD = struct.Struct("<" + "".join(_CODES.values()))
COLUMNS = np.dtype([(name, "<" + code) for name, code in _CODES.items()])


@dataclass(frozen=True, slots=True)
class Rows:
    """Many rows: `rows["at"]` is a column. A vector that cannot be used is zero."""

    columns: NDArray[np.void]
    vectors: NDArray[np.float32]
    _unpacked: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, compare=False)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        # Arithmetic on a copy is several times faster than on a field of packed records.
        if (column := self._unpacked.get(name)) is None:
            column = self._unpacked[name] = self.columns[name].copy()
        return column

    def take(self, which: NDArray[Any] | slice) -> "Rows":
        if isinstance(which, slice):
            return Rows(self.columns[which], self.vectors[which])
        if which.dtype == np.bool_:
            if which.all():
                return self
            which = np.flatnonzero(which)
        return Rows(self.columns.take(which), self.vectors.take(which, axis=0))

    def join(self, other: "Rows") -> "Rows":
        columns = np.frombuffer(self.columns.tobytes() + other.columns.tobytes(), COLUMNS)
        return Rows(columns, np.concatenate([self.vectors, other.vectors]))


def is_among(values: NDArray[Any], members: ArrayLike) -> Mask:
    """As `np.isin`, which takes ten times as long on arrays of this size."""
    return is_among_sorted(values, np.sort(np.asarray(members, values.dtype)))


def is_among_sorted(values: NDArray[Any], members: NDArray[Any]) -> Mask:
    if not len(members):
        return np.zeros(len(values), np.bool_)
    found: Mask = members.take(members.searchsorted(values), mode="clip") == values
    return found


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
    head = dict(zip(_CODES, _HEAD.unpack_from(raw), strict=True))
    return Row(**head, quantized=raw[_HEAD.size :])


def decode_rows(
    replies: Iterable[bytes | None],
    dimensions: int,
    generation: int,
    carry: Callable[[NDArray[np.float32]], NDArray[np.float32]] | None = None,
) -> Rows:
    """`carry` makes use of the vectors of the generation before."""
    width = _HEAD.size + dimensions
    present = list(filter(None, replies))
    if set(map(len, present)) - {width}:
        # During a reindex, rows from the former embedder have another width.
        present = [raw[:width].ljust(width, b"\0") for raw in present]
    table = np.frombuffer(b"".join(present), np.int8).reshape(len(present), width)
    columns = table[:, : _HEAD.size].copy().view(COLUMNS)[:, 0]
    stale = columns["generation"] != generation
    if carry:
        former = columns["generation"] == generation - 1
        stale &= ~former
    if stale.any():
        columns["scale"][stale] = columns["readable"][stale] = 0
    vectors = table[:, _HEAD.size :].astype(np.float32)
    vectors *= columns["scale"][:, None]
    if carry:
        vectors[former] = carry(vectors[former])
    return Rows(columns, vectors)
