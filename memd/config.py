"""Settings. Each field is a `MEMD_*` variable and a flag of `memd serve`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
from msgspec import Meta

from memd.errors import Invalid

# Each of these may instead be read from the file that `MEMD_<NAME>_FILE` names.
SECRETS = frozenset({"redis_url", "redis_password", "embedder_key", "llm_key", "mqtt_url"})


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    redis_url: Annotated[
        str | None, Meta(description="The Redis to use; else an embedded one.")
    ] = None
    data_dir: Annotated[str, Meta(description="Where the embedded Redis keeps its files.")] = (
        msgspec.field(default_factory=lambda: platformdirs.user_data_dir("memd"))
    )
    redis_listen: Annotated[
        str | None, Meta(description="Also open the embedded Redis on this host:port.")
    ] = None
    redis_password: Annotated[
        str | None, Meta(description="The password for that listener; else one is made.")
    ] = None
    prefix: Annotated[
        str, Meta(pattern=r"^[\w.:-]+\Z", description="What every Redis key begins with.")
    ] = "memd"
    index: Annotated[
        Literal["auto", "vectorset", "search"],
        Meta(description="Vector search: vector sets, the Query Engine, or what Redis has."),
    ] = "auto"
    role: Annotated[
        Literal["all", "ingest", "recall"], Meta(description="Which work this worker takes.")
    ] = "all"
    window_turns: Annotated[int, Meta(ge=1, le=1000, description="Turns in a window.")] = 50
    window_ttl: Annotated[
        int, Meta(ge=1, description="Seconds that a window outlives its last turn.")
    ] = 3600
    retention: Annotated[
        int, Meta(ge=0, description="The `ttl` of turns that give none; 0 keeps them for ever.")
    ] = 0
    mask_secrets: Annotated[
        bool, Meta(description="Mask credentials before they are stored: true or false.")
    ] = True
    lease: Annotated[
        float, Meta(ge=0.2, description="Seconds until a silent worker's work is taken over.")
    ] = 10.0
    shutdown_timeout: Annotated[
        float, Meta(ge=0, description="Seconds to finish held work after SIGTERM.")
    ] = 20.0
    embedder: Annotated[
        str | None,
        Meta(description="A Hugging Face name, a folder or provider:model; else by language."),
    ] = None
    embedder_url: Annotated[str | None, Meta(description="A hosted embedder's base URL.")] = None
    embedder_key: Annotated[str | None, Meta(description="A hosted embedder's API key.")] = None
    embedder_query_prefix: Annotated[
        str | None, Meta(description="What that embedder wants before a question.")
    ] = None
    embedder_text_prefix: Annotated[
        str | None, Meta(description="What it wants before a note.")
    ] = None
    llm_url: Annotated[
        str | None, Meta(description="An OpenAI-compatible base URL; turns on the LLM stage.")
    ] = None
    llm_model: Annotated[str | None, Meta(description="The model to ask there.")] = None
    llm_key: Annotated[str | None, Meta(description="Its API key.")] = None
    llm_timeout: Annotated[float, Meta(gt=0, description="Seconds that one call may take.")] = 120.0
    http: Annotated[
        str | None, Meta(description="Serve health, metrics and the HTTP gateway on host:port.")
    ] = None
    mqtt_url: Annotated[str | None, Meta(description="The MQTT broker to serve.")] = None

    @classmethod
    def load(cls, environ: Mapping[str, str] = os.environ, /, **given: object) -> "Settings":
        """Settings from the environment, overridden by each given value that is not None."""
        values: dict[str, Any] = {
            name: value for name in cls.__struct_fields__ if (value := _read(environ, name))
        }
        for name, override in given.items():
            if override is not None:
                values[name] = os.fspath(override) if isinstance(override, Path) else override
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            problem, _, name = str(error).partition(" - at `$.")
            setting = variable(name.rstrip("`")) if name else "setting"
            raise Invalid(f"bad {setting}: {problem}") from None

    def __repr__(self) -> str:
        shown = (
            f"{name}={'<secret>' if name in SECRETS and value else repr(value)}"
            for name, value in msgspec.structs.asdict(self).items()
        )
        return f"Settings({', '.join(shown)})"


def variable(name: str) -> str:
    return f"MEMD_{name.upper()}"


def _read(environ: Mapping[str, str], name: str) -> str | None:
    file_variable = f"{variable(name)}_FILE"
    if name not in SECRETS or not environ.get(file_variable):
        return environ.get(variable(name))
    try:
        secret = Path(environ[file_variable]).read_text().strip()
    except OSError as error:
        raise Invalid(f"bad {file_variable}: {error}") from None
    if not secret:
        raise Invalid(f"bad {file_variable}: the file is empty")
    return secret
