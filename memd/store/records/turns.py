"""What is stored of turns and sessions, and of the events that were refused or carried out."""

from datetime import datetime
from typing import Any

from msgspec import Struct, json

from memd import wire
from memd.store.addresses import SUMMARY_PIECE
from memd.store.times import local_moment
from memd.wire.messages import CORRECTION, REMEMBERED, TOOL_RESULT


class Session(Struct, array_like=True):
    number: int
    next_position: int = 0
    turns: int = 0
    last: tuple[int, int, int] | None = None
    """The time, serial and address of its last turn."""


class TurnRecord(Struct, array_like=True, kw_only=True):
    """A turn without its text, which may be large and is seldom needed."""

    address: int
    serial: int
    """Its place in entry order."""
    id: str
    at: int
    utc_offset: int
    session: str
    speaker: str | None
    role: wire.Role
    agent: str | None
    tags: list[str]
    meta: bytes
    key: str | None
    pin: bool
    notes: bool
    ttl: float | None
    expires: int | None
    digests: list[int]
    """Of its text as published, and after each cut: publishing any of them again is no conflict."""
    size: int
    """Characters in its text."""
    pieces: int = 0
    generation: int = 0
    outdated: bool = False
    """A later version of its key exists."""
    failed: bool = False
    annotation: int = 0
    """The annotation in which an LLM read it."""
    summary: int = 0
    """The annotation with a summary that ends at it."""
    generated: list[int] = []
    """The pieces that those two have added."""
    weight: int = 1
    """How many short pieces one of its own counts for in a step: more words, more postings."""
    before: int = 0
    """For a message that was edited into a history, the address of the one that followed it."""
    displaced_at: int | None = None
    """If its `at` is far ahead: the `at` of the last ordinary version of its key before it."""

    @property
    def is_message(self) -> bool:
        """Whether a chat's history may hold it. What the `remember` tool saves is in none."""
        if self.role == "tool":
            return bool(self.meta) and TOOL_RESULT in json.decode(self.meta)
        return self.role in ("user", "assistant") and self.meta != json.encode(REMEMBERED)

    reading_forgotten: bool = False
    summary_forgotten: bool = False
    """Somebody forgot what an LLM wrote there, so it is never asked for again."""
    kind: wire.Kind | None = None
    """The kind that its publisher gave its notes."""
    source: str | None = None
    """The file or URL of a turn that is a document."""
    replaces: list[int] | None = None
    """The addresses of the turns that its `replaces` names. None if it had no `replaces`."""
    follows: int = 0
    """For a recorded message, the one before it in its history. See `write/history/threads.py`."""
    masked_digests: dict[int, int] = {}
    """For each of `digests` whose text had a credential and is gone: that of the text masked."""

    def in_both_forms(self, digests: list[int]) -> list[int]:
        """Some of its digests, and those that the same texts have when they are sent masked."""
        masked = (self.masked_digests.get(each, each) for each in digests)
        return list(dict.fromkeys([*digests, *masked]))

    pasted: bool = False
    message_id: int = 0
    """For a recorded message, the digest of the id that its framework gave it."""
    replaced_by: list[int] = []
    """The addresses of the turns whose `replaces` names it."""
    unmade: list[int] = []
    """While it is set aside, the notes that it should have made."""

    @property
    def is_read(self) -> bool:
        return bool(self.annotation) or self.reading_forgotten

    @property
    def ends_summary(self) -> bool:
        return bool(self.summary) or self.summary_forgotten

    @property
    def origin(self) -> str | None:
        """What keeps its notes apart from equal words elsewhere. A document repeats no speaker."""
        return self.key or self.source

    @property
    def corrects_document(self) -> bool:
        return bool(self.source and self.meta and json.decode(self.meta).get(CORRECTION) is True)

    @property
    def amends(self) -> str | None:
        """For a correction to a part of an imported document, that document's key."""
        is_in_its_session = self.key is None and self.source == self.session
        return self.source if is_in_its_session and self.corrects_document else None

    @property
    def addresses(self) -> list[int]:
        return [self.address + piece for piece in (*range(self.pieces), *self.generated)]

    def annotation_of(self, address: int) -> int:
        return self.summary if address - self.address == SUMMARY_PIECE else self.annotation

    @property
    def local_time(self) -> datetime:
        return local_moment(self.at, self.utc_offset)

    @property
    def order(self) -> tuple[int, int]:
        return self.at, self.serial

    @property
    def first_person(self) -> str:
        """Whom "I" means in it. The user is one person, whichever agent passes their words on."""
        agent = self.agent if self.role != "user" else None
        return self.source or self.speaker or agent or self.role

    def has_expired(self, now: int) -> bool:
        return self.expires is not None and self.expires <= now

    def published_fields(self) -> dict[str, Any]:
        same = ("id", "session", "speaker", "role", "agent", "tags", "key", "pin", "notes", "ttl")
        fields = {name: getattr(self, name) for name in (*same, "kind", "source")}
        return fields | {"at": self.local_time, "meta": json.decode(self.meta or b"{}")}

    def as_event(self, space: str, text: str) -> wire.Turn:
        return wire.Turn(space=space, text=text, pasted=self.pasted, **self.published_fields())


class Body(Struct, array_like=True):
    text: str
    spans: list[tuple[int, int]] | None = None
    """Where its pieces lie, once it is split. A piece that was cut out is empty."""
    labels: dict[int, bytes] = {}
    """The packed labels of each piece, by the digest of its text."""


class Receipt(Struct, array_like=True):
    """A forget that was carried out."""

    target: int
    turns: int
    at: int = 0
    """When. Format 1 did not record it."""


class DeadLetter(Struct, array_like=True):
    entry: str
    code: str
    reason: str
    id: str | None = None
    session: str | None = None
    key: str | None = None
    notes: list[str] = []
    """The notes that its text might have made."""
    guesses: list[tuple[str, str]] = []
    """Each `id`, `session` or `key` that it may have meant, beside those above."""
