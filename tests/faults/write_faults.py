"""Makes the nth write of this process fail: to a file, to a folder, or to SQLite."""

import errno
import itertools
import os
import resource
import signal
import sqlite3
import sys
from contextlib import suppress

FAULT_KINDS = ("kill", "full", "read-only", "once")
"""A full or read-only disk stays so. `once` fails the one write, and the process goes on."""

_WRITE_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.chmod")


class WriteFaultInjector:
    def __init__(self, folder, point, kind, on_break):
        self._folder, self._point, self._kind, self._on_break = str(folder), point, kind, on_break
        self._count, self._is_broken = itertools.count(), False
        self._fsync, self._connect = os.fsync, sqlite3.connect
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        os.fsync, sqlite3.connect = self._sync, self._open_database
        sys.addaudithook(self._audit)

    def _fails(self, *, counts=True, truncate=lambda: None):
        if counts and next(self._count) == self._point:
            self._on_break()
            if self._kind == "kill":
                truncate()
                os._exit(0)
            self._is_broken = True
            self._limit_files(0)  # This reaches SQLite's writes too.
        elif self._kind == "once" and self._is_broken:
            self._is_broken = False
            self._limit_files(resource.RLIM_INFINITY)
        return self._is_broken

    @staticmethod
    def _limit_files(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def _error(self):
        code = errno.EROFS if self._kind == "read-only" else errno.ENOSPC
        return OSError(code, os.strerror(code))

    def _audit(self, event, arguments):
        is_opening = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (is_opening or event in _WRITE_EVENTS) or not str(arguments[0]).startswith(
            self._folder
        ):
            return
        path = str(arguments[0])
        exists = os.path.exists(path)  # noqa: PTH110
        if event == ("os.mkdir" if exists else "os.remove"):
            return
        needs_space = event == "os.mkdir" or (is_opening and not exists)
        # Taking a lock whose file is there writes nothing.
        fails = self._fails(counts=not (exists and path.endswith(".lock")))
        if fails and (needs_space or self._kind != "full"):
            raise self._error()

    def _sync(self, descriptor):
        def truncate():
            with suppress(OSError):
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - 7)

        if self._fails(truncate=truncate):
            raise self._error()
        self._fsync(descriptor)

    def _open_database(self, path, **options):
        connection = self._connect(path, **options)
        if isinstance(path, os.PathLike):
            connection.set_trace_callback(
                lambda sql: sql.startswith(("COMMIT", "VACUUM", "PRAGMA wal_")) and self._fails()
            )
        return connection
