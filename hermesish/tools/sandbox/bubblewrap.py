"""The sandbox on Linux."""

import os
import platform
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hermesish.errors import HermesishError
from hermesish.permissions.project_files import git_folders, real_path
from hermesish.tools.processes import Wrapper
from hermesish.tools.sandbox import seccomp
from hermesish.tools.sandbox.policy import Policy

NAME = "bubblewrap"
ADVICE = "It needs user namespaces, which a container or AppArmor may forbid."

# Not PATH, which may start with a folder of the project.
_SYSTEM_FOLDERS = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
# These hold installed programs and models, which cannot be fetched again without a network.
_KEPT_CACHES = (
    *("pypoetry", "pre-commit", "node", "deno", "ms-playwright", "puppeteer", "Cypress"),
    *("huggingface", "torch"),
)


def wrapper(policy: Policy, temporary: Path) -> Wrapper:
    program, machine = shutil.which("bwrap", path=_SYSTEM_FOLDERS), platform.machine()
    if program is None:
        raise HermesishError("bubblewrap is not installed. Install the package of that name.")
    if machine not in seccomp.ARCHITECTURES:
        raise HermesishError(f"it is not made for {machine} processors.")
    arguments: list[str | Path] = [program, "--unshare-all", "--die-with-parent"]
    arguments += ["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    cache = real_path(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"))
    with suppress(OSError):
        cache.mkdir(mode=0o700, exist_ok=True)
    needed = [*_needed_paths(policy), *(cache / name for name in _KEPT_CACHES)]
    arguments += _replace(real_path(Path("/tmp")), temporary / "tmp", [*needed, cache])
    if cache.is_dir():
        arguments += _replace(cache, temporary / "cache", needed)
    emptied: list[str | Path] = []
    for path, access in policy.rules:
        if access != "none":
            arguments += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
        elif path.is_dir():
            arguments += ["--tmpfs", path]
            emptied += ["--remount-ro", path]  # Last, so that later rules can mount inside it.
        else:
            arguments += ["--ro-bind", temporary / "empty", path]
    arguments += [*emptied, "--chdir", policy.folder]
    variables = {"TMPDIR": "/tmp", "XDG_CACHE_HOME": str(cache) if cache.is_dir() else "/tmp/cache"}
    return Wrapper(
        [*map(str, arguments)], variables, ("--seccomp", seccomp.compile_filter(machine))
    )


def _needed_paths(policy: Policy) -> list[Path]:
    """What stays in sight even if it lies in /tmp or the cache folder."""
    programs = (Path(folder) for folder in os.get_exec_path())
    written = (path for path, access in policy.rules if access == "write")
    git = (folder for path in written for folder in git_folders(path))
    others = map(real_path, [Path.home(), *programs, *git])
    return [policy.folder, *(rule.path for rule in policy.rules), *others]


def _replace(folder: Path, private: Path, needed: Iterable[Path]) -> list[str | Path]:
    """Put a private folder in the place of a shared one, and keep some entries, read-only."""
    names = {path.relative_to(folder).parts[0] for path in needed if folder in path.parents}
    arguments: list[str | Path] = ["--bind", private, folder]
    for name in sorted(names):
        if not (private / name).is_symlink():  # bubblewrap would follow it.
            arguments += ["--ro-bind-try", folder / name, folder / name]
    return arguments
