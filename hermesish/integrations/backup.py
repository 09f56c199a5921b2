"""A workspace and config.toml as one zip file, and back."""

import os
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hermesish import paths
from hermesish.config import secret_store
from hermesish.errors import HermesishError, StorageError, UsageError
from hermesish.files import make_private_folder, replace_file
from hermesish.store.locks import write_lock
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS

_MARK = b"hermesish backup 1"


def _members(root: Path) -> Iterator[tuple[str, Path]]:
    if paths.config_file().is_file():
        yield "config.toml", paths.config_file()
    files = [root / name for name in (*CORE_FILES, ".gitignore", ".gitattributes")]
    for name in DATA_FOLDERS:
        for folder, below, names in os.walk(root / name, followlinks=True):
            is_deep = len(Path(folder).relative_to(root).parts) > 12
            below[:] = [] if is_deep else sorted(it for it in below if it != ".git")
            files += (Path(folder) / it for it in sorted(names))
    for path in filter(Path.is_file, files):
        if not secret_store.is_secret_path(path):  # A link in the workspace may lead there.
            yield f"workspace/{path.relative_to(root).as_posix()}", path


def back_up(root: Path, target: Path) -> int:
    """Reads the archive back before it takes its name. Returns how many files it holds."""
    if target.exists():
        raise UsageError(f"{target} exists already. Give another name.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
            draft = Path(scratch) / "backup.zip"
            with zipfile.ZipFile(
                draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
            ) as archive:
                archive.comment = _MARK
                for name, path in _members(root):
                    with write_lock(root):
                        archive.write(path, name)
            with zipfile.ZipFile(draft) as archive:
                if damaged := archive.testzip():
                    raise HermesishError(f"{damaged} did not read back from the backup. Try again.")
                size = len(archive.namelist())
            draft.chmod(0o600)
            draft.replace(target)
    except OSError as error:
        raise StorageError("write", target, error) from error
    return size


def restore(source: Path, root: Path, *, force: bool) -> int:
    """Adds what is missing, and never loses what is here. Returns how many files it wrote."""
    try:
        with zipfile.ZipFile(source) as archive:
            if archive.comment != _MARK or archive.testzip():
                raise zipfile.BadZipFile
            return _restore(archive, root, force=force)
    except FileNotFoundError:
        raise UsageError(f"There is no file {source}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UsageError(f"{source} is damaged, or is not from `hermesish backup`.") from None


def _restore(archive: zipfile.ZipFile, root: Path, *, force: bool) -> int:
    wanted, clashes = [], []
    for member in archive.infolist():
        path, data = _place(member.filename, root), archive.read(member)
        here = path.read_bytes() if path.is_file() else None
        template = paths.workspace_template() / path.name
        is_log = path.suffix == ".jsonl"
        if here is not None and (here == data or (is_log and here.startswith(data))):
            continue
        is_template = path.parent == root and template.is_file() and here == template.read_bytes()
        if not (here is None or is_template or (is_log and data.startswith(here))):
            clashes.append(path)
        wanted.append((member, path))
    # This machine's settings are its own, and no reason to refuse.
    if paths.config_file() in clashes and not force:
        clashes.remove(paths.config_file())
        wanted = [it for it in wanted if it[1] != paths.config_file()]
    if clashes and not force:
        raise UsageError(
            f"Nothing was restored, because {len(clashes)} of the files here differ, such as "
            f"{clashes[0]}. Restore into another workspace with -w NAME; or add --force, which "
            "moves them to .history/replaced."
        )
    make_private_folder(root / "sessions")
    with write_lock(root):
        for path in clashes:
            make_private_folder(aside := root / ".history" / "replaced")
            shutil.copyfile(path, aside / f"{zlib.crc32(path.read_bytes()):08x}-{path.name}")
        for member, path in wanted:
            replace_file(path, archive.read(member))
            path.chmod(path.stat().st_mode | (member.external_attr >> 16) & 0o100)
            stamp = time.mktime((*member.date_time, 0, 0, -1))
            os.utime(path, (stamp, stamp))
        # What has been erased since the backup is erased from the restored logs too.
        (root / ".cache" / "erased").unlink(missing_ok=True)
    return len(wanted)


def _place(name: str, root: Path) -> Path:
    if name == "config.toml":
        return paths.config_file()
    parts = PurePosixPath(name).parts
    if len(parts) < 2 or parts[0] != "workspace" or ".." in parts or "\\" in name:
        raise UsageError(f"The backup holds {name}, which is outside a workspace.")
    return root.joinpath(*parts[1:])
