"""What a sandboxed command may write and read, whichever system enforces it."""

import glob
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from hermesish import paths
from hermesish.permissions.project_files import (
    RUN_BY_OTHER_PROGRAMS,
    git_folders,
    is_home_setting,
    program_paths,
    real_path,
)
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS
from hermesish.workspace import Workspace

_MAX_DEPTH = 4
_MAX_ENTRIES = 20_000
_NOT_SEARCHED = (*RUN_BY_OTHER_PROGRAMS, "node_modules", "__pycache__", ".venv", "venv", "target")

_CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".pki"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".git-credentials", ".vault-token"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".gradle/gradle.properties", ".terraform.d/credentials.tfrc.json", ".s3cfg", ".boto"),
    *(".claude", ".claude.json", ".codex", ".gemini", ".hermes", ".openclaw", ".ollama/id_ed25519"),
    *(".mozilla", ".thunderbird", ".huggingface", ".cache/huggingface/token"),
    *(".cache/huggingface/stored_tokens", "Library/Keychains", "Library/Cookies"),
    *(f"Library/Application Support/{name}" for name in ("Google/Chrome", "Firefox")),
    # People export their keys in these.
    *(".env", ".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile"),
    *(".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history"),
)
_CREDENTIALS_BY_XDG_FOLDER = {
    ("XDG_CONFIG_HOME", ".config"): (
        *("gh", "hub", "glab-cli", "gcloud", "git/credentials", "github-copilot", "op", "rclone"),
        *("sops", "containers/auth.json", "google-chrome", "chromium", "BraveSoftware", "fish"),
        *("environment.d", "io.datasette.llm"),
    ),
    ("XDG_DATA_HOME", ".local/share"): (
        *("keyrings", "kwalletd", "python_keyring", "uv/credentials", "opencode/auth.json"),
        *("fish/fish_history", "atuin"),
    ),
    ("XDG_RUNTIME_DIR", ".run"): ("containers", "keyring", "gnupg", "gvfs"),
}
_SYSTEM_CREDENTIALS = ("/run/secrets", "/run/credentials", "/etc/shadow", "/etc/ssl/private")
_CREDENTIAL_VARIABLES = (
    *("GNUPGHOME", "KUBECONFIG", "DOCKER_CONFIG", "PASSWORD_STORE_DIR", "NETRC", "HF_TOKEN_PATH"),
    *("AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "GH_CONFIG_DIR"),
)


class Rule(NamedTuple):
    path: Path
    access: Literal["write", "read", "none"]


class Policy(Struct, frozen=True):
    folder: Path
    """Where the command starts."""
    rules: Sequence[Rule]
    """A later rule overrides an earlier one. What none covers can be read and not written."""

    def access(self, path: Path) -> str:
        covering = (rule for rule in reversed(self.rules) if path.is_relative_to(rule.path))
        return next((rule.access for rule in covering), "read")


def protected_paths(workspace: Workspace, project: Path) -> list[Path]:
    """What is never changed unasked, even inside the project. It need not exist."""
    root = workspace.path
    data = [root / name for name in (*CORE_FILES, *DATA_FOLDERS, ".cache")]
    whole = [] if project.is_relative_to(real_path(root)) else [root]
    notes = [Path(folder).expanduser() for folder in workspace.settings.notes.folders]
    own = [paths.home(), paths.config_file(), paths.cache(), *whole, *data]
    return [*own, *notes, *program_paths(project)]


def build_policy(
    workspace: Workspace, project: Path, folder: Path, denied_globs: Iterable[str]
) -> Policy:
    """`denied_globs` match the paths that the user's rules forbid reading."""
    writable, entries = writable_paths(project), project_entries(project)
    if real_path(workspace.path) == project:
        for name in DATA_FOLDERS:  # Only what exists can be made read-only.
            (workspace.path / name).mkdir(exist_ok=True)
    nested = [entry for entry in entries if entry.name in RUN_BY_OTHER_PROGRAMS]
    protected = _outermost(
        path
        for path in _existing([*protected_paths(workspace, project), *nested])
        if _is_inside(path, writable) or project.is_relative_to(path)
    )
    hidden = _outermost(_existing([*_credential_paths(), *_denied_paths(denied_globs, entries)]))
    # A folder above one of these could be renamed, unless it has a rule of its own.
    parents = {parent for path in (*protected, *hidden) for parent in path.parents}
    above = [parent for parent in parents if _is_inside(parent, writable)]
    rules = [Rule(path, "write") for path in sorted({*writable, *above})]
    rules += [Rule(path, "read") for path in protected]
    if (home := real_path(paths.home())).exists():
        rules.append(Rule(home, "none"))
        needed = _existing([workspace.path, project, *git_folders(project)])
        rules += [Rule(path, "read") for path in needed if path.is_relative_to(home)]
    return Policy(real_path(folder), rules + [Rule(path, "none") for path in hidden])


def writable_paths(project: Path) -> list[Path]:
    """The home folder itself is never among them: a shell would run a new file in it."""
    home = real_path(Path.home())
    if not home.is_relative_to(project):
        return [project]
    ordinary = (entry for entry in home.iterdir() if not is_home_setting(entry.name))
    return sorted(entry for entry in ordinary if not entry.is_symlink())


def project_entries(project: Path) -> list[Path]:
    """The files and folders near the top of what can be written."""
    found: list[Path] = []
    waiting = deque((root, 1) for root in writable_paths(project))
    while waiting and len(found) < _MAX_ENTRIES:
        folder, depth = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                found.append(path := folder / entry.name)
                is_searched = depth < _MAX_DEPTH and entry.name not in _NOT_SEARCHED
                if is_searched and entry.is_dir(follow_symlinks=False):
                    waiting.append((path, depth + 1))
    return found


def _credential_paths() -> Iterator[Path]:
    home = Path.home()
    yield from (paths.secrets_folder(), paths.config_file(), *map(Path, _SYSTEM_CREDENTIALS))
    yield from (home / name for name in _CREDENTIALS)
    for (variable, default), names in _CREDENTIALS_BY_XDG_FOLDER.items():
        for folder in {default, os.environ.get(variable) or default}:
            yield from (home / folder / name for name in names)
    for variable in _CREDENTIAL_VARIABLES:
        yield from map(Path, filter(None, os.environ.get(variable, "").split(os.pathsep)))


def _denied_paths(globs: Iterable[str], entries: Sequence[Path]) -> Iterator[Path]:
    for pattern in globs:
        pattern = pattern.removesuffix("/**").removesuffix("/*")
        if pattern.startswith("/"):
            yield from map(Path, glob.iglob(pattern, include_hidden=True))  # noqa: PTH207
        yield from (entry for entry in entries if fnmatchcase(str(entry), pattern))


def _existing(candidates: Iterable[Path]) -> list[Path]:
    return [path for path in map(real_path, candidates) if os.path.lexists(path)]


def _is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _outermost(candidates: Iterable[Path]) -> list[Path]:
    found = set(candidates)
    return sorted(path for path in found if found.isdisjoint(path.parents))
