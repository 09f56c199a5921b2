"""The current git branch, read from files: starting git is too slow for a status bar."""

import re
from pathlib import Path

from hermesish.paths import project_root

_MAX_LINE_BYTES = 4096
_MAX_NAME_CHARACTERS = 100
_BRANCH_PREFIX = "refs/heads/"
# What HEAD names in a repository that keeps its references in a binary table.
_REFTABLE_PLACEHOLDER = ".invalid"


def current_branch(folder: Path) -> str:
    """Such as `main`, `main (rebasing)` or `detached at 1a2b3c4`. Empty outside a repository."""
    git_folder = project_root(folder) / ".git"
    if link := _first_line(git_folder):  # In a worktree or a submodule, .git is a file.
        git_folder = git_folder.parent / link.removeprefix("gitdir: ")
    head = _first_line(git_folder / "HEAD")
    if not re.fullmatch("[0-9a-f]{40,64}", head):
        return _branch_name(head.removeprefix("ref: "))
    for state in ("rebase-merge", "rebase-apply"):
        if name := _branch_name(_first_line(git_folder / state / "head-name")):
            return f"{name} (rebasing)"
    return f"detached at {head[:7]}"


def _branch_name(reference: str) -> str:
    name = reference.removeprefix(_BRANCH_PREFIX)
    is_valid = name.isprintable() and " " not in name and name != _REFTABLE_PLACEHOLDER
    return name[:_MAX_NAME_CHARACTERS] if is_valid and name != reference else ""


def _first_line(path: Path) -> str:
    try:
        if not path.is_file():  # Opening a named pipe would block.
            return ""
        with path.open("rb") as file:
            return file.readline(_MAX_LINE_BYTES).decode(errors="replace").strip()
    except (OSError, ValueError):
        return ""
