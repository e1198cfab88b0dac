"""Telling what a JSON value is by its fields, and reading the simple kinds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Any, cast

import msgspec

from memd import wire
from memd.editors import transcripts
from memd.errors import Invalid
from memd.importers.found import NO_TEXT, ROLES, Bad, Caution, Fields, Found, Namer, Skipped
from memd.importers.readers import chats, columns, messengers
from memd.importers.readers.coding_agents import TranscriptReader
from memd.importers.readers.json_text import Values
from memd.importers.readers.times import DateOrder

_TIMES = ("at", "timestamp", "created_at", "create_time", "created", "time", "date")
_SESSIONS = ("session", "session_id", "conversation_id", "thread_id")
_SENDERS = ("author", "sender", "sender_name", "sendername", "from", "user", "username")
_EVENT_FIELDS = frozenset(wire.Turn.__struct_fields__)
_KEPT_IN_ROWS: Mapping[str, type | UnionType] = {
    "ttl": int | float,
    "tags": list,
    "meta": dict,
    "pin": bool,
    "notes": bool,
}
_ONE_PAGE = "this is one page of mem0's memories, and `next` names another; import each page"


@dataclass
class Shapes:
    name: str
    """The session of messages that belong to no conversation."""
    order: DateOrder | None
    namer: Namer
    transcript: TranscriptReader

    def read(self, values: Values) -> Found:
        for value in values:
            if isinstance(value, Bad):
                yield value
                continue
            if transcripts.is_record(value[1]):
                yield from self.transcript.read(value, values)
                return
            try:
                yield from self._read_one(*value)
            except msgspec.ValidationError as error:
                yield Bad(value[0], f"not a conversation as exports have them: {error}")

    def _read_one(self, where: str, value: object) -> Found:
        match record := _folded(value):
            case {"mapping": _}:
                yield from chats.chatgpt(where, record, self.order)
            case {"chat_messages": _}:
                yield from chats.claude(where, record, self.order)
            case {"messages": list(messages)} if chat := messengers.recognise(record, messages):
                yield from messengers.read_chat(where, chat, self.namer)
            case {"chats": {"list": list()}} | {"left_chats": {"list": list()}}:
                yield from self._telegram_account(where, record)
            case {"id": _, "timestamp": _, "contents": _}:
                raise Invalid(
                    "this is from Discord's data package, which has only your side of each chat "
                    "and names no speaker; export the channel as JSON with DiscordChatExporter"
                )
            case {"messages": list(messages)}:
                yield from self._conversation(where, record, messages)
            case [{"role": _}, *_]:
                yield from self._conversation(where, {}, record)
            case {"results": list(memories)} | ([{"memory": _}, *_] as memories):
                for number, memory in enumerate(memories, 1):
                    yield from _mem0(f"{where}, memory {number}", _folded(memory))
                if isinstance(record, dict) and record.get("next"):
                    yield Caution(where, _ONE_PAGE)
            case {"data_files": list(files)}:
                raise Invalid(_where_to_fetch(files))
            case {"memory": _}:
                yield from _mem0(where, record)
            case {"role": _, "content": _} | {"role": _, "tool_calls": _} if "text" not in record:
                yield from _message(where, record, {"file": self.name})
            case dict() if _is_row(record):
                yield _row(where, cast(dict[str, Any], value), self.name)
            case dict():
                yield Fields(where, record)
            case [dict(), *_]:
                for number, item in enumerate(record, 1):
                    yield from self._read_one(f"{where}, item {number}", item)
            case _:
                yield Bad(where, "not a JSON object")

    def _telegram_account(self, where: str, record: Mapping[str, Any]) -> Found:
        for part in "chats", "left_chats":
            match record.get(part):
                case {"list": list(listed)}:
                    for number, chat in enumerate(listed, 1):
                        yield from self._read_one(f"{where}, {part} {number}", chat)

    def _conversation(self, where: str, record: Mapping[str, Any], messages: list[Any]) -> Found:
        messages = [*map(_folded, messages)]
        session = _first(record, *_SESSIONS, "id")
        if session is None:
            # Named by how it opens, so that it is the same conversation when it has grown.
            asked = (m for m in messages if isinstance(m, dict) and _role(m) == "user")
            session = "chat-" + self.namer.name(chats.text_of(next(asked, {}).get("content")))
        # A message with no time keeps its place: it gets the time of the one before, or after.
        times = [_first(m, *_TIMES) if isinstance(m, dict) else None for m in messages]
        at = _first(record, *_TIMES) or next(filter(None, times), None)
        for number, (message, own) in enumerate(zip(messages, times, strict=True), 1):
            shared = {"session": session, "at": (at := own or at), "space": record.get("space")}
            yield from _message(f"{where}, message {number}", message, shared)


def is_made_up_session(session: str) -> bool:
    """Whether it is the name that a conversation with none of its own is given."""
    return re.fullmatch(r"chat-[0-9a-f]{16}(-[0-9]+)?", session) is not None


def _message(where: str, message: object, shared: Mapping[str, Any]) -> Found:
    """A message as OpenAI's and Anthropic's APIs take it."""
    if not isinstance(message, dict) or not {"content", "text", "tool_calls"} & message.keys():
        yield Bad(where, "not a message: it has no `content`")
    elif not (text := chats.text_of(_first(message, "content", "text"))).strip():
        yield NO_TEXT
    else:
        fields = {
            "text": text,
            "role": _role(message),
            "speaker": _first(message, "name", "speaker") or _sender(message),
            "session": str(
                _first(message, *_SESSIONS) or shared.get("file", shared.get("session"))
            ),
            "at": _first(message, *_TIMES) or shared.get("at"),
            "space": message.get("space", shared.get("space")),
        }
        yield Fields(where, fields, "file" in shared and not _first(message, *_SESSIONS))


def _is_row(record: Mapping[str, Any]) -> bool:
    """Whether it has a column name that only a table has. An event's unknown field is a mistake."""
    strangers = [name for name in record if name not in _EVENT_FIELDS]
    return record.get("type") in (None, "turn") and bool(columns.fields_of(strangers))


def _row(where: str, record: Mapping[str, Any], file: str) -> Fields | Skipped | Bad:
    """As in a table, but a few of an event's fields keep their meaning if they have its types."""
    fields = columns.fields_of(list(record))
    if "text" not in fields.values():
        return Bad(where, "`text` is required")
    cells, own, others = {}, {}, {}
    for index, (name, value) in enumerate(record.items()):
        plain = name.strip().lower()
        if value in (None, "") or plain == "type":
            continue
        if field := fields.get(index):
            cell = _person(value) if field == "speaker" else value
            if cell is None or isinstance(cell, list | dict):
                return Bad(where, f"`{name}` must be a string or a number")
            cells[field] = str(cell).strip()
        elif isinstance(value, _KEPT_IN_ROWS.get(plain, ())):
            own[plain] = value
        else:
            others[name.strip()] = value
    turn = columns.as_turn({field: cell for field, cell in cells.items() if cell}, others)
    if "text" not in turn:
        return NO_TEXT
    if "meta" in own:
        own["meta"] = turn["meta"] | own["meta"]
    return Fields(where, {"session": file} | turn | own, "session" not in turn)


def _mem0(where: str, memory: object) -> Found:
    """Each of mem0's users gets a space, so that a file of several pools nobody's memories."""
    if not isinstance(memory, dict) or "memory" not in memory:
        yield Bad(where, "not one of mem0's memories: it has no `memory`")
        return
    fields = {
        "text": memory["memory"],
        "key": None if memory.get("id") in (None, "") else str(memory["id"]),
        "space": memory.get("user_id"),
        "speaker": _first(memory, "actor_id", "user_id"),
        "role": _role(memory),
        "agent": memory.get("agent_id"),
        "session": memory.get("run_id") or "mem0",
        "at": _first(memory, "updated_at", "created_at"),
        "tags": memory.get("categories"),
        "meta": memory.get("metadata"),
    }
    yield Fields(where, fields)


def _where_to_fetch(files: list[Any]) -> str:
    """Its links are as good as a password, so they are not repeated."""
    names = (str(each.get("filename")) for each in map(_folded, files) if isinstance(each, dict))
    wanted = ", ".join(name for name in names if name.startswith("conversations"))
    return (
        "this is the manifest of a Claude export, which has only links; download "
        f"{wanted or 'the zip of conversations'} from its `export_url`, and import that"
    )


def _sender(message: Mapping[str, Any]) -> str | None:
    """Who wrote a message that has no role, in a chat program's export."""
    return None if message.get("role") else _person(_first(message, *_SENDERS))


def _person(sender: object) -> str | None:
    if isinstance(sender, dict):
        sender = _first(_folded(sender), "name", "display_name", "displayname", "username", "id")
    return None if sender is None else str(sender)


def _role(message: Mapping[str, Any]) -> object:
    role = message.get("role")
    return ROLES.get(role.strip().lower(), role) if isinstance(role, str) else role


def _folded(value: object) -> Any:
    """An object with its names in lower case."""
    if not isinstance(value, dict):
        return value
    folded = {name.strip().lower(): item for name, item in value.items()}
    return folded | {"role": _role(folded)} if "role" in folded else folded


def _first(record: Mapping[str, Any], *names: str) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)
