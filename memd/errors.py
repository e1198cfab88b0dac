"""The errors that memd reports. Each class is one error code on the wire."""

from typing import ClassVar, Literal

Code = Literal[
    "invalid", "too_large", "conflict", "not_found", "forbidden", "unavailable", "failed"
]


class MemdError(Exception):
    """An error whose message says what happened and what to do about it."""

    code: ClassVar[Code] = "failed"


class Invalid(MemdError):
    """A message, file or setting is malformed."""

    code = "invalid"


class TooLarge(MemdError):
    """A value is past one of the stated limits."""

    code = "too_large"


class Conflict(MemdError):
    """A turn's id is taken by a turn with other text."""

    code = "conflict"


class NotFound(MemdError):
    """The note or topic does not exist."""

    code = "not_found"


def no_such_note(space: str) -> NotFound:
    return NotFound(f"space {space!r} has no such note; check the note's id, and the space")


class Forbidden(MemdError):
    """The sender may not use that space."""

    code = "forbidden"


class Unavailable(MemdError):
    """Something that memd depends on is down or full. The same call may work later."""

    code = "unavailable"


class NeedsOperator(Unavailable):
    """Trying again will not help until somebody does what the message says, such as a reindex."""


class Failed(MemdError):
    """The work failed although everything it depends on was healthy."""


def first_cause(error: BaseException) -> BaseException:
    """The first error in a group, however deep task groups have nested it."""
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
