"""The files below a folder, without those that git is told to ignore."""

import os
import re
import shutil
import subprocess
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hermesish.paths import project_root

MAX_FILES = 200_000
_MAX_SECONDS = 10
_MAX_IGNORE_FILE_BYTES = 1_000_000


class _Pattern(NamedTuple):
    """A line of an ignore file."""

    start: int
    """Where an absolute path leaves the file's folder."""
    expression: re.Pattern[str]
    is_negated: bool
    folders_only: bool


_Patterns = tuple[_Pattern, ...]


class FileList(NamedTuple):
    paths: list[str]
    """Sorted, relative to the folder, with forward slashes."""
    is_complete: bool
    """False if the listing stopped at its limit of files or of time."""


def list_files(folder: Path, limit: int = MAX_FILES) -> FileList:
    """Regular files, hidden ones too, but no links and nothing in `.git`. It blocks.

    `.gitignore` files and `.git/info/exclude` apply. A folder that is itself ignored was asked for
    by name, so only the ignore files inside it apply.
    """
    folder, deadline = folder.resolve(), time.monotonic() + _MAX_SECONDS
    if not folder.is_dir():
        return FileList([], is_complete=True)
    root = project_root(folder)
    inherited = _inherited_patterns(root, folder)
    is_repository = inherited is not None and os.path.lexists(root / ".git")
    if ripgrep := shutil.which("rg"):
        found = _list_with_ripgrep(ripgrep, folder, is_repository)
    else:
        found = _walk(folder, inherited or (), is_repository, deadline)
    with closing(found):
        paths = list(islice(found, limit + 1))
    return FileList(sorted(paths[:limit]), len(paths) <= limit and time.monotonic() < deadline)


def _list_with_ripgrep(program: str, folder: Path, is_repository: bool) -> Generator[str]:
    command = [program, "--files", "--null", "--hidden", "--glob=!.git", "--path-separator=/"]
    command += ["--no-config", "--no-ignore-dot", "--no-ignore-global"]
    if not is_repository:
        command += ["--no-require-git", "--no-ignore-parent", "--no-ignore-exclude"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=folder, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet
    ) as process:
        assert process.stdout is not None
        timer, unfinished = threading.Timer(_MAX_SECONDS, process.kill), b""
        timer.start()
        try:
            while data := process.stdout.read(65536):
                *names, unfinished = (unfinished + data).split(b"\0")
                yield from map(os.fsdecode, names)
        finally:
            timer.cancel()
            process.kill()


def _walk(
    folder: Path, inherited: _Patterns, is_repository: bool, deadline: float
) -> Generator[str]:
    start, waiting = len(_prefix(folder)), deque([(folder, inherited)])
    while waiting and time.monotonic() < deadline:
        current, above = waiting.popleft()
        patterns, prefix = _enter(current, above, is_repository), _prefix(current)
        with suppress(OSError), os.scandir(current) as entries:
            for entry in entries:
                path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if entry.name == ".git" or _is_ignored(path, is_folder, patterns):
                    continue
                if is_folder:
                    waiting.append((Path(path), patterns))
                elif entry.is_file(follow_symlinks=False):
                    yield path[start:]


def _inherited_patterns(root: Path, folder: Path) -> _Patterns | None:
    """Those from the root down to the folder's parent. None if they ignore the folder."""
    patterns: _Patterns = ()
    for name in folder.relative_to(root).parts:
        patterns = _enter(root, patterns, is_repository=True)
        root /= name
        if _is_ignored(root.as_posix(), True, patterns):
            return None
    return patterns


def _enter(folder: Path, above: _Patterns, is_repository: bool) -> _Patterns:
    """The patterns that apply in a folder. A repository inside another has its own."""
    files = [folder / ".gitignore"]
    if is_repository and os.path.lexists(folder / ".git"):
        above, files = (), [_git_folder(folder) / "info" / "exclude", *files]
    lines = (line for file in files for line in _read(file).split("\n"))
    return (*above, *filter(None, (_parse(line, folder) for line in lines)))


def _git_folder(root: Path) -> Path:
    """In a linked worktree, `.git` is a file that leads to the main repository's folder."""
    folder = root / (_read(root / ".git").removeprefix("gitdir:").strip() or ".git")
    return folder / _read(folder / "commondir").strip()


def _is_ignored(path: str, is_folder: bool, patterns: _Patterns) -> bool:
    for start, expression, is_negated, folders_only in reversed(patterns):
        if (is_folder or not folders_only) and expression.match(path[start:]):
            return not is_negated
    return False


def _parse(line: str, folder: Path) -> _Pattern | None:
    line = line if line.endswith("\\ ") else line.rstrip()
    pattern = line.removeprefix("!").removesuffix("/")
    if not pattern or line.startswith("#"):
        return None
    expression = re.compile(glob_to_regex(pattern))
    return _Pattern(len(_prefix(folder)), expression, line.startswith("!"), line.endswith("/"))


def glob_to_regex(pattern: str) -> str:
    """As git reads it: a pattern without a slash matches a name in any folder."""
    from wcmatch import glob

    pattern = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
    return glob.translate(pattern, flags=flags)[0][0]


def _read(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
                return file.read(_MAX_IGNORE_FILE_BYTES)
    return ""


def _prefix(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"
