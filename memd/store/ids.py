"""Digests, and the ids of notes, which are digests of what was said and by whom."""

import re
from hashlib import blake2b

from memd.text.caches import cached

_NOTE_ID = re.compile("[0-9a-f]{16}")


def digest(*parts: str) -> int:
    """A 64-bit hash that keeps its parts apart."""
    joined = b"\xff".join([part.encode() for part in parts])
    return int.from_bytes(blake2b(joined, digest_size=8).digest())


@cached(50_000)
def term_digest(term: str) -> int:
    return digest(term)


def speaker_digest(speaker: str | None) -> int:
    return term_digest(speaker) >> 32 if speaker else 0


def voice(speaker: str | None, role: str) -> str | None:
    """Whose words a turn holds. An assistant that quotes its user has not repeated itself."""
    return speaker or (None if role == "user" else f"\0{role}")


def note_number(space: str, speaker: str | None, key: str | None, text: str) -> int:
    """Equal for repeats: the same words, whatever their case, spacing and final stop."""
    words = " ".join(text.casefold().split()).rstrip(".!。！")
    return digest(speaker or "", key or "", words or text) ^ term_digest(space)


def note_id(number: int) -> str:
    return f"{number:016x}"


def parse_note_id(id: str) -> int | None:
    return int(id, 16) if _NOTE_ID.fullmatch(id) else None


def note_id_in(space: str, id: str, original_space: str) -> str:
    """The id that a note of `original_space` gets when its turn is imported into `space`."""
    number = parse_note_id(id)
    return id if number is None else note_id(number ^ digest(original_space) ^ digest(space))
