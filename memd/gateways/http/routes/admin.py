"""The routes that make, list and revoke tokens."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict
from starlette.responses import Response

from memd.errors import Invalid, NotFound
from memd.gateways.http.api import Call, Options, PageOptions, Routes, Unauthorized
from memd.gateways.http.responses import as_json
from memd.gateways.http.tokens import DEFAULT_RATE, MAX_RATE, Grant
from memd.wire.messages import MAX_TTL, Name, Names

routes = Routes()


class TokenRequest(Struct, forbid_unknown_fields=True):
    """A token that writes and reads the spaces in `write`, and only reads those in `read`."""

    write: Names = []
    read: Names = []
    ttl: Annotated[float, Meta(gt=0, le=MAX_TTL, description="Seconds.")] | None = None
    name: Name | None = None
    rate: Annotated[int, Meta(ge=1, le=MAX_RATE, description="Messages a second.")] = DEFAULT_RATE


class RevokeOptions(Options):
    keep_made: Annotated[bool, Meta(description="Keep the tokens that this admin made.")] = False


class Token(Struct):
    """What a token may do. Null in `write` or `read` is every space."""

    id: str
    name: str | None
    write: list[str] | None
    read: list[str] | None
    admin: bool
    rate: int
    created: datetime
    expires: datetime | None
    made_by: Annotated[str | None, Meta(description="The id of the admin token that made it.")]


class NewToken(Token):
    """`token` cannot be shown again."""

    token: str


class TokenList(Struct):
    tokens: list[Token]
    next: str | None


@routes.add(
    "POST",
    "/v1/tokens",
    id="createToken",
    body="TokenRequest",
    replies={200: "NewToken"},
    admin=True,
)
async def create_token(call: Call) -> Response:
    """Make a token. Needs an admin's."""
    wanted = await call.body_as(TokenRequest)
    if not (wanted.write or wanted.read):
        raise Invalid("name at least one space, in `write` or `read`")
    tokens = call.gateway.tokens
    secret, grant = await tokens.create(
        wanted.write,
        read=wanted.read,
        name=wanted.name,
        ttl=wanted.ttl,
        rate=wanted.rate,
        made_by=call.grant.id,
    )
    try:
        await call.reauthorize()
    except Unauthorized:  # The admin was revoked during this call, which may have missed this one.
        with suppress(NotFound):
            await tokens.revoke(secret)
        raise
    return as_json(NewToken(**asdict(_shown(grant)), token=secret))


@routes.add(
    "GET", "/v1/tokens", PageOptions, id="listTokens", replies={200: "TokenList"}, admin=True
)
async def list_tokens(call: Call, options: PageOptions) -> Response:
    """List the tokens that work. Needs an admin's."""
    grants, more = await call.gateway.tokens.page(str(options.cursor))
    return as_json(TokenList([_shown(grant) for grant in grants], more))


@routes.add(
    "DELETE", "/v1/tokens/{id}", RevokeOptions, id="revokeToken", replies={200: "Token"}, admin=True
)
async def revoke_token(call: Call, options: RevokeOptions) -> Response:
    """Revoke a token, and those that it made. Needs an admin's."""
    id = call.request.path_params["id"]
    return as_json(_shown(await call.gateway.tokens.revoke(id, keep_made=options.keep_made)))


def _shown(grant: Grant) -> Token:
    return Token(
        id=grant.id,
        name=grant.name,
        write=grant.writable,
        read=grant.read if grant.write else grant.readable,
        admin=grant.admin,
        rate=grant.rate,
        created=grant.created,
        expires=grant.expires,
        made_by=grant.made_by,
    )
