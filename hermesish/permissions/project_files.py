"""Which of a project's files may be changed unasked."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

RUN_BY_OTHER_PROGRAMS = (
    *(".git", ".hg", ".jj", ".githooks", ".husky", ".pre-commit-config.yaml"),
    *(".envrc", ".vscode", ".idea", ".claude", ".codex", ".cursor", ".mcp.json"),
)
"""Git, a shell, an editor or another agent runs what these hold, without the user starting it."""

_RUN_FROM_HOME = ("bin", "library", "applications", "appdata")
_GIT_SETTING = r"""(?im)^\s*%s\s*[=:]\s*"?([^"#;\r\n]+)"""


def real_path(path: Path) -> Path:
    """Unlike Path.resolve, it does not raise for a loop of links."""
    return Path(os.path.realpath(path))


def is_home_setting(name: str) -> bool:
    """Whether an entry of the home folder holds settings or programs, and not the user's work."""
    return name.startswith(".") or name.casefold() in _RUN_FROM_HOME


def is_ordinary_file(path: Path, project: Path, protected: Iterable[Path]) -> bool:
    """`path` and `project` have their links resolved."""
    if not path.is_relative_to(project):
        return False
    if any(name.casefold() in RUN_BY_OTHER_PROGRAMS for name in path.parts[len(project.parts) :]):
        return False
    caseless = Path(str(path).casefold())  # Many disks ignore case.
    if any(caseless.is_relative_to(str(real_path(other)).casefold()) for other in protected):
        return False
    home = real_path(Path.home())
    if not home.is_relative_to(project):
        return True
    return home in path.parents and not is_home_setting(path.relative_to(home).parts[0])


def git_folders(project: Path) -> list[Path]:
    """The project's, and in a linked worktree also that of the main one."""
    linked = _git_setting(project / ".git", "gitdir")
    folder = real_path(project / (linked[0] if linked else ".git"))
    with suppress(OSError, ValueError):
        return [folder, real_path(folder / (folder / "commondir").read_text().strip())]
    return [folder]


def program_paths(project: Path) -> Iterator[Path]:
    """Where git, the user's shell and this program find code to run, under any name."""
    yield from (project / name for name in RUN_BY_OTHER_PROGRAMS)
    for git in git_folders(project):
        yield git
        yield from (git / included for included in _git_setting(git / "config", "path"))
        hooks = [project / path for path in _git_setting(git / "config", "hooksPath")]
        for folder in (git / "hooks", *hooks):
            yield folder
            with suppress(OSError):
                yield from [hook for hook in folder.iterdir() if hook.is_symlink()]
    for folder in (*map(Path, os.get_exec_path()), Path(sys.prefix)):
        if folder.is_absolute() and project in real_path(folder).parents:
            yield folder


def _git_setting(file: Path, name: str) -> list[Path]:
    """Read without git, which would run programs that these files name."""
    with suppress(OSError):
        if file.is_file():
            values = re.findall(_GIT_SETTING % name, os.fsdecode(file.read_bytes()))
            return [Path(os.path.expanduser(value.strip())) for value in values]  # noqa: PTH111
    return []
