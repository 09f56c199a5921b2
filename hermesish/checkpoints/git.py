"""Git, as a store of compressed copies and as the reader of ignore rules.

Copies go in and out as plain bytes. Git never checks a file out, so no attribute, filter, hook or
line-end setting applies.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermesish.errors import HermesishError
from hermesish.files import make_private_folder
from hermesish.text import one_line

CACHE_FOLDERS = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
"""Never copied, and not worth naming when they change."""
_ALWAYS_IGNORED = ("node_modules", ".venv", *CACHE_FOLDERS)


class GitFailed(HermesishError):
    pass


def is_installed() -> bool:
    return shutil.which("git") is not None


def ignored_paths(root: bytes, seconds: float) -> set[bytes]:
    """By the rules of the repository at `root`, which is only read; else by .gitignore files."""
    if os.path.lexists(repository := os.path.join(root, b".git")):
        with suppress(GitFailed):  # It is damaged, or in a format that this git does not know.
            return _list_ignored(root, repository, seconds)
    with tempfile.TemporaryDirectory() as empty:
        _initialise(Path(empty))
        return _list_ignored(root, os.fsencode(empty), seconds)


def _list_ignored(root: bytes, repository: bytes, seconds: float) -> set[bytes]:
    # These two settings are the ways in which listing files could start another program.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "ls-files", "-z"]
    command += ["--others", "--ignored", "--directory", "--exclude-standard"]
    command += [f"--exclude={name}/" for name in _ALWAYS_IGNORED]
    places = {"GIT_DIR": os.fsdecode(repository), "GIT_WORK_TREE": os.fsdecode(root)}
    done = subprocess.run(
        command,
        cwd=root,
        env=_environment(places),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=seconds,
    )
    if done.returncode:
        raise GitFailed(_failure(done.stderr))
    names = filter(None, done.stdout.split(b"\0"))
    listed = {os.path.normpath(os.path.join(root, name)) for name in names}
    # A folder that is not ignored is listed too, with its contents, when all of those are.
    return listed - set(map(os.path.dirname, listed))


class GitObjects:
    """A bare repository of blobs. The caller holds the lock, and knows which ones are in use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, contents: Iterable[bytes]) -> None:
        """As one stream, which is several times as fast as a file for each."""
        if (first := next(contents := iter(contents), None)) is None:
            return
        _initialise(self._folder)
        with self._running("fast-import", "--quiet", "--depth=0") as process:
            assert process.stdin
            data: bytes | None = first
            while data is not None:
                process.stdin.write(b"blob\ndata %d\n%b\n" % (len(data), data))
                data = next(contents, None)

    def read(self, ids: Iterable[str]) -> Iterator[bytes | None]:
        """None for each that is missing."""
        _initialise(self._folder)
        with self._running("cat-file", "--batch") as process:
            assert process.stdin and process.stdout
            for id in ids:
                process.stdin.write(f"{id}\n".encode())
                process.stdin.flush()
                header = process.stdout.readline().split()
                yield process.stdout.read(int(header[2]) + 1)[:-1] if len(header) == 3 else None

    def keep_only(self, ids: Collection[str]) -> None:
        """Write these into one new pack, and delete all else, even what a crash has left."""
        _initialise(self._folder)
        stored = self._output("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        wanted = "".join(f"{id}\n" for id in stored.split() if id in ids)
        base = self._folder / "objects" / "pack" / "pack"
        name = self._output("pack-objects", "--quiet", "--window=0", str(base), given=wanted)
        for path in list(self._folder.rglob("*")):
            if path.is_file() and path.stem not in ("HEAD", f"pack-{name.strip()}"):
                path.chmod(0o600)  # Windows does not delete a read-only file.
                path.unlink()

    def _output(self, *arguments: str, given: str = "") -> str:
        with self._running(*arguments) as process:
            return process.communicate(given.encode())[0].decode()

    @contextmanager
    def _running(self, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                ["git", "-c", "core.compression=1", "-c", "fastimport.unpackLimit=0", *arguments],
                cwd=self._folder,
                env=_environment(isolated | {"GIT_DIR": str(self._folder)}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # Ctrl+C is for the turn, whose changes are still recorded.
            )
            with suppress(BrokenPipeError), process:
                yield process
            if process.wait():
                errors.seek(0)
                raise GitFailed(_failure(errors.read()))


def _initialise(folder: Path) -> None:
    """The least that git takes for a repository. `git init` would add templates and hooks."""
    for name in ("objects/pack", "refs"):
        make_private_folder(folder / name)
    if not (head := folder / "HEAD").exists() or not head.stat().st_size:
        head.write_bytes(b"ref: refs/heads/main\n")


def _environment(added: dict[str, str]) -> dict[str, str]:
    """Variables such as GIT_INDEX_FILE would point git at the user's own repository."""
    return {key: value for key, value in os.environ.items() if not key.startswith("GIT_")} | added


def _failure(stderr: bytes) -> str:
    return f"git failed ({one_line(stderr.decode(errors='replace'), 200)})"
