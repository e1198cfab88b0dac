"""What memd answers, and the entries of a space's `changes` stream."""

from datetime import datetime
from typing import Any, Literal, TypeVar

from msgspec import UNSET, Struct, UnsetType

from memd.errors import Code, MemdError, NeedsOperator
from memd.wire.messages import Kind, Role

R = TypeVar("R")
LinkKind = Literal["similar", "mentions", "updates", "updated_by"]
ChangeKind = Literal["created", "evolved", "forgotten"]


class Link(Struct):
    note: str
    kind: LinkKind
    generated: bool = False


class Note(Struct, kw_only=True, tag="note"):
    """One idea from a turn. A repeated note shows the fields of its latest turn."""

    id: str
    space: str
    text: str
    at: datetime
    turns: list[str]
    session: str
    speaker: str | None
    role: Role
    agent: str | None
    meta: dict[str, Any]
    key: str | None
    keywords: list[str]
    tags: list[str]
    context: str
    path: list[str]
    links: list[Link]
    superseded_by: str | None
    generated: bool
    kind: Kind | None = None
    source: str | None = None
    pinned: bool = False
    outdated: bool = False
    """It is superseded, or somebody marked it so."""
    score: float = 0.0
    features: dict[str, float] | UnsetType = UNSET


class StoredTurn(Struct, kw_only=True, tag="turn"):
    """A turn, with the fields that it was published with."""

    id: str
    space: str
    text: str
    at: datetime
    session: str
    speaker: str | None
    role: Role
    agent: str | None
    tags: list[str]
    meta: dict[str, Any]
    key: str | None
    pin: bool
    notes: bool
    ttl: float | None
    kind: Kind | None = None
    source: str | None = None


class SessionSummary(Struct, kw_only=True, tag="session"):
    """How many turns a session has, when the first and last were, and whether it has a window."""

    session: str
    turns: int
    first: datetime
    last: datetime
    live: bool


class HistoryEntry(Struct, kw_only=True):
    """One change to a note, and the turn and note that caused it."""

    at: datetime
    change: Literal["created", "repeated", "evolved", "superseded", "feedback", "marked"]
    turn: str | None = None
    note: str | None = None
    tags: list[str] = []
    context: str | None = None
    useful: bool | None = None
    generated: bool = False
    pin: bool | None = None
    outdated: bool | None = None
    kind: Kind | None = None


class Topic(Struct, kw_only=True):
    id: str
    level: Literal["domain", "category", "trace"]
    label: str
    summary: str
    notes: int
    topics: list["Topic"]
    generated: bool = False


class Explanation(Struct, kw_only=True):
    strategy: Literal["flat", "routed"]
    vectors_scored: int | None = None
    path: list[list[str]] = []


class Answer(Struct, kw_only=True):
    id: str = ""
    pending: bool = False


class Recalled(Answer, kw_only=True, tag="recall"):
    notes: list[Note]
    window: list[StoredTurn]
    context: str
    tokens: int
    explain: Explanation | UnsetType = UNSET


class ProfileReply(Answer, kw_only=True, tag="profile"):
    notes: list[Note]
    context: str
    tokens: int


class ListReply(Answer, kw_only=True, tag="list"):
    items: list[Note | StoredTurn | SessionSummary]
    next: str | None


class WindowReply(Answer, kw_only=True, tag="window"):
    turns: list[StoredTurn]


class NoteReply(Answer, kw_only=True, tag="note"):
    note: Note
    history: list[HistoryEntry]
    before: list[StoredTurn] = []
    after: list[StoredTurn] = []
    """With `before`, the turns around its latest one in the same session, oldest first."""


class TreeReply(Answer, kw_only=True, tag="tree"):
    """`truncated` says that there were too many topics: ask again below those that show none."""

    topics: list[Topic]
    truncated: bool = False


class Stored(Struct, kw_only=True, tag="stored"):
    """The turn is now recallable. `duplicate` says that it was there already.

    `left_out` says that it was not stored: it has `unless_forgotten`, and was forgotten.
    `missing` has the ids in its `replaces` that name nothing.
    `masked` counts the masks that stand in it for credentials.
    """

    id: str
    notes: list[str]
    duplicate: bool = False
    left_out: bool = False
    missing: list[str] = []
    masked: int = 0


class Recorded(Struct, kw_only=True, tag="recorded"):
    """The new messages are stored, as `turns`. Their notes follow.

    `left_out` counts those that were forgotten, and `too_large` lists those past the limit.
    `masked` counts the masks that stand for credentials in the new ones.
    """

    id: str
    turns: list[str]
    left_out: int = 0
    too_large: list[int] = []
    masked: int = 0


class Recognised(Struct, kw_only=True, tag="recognised"):
    """Those of the fingerprints that have a value."""

    id: str
    values: dict[str, str]


class Forgotten(Struct, kw_only=True, tag="forgotten"):
    id: str
    turns: int


class Done(Struct, kw_only=True, tag="done"):
    id: str


class Error(Struct, kw_only=True, omit_defaults=True, tag="error"):
    id: str
    code: Code
    message: str
    needs_operator: bool = False

    @classmethod
    def of(cls, error: MemdError, id: str) -> "Error":
        is_stuck = isinstance(error, NeedsOperator)
        return cls(id=id, code=error.code, message=str(error), needs_operator=is_stuck)

    def exception(self) -> MemdError:
        if self.needs_operator:
            return NeedsOperator(self.message)
        kind = next(kind for kind in MemdError.__subclasses__() if kind.code == self.code)
        return kind(self.message)


def unless_error(reply: R | Error) -> R:
    """The reply itself. An `Error` is raised as its exception."""
    if isinstance(reply, Error):
        raise reply.exception()
    return reply


class Change(Struct, kw_only=True):
    """An entry of the `changes` stream. Empty ids on `forgotten` mean the whole space."""

    kind: ChangeKind
    note: str
    turn: str
    agent: str
    seq: int


Reply = (
    Recalled
    | ProfileReply
    | ListReply
    | WindowReply
    | NoteReply
    | TreeReply
    | Stored
    | Recorded
    | Recognised
    | Forgotten
    | Done
    | Error
)
