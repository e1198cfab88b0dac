"""The messages' JSON Schemas, from the structs and from what the codec adds to them."""

import re
from typing import Any, get_args

import msgspec

from memd.wire import messages
from memd.wire.codec import BYTE_LIMITS
from memd.wire.messages import Event, Request
from memd.wire.replies import Change, Reply

Schema = dict[str, Any]

UNIONS: dict[str, tuple[type, ...]] = {
    "Event": get_args(Event),
    "Request": get_args(Request),
    "Reply": get_args(Reply),
}

_DEFAULT_TYPES = ("Turn", "Recall")
_BYTE_LIMITS = BYTE_LIMITS | {"meta": messages.MAX_META_BYTES}
_TIME = {
    "description": "ISO 8601 (UTC when no zone is given), or Unix seconds or milliseconds.",
    "anyOf": [{"type": "string", "format": "date-time"}, {"type": "string"}, {"type": "number"}],
}
_MEANINGS = {
    "space": "The memory to use: a user, a team, a knowledge base. There is no default.",
    "id": "Comes back in the reply. An event's is unique in its space, which makes a retry safe.",
    "reply_to": "The name of the stream or topic to reply on. HTTP ignores it.",
    "after": "Answer once the space's events up to this entry are done.",
    "wait_ms": "How long to wait for `after` before answering with `pending`.",
    "keep_out": "False keeps no hash of what is erased, so that it may be stored again.",
    "Turn.at": "When it was said. By default, when it was published.",
    "Turn.key": "Names something that has versions. The latest `at` is current.",
    "Turn.pin": "Put it first in every `context`.",
    "Turn.notes": "False stores it without making notes, and is the default for `system`.",
    "Turn.kind": "Sets the kind of its notes, where the publisher knows it.",
    "Turn.source": "A file path or URL. The turn is then a document, and not somebody's speech.",
    "Turn.replaces": "Ids of notes or of earlier turns. Exactly those are superseded by it.",
    "Mark.outdated": "True retires the note without erasing it. False undoes a supersession.",
    "Mark.at": "From when it counts for `as_of`. By default, when it was published.",
    "Turn.expires": "When it is forgotten, if its `ttl` does not end sooner.",
    "Turn.ttl": "Seconds from publishing until it is forgotten.",
    "Turn.message_hash": "In an export: a hash of the `id` that a recorded message had.",
    "Turn.pasted": "The speaker only passed these words on, so they stay out of the profile.",
    "Turn.unless_forgotten": "Leave it out if a turn with this `id` and `text` was forgotten.",
    "Record.messages": "The new messages, or the whole history. Each is stored once.",
    "Record.at": "When the new messages were said, unless they have their own `at`.",
    "Recall.query": "Without one, the session's last turns ask. With neither, a briefing.",
    "Recall.budget": "Tokens for `context`.",
    "Recall.session": "Puts this session's window in the reply, and leaves it out of `context`.",
    "Recall.profile": "The most of `budget` that the profile may take. 0 leaves it out.",
    "Recall.speaker": "Who is asking. The profile then has only their lines.",
    "GetProfile.speaker": "Only this speaker's lines.",
    "GetProfile.query": "Where not all lines fit, those that bear on this go first.",
    "Recall.also": "More spaces to search.",
    "Recall.at": "The asker's now.",
    "Recall.as_of": "Use only what was said by then.",
    "GetList.cursor": "The `next` of the page before.",
}


def components(base: str, *more: type) -> dict[str, Schema]:
    """The schema of every message, and of each of `UNIONS`. They refer to each other by `base`."""
    kinds = [kind for union in UNIONS.values() for kind in union]
    kinds += Change, *more
    _, schemas = msgspec.json.schema_components(kinds, ref_template=base + "{name}")
    for kind in (*UNIONS["Event"], *UNIONS["Request"], messages.Filter, messages.Said):
        _as_accepted(kind.__name__, schemas[kind.__name__])
    # This keyword is not JSON Schema, and OpenAPI and AsyncAPI disagree on its shape.
    del schemas["ListReply"]["properties"]["items"]["items"]["discriminator"]
    targets = [name for name in messages.Forget.__struct_fields__ if name not in _MEANINGS]
    given: dict[str, Schema] = {"all": {"const": True}, "notes": {"type": "array"}}
    schemas["Forget"]["oneOf"] = [
        {"required": [name], "properties": {name: given.get(name, {"type": "string"})}}
        for name in targets
    ]
    marks = [
        {"required": [name], "properties": {name: {"type": json_type}}}
        for name, json_type in (("pin", "boolean"), ("outdated", "boolean"), ("kind", "string"))
    ]
    # Type generators take an `anyOf` beside `properties` as a choice between the two.
    schemas["Mark"]["allOf"] = [{"anyOf": marks}]
    for name, union in UNIONS.items():
        schemas[name] = {"oneOf": [{"$ref": base + kind.__name__} for kind in union]}
    return schemas


def reachable(schemas: dict[str, Schema], *roots: str) -> dict[str, Schema]:
    names = list(roots)
    for name in names:
        cited = re.findall(r'"\$ref":"[^"]*/(\w+)"', msgspec.json.encode(schemas[name]).decode())
        names += (each for each in dict.fromkeys(cited) if each not in names)
    return {name: schemas[name] for name in names}


def _as_accepted(kind: str, schema: Schema) -> None:
    """Change a struct's schema to say what the codec takes."""
    if kind in _DEFAULT_TYPES:
        schema["required"].remove("type")
    for name, field in schema["properties"].items():
        if name == "type":
            continue
        given = [each for each in field.get("anyOf", [field]) if each != {"type": "null"}]
        default = {"default": field.pop("default")} if "default" in field else {}
        if name in ("at", "as_of", "expires", "since", "until"):
            given = [_TIME]
        if name in _BYTE_LIMITS and kind != "Filter" and (kind, name) != ("Said", "text"):
            # JSON Schema counts characters, so `maxLength` is only the bound that bytes imply.
            limit = _BYTE_LIMITS[name]
            more = {"x-max-depth": messages.MAX_META_DEPTH} if name == "meta" else {}
            if given[0]["type"] == "string":
                more = {"maxLength": limit}
            given = [given[0] | {"x-max-bytes": limit} | more]
        if name not in schema["required"]:
            given.append({"type": "null"})
        meaning = _MEANINGS.get(f"{kind}.{name}") or _MEANINGS.get(name)
        schema["properties"][name] = (
            ({"anyOf": given} if len(given) > 1 else given[0])
            | default
            | ({"description": meaning} if meaning else {})
        )
