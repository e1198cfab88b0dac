"""What all commands share: settings as flags, an event loop, and errors as one line."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any, NoReturn, get_args

import anyio
import click
import msgspec

from memd.cli.parameters import Option, as_click, option
from memd.cli.terminal import warn
from memd.client.memory import Memory
from memd.client.opening import open_memory
from memd.config import Settings, variable
from memd.errors import MemdError, Unavailable, first_cause

Space = Annotated[str, Option("--space", "-s", metavar="NAME", help="Which memory.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

_CONNECTION = ("redis_url", "data_dir", "prefix")


def command(
    function: Callable[..., Awaitable[None]], *, every_setting: bool = False
) -> click.Command:
    """A command from an async function whose first parameter takes the `Settings`."""
    names = Settings.__struct_fields__ if every_setting else _CONNECTION
    _, *own = inspect.signature(function).parameters.values()

    def with_settings(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in names}
        run(lambda: function(Settings.load(**given), **arguments), works=every_setting)

    return click.Command(
        function.__name__.rstrip("_"),
        callback=with_settings,
        params=[as_click(parameter) for parameter in (*own, *map(_flag, names))],
        help=inspect.getdoc(function),
    )


def run(function: Callable[[], Awaitable[None]], *, works: bool = False) -> None:
    """Run to the end, or exit 1 with the cause in one line. A worker repays loading uvloop."""
    try:
        anyio.run(function, backend_options={"use_uvloop": works})
    except* BrokenPipeError:
        raise BrokenPipeError(32, "nobody reads the output") from None  # click exits quietly.
    except* (MemdError, OSError) as errors:
        fail(str(first_cause(errors)))


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[Memory]:
    """A client. Someone who meant to write is told that a missing Redis has kept nothing."""
    async with AsyncExitStack() as stack:
        try:
            memory = await stack.enter_async_context(open_memory(settings))
        except Unavailable as error:
            raise Unavailable(f"{error}. Nothing was queued") from None
        yield memory


def fail(message: str) -> NoReturn:
    warn(message)
    raise SystemExit(1)


def _flag(name: str) -> inspect.Parameter:
    """Flags are taken as text, so that `Settings.load` checks them as it does variables."""
    kind, meta = get_args(Settings.__annotations__[name])
    choices = [choice for choice in get_args(kind) if isinstance(choice, str)]
    default = msgspec.structs.asdict(Settings())[name]
    shown = variable(name) if default is None else f"{variable(name)}; default: {default}"
    metavar = "|".join(choices) or ("NUMBER" if kind in (int, float) else "TEXT")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[str | None, option(f"{meta.description} [{shown}]", metavar)],
    )
