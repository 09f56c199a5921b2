"""Which of a project's files may be changed unasked."""

from pathlib import Path

RUN_BY_OTHER_PROGRAMS = (
    *(".git", ".hg", ".jj", ".githooks", ".husky", ".pre-commit-config.yaml"),
    *(".envrc", ".vscode", ".idea", ".claude", ".codex", ".cursor", ".mcp.json"),
)
"""Git, a shell, an editor or another agent runs what these hold, without the user starting it."""

_RUN_FROM_HOME = ("bin", "library", "applications", "appdata")


def is_home_setting(name: str) -> bool:
    """Whether an entry of the home folder holds settings or programs, and not the user's work."""
    return name.startswith(".") or name.casefold() in _RUN_FROM_HOME


def is_ordinary_file(path: Path, project: Path) -> bool:
    """Both paths have their links resolved."""
    if not path.is_relative_to(project):
        return False
    if any(name.casefold() in RUN_BY_OTHER_PROGRAMS for name in path.relative_to(project).parts):
        return False
    home = Path.home().resolve()
    if not home.is_relative_to(project):
        return True
    return home in path.parents and not is_home_setting(path.relative_to(home).parts[0])
