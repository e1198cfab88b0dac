"""How a route is declared, and what its handler is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn, TypeVar

import anyio
import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.types import ASGIApp

from memd.client.memory import Memory
from memd.client.transport.redis import RedisTransport
from memd.errors import Forbidden, Invalid, TooLarge
from memd.gateways.http.limits import Limits
from memd.gateways.http.revocations import Revocations
from memd.gateways.http.tokens import Grant, Tokens
from memd.wire.http import MAX_BODY_BYTES
from memd.wire.messages import MAX_NAME_LENGTH, Name

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[ASGIApp]])
T = TypeVar("T")


class Unauthorized(Forbidden):
    """There is no valid token."""


class Options(Struct, forbid_unknown_fields=True):
    """A query string."""


class PageOptions(Options):
    cursor: Annotated[int, Meta(ge=0, le=2**53, description="The `next` of the page before.")] = 0


class SpaceOptions(Options):
    space: Name


class Stream(Struct):
    """A reply that is not one JSON value."""

    media_type: str
    description: str


class Operation(Struct):
    """A route that needs a token. The server and the OpenAPI document are both made from these."""

    handler: Callable[..., Awaitable[Any]]  # Its docstring is the summary.
    method: str
    path: str
    options: type[Options] | None = None
    id: str | None = None  # Without one, the document leaves the route out.
    body: str | None = None  # This and each reply name a schema.
    replies: dict[int, str | Stream] = {}
    admin: bool = False


class Routes(list[Operation]):
    def add(self, *where: Any, **described: Any) -> Callable[[Handler], Handler]:
        """Declare a function as a route. The arguments are those of `Operation`."""

        def declare(handler: Handler) -> Handler:
            self.append(Operation(handler, *where, **described))
            return handler

        return declare


@dataclass
class Gateway:
    """What all calls share."""

    memory: Memory
    transport: RedisTransport
    tokens: Tokens
    limits: Limits
    stopping: anyio.Event

    def __post_init__(self) -> None:
        self.revocations = Revocations(self.tokens)

    async def authorize(self, request: Request) -> Grant:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized("send `Authorization: Bearer TOKEN`; `memd token create` makes one")
        if grant := await self.tokens.find(token.strip()):
            return grant
        raise Unauthorized("this token is unknown, expired or revoked")


@dataclass
class Call:
    """One request, whose token works."""

    gateway: Gateway
    request: Request
    grant: Grant

    async def reauthorize(self) -> None:
        """A reply that streams must end when its token does."""
        await self.gateway.authorize(self.request)

    async def until_revoked(self) -> NoReturn:
        """Raises when the token ends. Waiting for that costs almost nothing."""
        token = self.request.headers["authorization"].partition(" ")[2].strip()
        while True:
            await self.gateway.revocations.until_in_doubt(token)
            await self.reauthorize()

    def on_queued(self, entry: str) -> None:
        self.request.state.entry = entry

    async def body(self) -> Any:
        too_large = TooLarge(f"the body must be at most {MAX_BODY_BYTES:,} bytes")
        if int(self.request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        body = bytearray()
        async for chunk in self.request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        value = parse_json(body, "the body")
        if isinstance(value, dict) and isinstance(id := value.get("id"), str):
            self.request.state.id = id[:MAX_NAME_LENGTH]
        return value

    async def body_as(self, kind: type[T]) -> T:
        return _converted(as_object(await self.body(), "the body"), kind, "body", strict=True)

    def options(self, kind: type[T]) -> T:
        given = self.request.query_params
        values = {name: given.getlist(name) if name == "also" else given[name] for name in given}
        return _converted(values, kind, "query string", strict=False)


def parse_json(text: str | bytearray, what: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(f"{what} must be one JSON object: {error}") from None
    except RecursionError:
        raise TooLarge(f"{what} is nested too deeply") from None


def as_object(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid(f"{what} must be one JSON object")
    return value


def _converted(values: dict[str, Any], kind: type[T], what: str, *, strict: bool) -> T:
    try:
        return msgspec.convert(values, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise Invalid(f"bad {what}: {str(error)[:200]}") from None
