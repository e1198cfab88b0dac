"""What agents send: events, which write, and requests, which read."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from memd.errors import Invalid, TooLarge
from memd.wire.annotation import (
    MAX_RELATIONS,
    MAX_REMARKED_PIECE,
    MAX_SOURCES,
    Label,
    Relation,
    Remark,
    Source,
    Summary,
)
from memd.wire.kinds import Kind as Kind
from memd.wire.operators import check_operators

MAX_TEXT_BYTES = 1024 * 1024
MAX_QUERY_BYTES = 32 * 1024
MAX_META_BYTES = 16 * 1024
MAX_META_DEPTH = 32
MAX_NAME_LENGTH = 512
MAX_NAMES = 1000
MAX_MESSAGES = 10_000
MAX_MESSAGES_BYTES = 16 * 1024 * 1024
MAX_K = 200
MAX_FILTER_LEVELS = 4
MAX_FILTER_CONDITIONS = 100
MAX_FILTER_VALUES = 10_000
MAX_TTL = 10_000_000_000
PROFILE_TOKENS = 500
REMEMBERED = {"tool": "remember"}
"""The `meta` of what the `remember` tool saves."""
TOOL_RESULT = "tool_result"
"""The field of `meta` that a recorded tool result has. It holds the tool's name, or is empty."""
CORRECTION = "correction"
"""The field of `meta` that is true in a correction to a document."""

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Names = Annotated[list[Name], Meta(max_length=MAX_NAMES)]
Time = Annotated[datetime, Meta(description="ISO 8601, or Unix seconds or milliseconds.")]
Zone = Annotated[
    str, Meta(description="A time zone's name, such as Pacific/Auckland, or an offset: +13:00.")
]
EntryId = Annotated[str, Meta(pattern=r"^[0-9]{1,19}-[0-9]{1,19}$")]
Count = Annotated[int, Meta(ge=1, le=MAX_K)]
Tokens = Annotated[int, Meta(ge=0, le=10_000_000)]
Role = Literal["user", "assistant", "system", "tool"]
Strategy = Literal["auto", "flat", "routed"]


class Message(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    space: Name
    id: Name | None = None
    reply_to: Name | None = None


class Turn(Message, kw_only=True, tag="turn"):
    """One message of a conversation, kept whole until it is forgotten."""

    text: Annotated[str, Meta(min_length=1)]
    session: Name = "default"
    speaker: Name | None = None
    role: Role = "user"
    agent: Name | None = None
    at: Time | None = None
    zone: Zone | None = None
    tags: Names = []
    meta: dict[str, Any] = {}
    key: Name | None = None
    pin: bool = False
    notes: bool | None = None
    ttl: Annotated[float, Meta(gt=0, le=MAX_TTL)] | None = None
    expires: Time | None = None
    unless_forgotten: bool = False
    kind: Kind | None = None
    source: Name | None = None
    replaces: Names = []
    pasted: bool = False
    message_hash: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")] | None = None


class Said(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One of a `record`'s messages. A text past a turn's limit is left out, and reported."""

    text: Annotated[str, Meta(min_length=1)]
    id: Name | None = None
    role: Literal["user", "assistant", "tool"] = "user"
    speaker: Name | None = None
    at: Time | None = None
    meta: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.role == "tool":
            self.meta = {TOOL_RESULT: "", **self.meta}


class Record(Message, kw_only=True, tag="record"):
    """A conversation's new messages, or all of them. Those that are new become turns."""

    messages: Annotated[list[Said], Meta(max_length=MAX_MESSAGES)]
    session: Name = "default"
    agent: Name | None = None
    at: Time | None = None
    zone: Zone | None = None

    def __post_init__(self) -> None:
        # A turn's id is this one, a dot and the message's index.
        if len(self.id or "") > (longest := MAX_NAME_LENGTH - len(f".{MAX_MESSAGES}")):
            raise TooLarge(f"a record's `id` must be at most {longest} characters")


class Forget(Message, kw_only=True, tag="forget"):
    """Erases what matches and was published before it."""

    turn: Name | None = None
    note: Name | None = None
    key: Name | None = None
    session: Name | None = None
    all: bool = False
    keep_out: bool = True
    notes: Annotated[list[Name], Meta(min_length=1, max_length=MAX_NAMES)] | None = None

    def __post_init__(self) -> None:
        targets = self.turn, self.note, self.notes, self.key, self.session, self.all
        if sum(map(bool, targets)) != 1:
            raise Invalid(
                "`forget` takes exactly one of `turn`, `note`, `notes`, `key`, `session`, `all`"
            )

    @property
    def note_ids(self) -> list[str]:
        return [self.note] if self.note else self.notes or []


class Mark(Message, kw_only=True, tag="mark"):
    """Pins a note, retires it or sets its kind. It wins over every rule and model."""

    note: Name
    pin: bool | None = None
    outdated: bool | None = None
    kind: Kind | None = None
    at: Time | None = None

    def __post_init__(self) -> None:
        if self.pin is None and self.outdated is None and self.kind is None:
            raise Invalid("`mark` takes at least one of `pin`, `outdated`, `kind`")


class End(Message, kw_only=True, tag="end"):
    """Clears a session's window. Its notes stay."""

    session: Name


class Feedback(Message, kw_only=True, tag="feedback"):
    """Moves a note up or down among near-equals."""

    note: Name
    useful: bool
    at: Time | None = None


class Reindex(Message, kw_only=True, tag="reindex"):
    """Starts to rebuild a space from its turns, with the workers' embedder and index."""


class Fingerprints(Message, kw_only=True, tag="fingerprints"):
    """What `memd import` knows a source by. A value is kept if its name has none yet."""

    values: Annotated[
        dict[Name, Annotated[str, Meta(max_length=4096)] | None], Meta(max_length=MAX_NAMES)
    ]


class Annotation(Message, kw_only=True, tag="annotation"):
    """What an LLM wrote in one call, as exported. It holds only while all of its sources do."""

    sources: Annotated[list[Source], Meta(min_length=1, max_length=MAX_SOURCES)]
    remarks: Annotated[list[Remark], Meta(max_length=24)] = []
    relations: Annotated[list[Relation], Meta(max_length=MAX_RELATIONS)] = []
    summaries: Annotated[list[Summary], Meta(max_length=8)] = []
    labels: Annotated[list[Label], Meta(max_length=8)] = []

    def __post_init__(self) -> None:
        indexes = [
            *(remark.source for remark in self.remarks),
            *(index for link in self.relations for index in (link.source, link.other)),
            *(index for summary in self.summaries for index in summary.sources),
            *(index for label in self.labels for index in label.sources),
        ]
        if max(indexes, default=0) >= len(self.sources):
            raise Invalid("an annotation names a source that is not in its `sources`")
        read = {(s.turn, s.piece) for s in (self.sources[r.source] for r in self.remarks)}
        ends = {self.sources[summary.sources[-1]].turn for summary in self.summaries}
        if len(read) < len(self.remarks) or len(ends) < len(self.summaries):
            raise Invalid(
                "an annotation has two remarks on one piece, or two summaries to one turn"
            )
        if any(piece > MAX_REMARKED_PIECE for _, piece in read):
            raise Invalid(f"a remark must be on one of a turn's first {MAX_REMARKED_PIECE} pieces")


class Filter(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Fields are ANDed, and a list means any of. `ids` takes ids of notes and of turns."""

    ids: Name | Names | None = None
    session: Name | Names | None = None
    agent: Name | Names | None = None
    speaker: Name | Names | None = None
    role: Role | list[Role] | None = None
    tags: Name | Names | None = None
    key: Name | Names | None = None
    source: Name | Names | None = None
    kind: Kind | list[Kind] | None = None
    meta: dict[str, Any] | None = None
    topic: Name | Names | None = None
    since: Time | None = None
    until: Time | None = None
    not_: "Filter | None" = field(default=None, name="not")
    any: "list[Filter] | None" = None

    def __post_init__(self) -> None:
        check_operators(self.meta or {})
        # A watch adds `ids` to a filter, which must not take it past a limit.
        levels, conditions, values = _extent(self, "ids")
        if levels > MAX_FILTER_LEVELS:
            raise TooLarge(f"`filter` must nest `not` and `any` at most {MAX_FILTER_LEVELS} levels")
        if conditions > MAX_FILTER_CONDITIONS:
            raise TooLarge(f"`filter` must have at most {MAX_FILTER_CONDITIONS} conditions")
        if values > MAX_FILTER_VALUES:
            raise TooLarge(f"`filter` must have at most {MAX_FILTER_VALUES:,} different values")


def _extent(wanted: Filter, *uncounted: str) -> tuple[int, int, int]:
    """The levels of filters inside a filter, and the conditions and values in all of them."""
    fields, apart = structs.asdict(wanted), ("meta", "not_", "any", *uncounted)
    given = [each for name, each in fields.items() if name not in apart]
    given = [*(each for each in given if each is not None), *(wanted.meta or {}).values()]
    values = sum(len(set(map(repr, each))) if isinstance(each, list) else 1 for each in given)
    inner = [_extent(each) for each in (wanted.not_, *(wanted.any or ())) if each is not None]
    return (
        max((levels + 1 for levels, _, _ in inner), default=0),
        len(given) + sum(max(conditions, 1) for _, conditions, _ in inner),
        values + sum(values for _, _, values in inner),
    )


class Read(Message, kw_only=True):
    after: EntryId | None = None
    wait_ms: Annotated[int, Meta(ge=0, le=60_000)] = 2000

    def __post_init__(self) -> None:
        # Python's `$` matches before a final newline, and `\Z` is not valid in a JSON Schema.
        if self.after and self.after.endswith("\n"):
            raise Invalid("`after` must be an entry id as XADD returns it, with no newline")


class Recall(Read, kw_only=True, tag="recall"):
    """Asks for the notes that best answer a query, and a context to put in a prompt."""

    query: str | None = None
    k: Count = 10
    budget: Tokens = 1500
    min_score: Annotated[float, Meta(ge=0, le=1)] = 0.0
    session: Name | None = None
    also: Annotated[list[Name], Meta(max_length=15)] = []
    filter: Filter | None = None
    at: Time | None = None
    as_of: Time | None = None
    zone: Zone | None = None
    strategy: Strategy = "auto"
    explain: bool = False
    rerank: bool = False
    profile: Tokens | None = None
    speaker: Name | None = None


class GetProfile(Read, kw_only=True, tag="profile"):
    """Asks for what always applies and what is true now."""

    speaker: Name | None = None
    budget: Tokens = PROFILE_TOKENS
    filter: Filter | None = None
    as_of: Time | None = None
    query: str | None = None


class GetList(Read, kw_only=True, tag="list"):
    """Asks for a page of notes, turns or sessions, newest first."""

    of: Literal["notes", "turns", "sessions"] = "notes"
    filter: Filter | None = None
    k: Count = 10
    cursor: Name | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.of == "sessions" and (wanted := self.filter):
            allowed = Filter(session=wanted.session, since=wanted.since, until=wanted.until)
            if wanted != allowed:
                raise Invalid("a `filter` of sessions takes only `session`, `since` and `until`")


class GetWindow(Read, kw_only=True, tag="window"):
    """Asks for a session's latest turns."""

    session: Name


class GetNote(Read, kw_only=True, tag="note"):
    """Asks for one note with its links and history."""

    note: Name


class GetTree(Read, kw_only=True, tag="tree"):
    """Asks for the topics under a topic, or under the root."""

    topic: Name | None = None
    depth: Annotated[int, Meta(ge=1, le=100)] = 1


Event = Turn | Record | Forget | Mark | End | Feedback | Reindex | Fingerprints | Annotation
Request = Recall | GetProfile | GetList | GetWindow | GetNote | GetTree
# The other events rebuild, fill or restore a space, which is for whoever runs memd.
AGENT_EVENTS = (Turn, Record, Forget, Mark, End, Feedback)
