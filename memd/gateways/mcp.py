"""The MCP gateway: a binding's tools, and its briefing as a resource."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ResourceError, ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, InputRequiredResult, ToolAnnotations
from starlette.types import ASGIApp, Receive, Scope, Send

from memd.client.agent.binding import Binding
from memd.client.agent.tools import Tool
from memd.editors import projects
from memd.errors import Forbidden, MemdError

_INSTRUCTIONS = """\
This is long-term memory, shared with earlier and later conversations and with other agents. \
Call `recall` with no query when you begin, and with a question before you decide or ask \
something that may have come up before. Call `remember` when you learn a preference, decision, \
correction or fix that will matter again."""

_OPTED_OUT = (
    f"nothing was saved: this project has turned memory off with a `{projects.OPT_OUT}` file. "
    "Tell the user, and do not try again"
)

_READS = ("recall", "list")


class _StrictServer(MCPServer):
    """The SDK drops an argument that it does not know, and refuses null for an optional one."""

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known.keys())):
                takes = ", ".join(f"`{each}`" for each in known)
                raise ToolError(
                    f"invalid: unknown argument `{unknown[0][:64]}`; `{name}` takes {takes}"
                )
        given = {argument: value for argument, value in arguments.items() if value is not None}
        return await super().call_tool(name, given, context)


def create_server(
    binding: Binding, *, write: bool = True, folders: Sequence[Path] = ()
) -> MCPServer:
    """It remembers nothing while one of the editor's `folders` has opted out."""
    server = _StrictServer(
        "memd",
        version=version("memd-daemon"),
        instructions=_INSTRUCTIONS,
        log_level=None,
        subscriptions=False,
    )
    for tool in binding.tools():
        if write or tool.__name__ in _READS:
            guarded = _unless_opted_out(tool, folders) if tool.__name__ == "remember" else tool
            server.add_tool(
                _reporting(guarded, ToolError),
                description=inspect.getdoc(tool),
                annotations=ToolAnnotations(
                    read_only_hint=tool.__name__ in _READS,
                    destructive_hint=tool.__name__ == "forget",
                    open_world_hint=False,
                ),
                structured_output=False,
            )

    async def briefing() -> str:
        """What is pinned, the user's profile, and what happened lately."""
        return (await binding.memory.recall(space=binding.space, also=binding.also)).context

    server.resource("memd://briefing", mime_type="text/plain")(_reporting(briefing, ResourceError))
    return server


def over_http(server: MCPServer, max_body_bytes: int) -> ASGIApp:
    """Serve one request. Nothing outlives it, so tokens share no state and any worker will do."""
    server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=max_body_bytes,
        # DNS rebinding lends a page its victim's address, but not the token that we always ask.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        async with server.session_manager.run():
            await server.session_manager.handle_request(scope, receive, send)

    return respond


def _unless_opted_out(tool: Tool, folders: Sequence[Path]) -> Tool:
    """Looks at each call, since a server runs for as long as its editor."""

    @functools.wraps(tool)
    async def call(**arguments: object) -> str:
        if any(map(projects.has_opted_out, folders)):
            raise Forbidden(_OPTED_OUT)
        return await tool(**arguments)

    return call


def _reporting(
    function: Callable[..., Awaitable[str]], kind: type[Exception]
) -> Callable[..., Awaitable[str]]:
    """The SDK shows the model only the messages of its own errors."""

    @functools.wraps(function)
    async def call(**arguments: object) -> str:
        try:
            return await function(**arguments)
        except MemdError as error:
            raise kind(str(error)) from None

    return call
