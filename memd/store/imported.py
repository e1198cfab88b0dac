"""The two sorts of imported turn that have versions: a document, and a messenger's message."""

import re

from msgspec import json

from memd import wire
from memd.store.ids import digest
from memd.store.records.turns import TurnRecord

# Documents stored in format 1 have no `source`.
_FIRST_DOCUMENT_ID = re.compile(r"[0-9a-f]{16}-[0-9]+")
_WORDING_ID = re.compile(r"[0-9a-f]{16}(?:-[0-9]+)?-of-([0-9a-f]{16})")


def is_document(turn: TurnRecord | wire.Turn) -> bool:
    """Whether it is a file as an import sends it, with its key for a session."""
    if turn.key != turn.session:
        return False
    return turn.source == turn.key or bool(_FIRST_DOCUMENT_ID.fullmatch(turn.id or ""))


def is_from_file(turn: TurnRecord) -> bool:
    """Whether an import stored it. A correction may be a version of a document too."""
    return is_document(turn) and not turn.corrects_document


def paths_of(document: TurnRecord | wire.Turn) -> tuple[str, str] | None:
    """Its folder's name and path, and its file's path. Format 1 did not say."""
    meta = document.meta if isinstance(document, wire.Turn) else json.decode(document.meta or b"{}")
    if not (folder := meta.get("folder_path")):
        return None
    return f"{meta.get('folder')}/{folder}", f"{folder}/{document.session.partition('/')[2]}"


def wording_id(own: str, session: str, message: str) -> str:
    """The id of one wording of a message. `own` sets it apart from the message's other wordings."""
    return f"{own}-of-{digest(ascii((session, message))):016x}"


def message_in(id: str) -> str | None:
    """What the ids of all wordings of a message share. None for any other turn's."""
    found = _WORDING_ID.fullmatch(id)
    return found[1] if found else None
