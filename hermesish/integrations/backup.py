"""Backs up a workspace and config.toml as one zip file, and restores it."""

import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from hermesish import paths
from hermesish.config import secret_store
from hermesish.errors import HermesishError, StorageError, UsageError
from hermesish.files import decode, make_private_folder, replace_file
from hermesish.memory.erasure.backup_filter import BackupFilter
from hermesish.memory.topics.page import Page
from hermesish.store.locks import write_lock
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS, TOPICS_FOLDER

_ARCHIVE_COMMENT = b"hermesish backup 1"


def _members(root: Path) -> Iterator[tuple[str, Path]]:
    if paths.config_file().is_file():
        yield "config.toml", paths.config_file()
    files = [root / name for name in (*CORE_FILES, ".gitignore", ".gitattributes")]
    for name in DATA_FOLDERS:
        for folder, subfolders, names in os.walk(root / name, onerror=_fail, followlinks=True):
            is_too_deep = len(Path(folder).relative_to(root).parts) > 12
            subfolders[:] = [] if is_too_deep else sorted(set(subfolders) - {".git"})
            files += (Path(folder) / file for file in sorted(names))
    for path in filter(Path.is_file, files):
        if not secret_store.is_secret_path(path):  # A link in the workspace may lead there.
            yield f"workspace/{path.relative_to(root).as_posix()}", path


def _fail(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise StorageError("read", Path(error.filename), error) from error


def _add(archive: ZipFile, root: Path, path: Path, name: str) -> None:
    with ExitStack() as stack:
        with suppress(StorageError):  # A read-only workspace cannot be locked, and need not be.
            stack.enter_context(write_lock(root))
        try:
            archive.write(path, name)
        except OSError as error:
            if error.filename != str(path):
                raise
            _fail(error)


def back_up(root: Path, target: Path) -> int:
    """Write and verify the archive, then move it into place. Returns the number of files."""
    if target.exists():
        raise UsageError(f"{target} exists already. Give another name.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
            temporary = Path(scratch) / "backup.zip"
            with ZipFile(temporary, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
                archive.comment = _ARCHIVE_COMMENT
                for name, path in _members(root):
                    _add(archive, root, path, name)
            with ZipFile(temporary) as archive:
                if damaged := archive.testzip():
                    raise HermesishError(f"{damaged} did not read back from the backup. Try again.")
                count = len(archive.namelist())
            temporary.chmod(0o600)
            temporary.replace(target)
    except OSError as error:
        raise StorageError("write", target, error) from error
    return count


def restore_backup(source: Path, root: Path, warn: Callable[[str], None], *, force: bool) -> int:
    """Add what is missing, without losing existing files. Returns the number written."""
    try:
        with ZipFile(source) as archive:
            if archive.comment != _ARCHIVE_COMMENT or archive.testzip():
                raise BadZipFile
            return _restore(archive, root, warn, force=force)
    except FileNotFoundError:
        raise UsageError(f"There is no file {source}.") from None
    except (BadZipFile, zlib.error, EOFError):
        raise UsageError(f"{source} is damaged, or is not from `hermesish backup`.") from None


def _restore(archive: ZipFile, root: Path, warn: Callable[[str], None], *, force: bool) -> int:
    to_write, conflicts = [], []
    journals = (name for name in archive.namelist() if name.startswith("workspace/journal/"))
    erased = BackupFilter(root, map(archive.read, journals))
    for member in archive.infolist():
        path = _destination(member.filename, root)
        current = path.read_bytes() if path.is_file() else None
        if (data := erased.filter(path, archive.read(member), current)) is None:
            continue
        is_log = path.suffix == ".jsonl"
        if current is not None and (current == data or (is_log and current.startswith(data))):
            continue
        is_page = path.is_relative_to(root / TOPICS_FOLDER)
        if is_page and current is not None and not force and not _has_other_prose(data, current):
            continue  # The journals decide which memories it has.
        template = paths.workspace_template() / path.name
        is_default = path.parent == root and template.is_file() and current == template.read_bytes()
        if not (current is None or is_default or (is_log and data.startswith(current))):
            conflicts.append(path)
        to_write.append((member, path, data))
    # A different config.toml is expected on another machine: keep it, and restore the rest.
    if paths.config_file() in conflicts and not force:
        conflicts.remove(paths.config_file())
        to_write = [item for item in to_write if item[1] != paths.config_file()]
    if conflicts and not force:
        if notice := erased.notice([]):
            warn(f"{notice} Another workspace would get it back.")
        raise UsageError(
            f"Nothing was restored, because {len(conflicts)} of the files here differ, such as "
            f"{conflicts[0]}. Restore into another workspace with -w NAME; or add --force, which "
            "moves them to .history/replaced."
        )
    make_private_folder(root / "sessions")
    with write_lock(root):
        for path in conflicts:
            make_private_folder(replaced := root / ".history" / "replaced")
            shutil.copyfile(path, replaced / f"{zlib.crc32(path.read_bytes()):08x}-{path.name}")
        for member, path, data in to_write:
            replace_file(path, data)
            path.chmod(path.stat().st_mode | (member.external_attr >> 16) & 0o100)
            modified = time.mktime((*member.date_time, 0, 0, -1))
            os.utime(path, (modified, modified))
    if notice := erased.notice([path for _, path, _ in to_write]):
        warn(notice)
    return len(to_write)


def _has_other_prose(page: bytes, current: bytes) -> bool:
    wanted, present = (set(Page(decode(data).text).prose()) for data in (page, current))
    return bool(wanted - present - {""})


def _destination(name: str, root: Path) -> Path:
    if name == "config.toml":
        return paths.config_file()
    parts = PurePosixPath(name).parts
    if len(parts) < 2 or parts[0] != "workspace" or ".." in parts or "\\" in name:
        raise UsageError(f"The backup holds {name}, which is outside a workspace.")
    return root.joinpath(*parts[1:])
