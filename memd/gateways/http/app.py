"""The HTTP gateway: its routes, and what every call goes through before it reaches one."""

import json
from functools import cache, partial
from pathlib import Path
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memd.client.agent.correcting import KEPT_OF_NOTE, KEPT_OF_TURN
from memd.client.memory import Memory
from memd.client.transport.redis import over_redis
from memd.errors import Forbidden, MemdError
from memd.gateways.http import responses
from memd.gateways.http.api import Call, Gateway, Operation
from memd.gateways.http.limits import Limits
from memd.gateways.http.openapi import document
from memd.gateways.http.routes import admin, mcp, reading, writing
from memd.gateways.http.tokens import Tokens
from memd.store.records.labels import KINDS
from memd.wire.http import ENTRY_HEADER
from memd.wire.schemas import Schema

OPERATIONS = [*writing.routes, *reading.routes, *admin.routes, *mcp.routes]

_INSPECTOR = Path(__file__).with_name("inspector")
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def create_app(memory: Memory, *, stopping: anyio.Event | None = None) -> Starlette:
    """The API, MCP and the inspector. Setting `stopping` ends the open watches."""
    transport = over_redis(memory.transport)
    tokens = Tokens(transport.redis, transport.keys)
    gateway = Gateway(memory, transport, tokens, Limits(), stopping or anyio.Event())
    page = StaticFiles(directory=_INSPECTOR)
    return Starlette(
        routes=[
            *(_route(gateway, operation) for operation in OPERATIONS),
            Route("/openapi.json", lambda _: responses.as_json(openapi())),
            Route("/", partial(_index, page)),
            Mount("/inspector", routes=[Route("/shared.js", _shared), Mount("/", page)]),
        ],
        middleware=[Middleware(_with_headers)],
        exception_handlers={
            MemdError: responses.refusal,
            HTTPException: responses.no_such_route,
            ClientDisconnect: responses.client_gone,
        },
    )


@cache
def openapi() -> Schema:
    return document(OPERATIONS)


def _route(gateway: Gateway, operation: Operation) -> Route:
    async def admitted(request: Request) -> Any:
        call = Call(gateway, request, await gateway.authorize(request))
        gateway.limits.admit(call.grant)
        if operation.admin and not call.grant.admin:
            raise Forbidden("this needs an admin's token; `memd token create --admin` makes one")
        options = [call.options(operation.options)] if operation.options else []
        return await operation.handler(call, *options)

    return Route(operation.path, admitted, methods=[operation.method])


async def _index(page: StaticFiles, request: Request) -> Response:
    return await page.get_response("index.html", request.scope)


async def _shared(_: Request) -> Response:
    """The lists that the inspector has in common with the Python code, as a module."""
    lists = {"KINDS": KINDS, "KEPT_OF_NOTE": KEPT_OF_NOTE, "KEPT_OF_TURN": KEPT_OF_TURN}
    lines = (f"export const {name} = {json.dumps(items)};\n" for name, items in lists.items())
    return Response("".join(lines), media_type="text/javascript")


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        state = scope.setdefault("state", {})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                queued = {ENTRY_HEADER: state["entry"]} if "entry" in state else {}
                MutableHeaders(scope=message).update(_HEADERS | queued)
            await send(message)

        await app(scope, receive, send_with_headers)

    return respond
