"""Making a turn of a row with named columns, whether from a table or from a JSON object."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from memd.importers.found import ROLES

# What each field's column may be called, best first.
COLUMNS = {
    "text": ("text", "message", "content", "utterance", "body", "messagetext", "transcript"),
    "speaker": ("speaker", "speakername", "author", "sender", "from", "name", "user", "username"),
    "role": ("role",),
    "session": ("session", "sessionid", "conversation", "conversationid", "thread", "chatid"),
    "at": ("at", "timestamp", "datetime", "createdat", "created", "sentat", "date"),
    "clock": ("time",),
    "agent": ("agent",),
    "space": ("space",),
    "key": ("key",),
}
_CLOCK = re.compile(r"\d+:\d\d(:\d\d)?([.,]\d+)?(\s?[ap]\.?m\.?)?", re.IGNORECASE)


def fields_of(names: Sequence[str]) -> dict[int, str]:
    """The field of each column that has one, by the column's index."""
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    return {
        plain.index(found): field
        for field, choices in COLUMNS.items()
        if (found := next((choice for choice in choices if choice in plain), None))
    }


def as_turn(cells: Mapping[str, str], others: Mapping[str, Any]) -> dict[str, Any]:
    """`cells` are by field, and `others` by the names of the columns that have no field."""
    fields: dict[str, Any] = dict(cells)
    meta = dict(others)
    if clock := fields.pop("clock", None):
        if ":" in fields.get("at", ""):
            meta["time"] = clock
        else:
            fields["at"] = f"{fields.get('at', '')} {clock}".strip()
    if _CLOCK.fullmatch(fields.get("at", "")):
        meta["time"] = fields.pop("at")  # With no date, it is a place in a recording.

    # One column often serves for both who spoke and in which role.
    role, speaker = fields.pop("role", ""), fields.get("speaker", "")
    fields["role"] = ROLES.get(role.lower()) or ROLES.get(speaker.lower())
    if role and role.lower() not in ROLES:
        if speaker:
            meta["role"] = role
        else:
            fields["speaker"] = role
    return fields | {"meta": meta}
