"""Operating-system locks, which are released when a process is killed."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hermesish import paths
from hermesish.errors import HermesishError, StorageError
from hermesish.files import make_private_folder

_this_thread = threading.local()


def try_lock(root: Path, name: str, timeout: float = 0) -> ExitStack | None:
    """None if another holds it. Closing the result releases it."""
    from filelock import Timeout

    path = root / ".cache" / "locks" / f"{name}.lock"
    try:
        with ExitStack() as held:
            _acquire(held, path, timeout)
            if os.name == "posix":  # Windows does not let a locked file be deleted.
                _acquire_outside_workspace(held, path, timeout)
            return held.pop_all()
    except Timeout:
        return None
    except OSError as error:
        raise StorageError("lock", path, error) from error


def _acquire(held: ExitStack, path: Path, timeout: float) -> None:
    from filelock import FileLock

    make_private_folder(path.parent)
    held.enter_context(FileLock(path, timeout, thread_local=False))


def _acquire_outside_workspace(held: ExitStack, first: Path, timeout: float) -> None:
    """Users may delete .cache/ at any time, and a lock on a deleted file keeps nobody out."""
    digest = hashlib.sha256(os.fsencode(first.resolve())).hexdigest()[:20]
    path = paths.cache() / "locks" / f"{digest}.lock"
    try:
        _acquire(held, path, timeout)
    except TimeoutError:
        raise
    except OSError:  # With a read-only cache, the first lock has to do.
        return
    held.callback(path.unlink, missing_ok=True)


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
        lock.close()
