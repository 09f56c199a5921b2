"""Protected files that a sandboxed command has made. Only those that exist can be read-only."""

import os
import time
from itertools import count
from pathlib import Path

from hermesish.permissions.project_files import RUN_BY_OTHER_PROGRAMS, real_path
from hermesish.tools.sandbox.policy import Policy, project_entries, protected_paths
from hermesish.tools.sandbox.sandbox import Sandbox


class NewProtectedFiles:
    """Made before the command starts. Its methods read the disk."""

    def __init__(self, sandbox: Sandbox, policy: Policy) -> None:
        self._project = sandbox.project
        self._policy = policy
        named = protected_paths(sandbox.workspace, sandbox.project)
        self._named = {*named, *map(real_path, named)}
        self._started = time.time()
        self._before = self._link_targets()

    def find(self) -> list[Path]:
        """Those that are new, and links that were replaced or lead elsewhere."""
        now = self._link_targets().items()
        changed = {path for path, target in now if self._before.get(path) != target}
        # An old one may only have come within the reach of the search.
        changed = {path for path in changed if path in self._named or self._is_recent(path)}
        return sorted(path for path in changed if changed.isdisjoint(path.parents))

    def set_aside(self, path: Path) -> Path:
        """It may be the user's own, so it is renamed and not deleted."""
        names = (f"{path.name}.refused{number or ''}" for number in count())
        aside = next(new for new in map(path.with_name, names) if not os.path.lexists(new))
        path.rename(aside)
        if target := self._before.get(path):
            path.symlink_to(target)
        return aside

    def _is_recent(self, path: Path) -> bool:
        return path.lstat().st_ctime > self._started - 2  # Some disks count in two seconds.

    def _link_targets(self) -> dict[Path, str]:
        entries = project_entries(self._project)
        nested = (entry for entry in entries if entry.name.casefold() in RUN_BY_OTHER_PROGRAMS)
        return {
            path: str(path.readlink()) if path.is_symlink() else ""
            for path in (*self._named, *nested)
            if os.path.lexists(path) and self._policy.access(real_path(path.parent)) == "write"
        }
