import json
from functools import cache

import msgspec
import pytest
from jsonschema import Draft202012Validator

from memd import wire
from memd.errors import MemdError
from scripts.schemas import FOLDER, files

VALUES = [None, True, False, 0, 1, 201, 0.5, "user", [], ["a"], [1], {}, {"since": 1}, {"a": 1}]
VALUES += ["", "x" * 513, "1-0", "2025-06-02", 1748854800000]
SMALLEST = [
    ("event", wire.Turn, {"text": "a"}),
    ("event", wire.Forget, {"type": "forget", "turn": "t"}),
    ("event", wire.Forget, {"type": "forget", "all": True}),
    ("event", wire.Record, {"type": "record", "messages": [{"text": "a"}]}),
    ("event", wire.End, {"type": "end", "session": "s"}),
    ("event", wire.Feedback, {"type": "feedback", "note": "n", "useful": False}),
    ("request", wire.Recall, {}),
    ("request", wire.GetList, {"type": "list"}),
    ("request", wire.GetWindow, {"type": "window", "session": "s"}),
    ("request", wire.GetNote, {"type": "note", "note": "n"}),
    ("request", wire.GetProfile, {"type": "profile"}),
    ("request", wire.GetTree, {"type": "tree"}),
]


@cache
def validator(name):
    schema = json.loads((FOLDER / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_committed_schemas_are_those_of_the_structs():
    committed = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert committed == files(), "run `python scripts/schemas.py`"


@pytest.mark.parametrize(("name", "kind", "smallest"), SMALLEST)
def test_a_schema_accepts_what_the_codec_accepts(name, kind, smallest):
    parse = wire.parse_event if name == "event" else wire.parse_request
    for field in ("type", *kind.__struct_fields__):
        for value in VALUES:
            message = {"space": "ana", **smallest, field: value}
            try:
                parse(message)
            except MemdError as error:
                # JSON Schema has no format for the whole of ISO 8601, and cannot list the zones.
                is_time = "ISO 8601" in str(error) or field == "zone"
                is_bad_time = is_time and isinstance(value, str)
                assert is_bad_time or not validator(name).is_valid(message), message
            else:
                validator(name).validate(message)
    assert not validator(name).is_valid({"space": "ana", **smallest, "unknown": 1})


def test_byte_limits_are_stated():
    text = validator("event").schema["$defs"]["Turn"]["properties"]["text"]
    wire.parse_event({"space": "ana", "text": "a" * text["x-max-bytes"]})
    with pytest.raises(MemdError):
        wire.parse_event({"space": "ana", "text": "é" * (text["x-max-bytes"] // 2 + 1)})


async def test_real_replies_fit_their_schema(memory, space):
    [note] = (await memory.publish("I moved to Lisbon", space=space, wait=True)).notes
    messages = [
        wire.Turn(space=space, text="I live in Lisbon now"),
        wire.Record(space=space, messages=[wire.Said(text="It is sunny")]),
        wire.Feedback(space=space, note=note, useful=True),
        wire.Recall(space=space, query="Lisbon", session="default", explain=True),
        wire.GetList(space=space),
        wire.GetList(space=space, of="turns"),
        wire.GetWindow(space=space, session="default"),
        wire.GetNote(space=space, note=note),
        wire.GetNote(space=space, note="none"),
        wire.GetTree(space=space, depth=3),
        wire.GetProfile(space=space),
        wire.Fingerprints(space=space, values={"a": "b", "c": None}),
        wire.Forget(space=space, all=True),
    ]
    replies = [await memory.call(message) for message in messages]
    assert set(map(type, replies)) == set(wire.Reply.__args__)
    for reply in replies:
        validator("reply").validate(msgspec.json.decode(msgspec.json.encode(reply)))


@pytest.mark.parametrize("name", ["asyncapi", "openapi"])
def test_every_reference_resolves(name):
    references = []
    text = (FOLDER / f"{name}.json").read_text()
    document = json.loads(
        text, object_hook=lambda each: references.append(each.get("$ref")) or each
    )
    for reference in filter(None, references):
        target = document
        for step in reference.split("/")[1:]:
            assert step in target, reference
            target = target[step]
