"""A chat's sandbox: whether it works here, its temporary folder, and how a command enters it."""

import asyncio
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from hermesish import paths
from hermesish.errors import HermesishError
from hermesish.permissions.project_files import real_path
from hermesish.text import one_line
from hermesish.tools.processes import Wrapper
from hermesish.tools.sandbox import bubblewrap, seatbelt
from hermesish.tools.sandbox.policy import Policy, build_policy
from hermesish.workspace import Workspace

_SYSTEMS = {"linux": bubblewrap, "darwin": seatbelt}
# Caches that are not under XDG_CACHE_HOME on every system, or that the user may have moved.
_CACHE_VARIABLES = {
    "npm_config_cache": "npm",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
}


def sandbox_name() -> str:
    return str(_SYSTEMS[sys.platform].NAME)


class Sandbox:
    def __init__(
        self, workspace: Workspace, folder: Path, denied_globs: Callable[[], Iterable[str]] = list
    ) -> None:
        self.workspace = workspace
        self.project = paths.project_root(folder)
        self._folder = folder
        self._denied_globs = denied_globs
        self._temporary: TemporaryDirectory[str] | None = None
        self._works = False
        self._last_policy: Policy | None = None

    def problem(self) -> str:
        """Why there is no sandbox, or nothing. One that failed is tried again each time."""
        if not self._works:
            try:
                self._try()
            except (HermesishError, OSError, subprocess.TimeoutExpired) as error:
                return f"There is no sandbox here: {error}"
            self._works = True
        return ""

    async def policy(self, *, is_in_use: bool) -> Policy:
        """For the next command, since the files that it protects come and go."""
        arguments = (self.workspace, self.project, self._folder, list(self._denied_globs()))
        policy = await asyncio.to_thread(build_policy, *arguments)
        if is_in_use and (last := self._last_policy):
            # A running command could swap any other folder for a link that leads out.
            kept = [rule for rule in policy.rules if rule.access != "write" or rule in last.rules]
            policy = replace(policy, rules=kept)
        self._last_policy = policy
        return policy

    def wrapper(self, policy: Policy) -> Wrapper:
        wrapper: Wrapper = _SYSTEMS[sys.platform].wrapper(policy, self._temporary_folder())
        cache = wrapper.variables["XDG_CACHE_HOME"]
        caches = {variable: f"{cache}/{name}" for variable, name in _CACHE_VARIABLES.items()}
        return replace(wrapper, variables={**wrapper.variables, **caches})

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()
            self._temporary = None

    def _try(self) -> None:
        if sys.platform not in _SYSTEMS:
            raise HermesishError("there is one only on Linux and macOS.")
        wrapper = self.wrapper(Policy(Path("/"), []))
        with wrapper.invocation("exit 0") as (arguments, descriptors):
            done = subprocess.run(
                arguments,
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=10,
                check=False,
            )
        if done.returncode:
            said = one_line(done.stderr.decode(errors="replace"), 200)
            advice = _SYSTEMS[sys.platform].ADVICE
            raise HermesishError(f"{sandbox_name()} does not start ({said}). {advice}")

    def _temporary_folder(self) -> Path:
        """It lasts as long as the chat, so that one command finds what another left."""
        if self._temporary is None:
            self._temporary = TemporaryDirectory(prefix="hermesish-", ignore_cleanup_errors=True)
        folder = real_path(Path(self._temporary.name))
        for name in ("tmp", "cache"):  # The system may clear old files while a chat is open.
            (folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "empty").touch()
        return folder
