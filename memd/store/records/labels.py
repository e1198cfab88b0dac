"""Labels: what the kinds model said of each sentence, and what a row keeps of that.

A row's `traits` has the note's kind in bits 24 to 26 and its chance of announcing a change in
bits 27 to 31. Kind 0 means that it has no labels yet.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from memd import wire

KINDS: tuple[wire.Kind, ...] = get_args(wire.Kind)

LEAST_WORTH = 1 / 255

_PACKED = struct.Struct("<HHBBBBB")
_KIND_SHIFT, _KIND_MASK = 24, 0b111
_CHANGE_SHIFT, _CHANGE_STEPS = 27, 0b11111


class Label(NamedTuple):
    """One sentence of a piece. The last four fields are chances, from 0 to 1."""

    start: int
    end: int
    kind: wire.Kind
    confidence: float
    relayed: float
    """That the words are pasted, quoted or played, and not the speaker's own."""
    change: float
    """That it tells of something which used to be otherwise."""
    worth: float = LEAST_WORTH
    """That a later conversation should know it, if it is the user's own. Only a secret has 0."""

    @property
    def is_secret(self) -> bool:
        return not self.worth


def pack_labels(labels: Iterable[Label]) -> bytes:
    return b"".join(
        _PACKED.pack(start, end, KINDS.index(kind), *(round(255 * each) for each in chances))
        for start, end, kind, *chances in labels
    )


def unpack_labels(packed: bytes) -> list[Label]:
    return [
        Label(start, end, KINDS[kind], confidence / 255, relayed / 255, change / 255, worth / 255)
        for start, end, kind, confidence, relayed, change, worth in _PACKED.iter_unpack(packed)
    ]


def spans_of(packed: bytes) -> list[tuple[int, int]]:
    """Only the start and end of each label, which is far less work."""
    return [label[:2] for label in _PACKED.iter_unpack(packed)]


def note_kind(labels: Sequence[Label]) -> wire.Kind | None:
    """The first kind, in the contract's order, that any sentence has."""
    return min((label.kind for label in labels), key=KINDS.index, default=None)


def kind_code(kind: wire.Kind | None) -> int:
    return 0 if kind is None else KINDS.index(kind) + 1


def kind_in(traits: int) -> wire.Kind | None:
    return (None, *KINDS)[traits >> _KIND_SHIFT & _KIND_MASK]


def with_kind(traits: int, kind: wire.Kind | None) -> int:
    return traits & ~(_KIND_MASK << _KIND_SHIFT) | kind_code(kind) << _KIND_SHIFT


def with_change(traits: int, chance: float) -> int:
    others = traits & ~(_CHANGE_STEPS << _CHANGE_SHIFT)
    return others | round(chance * _CHANGE_STEPS) << _CHANGE_SHIFT


def kind_codes(traits: NDArray[np.uint32]) -> NDArray[np.integer]:
    """The `kind_code` of each row."""
    return traits >> _KIND_SHIFT & _KIND_MASK


def change_chances(traits: NDArray[np.uint32]) -> NDArray[np.floating]:
    return (traits >> _CHANGE_SHIFT).astype(np.float32) / _CHANGE_STEPS
