"""Reading what the user and the assistant said out of the frameworks' own messages.

Messages and their parts may be objects or dictionaries. Each has a type, which the tables below
give a meaning. A type that is in none of them is an error, since skipping it could lose words.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from memd import wire
from memd.client.agent.fields import field
from memd.client.agent.tool_results import ToolResults
from memd.errors import Invalid, TooLarge
from memd.wire.messages import MAX_NAME_LENGTH


class Said(NamedTuple):
    role: wire.Role
    speaker: str | None
    """For a tool's result, the tool."""
    text: str
    id: str | None = None


class _Spoken(NamedTuple):
    role: wire.Role
    content: str = "content"
    """The field that holds a text, or a list of parts."""
    is_chunk: bool = False
    """It may be one piece of a streamed message."""


# By a message's role or, if it has none, its type.
_SPOKEN = {
    "user": _Spoken("user"),
    "assistant": _Spoken("assistant"),
    # LangChain
    "human": _Spoken("user"),
    "ai": _Spoken("assistant"),
    "HumanMessageChunk": _Spoken("user", is_chunk=True),
    "AIMessageChunk": _Spoken("assistant", is_chunk=True),
    # Pydantic AI
    "request": _Spoken("user", "parts"),
    "response": _Spoken("assistant", "parts"),
}

# A part's type, and the field that holds its text or more parts.
_TEXT_FIELDS = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "refusal": "refusal",
    # Pydantic AI
    "user-prompt": "content",
    "text-content": "content",
}

# Sound, of which only a transcript is kept.
_AUDIO = frozenset({"audio", "input_audio", "output_audio", "speech"})

# Messages and parts that are nobody's words: instructions, tools, thinking, files and bookkeeping.
_UNSPOKEN = frozenset(
    {"system", "developer", "tool", "function", "reasoning", "compaction", "image", "file"}
    # OpenAI
    | {"image_url", "input_image", "input_file", "input_video", "item_reference", "program"}
    | {"program_output", "tool_search_output", "additional_tools", "configuration_update"}
    | {"mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "compaction_trigger"}
    | {"reasoning_deadline", "current_time_reminder"}
    # Anthropic
    | {"thinking", "redacted_thinking", "document", "search_result", "container_upload"}
    # LangChain
    | {"SystemMessageChunk", "ToolMessageChunk", "FunctionMessageChunk", "remove", "video"}
    | {"text-plain", "non_standard", "media", "reasoning_content", "input_json_delta"}
    # Pydantic AI
    | {"system-prompt", "instruction", "instruction-baseline", "instruction-delta", "capability"}
    | {"instruction-digest", "retry-prompt", "retry-feedback", "tool-availability-delta"}
    | {"capability-load-delta", "model-settings-delta", "structured-content", "cache-point"}
    | {"binary", "uploaded-file", "image-url", "audio-url", "video-url", "document-url"}
    # Vercel AI SDK
    | {"tool-result", "tool-approval-request"}
)
# Providers add a type for each hosted tool, as in `web_search_call` and `web_fetch_tool_result`.
_TOOL_ENDINGS = (
    *("_call", "_call_output", "_call_chunk"),
    *("tool_use", "tool_result", "tool-call", "tool-return"),
)

_EXPECTED = '`record` takes a list of messages such as {"role": "user", "content": "Hi"}'
_ABSENT = object()
# What the OpenAI Agents SDK gives every answer of a model that has no ids.
_PLACEHOLDER_ID = "__fake_id__"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def read_messages(messages: Iterable[object], *, tool_results: bool = False) -> list[Said]:
    """What was said, in order. Raises `Invalid` if any message has a shape that is not known."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise Invalid(_EXPECTED)
    whole: list[tuple[Said, list[str]]] = []
    results = ToolResults()
    open_chunk: object = None
    for index, wrapped in enumerate(messages):
        try:
            message = _unwrapped(wrapped)
            spoken = _spoken(message)
            text = _text_of_message(message, spoken) if spoken else ""
            returned = results.of(message) if tool_results else ()
            kept = [(Said("tool", tool or None, ""), [result]) for tool, result in returned]
        except RecursionError:
            raise TooLarge(f"the message at index {index} is nested too deeply") from None
        except Invalid as error:
            raise Invalid(f"{_EXPECTED}, but the one at index {index} {error}") from None
        is_chunk = spoken is not None and spoken.is_chunk
        if is_chunk and _continues(open_chunk, message):
            whole[-1][1].append(text)
            whole[-1:-1] = kept
        else:
            whole += kept
            if spoken:
                name = field(message, "name") or None
                whole.append((Said(spoken.role, name, "", _lasting_id(message, spoken)), [text]))
        open_chunk = message if is_chunk and field(message, "chunk_position") != "last" else None
    said = (each._replace(text="".join(texts)) for each, texts in whole)
    return [each for each in said if each.text.strip()]


def _unwrapped(message: object) -> object:
    match message:
        case [str(role), content]:
            return {"role": role, "content": content}
        case {"type": str(kind), "data": {**fields}}:  # LangChain's `messages_to_dict`
            return {"type": kind, **fields}
        case {"lc": 1, "type": "constructor", "kwargs": {**fields}}:  # LangChain's `dumpd`
            return fields
    return field(message, "raw_item", message)  # An item of a run in the OpenAI Agents SDK


def _spoken(message: object) -> _Spoken | None:
    kind = _type_of(message, "role", "type", "kind")
    if kind not in _SPOKEN:
        _require_unspoken(kind, "role or type")
        return None
    return _SPOKEN[kind]._replace(is_chunk=True) if _is_chat_chunk(message) else _SPOKEN[kind]


def _lasting_id(message: object, spoken: _Spoken) -> str | None:
    """Its id, if it will have the same one the next time that the history is passed."""
    id = field(message, "id") or field(message, "provider_response_id")
    if spoken.is_chunk or not isinstance(id, str) or id == _PLACEHOLDER_ID:
        return None
    # LangGraph gives a new UUID to each message that it is handed without an id, on every run.
    is_made_up = field(message, "type") in ("human", "ai", "chat") and _UUID.fullmatch(id)
    return None if is_made_up or len(id) > MAX_NAME_LENGTH else id


def _is_chat_chunk(message: object) -> bool:
    """LangChain's one chunk that has a role, which hides its type from the table."""
    return bool(field(message, "type") == "ChatMessageChunk")


def _continues(earlier: object, chunk: object) -> bool:
    if earlier is None or any(field(earlier, f) != field(chunk, f) for f in ("type", "role")):
        return False
    # LangChain gives its own id to the chunks that the provider left without one.
    ids = {str(id) for each in (earlier, chunk) if (id := field(each, "id"))}
    return len(ids) < 2 or sum(id.startswith("lc_") for id in ids) == 1


def _text_of_message(message: object, spoken: _Spoken) -> str:
    content = field(message, spoken.content, _ABSENT)
    # OpenAI's assistant messages may have one of these in place of content.
    instead = field(message, "refusal") or field(field(message, "audio"), "transcript")
    if content is _ABSENT:
        if not any(field(message, f) for f in ("tool_calls", "function_call", "refusal", "audio")):
            raise Invalid(f"has no `{spoken.content}`")
        content = None
    return _text(content or instead)


def _text(content: object) -> str:
    """Parts are paragraphs, except that a citation splits one sentence into several parts."""
    if content is None or isinstance(content, str):
        return content or ""
    pieces: list[str] = []
    before: object = None
    for part in content if isinstance(content, list | tuple) else [content]:
        if text := _text_of_part(part):
            is_same_paragraph = before is not None and (_is_cited(before) or _is_cited(part))
            pieces += "" if is_same_paragraph or not pieces else "\n\n", text
        before = part if text else None
    return "".join(pieces)


def _text_of_part(part: object) -> str:
    if isinstance(part, str):
        return part
    kind = _type_of(part, "type", "part_kind", "kind")
    if kind in _AUDIO:
        return _text(field(part, "transcript"))
    if kind not in _TEXT_FIELDS:
        _require_unspoken(kind, "type of content")
        return ""
    # Pydantic AI's text parts have the others' type, but keep their text in `content`.
    name = "content" if field(part, "part_kind") else _TEXT_FIELDS[kind]
    if (text := field(part, name, _ABSENT)) is _ABSENT and not _is_cited(part):
        raise Invalid(f"has a part of type {kind!r} with no `{name}`")
    return "" if text is _ABSENT else _text(text)


def _is_cited(part: object) -> bool:
    # LangChain renames Anthropic's `citations`. OpenAI's `output_text` is never split by its own.
    renamed = field(part, "type") == "text" and field(part, "annotations")
    return bool(field(part, "citations") or renamed)


def _type_of(holder: object, *fields: str) -> str:
    for name in fields:
        if isinstance(kind := field(holder, name), str):
            return kind
    raise Invalid(f"is or holds a {type(holder).__name__} with no `{fields[0]}`")


def _require_unspoken(kind: str, what: str) -> None:
    if kind not in _UNSPOKEN and not kind.endswith(_TOOL_ENDINGS):
        raise Invalid(f"has the unknown {what} {kind[:64]!r}")
