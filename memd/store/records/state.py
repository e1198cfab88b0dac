"""A space's settings, counters, and any work that takes several steps, in a part for each feature.

It is stored as one flat JSON object, so no two parts may store a field under the same name.
"""

from typing import Any, Literal

from msgspec import Struct, field, json, structs, to_builtins

from memd import wire
from memd.errors import NeedsOperator

FORMAT = 2
FORMATS = frozenset(range(1, FORMAT + 1))
"""Those that this memd serves."""


class Issued(Struct):
    """The last number given out of each sort. None is used twice, even after `forget all`."""

    serial: int = field(default=0, name="last_serial")
    session: int = field(default=0, name="last_session")
    change: int = field(default=0, name="last_change")
    topic: int = field(default=0, name="last_topic")


class Size(Struct):
    turns: int = 0
    notes: int = 0
    occurrences: int = 0
    length: int = 0
    """Terms in all occurrences together."""
    dead: int = 0
    corrected: int = 0
    """Notes that have a mark, or that a turn replaces."""


class Order(Struct):
    has_late_turns: bool = False
    """Some turn was published after one that follows it in its session."""


class Embedding(Struct):
    embedder: str | None = None
    dimensions: int = 0
    index: str | None = None
    generation: int = 0
    """Raised by each reindex. A vector from an earlier generation is not used."""
    is_tuned: bool = False
    """Its vectors were made as `inference/tuning.py` makes them. Format 1 had no tuning."""


class Language(Struct):
    """How many turns were prose in English, and in other languages. A forget changes neither."""

    is_counted: bool = field(default=False, name="counts_languages")
    english_turns: int = 0
    other_turns: int = 0
    move: Literal["due", "blocked", None] = None
    """Why a space that should move to the multilingual embedder has not begun to.

    It is due while the workers load that model, and blocked while one of them cannot.
    """


class Recording(Struct):
    """A `record` that is being stored. Its messages are named by their index."""

    new: list[tuple[int, int, int]] = []
    """Each new message, and the `follows` and `before` of its turn."""
    stored: int = 0
    left_out: int = 0
    too_large: list[int] = []
    edits: dict[int, list[str]] = {}
    """For each message that was edited, the ids of the turns with its earlier wordings."""
    shortened: list[int] = []
    """The new messages that are stored without some forgotten sentences."""


class History(Struct):
    recording: Recording | None = None


class Forgetting(Struct):
    event: wire.Forget | None = field(default=None, name="forgetting")
    """The forget that is being carried out. Readers hide what it matches."""
    turns: int = field(default=0, name="forgotten_turns")
    searched_jobs: int = 0
    """How much of the queue has been searched for the notes that are being forgotten."""
    erased_notes: int = 0
    """How many of those notes are gone from the turns that they were made of."""


class Reindexing(Struct):
    is_running: bool = field(default=False, name="reindexing")
    turns: int = field(default=0, name="reindexed")
    reached: tuple[int, int] | None = field(default=None, name="reindexed_to")
    """The time and serial of the last turn that it has passed."""
    former: str | None = field(default=None, name="moving_from")
    """In a move, the embedder whose vectors stay in use until each is replaced."""


class Topics(Struct):
    untidy: bool = False
    """Some topic needs upkeep."""


class Poison(Struct):
    suspects: int = 0
    """Queued jobs that are done one at a time, because one of them broke a batch."""
    strikes: int = 0
    """Tries at the first of those that ended with a lost lease."""
    is_trying: bool = False
    """A worker has begun that job, with a model that it had just found to be working."""
    tried_by: str = ""
    """That worker."""
    silent: dict[str, int] = {}
    """The workers of the strikes, each with the last heartbeat that it had sent by then."""


class Retry(Struct):
    turn: int
    entry: str | None
    due: int
    tries: int = 0


class Retries(Struct):
    turns: list[Retry] = field(default_factory=list, name="retries")
    """Turns that were set aside, and will be tried again."""


class LLMStage(Struct):
    is_on: bool = field(default=False, name="enriching")
    """A worker has an LLM, so new turns wait for one."""
    annotations: int = 0
    credit: int = 0
    """What the stage may spend on labelling topics."""
    loose_labels: list[int] = []
    """Annotations whose labels wait for the topics to come to rest."""


class Stamp(Struct):
    format: int = 1
    """A new space starts at 1 too. Its first step raises that, if every worker can follow."""

    @property
    def has_labels(self) -> bool:
        return self.format >= 2

    @property
    def holds_corrections(self) -> bool:
        return self.format >= 2

    @property
    def lists_sessions(self) -> bool:
        return self.format >= 2

    @property
    def has_tuning(self) -> bool:
        return self.format >= 2


class Migrating(Struct):
    """What was stored in an earlier format is being brought up to the space's own."""

    is_running: bool = field(default=False, name="migrating")
    reached: tuple[int, int] | None = field(default=None, name="migrated_to")
    """The time and serial of the last turn that is done."""
    next_address: int = field(default=0, name="migrating_at")
    """Where to go on in a turn that one step could not finish."""


class State(Struct, forbid_unknown_fields=True):
    stamp: Stamp = field(default_factory=Stamp)
    issued: Issued = field(default_factory=Issued)
    size: Size = field(default_factory=Size)
    embedding: Embedding = field(default_factory=Embedding)
    history: History = field(default_factory=History)
    forget: Forgetting = field(default_factory=Forgetting)
    reindex: Reindexing = field(default_factory=Reindexing)
    topics: Topics = field(default_factory=Topics)
    poison: Poison = field(default_factory=Poison)
    llm: LLMStage = field(default_factory=LLMStage)
    migration: Migrating = field(default_factory=Migrating)
    language: Language = field(default_factory=Language)
    retries: Retries = field(default_factory=Retries)
    order: Order = field(default_factory=Order)

    @property
    def is_tuned(self) -> bool:
        """Whether its vectors are tuned, or will be when it has some."""
        return self.embedding.is_tuned if self.embedding.embedder else self.stamp.has_tuning

    @property
    def is_moving(self) -> bool:
        """Whether a move to another embedder is under way, or only waits for that to load."""
        return self.reindex.former is not None or self.language.move == "due"

    def emptied(self) -> "State":
        """What is left when all is forgotten. Queued jobs may still name the old addresses."""
        return State(self.stamp, issued=self.issued, forget=Forgetting(turns=self.size.turns))


_parts: list[json.Decoder[Any]] = [json.Decoder(part.type) for part in structs.fields(State)]


def encode_state(state: State) -> bytes:
    parts = to_builtins(state).values()
    return json.encode({name: value for part in parts for name, value in part.items()})


def decode_state(space: str, raw: bytes | None) -> State:
    if raw is None:
        return State()
    if (found := json.decode(raw, type=Stamp).format) not in FORMATS:
        raise NeedsOperator(
            f"space {space!r} is stored in format {found}, this memd reads up to {FORMAT}; "
            "upgrade memd"
        )
    return State(*(part.decode(raw) for part in _parts))


def needs_upgrade(raw: bytes) -> bool:
    found = json.decode(raw, type=Stamp).format
    return found < FORMAT or (found == FORMAT and json.decode(raw, type=Migrating).is_running)
