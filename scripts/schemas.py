"""Write schemas/ from the structs: `python scripts/schemas.py`."""

import json
import re
from importlib.metadata import version
from pathlib import Path

from memd.gateways.http.app import openapi
from memd.wire.schemas import UNIONS, Schema, components, reachable

FOLDER = Path(__file__).parents[1] / "schemas"


def json_schema(name: str) -> Schema:
    """One component as a document that stands alone."""
    schemas = reachable(components("#/$defs/"), name)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": name}
    return head | schemas.pop(name) | ({"$defs": schemas} if schemas else {})


def asyncapi(version: str) -> Schema:
    """The Redis streams and MQTT topics, as the daemon sees them."""
    addresses = {
        "Event": ("receive", "memd:events", "memd/{space}/events"),
        "Request": ("receive", "memd:requests", "memd/{space}/requests"),
        "Reply": ("send", "memd:replies:{reply_to}", "memd/{space}/replies/{reply_to}"),
        "Change": ("send", "memd:{space_tag}:changes", "memd/{space}/changes"),
    }
    parameters = {
        "space": "The space's name.",
        "space_tag": "The space's name, percent-encoded, in braces.",
        "reply_to": "The `reply_to` of the message that is answered.",
    }
    channels, operations = {}, {}
    for message, (action, *by_server) in addresses.items():
        for server, address in zip(("redis", "mqtt"), by_server, strict=True):
            channels[server + message] = {
                "address": address,
                "servers": [{"$ref": f"#/servers/{server}"}],
                "parameters": {
                    name: {"description": parameters[name]}
                    for name in re.findall(r"{(\w+)}", address)
                },
                "messages": {message: {"$ref": f"#/components/messages/{message}"}},
            }
            operations[server + message] = {
                "action": action,
                "channel": {"$ref": f"#/channels/{server}{message}"},
            }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "memd", "version": version},
        "defaultContentType": "application/json",
        "servers": {
            "redis": {
                "host": "localhost:6379",
                "protocol": "redis",
                "description": "A message is a stream entry with one string for each field. "
                "Lists, objects, booleans and numbers are JSON text. "
                "A reply's entry has the fields `id` and `body`, and `body` is the JSON.",
            },
            "mqtt": {
                "host": "localhost:1883",
                "protocol": "mqtt",
                "description": "A message is JSON, and an event may be plain text. "
                "The topic decides the space, so `space` may be left out and `also` is forbidden.",
            },
        },
        "channels": channels,
        "operations": operations,
        "components": {
            "messages": {
                name: {"payload": {"$ref": f"#/components/schemas/{name}"}} for name in addresses
            },
            "schemas": components("#/components/schemas/"),
        },
    }


def files() -> dict[str, str]:
    documents = {name.lower(): json_schema(name) for name in (*UNIONS, "Change")}
    documents |= {"asyncapi": asyncapi(version("memd-daemon")), "openapi": openapi()}
    return {f"{name}.json": json.dumps(body, indent=1) + "\n" for name, body in documents.items()}


if __name__ == "__main__":
    for name, text in files().items():
        (FOLDER / name).write_text(text)
