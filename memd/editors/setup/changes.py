"""The changes to a project's files that add memd to an editor, or remove it. None is saved here."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memd.editors.setup import commands
from memd.editors.setup.configured import handlers
from memd.editors.setup.files import SettingsFile
from memd.editors.setup.layouts import LAYOUTS, Editor, Layout

_SERVER_NAME = "memd"
_TIMEOUT_SECONDS = 10
_CURSOR_HEADER = {"version": 1}


def add(root: Path, editor: Editor, space: str, program: Sequence[str]) -> list[SettingsFile]:
    """`program` is the words that run memd. A command that is there gets only the space."""
    layout = LAYOUTS[editor]
    servers, hook_files = _open(root, layout)
    flags = ["--space", space, "--agent", editor]

    table = servers.table(layout.server_table)
    ours = [server for server in table.values() if commands.server_words(server)]
    for server in ours:
        if commands.flag(server["args"], "--space") != space:
            server["args"] = commands.with_flag(server["args"], "--space", space)
    if ours:
        flags += commands.connection_flags(ours[0])
    elif _SERVER_NAME in table:
        raise servers.refusal(f"its server `{_SERVER_NAME}` does not run `memd mcp`")
    else:
        arguments = [*program[1:], "mcp", *flags]
        servers.add(table, _SERVER_NAME, {"command": program[0], "args": arguments})

    for event in layout.events:
        present = [hook for file in hook_files for hook in _our_hooks(file, event)]
        for hook in present:
            hook["command"] = commands.with_space(hook["command"], space)
        if not present:
            _add_hook(hook_files[0], layout, event, shlex.join([*program, "hook", *flags]))
    return [file for file in (*hook_files, servers) if file.is_changed]


def variables_to_set(root: Path, editor: Editor) -> list[str]:
    """The settings of the project's MCP server that `add` does not give to the hooks."""
    layout = LAYOUTS[editor]
    servers = SettingsFile(root / layout.server_file).table(layout.server_table).values()
    ours = [server for server in servers if commands.server_words(server)]
    return commands.variables_to_set(ours[0]) if ours else []


def remove(root: Path, editor: Editor) -> list[SettingsFile]:
    layout = LAYOUTS[editor]
    servers, hook_files = _open(root, layout)
    table = servers.table(layout.server_table) if layout.server_table in servers.values else {}
    for name in [name for name, server in table.items() if commands.server_words(server)]:
        del table[name]
        if not table:
            del servers.values[layout.server_table]
    for file in hook_files:
        if any(map(commands.hook_words, handlers(file.values.get("hooks")))):
            _remove_hooks(file)
    return [file for file in (*hook_files, servers) if file.is_changed]


def _open(root: Path, layout: Layout) -> tuple[SettingsFile, list[SettingsFile]]:
    hook_files = [SettingsFile(root / name) for name in layout.hook_files]
    return SettingsFile(root / layout.server_file), hook_files


def _our_hooks(file: SettingsFile, event: str) -> list[dict[str, Any]]:
    listed = file.table("hooks").get(event) if "hooks" in file.values else None
    return [hook for hook in handlers(listed) if commands.hook_words(hook)]


def _add_hook(file: SettingsFile, layout: Layout, event: str, command: str) -> None:
    hook: dict[str, Any] = {"command": command, "timeout": _TIMEOUT_SECONDS}
    if layout.groups_hooks:
        hook = {"hooks": [{"type": "command", **hook}]}
    else:
        file.values.update({**_CURSOR_HEADER, **file.values})
    listed = file.table("hooks").setdefault(event, [])
    if not isinstance(listed, list):
        raise file.refusal(f"`hooks.{event}` is not a list")
    listed.append(hook)


def _remove_hooks(file: SettingsFile) -> None:
    """Also removes each group, event and table that held nothing else."""
    events = file.table("hooks")
    for event, listed in list(events.items()):
        if listed and isinstance(listed, list):
            events[event] = _without_ours(listed)
            if not events[event]:
                del events[event]
    if not events:
        del file.values["hooks"]
    if file.values == _CURSOR_HEADER:
        file.values.clear()


def _without_ours(listed: list[Any]) -> list[Any]:
    kept = []
    for item in listed:
        if isinstance(item, dict) and isinstance(group := item.get("hooks"), list) and group:
            if others := _without_ours(group):
                kept.append(item | {"hooks": others})
        elif not commands.hook_words(item):
            kept.append(item)
    return kept
