"""Asks Linux which files of a folder have changed, to save looking at each of many thousands.

watchdog reports from another thread, a little later. A query must see a write that has just ended.
"""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path

# IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE and IN_DELETE.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
_EVENT = struct.Struct("iIII")
# On any other, such as NFS, a file can change without this machine's kernel knowing.
_LOCAL_FILE_SYSTEMS = {"ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}


class FolderWatch:
    def __init__(self, folder: Path) -> None:
        """Raises OSError if the folder cannot be watched."""
        if sys.platform != "linux" or _file_system(folder) not in _LOCAL_FILE_SYSTEMS:
            raise OSError("changes are not reported here")
        self._folder, self._status = folder, folder.stat()
        libc = ctypes.CDLL(None)
        if (descriptor := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
            raise OSError("no watches are left")
        self._events = os.fdopen(descriptor, "rb", buffering=0)
        if libc.inotify_add_watch(descriptor, os.fsencode(folder), _CHANGES) < 0:
            self.close()
            raise OSError("no watches are left")
        with os.scandir(folder) as entries:
            self._links = {entry.name for entry in entries if entry.is_symlink()}

    def changed(self) -> set[str] | None:
        """The names that may have changed since the last call. After None, it is of no more use."""
        data, names, position = b"", set(), 0
        while more := self._events.read(65_536):
            data += more
        while position < len(data):
            *_, length = _EVENT.unpack_from(data, position)
            position += _EVENT.size + length
            names.add(os.fsdecode(data[position - length : position].rstrip(b"\0")))
        # A change to a link's target is not reported.
        self._links |= {name for name in names if (self._folder / name).is_symlink()}
        with suppress(OSError):
            # An event with no name is about the folder itself, or says that events were lost.
            if "" not in names and os.path.samestat(self._status, self._folder.stat()):
                return names | self._links
        return None

    def close(self) -> None:
        self._events.close()


def _file_system(folder: Path) -> str:
    mounts = map(bytes.split, Path("/proc/self/mounts").read_bytes().splitlines())
    # The file writes a space in a path as \040.
    kinds = {
        point.decode("unicode_escape").encode("latin-1"): kind for _, point, kind, *_ in mounts
    }
    above = map(os.fsencode, (folder := folder.resolve(), *folder.parents))
    return next((kinds[path].decode() for path in above if path in kinds), "")
