"""Which project a folder is in, and the space that follows from it."""

import os
from hashlib import blake2b
from pathlib import Path

OPT_OUT = ".memd-off"

_REPOSITORIES = (".git", ".hg", ".jj")


def root_of(folder: Path) -> Path:
    """The repository around a folder, else the folder. A home under git is not one project."""
    folder, home = Path(os.path.realpath(folder)), Path.home().resolve()
    for each in (folder, *folder.parents):
        if each != home and any(os.path.lexists(each / name) for name in _REPOSITORIES):
            return each
    return folder


def space_of(root: Path) -> str:
    """Its name, for people, and a hash of its full path, so that two of one name never mix."""
    name = os.fsencode(root.name).decode(errors="replace") or "root"
    return f"{name}-{blake2b(os.fsencode(root), digest_size=5).hexdigest()}"


def served_folders() -> list[Path]:
    """Where the editor that started this MCP server works. Cursor may start it elsewhere."""
    workspace = os.environ.get("WORKSPACE_FOLDER_PATHS", "").split(",")
    named = os.curdir, os.environ.get("CLAUDE_PROJECT_DIR"), *workspace
    return [Path(each).absolute() for each in named if each]


def has_opted_out(folder: Path) -> bool:
    # Not `Path.exists`: a transcript may name a folder that this user may not look into.
    folder = Path(os.path.realpath(folder))
    return any(os.path.lexists(each / OPT_OUT) for each in (folder, *folder.parents))
