"""The locations of settings, secrets, models and workspaces."""

import os
import unicodedata
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from hermesish.errors import UsageError
from hermesish.text import replace_surrogates


def home() -> Path:
    return Path(os.environ.get("HERMESISH_HOME") or "~/.hermesish").expanduser().absolute()


def config_file() -> Path:
    return home() / "config.toml"


def secrets_folder() -> Path:
    return home() / "secrets"


def cache() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("HERMESISH_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("hermesish")


def model_cache() -> Path:
    """Downloads stay outside the home, which remains small enough to back up."""
    return cache() / "models"


def workspace(name: str | os.PathLike[str] | None) -> Path:
    """The default workspace, a named one in the home, or any folder given as a path."""
    if name is None:
        return home() / "workspace"
    if not isinstance(name, str) or name.startswith(("~", ".")) or Path(name).name != name:
        return Path(name).expanduser().absolute()
    if not name.strip():
        raise UsageError("The workspace name is empty. Give a name, or a path such as ./notes.")
    return home() / f"workspace-{name}"


def workspace_template() -> Path:
    package = Path(__file__).parent
    installed = package / "_workspace_template"
    return installed if installed.is_dir() else package.parent / "workspace_template"


def composed(name: str) -> str:
    """A Mac may store ガ as カ and a combining mark, which nobody types."""
    return unicodedata.normalize("NFC", name)


def names_in(folder: Path) -> dict[str, str]:
    """The stored names of a folder's entries, by their composed forms."""
    try:
        return {composed(path.name): path.name for path in folder.iterdir()}
    except (OSError, ValueError):
        return {}


def find_typed_path(
    folder: Path, typed: str, list_names: Callable[[Path], dict[str, str]] = names_in
) -> Path:
    """The path below the folder, with each name that exists in the form in which it is stored."""
    # Path's own expanduser raises for an unknown ~user.
    for name in Path(os.path.expanduser(typed)).parts:  # noqa: PTH111
        is_as_typed = name.isascii() or os.path.lexists(folder / name)
        folder /= name if is_as_typed else list_names(folder).get(composed(name), name)
    return folder


def project_root(folder: Path) -> Path:
    """The git root, else the folder. A repository of dotfiles in the home does not count."""
    folder = folder.resolve()
    above = takewhile(lambda parent: parent != Path("~").expanduser().resolve(), folder.parents)
    return next((root for root in (folder, *above) if os.path.lexists(root / ".git")), folder)


class Location(NamedTuple):
    """Where a session runs, as its log stores it."""

    folder: str
    project: str


def locate(folder: Path | str) -> Location:
    """A folder that an import names may be gone, or another system's. It is its own project."""
    if isinstance(folder, Path) or (os.path.isabs(folder) and os.path.isdir(folder)):  # noqa: PTH112, PTH117
        found = Path(folder).resolve()
        return Location(
            replace_surrogates(str(found)), replace_surrogates(str(project_root(found)))
        )
    return Location(replace_surrogates(folder), replace_surrogates(folder))


def project_of(folder: Path | None) -> str:
    """That of the current folder by default, and empty if that has been deleted."""
    try:
        return locate(Path(folder or Path.cwd())).project
    except OSError:
        return ""


def for_display(path: Path) -> str:
    try:
        return str("~" / path.relative_to(Path.home()))
    except (ValueError, RuntimeError):
        return str(path)
