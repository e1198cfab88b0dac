"""The records of Claude Code's and Codex's transcripts. Neither format is a published one.

Names and types are compared in lower case. A type that is not known is reported, never guessed at.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from memd.editors.conversation import Role
from memd.editors.speech import spoken, typed_command

Record = Mapping[str, Any]

_TAIL_BYTES = 2 * 1024 * 1024
_LONGEST_TYPE = 40
_NESTED = ("message", "content", "attachment", "prompt", "origin", "payload", "item", "source")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_OTHER_BLOCKS = re.compile(r"(redacted_)?thinking|(\w+_)?(image|tool_use|tool_result)|document")
_NOT_SAID = (
    "issidechain",
    "ismeta",
    "iscompactsummary",
    "isapierrormessage",
    "isvisibleintranscriptonly",
    "tooluseresult",
)
_CLAUDE_ROLES: dict[str, Role] = {"user": "user", "human": "user", "assistant": "assistant"}
_CLAUDE_RECORDS = re.compile(
    r"system|summary|attachment|progress|file-history-snapshot|queue-operation|custom-title"
)
_CODEX_ROLES: dict[str, Role] = {
    "user_message": "user",
    "usermessage": "user",
    "agent_message": "assistant",
    "agentmessage": "assistant",
}
_CODEX_RECORDS = re.compile(
    r"session_meta|turn_context|event_msg|response_item|compacted"
    r"|message|reasoning|state|\w+_call(_output)?"  # As its first versions wrote them
)


class Unknown(NamedTuple):
    """Something that is not read, and may hold words."""

    part: Literal["record", "block"]
    type: str


class Message(NamedTuple):
    where: str
    role: Role
    text: str
    at: object
    session: object
    folder: object
    agent: str
    is_queued: bool = False
    """It was typed while the agent was working."""
    is_command: bool = False
    """It was put together from a slash command's parts, and may have been typed otherwise."""


Entry = Message | Unknown | None
"""None stands for a record that holds nothing that was said."""


def is_record(value: object) -> bool:
    """Whether a JSON value shows that its file is a transcript."""
    match record := _folded(value):
        case {"type": "summary", "leafuuid": _} | {"type": "file-history-snapshot"}:
            return True
        case {"type": "user" | "human" | "assistant", "message": dict()}:
            return True
        case {"type": str(), "sessionid": str(), **others}:
            return "text" not in others and "role" not in others
    return _codex_heading(record) is not None


def messages(first: Record, records: Iterable[tuple[str, Record]]) -> Iterator[Entry]:
    """`first` tells the format."""
    about = _codex_heading(_folded(first))
    folded = ((where, _folded(record)) for where, record in records)
    return _codex_messages(about, folded) if about else _claude_messages(folded)


def _folded(value: Any, depth: int = 6) -> Any:
    """With names, types and roles in lower case, as deep as a message's words can lie."""
    if isinstance(value, list) and depth:
        return [_folded(each, depth - 1) for each in value]
    if not isinstance(value, dict) or not depth:
        return value
    record = {name.strip().lower(): item for name, item in value.items()}
    for name in record.keys() & {"type", "role", "kind"}:
        record[name] = str(record[name]).strip().lower()
    return record | {name: _folded(record[name], depth - 1) for name in record.keys() & _NESTED}


def _unknown(part: Literal["record", "block"], record: Record) -> Unknown:
    return Unknown(part, json.dumps(record.get("type", "")[:_LONGEST_TYPE]))


def _unknown_blocks(message: object) -> list[Unknown]:
    content = message.get("content") if isinstance(message, dict) else None
    return [
        _unknown("block", block)
        for block in (content if isinstance(content, list) else ())
        if isinstance(block, dict)
        and (kind := block.get("type", "")) not in _TEXT_BLOCKS
        and not _OTHER_BLOCKS.fullmatch(kind)
    ]


def _codex_heading(value: object) -> Record | None:
    match value:
        case {"type": "session_meta", "payload": dict(about)}:
            return about
        case {"id": str(id), "timestamp": at, **others} if others.keys() <= {"instructions", "git"}:
            return {"id": id, "timestamp": at}  # As its first versions wrote it
    return None


def _claude_messages(records: Iterable[tuple[str, Record]]) -> Iterator[Entry]:
    seen, commands = set(), _Commands()
    for where, record in records:
        said, id = _claude_message(record), str(record.get("uuid") or where)
        yield from _unknown_blocks(record.get("message"))
        # A conversation that is resumed may be written again.
        if said and id not in seen:
            seen.add(id)
            place = record.get("timestamp"), record.get("sessionid"), record.get("cwd")
            message = Message(where, *said, *place, "claude-code", "attachment" in record)
        else:
            message = None
        if command := commands.sent_by(record, message):
            yield command
        else:
            yield message or (None if _is_claudes(record) else _unknown("record", record))


class _Commands:
    """Finds the slash commands that a person sent to the agent.

    The editor follows each with the prompt that it stands for. One that it carries out itself has
    none, and one that the agent runs comes right after a tool call.
    """

    def __init__(self) -> None:
        self._waiting: Message | None = None
        self._last: Literal["prompt", "tool", "answer"] = "answer"

    def sent_by(self, record: Record, message: Message | None) -> Message | None:
        """The command whose prompt this record is. `message` is what the record says."""
        if record.get("issidechain") or not isinstance(inner := record.get("message"), dict):
            return None
        command, self._waiting, content = self._waiting, None, inner.get("content")
        if record.get("ismeta"):
            return command if spoken(_text_of(content)) else None
        if _has_tool_block(content):
            self._last = "tool"
        elif message and message.role == "assistant":
            self._last = "answer"
        elif message and (typed := typed_command(message.text)):
            if self._last != "tool":
                is_queued = self._last == "prompt"
                self._waiting = message._replace(text=typed, is_queued=is_queued, is_command=True)
        elif message and not message.text.startswith("<local-command-"):
            self._last = "prompt"
        return None


def _has_tool_block(content: object) -> bool:
    blocks = content if isinstance(content, list) else ()
    return any(isinstance(block, dict) and "tool_" in block.get("type", "") for block in blocks)


def _is_claudes(record: Record) -> bool:
    match record:
        case {"type": kind, "message": {"content": str() | list()}} if kind in _CLAUDE_ROLES:
            return True
    return bool(_CLAUDE_RECORDS.fullmatch(record.get("type", "")))


def _codex_messages(about: Record, records: Iterable[tuple[str, Record]]) -> Iterator[Entry]:
    """Codex writes a message twice: as it was shown, and as the model got it.

    The model also gets instructions in the user's role, so a prompt is taken from there only in a
    file that does not have the shown ones.
    """
    unshown: list[Message] = []
    shows_prompts = False
    is_side_chain = isinstance(source := about.get("source"), dict) and "subagent" in source
    for where, record in records:
        if isinstance(item := record.get("payload", record), dict) and "role" in item:
            yield from _unknown_blocks(item)
        if is_side_chain or not (said := _codex_message(record)):
            kind = record.get("type", record.get("record_type", ""))
            is_known = _CODEX_RECORDS.fullmatch(str(kind)) or _codex_heading(record)
            yield None if is_known else _unknown("record", record)
            continue
        place = record.get("timestamp", about.get("timestamp")), about.get("id"), about.get("cwd")
        message = Message(where, *said, *place, "codex")
        if message.role == "assistant":
            yield from (*unshown, message)
            unshown = []
        elif record["type"] == "event_msg":
            shows_prompts, unshown = True, []
            yield message
        elif shows_prompts or message.text.lstrip().startswith(("<", "# AGENTS.md")):
            yield None
        else:
            unshown.append(message)
    yield from unshown


def last_answer(path: Path) -> str:
    """What Claude Code's transcript ends with, if that is the agent's message."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        lines = file.read().splitlines()
    for line in reversed(lines):
        with suppress(ValueError):
            record = _folded(json.loads(line))
            if isinstance(record, dict) and (said := _claude_message(record)):
                return said[1] if said[0] == "assistant" else ""
    return ""


def _claude_message(record: Record) -> tuple[Role, str] | None:
    role: Role
    match record:
        case {"message": {"model": "<synthetic>"}}:
            return None
        case {"type": kind, "message": {"content": content}} if kind in _CLAUDE_ROLES:
            role, about = _CLAUDE_ROLES[kind], record
        case {"attachment": {"type": "queued_command", "prompt": content} as about}:
            role = "user"  # Typed while the agent was working.
        case _:
            return None
    origin = about.get("origin")
    is_from_program = role == "user" and isinstance(origin, dict) and origin.get("kind") != "human"
    if is_from_program or any(record.get(flag) or about.get(flag) for flag in _NOT_SAID):
        return None
    return (role, text) if (text := _text_of(content)) else None


def _codex_message(record: Record) -> tuple[Role, str] | None:
    match record.get("type"), record.get("payload", record):
        case "event_msg", (
            {"type": str(kind), "message": content}
            | {"type": "item_completed", "item": {"type": str(kind), "content": content}}
        ) if kind in _CODEX_ROLES:
            role = _CODEX_ROLES[kind]
        case "response_item" | "message", {
            "role": "user" | "assistant" as named,
            "content": content,
        }:
            role = "user" if named == "user" else "assistant"
        case _:
            return None
    return (role, text) if (text := _text_of(content)) else None


def _text_of(content: object) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    blocks = (each for each in content if isinstance(each, dict))
    texts = (block.get("text") for block in blocks if block.get("type") in _TEXT_BLOCKS)
    return "\n".join(text for text in texts if isinstance(text, str))
