"""What all commands share: settings as flags, an event loop, and errors as one line."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import wraps
from typing import Annotated, Any, NoReturn, get_args

import anyio
import msgspec
import typer

from memd.cli.terminal import warn
from memd.client.memory import Memory
from memd.client.opening import open_memory
from memd.config import Settings, variable
from memd.errors import MemdError, Unavailable

Space = Annotated[str, typer.Option("--space", "-s", metavar="NAME", help="Which memory.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONNECTION = ("redis_url", "data_dir", "prefix")


def command(
    function: Callable[..., Awaitable[None]], *, every_setting: bool = False
) -> Callable[..., None]:
    """A typer command from an async function whose first parameter takes the `Settings`."""
    names = Settings.__struct_fields__ if every_setting else _CONNECTION
    _, *own = inspect.signature(function).parameters.values()

    @wraps(function)
    def with_settings(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in names}
        run(lambda: function(Settings.load(**given), **arguments))

    parameters = [*own, *map(_flag, names)]
    with_settings.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_settings.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_settings


def run(function: Callable[[], Awaitable[None]]) -> None:
    """Run to the end, or exit 1 with the cause in one line."""
    try:
        anyio.run(function)
    except* BrokenPipeError:
        raise BrokenPipeError(32, "nobody reads the output") from None  # typer exits quietly.
    except* (MemdError, OSError) as errors:
        cause: BaseException = errors
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        fail(str(cause))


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


def option(help: str, metavar: str = "NAME") -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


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
