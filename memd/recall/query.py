"""Understanding a question."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from memd import wire
from memd.notes import speaker_digest
from memd.text.words import terms


class Query(Struct):
    text: str
    """What is embedded."""
    terms: list[str]
    speakers: list[int]
    now: datetime


def understand(
    asked: str | None, window: Sequence[wire.StoredTurn], speakers: Sequence[str], now: datetime
) -> Query:
    """With no question, the window's last turns stand for one."""
    text = asked or " ".join(turn.text[-500:] for turn in window[-3:])
    words = list(dict.fromkeys(terms(text)))
    named = [name for name in speakers if set(terms(name)) & set(words)]
    spoken = {term for name in named for term in terms(name)}
    rest = [word for word in words if word not in spoken][:32]
    return Query(text, rest or words, [speaker_digest(name) for name in named], now)
