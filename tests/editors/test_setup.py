"""`memd setup`, in a temporary project under a temporary home."""

import json
import shlex
import subprocess
import tomllib

import pytest

from memd.editors.projects import space_of
from memd.editors.setup.layouts import LAYOUTS
from tests.cli.shell import Shell

THEIRS = {
    ".claude/settings.json": {
        "permissions": {"allow": ["Bash(make test)"]},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say é"}]}]},
    },
    ".mcp.json": {"mcpServers": {"db": {"command": "db", "args": [], "env": {"KEY": "hunter2"}}}},
    ".cursor/hooks.json": {"version": 1, "hooks": {"sessionStart": [{"command": "./audit.sh"}]}},
    ".codex/config.toml": '# Ours\nmodel = "m"\n\n[mcp_servers.db]\ncommand = "db"  # local\n',
}


@pytest.fixture
def memd(daemon, project):
    return Shell(daemon)


def write(folder, files):
    for name, value in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        text = value if isinstance(value, str) else json.dumps(value, indent=4, ensure_ascii=False)
        (folder / name).write_text(text.rstrip("\n") + "\n")


def files(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


def commands(project, editor):
    """The words of memd's server, and then of each of its hooks."""
    layout = LAYOUTS[editor]
    load = tomllib.loads if editor == "codex" else json.loads
    server = load((project / layout.server_file).read_text())[layout.server_table]["memd"]
    events = json.loads((project / layout.hook_files[0]).read_text())["hooks"]
    last = [events[name][-1] for name in layout.events]
    hooks = [each["hooks"][0] if layout.groups_hooks else each for each in last]
    return [[server["command"], *server["args"]], *(shlex.split(h["command"]) for h in hooks)]


def spaces(project, editor):
    return {words[words.index("--space") + 1] for words in commands(project, editor)}


@pytest.mark.parametrize("theirs", [{}, THEIRS], ids=["new", "with settings"])
@pytest.mark.parametrize("editor", LAYOUTS)
def test_setup_keeps_what_is_there_and_is_undone_exactly(memd, project, editor, theirs):
    write(project, theirs)
    before = files(project)
    assert "hook --space" in memd("setup", editor, "--dry-run")
    assert files(project) == before

    shown = memd("setup", editor)
    assert "hook --space" in shown
    assert "hunter2" not in shown
    assert spaces(project, editor) == {space_of(project)}
    after = files(project)
    assert "Nothing to change" in memd("setup", editor)
    assert files(project) == after

    memd("setup", editor, "--remove")
    assert files(project) == before
    assert not files(project.parent / "home")


async def test_the_installed_hook_runs_as_it_is_written(memd, editor, space, stored):
    memd("setup", "claude-code", "--space", name := f"{space} $(it's)")
    hooks = json.loads((editor.project / ".claude/settings.json").read_text())["hooks"]
    command = hooks["UserPromptSubmit"][0]["hooks"][0]["command"] + " --wait 60 --idle 60"
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Use tabs"})
    subprocess.run(command, shell=True, input=event, text=True, env=editor.environment)  # noqa: ASYNC221
    assert await stored(name) == ["Use tabs"]


@pytest.mark.parametrize(
    ("args", "space"),
    [(["mcp"], "default"), (["mcp", "--space", "old"], "old"), (["mcp", "-s", "old"], "old")],
)
@pytest.mark.parametrize("place", ["project", "home"])
def test_the_space_that_is_configured_already_is_kept(memd, project, args, space, place):
    servers = {"mcpServers": {"memd": {"command": "memd", "args": args}}}
    if place == "home":
        write(project.parent / "home", {".claude.json": {"projects": {str(project): servers}}})
    else:
        write(project, {".mcp.json": servers})
    memd("setup", "claude-code")
    memd("setup", "codex")
    assert all(words[2:4] == ["--space", space] for words in commands(project, "claude-code")[1:])
    assert spaces(project, "codex") == {space}


def test_another_space_changes_only_the_space(memd, project):
    server = {"command": "memd", "args": ["mcp", "--also", "team"], "env": {"MEMD_PREFIX": "p"}}
    write(project, {".mcp.json": {"mcpServers": {"memd": server}}})
    memd("setup", "claude-code", "--space", "it's old")
    memd("setup", "claude-code", "--space", "new")
    server, *hooks = commands(project, "claude-code")
    assert server == ["memd", "mcp", "--also", "team", "--space", "new"]
    flags = ["--space", "new", "--agent", "claude-code", "--prefix", "p"]
    assert [words[2:] for words in hooks] == [flags] * 3


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".mcp.json", '{"mcpServers": {,}', "line 1"),
        (".mcp.json", '{"mcpServers": {"memd": {"url": "http://a/mcp"}}}', "does not run"),
        (".claude/settings.json", '{"hooks": {"Stop": {}}}', "hooks.Stop"),
        (".claude/settings.json", "[]", "not a JSON object"),
    ],
)
def test_settings_that_cannot_be_extended_are_named_and_left(memd, project, name, text, cause):
    write(project, {name: text})
    before = files(project)
    error = memd.error("setup", "claude-code")
    assert name in error
    assert cause in error
    assert files(project) == before


@pytest.mark.parametrize(
    "url",
    ["redis://:hunter2@db/0", "redis://app:hunter2/x@db", "unix:///r?password=hunter2", "${URL}"],
)
@pytest.mark.parametrize("as_flag", [False, True])
def test_a_password_or_a_variable_is_not_copied_to_the_hooks_or_shown(memd, project, url, as_flag):
    given = {"args": ["mcp", "--redis-url", url]} if as_flag else {"env": {"MEMD_REDIS_URL": url}}
    servers = {"memd": {"command": "memd", "args": ["mcp"], **given}}
    write(project, {".mcp.json": json.dumps({"mcpServers": servers})})
    added = memd.run("setup", "claude-code", "--space", "shop")
    assert "Set MEMD_REDIS_URL" in added.err
    _, *hooks = commands(project, "claude-code")
    assert [words[2:] for words in hooks] == [["--space", "shop", "--agent", "claude-code"]] * 3
    assert url in (project / ".mcp.json").read_text()
    assert "hunter2" not in added.out + added.err + memd("setup", "claude-code", "--remove")


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers.db.command = "db"\nsandbox_mode = "read-only"\n',
        'mcp_servers.db.command = "db"\nmcp_servers.db.args = []\nmodel = "m"\n\n[tui]\nx = 1\n',
        '[mcp_servers]\ndb.command = "db"\nweb = { command = "web" }\n',
        '[mcp_servers.db]\ncommand = "db"\n[tui]\nx = 1\n[mcp_servers.web]\ncommand = "web"\n',
    ],
)
def test_a_server_is_added_and_removed_however_the_others_are_laid_out(memd, project, text):
    write(project, {".codex/config.toml": text})
    path = project / ".codex/config.toml"
    memd("setup", "codex")
    after = tomllib.loads(path.read_text())
    assert after["mcp_servers"].pop("memd").keys() == {"command", "args"}
    assert after == tomllib.loads(text)
    memd("setup", "codex", "--space", "other")
    assert "other" in tomllib.loads(path.read_text())["mcp_servers"]["memd"]["args"]
    memd("setup", "codex", "--remove")
    assert tomllib.loads(path.read_text()) == tomllib.loads(text)
