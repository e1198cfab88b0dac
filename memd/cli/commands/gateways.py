"""The commands for other gateways: tokens for HTTP, MCP on stdio, and the inspector."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import Annotated
from urllib.parse import urlencode

import anyio
import click

from memd.cli.command import Json, Space, command
from memd.cli.parameters import Argument, Option, option
from memd.cli.terminal import line, say, say_json, table, warn
from memd.config import Settings
from memd.connection import connect_redis
from memd.errors import Invalid
from memd.gateways.http.tokens import DEFAULT_RATE, MAX_RATE, Grant, Tokens
from memd.keys import Keys

ReadOnly = Annotated[bool, Option("--read-only", help="Allow no writing or forgetting.")]

_SIGN_IN_SECONDS = 12 * 3600


async def create(
    settings: Settings,
    space: Annotated[
        list[str] | None,
        Option("--space", "-s", metavar="NAME", help="A space to write; may be repeated."),
    ] = None,
    read: Annotated[
        list[str] | None, Option(metavar="NAME", help="A space only to read; may be repeated.")
    ] = None,
    all_spaces: Annotated[bool, Option("--all-spaces", help="Allow every space.")] = False,
    admin: Annotated[
        bool, Option("--admin", help="Allow every space, and making tokens for any.")
    ] = False,
    read_only: ReadOnly = False,
    name: Annotated[str | None, option("A label for `memd token list`.")] = None,
    ttl: Annotated[
        int | None,
        Option(type=click.IntRange(1, 10**10), metavar="SECONDS", help="Expire after this."),
    ] = None,
    rate: Annotated[
        int,
        Option(type=click.IntRange(1, MAX_RATE), metavar="NUMBER", help="Messages a second."),
    ] = DEFAULT_RATE,
    json: Json = False,
) -> None:
    """Print a new token. It cannot be shown again."""
    if (space or read) and (all_spaces or admin):
        every = "--admin" if admin else "--all-spaces"
        raise Invalid(f"give {'--space' if space else '--read'} or {every}, not both")
    if admin and read_only:
        raise Invalid("an admin can make a token that writes, so it cannot be --read-only")
    spaces = None if all_spaces or admin else space or ([] if read else ["default"])
    async with _tokens(settings) as tokens:
        secret, grant = await tokens.create(
            spaces, write=not read_only, read=read or (), admin=admin, name=name, ttl=ttl, rate=rate
        )
    say_json({"token": secret, "id": grant.id}) if json else say(secret)


async def list_(settings: Settings, json: Json = False) -> None:
    """Show the tokens that work, and what each may do."""
    async with _tokens(settings) as tokens:
        grants = await tokens.list()
    rows = [
        (
            grant.id,
            grant.name or "",
            "admin" if grant.admin else "read" if grant.writable == [] else "read, write",
            f"{grant.created:%Y-%m-%d %H:%MZ}",
            f"{grant.expires:%Y-%m-%d %H:%MZ}" if grant.expires else "never",
            f"{grant.rate:,}/s",
            _spaces_of(grant),
        )
        for grant in grants
    ]
    header = ("id", "name", "may", "created", "expires", "rate", "spaces")
    if json:
        say_json({"tokens": grants})
    else:
        say(*table(header, rows) if rows else ["No tokens. Make one with `memd token create`."])


async def revoke(
    settings: Settings,
    id: Annotated[str, Argument(help="An id from `memd token list`, or the token itself.")],
    keep_made: Annotated[
        bool, Option("--keep-made", help="Keep the tokens that this admin token made.")
    ] = False,
    json: Json = False,
) -> None:
    """End a token and its open watches. For an admin token, also end the tokens that it made."""
    async with _tokens(settings) as tokens:
        grant = await tokens.revoke(id, keep_made=keep_made)
    also = ", and any tokens that it made" if grant.admin and not keep_made else ""
    say_json(grant) if json else say(f"Revoked {grant.id}{also}.")


token = click.Group(
    "token",
    [command(create), command(list_), command(revoke)],
    help="Create, list and revoke the tokens for HTTP.",
)


async def mcp(
    settings: Settings,
    space: Space = "default",
    also: Annotated[list[str] | None, option("Another space to search; may be repeated.")] = None,
    agent: Annotated[str | None, option("Who is remembering, such as the editor's name.")] = None,
    read_only: ReadOnly = False,
) -> None:
    """Serve MCP on stdin and stdout. Runs a daemon when there is none."""
    _require("mcp", "mcp")
    from memd.daemon.logs import log_as_service
    from memd.daemon.standby import with_daemon
    from memd.editors.projects import served_folders
    from memd.gateways.mcp import create_server

    log_as_service()
    async with with_daemon(settings) as memory:
        binding = memory.bind(space, agent=agent, also=also)
        server = create_server(binding, write=not read_only, folders=served_folders())
        received = await _until_signalled(server.run_stdio_async())
    if received:
        # Python cannot exit while the SDK's thread is blocked on stdin.
        signal.signal(received, signal.SIG_DFL)
        signal.raise_signal(received)


async def inspect(
    settings: Settings,
    space: Annotated[
        list[str] | None,
        Option("--space", "-s", metavar="NAME", help="Show only this; may be repeated."),
    ] = None,
    read_only: ReadOnly = False,
    http: Annotated[
        str | None, option("Where a daemon serves HTTP. [MEMD_HTTP]", "HOST:PORT")
    ] = None,
) -> None:
    """Print a link that opens the inspector, signed in.

    The link is to the daemon at MEMD_HTTP. Without that, this serves the page until Ctrl-C.
    """

    async def sign_in(tokens: Tokens, address: str) -> str:
        secret, _ = await tokens.create(
            space or None, write=not read_only, name="inspector", ttl=_SIGN_IN_SECONDS
        )
        # A browser sends no fragment, so the token reaches no log.
        say(line(f"{address}/#{urlencode({'token': secret})}"))
        return secret

    if address := http or settings.http:
        async with _tokens(settings) as tokens:
            await sign_in(tokens, _url(address))
        return

    _require("uvicorn", "http")
    from memd.daemon.listener import serve_http
    from memd.daemon.logs import log_as_service
    from memd.daemon.standby import with_daemon
    from memd.gateways.http.app import create_app

    log_as_service()
    async with with_daemon(settings) as memory, _tokens(settings) as tokens:
        stopping = anyio.Event()
        app = create_app(memory, stopping=stopping)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            secret = await sign_in(tokens, f"http://127.0.0.1:{listener.getsockname()[1]}")
            warn("serving the inspector until Ctrl-C")
            serving = asyncio.create_task(serve_http(app, listener, stopping, drain_seconds=2))
            await _until_signalled(stopping.wait())
            stopping.set()
            await serving
            await tokens.revoke(secret)


def _spaces_of(grant: Grant) -> str:
    if grant.spaces is None:
        return "every space"
    mark = " (read)" if grant.writable else ""
    return ", ".join([*map(repr, grant.spaces), *(f"{name!r}{mark}" for name in grant.read)])


@asynccontextmanager
async def _tokens(settings: Settings) -> AsyncIterator[Tokens]:
    async with connect_redis(settings) as redis:
        yield Tokens(redis, Keys(settings.prefix))


async def _until_signalled(work: Coroutine[None, None, None]) -> signal.Signals | None:
    """Wait for the work or for a signal. The work is not cancelled: that would wait for stdin."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        working, signalled = asyncio.create_task(work), asyncio.ensure_future(anext(signals))
        await asyncio.wait([working, signalled], return_when=asyncio.FIRST_COMPLETED)
        if signalled.done():
            return signalled.result()
        signalled.cancel()
        return working.result()


def _url(address: str) -> str:
    if "://" in address:
        return address.rstrip("/")
    host, _, port = address.rpartition(":")
    if not port.isdecimal():
        raise Invalid(f"bad MEMD_HTTP: expected host:port, got {address!r}")
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    return f"http://{host}:{port}"


def _require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise Invalid(f"this command needs an extra: pip install 'memd-daemon[{extra}]'")
