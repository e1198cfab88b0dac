"""Messages to and from JSON objects and stream entries, with every limit checked."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar, cast, get_args

import msgspec

from memd.errors import Forbidden, Invalid, MemdError, TooLarge
from memd.wire import messages
from memd.wire.messages import Event, Message, Request
from memd.wire.replies import Change, Reply
from memd.wire.zones import parse_zone

M = TypeVar("M", bound=Message)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_EVENTS = {kind.__struct_config__.tag: kind for kind in get_args(Event)}
_REQUESTS = {kind.__struct_config__.tag: kind for kind in get_args(Request)}
# In a stream entry these fields are JSON text; all others are the string itself.
_JSON_FIELDS = frozenset(
    {"tags", "meta", "pin", "notes", "ttl", "all", "useful", "k", "budget", "min_score"}
    | {"also", "filter", "explain", "wait_ms", "depth", "unless_forgotten", "replaces", "outdated"}
    | {"sources", "remarks", "relations", "summaries", "labels", "messages", "keep_out"}
    | {"rerank", "profile", "pasted", "values"}
)
BYTE_LIMITS = {
    "text": messages.MAX_TEXT_BYTES,
    "query": messages.MAX_QUERY_BYTES,
    "messages": messages.MAX_MESSAGES_BYTES,
}
_LEVELS_AROUND_META = {"filter": 1, "messages": 2}
_MAX_FIELD_BYTES = messages.MAX_TEXT_BYTES
_REFUSALS = {f"!{kind.code}": kind for kind in (Invalid, TooLarge, Forbidden)}
_MOST_REFUSED_FIELDS = 32
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_reply_decoder: msgspec.json.Decoder[Reply] = msgspec.json.Decoder(Reply)


def parse_event(fields: Mapping[str, Any]) -> Event:
    """The event that a JSON object stands for. Raises `Invalid` or `TooLarge`."""
    return cast(Event, build(_kind(fields, _EVENTS, "turn"), fields))


def parse_agent_event(fields: Mapping[str, Any]) -> Event:
    """The same, for a sender that comes through a gateway. Also raises `Forbidden`."""
    event = parse_event(fields)
    if not isinstance(event, messages.AGENT_EVENTS):
        raise Forbidden("only an operator may send this type of event, through Redis")
    return event


def parse_request(fields: Mapping[str, Any]) -> Request:
    """The request that a JSON object stands for. Raises `Invalid` or `TooLarge`."""
    return cast(Request, build(_kind(fields, _REQUESTS, "recall"), fields))


def build(kind: type[M], fields: Mapping[str, Any]) -> M:
    """A checked message. A field that is None counts as not given."""
    known = kind.__struct_fields__
    given = {
        name: value for name, value in fields.items() if value is not None or name not in known
    }
    for name, value in given.items():
        _check_size(name, value)
        if isinstance(value, str):
            # msgspec cannot encode a subclass, such as the `text` of a LangChain message.
            given[name] = str.__str__(value)
    _parse_times(given, "at", "as_of", "expires")
    if "zone" in known and isinstance(given.get("zone"), str):
        parse_zone(given["zone"])
    if "messages" in known and isinstance(given.get("messages"), list | tuple):
        given["messages"] = [_said(each) for each in given["messages"]]
    if "filter" in given:
        given["filter"] = _filter(given["filter"])
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise _reword(str(error), kind, given) from None


def parse_time(value: object, name: str) -> datetime:
    """An aware time from ISO 8601 (UTC when no zone is given), Unix seconds or milliseconds."""
    with suppress(ValueError, OverflowError):
        # Eight digits are a date such as 20250602, not a moment in 1970.
        if isinstance(value, str):
            is_number = _NUMBER.fullmatch(value) and not (len(value) == 8 and value.isdigit())
            value = float(value) if is_number else datetime.fromisoformat(value.upper())
        if isinstance(value, int | float) and not isinstance(value, bool):
            value = EPOCH + timedelta(seconds=value / 1000 if abs(value) >= 1e11 else value)
        if isinstance(value, datetime):
            moment = value if value.tzinfo else value.replace(tzinfo=UTC)
            in_utc = moment.astimezone(UTC)
            # RFC 3339 cannot write an offset with seconds.
            return in_utc if (moment.utcoffset() or timedelta()).seconds % 60 else moment
    raise Invalid(f"`{name}` must be an ISO 8601 time, or Unix seconds or milliseconds")


def from_entry(entry: Sequence[bytes]) -> dict[str, Any]:
    """A stream entry's alternating names and values, as a JSON object."""
    fields: dict[str, Any] = {}
    for raw_name, raw in zip(entry[::2], entry[1::2], strict=True):
        name = raw_name[:64].decode(errors="replace")
        if name in _REFUSALS:
            raise _REFUSALS[name](raw[:512].decode(errors="replace"))
        if name in fields:
            raise Invalid(f"`{name}` is given twice")
        _refuse_over(name, len(raw), BYTE_LIMITS.get(name, _MAX_FIELD_BYTES))
        try:
            fields[name] = msgspec.json.decode(raw) if name in _JSON_FIELDS else raw.decode()
        except UnicodeDecodeError:
            raise Invalid(f"`{name}` is not valid UTF-8") from None
        except msgspec.DecodeError as error:
            raise Invalid(f"`{name}` must be JSON text: {error}") from None
        except RecursionError:
            raise _too_deep(name) from None
    return fields


def to_entry(message: Message) -> list[str | bytes]:
    """A message as the alternating names and values that `XADD` takes."""
    entry: list[str | bytes] = []
    for name, value in msgspec.to_builtins(message).items():
        entry += name, msgspec.json.encode(value) if name in _JSON_FIELDS else value
    return entry


def refusal(error: MemdError, fields: Mapping[str, Any]) -> list[str | bytes]:
    """An entry that fails to parse with a gateway's `error`, and is answered and kept as such."""
    entry: list[str | bytes] = [f"!{error.code}", str(error)]
    # What `salvage` will look for comes first, in case there are too many.
    names = sorted(fields, key=lambda name: name not in ("space", "reply_to", "id"))
    for name in names[:_MOST_REFUSED_FIELDS]:
        if (value := fields[name]) is not None:
            with suppress(RecursionError):
                is_text = isinstance(value, str | bytes) and name not in _JSON_FIELDS
                entry += name, value if is_text else msgspec.json.encode(value)
    return entry


def entry_order(entry: str) -> tuple[int, int]:
    """An entry id's milliseconds and sequence number, which is how ids sort."""
    milliseconds, _, sequence = entry.partition("-")
    return int(milliseconds), int(sequence)


def salvage(entry: Sequence[bytes], name: str) -> str | None:
    """One name from an entry that failed to parse, if that name at least is sound."""
    values = [entry[i + 1] for i in range(0, len(entry), 2) if entry[i] == name.encode()]
    if len(values) == 1 and len(values[0]) <= 4 * messages.MAX_NAME_LENGTH:
        with suppress(UnicodeDecodeError):
            if 0 < len(value := values[0].decode()) <= messages.MAX_NAME_LENGTH:
                return value
    return None


def parse_reply(body: bytes) -> Reply:
    return _reply_decoder.decode(body)


def parse_change(entry: Sequence[bytes]) -> Change:
    return msgspec.convert(from_entry(entry), Change, strict=False)


def _kind(fields: Mapping[str, Any], kinds: dict[str, Any], default: str) -> type[Message]:
    name = fields.get("type", default)
    if not isinstance(name, str) or name not in kinds:
        raise Invalid(f"`type` must be one of {', '.join(kinds)}")
    return cast(type[Message], kinds[name])


def _parse_times(fields: dict[str, Any], *names: str) -> None:
    for name in names:
        if fields.get(name) is not None:
            fields[name] = parse_time(fields[name], name)


def _filter(wanted: object) -> object:
    """A filter as JSON fields, with the times in it and in its inner filters read."""
    if isinstance(wanted, messages.Filter):
        names = wanted.__struct_encode_fields__
        wanted = dict(zip(names, msgspec.structs.astuple(wanted), strict=True))
    if not isinstance(wanted, Mapping):
        return wanted
    given = dict(wanted)
    _parse_times(given, "since", "until")
    if "not" in given:
        given["not"] = _filter(given["not"])
    if isinstance(given.get("any"), list | tuple):
        given["any"] = list(map(_filter, given["any"]))
    return given


def _said(message: object) -> object:
    """One of a record's messages, read as a turn's own fields are."""
    if not isinstance(message, Mapping):
        return message
    known = messages.Said.__struct_fields__
    given = {name: each for name, each in message.items() if each is not None or name not in known}
    _check_size("meta", given.get("meta"))
    _parse_times(given, "at")
    return given


def _check_size(name: str, value: object) -> None:
    try:
        if isinstance(value, str):
            _refuse_over(name, len(value.encode()), BYTE_LIMITS.get(name, _MAX_FIELD_BYTES))
        elif isinstance(value, dict | list | tuple):
            limit = BYTE_LIMITS.get(name, _MAX_FIELD_BYTES)
            limit = messages.MAX_META_BYTES if name == "meta" else limit
            _refuse_over(name, len(msgspec.json.encode(value)), limit)
            if _is_deeper(value, messages.MAX_META_DEPTH + _LEVELS_AROUND_META.get(name, 0)):
                raise _too_deep(name)
    except UnicodeEncodeError:
        raise Invalid(f"`{name[:64]}` holds a lone surrogate, which is not text") from None
    except TypeError as error:
        raise Invalid(f"`{name[:64]}` must be JSON: {error}") from None
    except RecursionError:
        raise _too_deep(name) from None


def _refuse_over(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"`{name[:64]}` must be at most {limit:,} bytes, got {size:,}")


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in inner)


def _too_deep(name: str) -> TooLarge:
    return TooLarge(f"`{name[:64]}` must be at most {messages.MAX_META_DEPTH} levels deep")


def _reword(error: str, kind: type[Message], given: Mapping[str, Any]) -> Invalid | TooLarge:
    """msgspec's complaint, led by the field's name and without the sender's text."""
    problem, found, path = error.rpartition(" - at `$.")
    problem, name = (problem, path.rstrip("`")) if found else (error, "")
    if field := re.match(r"Object (contains unknown|missing required) field `(.*)`", problem, re.S):
        name = f"{name}.{field[2]}".lstrip(".")[:64]
        is_unknown = field[1] == "contains unknown"
        return Invalid(f"unknown field `{name}`" if is_unknown else f"`{name}` is required")
    if longest := re.fullmatch(r"Expected `(\w+)` of length <= (\d+)", problem):
        unit = "characters" if longest[1] == "str" else "items"
        return TooLarge(f"`{name}` must be at most {longest[2]} {unit}")
    if problem.endswith("of length >= 1"):
        return Invalid(f"`{name}` must not be empty")
    if name == "ttl":
        return Invalid(f"`ttl` must be more than 0 and at most {messages.MAX_TTL:,} seconds")
    match next((f.type for f in _fields(kind) if f.name == name), None):
        case msgspec.inspect.IntType() | msgspec.inspect.FloatType() as number if "=" in problem:
            return Invalid(f"`{name}` must be {number.ge} to {number.le}, got {given[name]}")
        case msgspec.inspect.LiteralType(values=values):
            return Invalid(f"`{name}` must be one of {', '.join(map(str, values))}")
    if name == "after":
        return Invalid("`after` must be an entry id as XADD returns it, such as 1700000000000-0")
    reason = "not one of the allowed values" if "enum" in problem else problem.lower()
    return Invalid(f"`{name}` is wrong: {reason}" if name else problem)


def _fields(kind: type[Message]) -> tuple[msgspec.inspect.Field, ...]:
    return cast(msgspec.inspect.StructType, msgspec.inspect.type_info(kind)).fields
