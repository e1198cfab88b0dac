"""The parts of an `annotation` event. Each names notes by their index in its `sources`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from memd.wire.kinds import Kind

MAX_FACTS = 3
MAX_SOURCES = 80
MAX_RELATIONS = 72
MAX_REMARKED_PIECE = 8000
MAX_WORDS = 5
WORD_LENGTH = 40
SENTENCE_LENGTH = 240
SUMMARY_LENGTH = 600

Index = Annotated[int, Meta(ge=0)]
Indexes = Annotated[list[Index], Meta(min_length=1, max_length=64)]
Digest = Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]
Word = Annotated[str, Meta(min_length=1, max_length=WORD_LENGTH)]
Words = Annotated[list[Word], Meta(max_length=MAX_WORDS)]
Sentence = Annotated[str, Meta(max_length=SENTENCE_LENGTH)]
Paragraph = Annotated[str, Meta(max_length=SUMMARY_LENGTH)]


class Part(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Source(Part):
    """A piece of a turn that the model was shown, with digests of both as they were then."""

    turn: Annotated[str, Meta(min_length=1, max_length=512)]
    turn_digest: Digest
    piece: Annotated[int, Meta(ge=0, lt=2**15)]
    piece_digest: Digest


class Remark(Part):
    """What the model made of one note. An empty one records that the note was read."""

    source: Index
    facts: Annotated[list[Sentence], Meta(max_length=MAX_FACTS)] = []
    keywords: Words = []
    tags: Words = []
    context: Sentence = ""
    kind: Kind | None = None
    """With a kind that lasts, the first fact is the note's line in the profile."""


class Relation(Part):
    """A link between two notes, and what the one said earlier gains through it."""

    source: Index
    other: Index
    kind: Literal["similar", "revises", "replaces"]
    tags: Words = []
    context: Sentence = ""


class Summary(Part):
    """Of a session's turns, oldest first."""

    sources: Indexes
    text: Paragraph


class Label(Part):
    """For the topic of that level which holds most of these notes. It had `notes` in all."""

    sources: Indexes
    level: Literal["domain", "category", "trace"]
    notes: Annotated[int, Meta(ge=1, le=2**32)]
    label: Word
    summary: Paragraph
