"""Operating-system locks, which are released when a process is killed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hermesish.errors import HermesishError, StorageError
from hermesish.files import make_private_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock

_this_thread = threading.local()


def try_lock(root: Path, name: str, timeout: float = 0) -> "BaseFileLock | None":
    from filelock import FileLock, Timeout

    path = root / ".cache" / "locks" / f"{name}.lock"
    lock = FileLock(path, thread_local=False)
    try:
        make_private_folder(path.parent)
        lock.acquire(timeout=timeout)
    except Timeout:
        return None
    except OSError as error:
        raise StorageError("lock", path, error) from error
    return lock


@contextmanager
def write_lock(root: Path) -> Iterator[None]:
    """For read-modify-write of shared files. Never hold it across a model call or an await."""
    held: set[Path] = vars(_this_thread).setdefault("held", set())
    if root in held:
        yield
        return
    lock = try_lock(root, "write", timeout=10)
    if lock is None:
        raise HermesishError(f"Another hermesish has been writing to {root} for 10 s. Try again.")
    held.add(root)
    try:
        yield
    finally:
        held.remove(root)
        lock.release()
