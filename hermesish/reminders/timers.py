"""Has systemd, launchd or cron start `reminders run` each minute."""

import hashlib
import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from hermesish import paths
from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.files import delete_file, replace_file
from hermesish.text import one_line

# A timer starts with almost no environment. Keys are never among these.
_COPIED_VARIABLES = ("PATH", "PYTHONPATH", "TZ", "HERMESISH_CACHE", "XDG_CACHE_HOME")


class Timer(ABC):
    kind: str

    def __init__(self, workspace: Path) -> None:
        digest = hashlib.sha256(os.fsencode(workspace.resolve())).hexdigest()[:8]
        self.name = f"hermesish-reminders-{digest}"
        python = [sys.executable, "-P", "-m", "hermesish"]
        self.command = [*python, "reminders", "run", "--timer", "--workspace", str(workspace)]
        copied = {name: os.environ[name] for name in _COPIED_VARIABLES if os.environ.get(name)}
        self.environment = copied | {"HERMESISH_HOME": str(paths.home())}

    @abstractmethod
    def files(self) -> dict[Path, str]: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @property
    def is_installed(self) -> bool:
        return any(path.exists() for path in self.files())

    def preview(self) -> str:
        for value in (*self.command, *self.environment.values()):
            if not value.replace("\u3000", " ").isprintable():
                raise UsageError(f"{value!r} has a character that a timer's file cannot hold.")
        return "\n".join(f"{path}:\n\n{text}" for path, text in self.files().items())

    def install(self) -> None:
        was_installed = self.is_installed
        try:
            for path, text in self.files().items():
                replace_file(path, text.encode())
            self.start()
        except HermesishError:
            for path in () if was_installed else self.files():
                delete_file(path)
            raise

    def remove(self) -> None:
        self.stop()
        for path in self.files():
            delete_file(path)


class Systemd(Timer):
    kind = "systemd"

    def files(self) -> dict[Path, str]:
        def quoted(word: str) -> str:
            return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))

        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        unit = "[Unit]\nDescription=Deliver the reminders of hermesish\n\n"
        # Variables are expanded in a command's arguments, but not in its program.
        words = [self.command[0], *(word.replace("$", "$$") for word in self.command[1:])]
        service = [
            "[Service]",
            "Type=oneshot",
            *(f"Environment={quoted('='.join(pair))}" for pair in self.environment.items()),
            f"ExecStart={' '.join(map(quoted, words))}",
            "# Log problems, but not each start.",
            "SyslogLevel=warning",
            "LogLevelMax=notice\n",
        ]
        timer = (
            "[Timer]\nOnCalendar=minutely\nAccuracySec=1s\n\n[Install]\nWantedBy=timers.target\n"
        )
        folder = config / "systemd" / "user"
        return {
            folder / f"{self.name}.service": unit + "\n".join(service),
            folder / f"{self.name}.timer": unit + timer,
        }

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", f"{self.name}.timer")

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", f"{self.name}.timer")


class Launchd(Timer):
    kind = "launchd"

    def files(self) -> dict[Path, str]:
        job = {
            "Label": self.name,
            "ProgramArguments": self.command,
            "EnvironmentVariables": self.environment,
            "StartCalendarInterval": {},  # Each minute, and on waking.
        }
        path = Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"
        return {path: plistlib.dumps(job).decode()}

    def start(self) -> None:
        self.stop()
        _run("launchctl", "bootstrap", f"gui/{os.getuid()}", *map(str, self.files()))

    def stop(self) -> None:
        _run("launchctl", "bootout", f"gui/{os.getuid()}/{self.name}", check=False)


class Cron(Timer):
    """The command is in a script, because cron limits a line's length."""

    kind = "cron"

    def files(self) -> dict[Path, str]:
        # That folder is where notify-send and the keyring find the desktop's D-Bus.
        runtime = os.environ.get("XDG_RUNTIME_DIR")
        variables = self.environment | ({"XDG_RUNTIME_DIR": runtime} if runtime else {})
        lines = [f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()]
        return {self._script: f"{''.join(lines)}exec {shlex.join(self.command)}\n"}

    def preview(self) -> str:
        return f"{super().preview()}\nYour crontab gains this line:\n\n{self._line}\n"

    def start(self) -> None:
        self._write_table([self._line])

    def stop(self) -> None:
        self._write_table([])

    @property
    def _script(self) -> Path:
        return paths.home() / "timers" / f"{self.name}.sh"

    @property
    def _line(self) -> str:
        script = shlex.quote(str(self._script)).replace("%", "\\%")
        return f"* * * * * /bin/sh {script} >/dev/null 2>&1"

    def _write_table(self, own: list[str]) -> None:
        listed = _run("crontab", "-l", check=False)
        # After any other failure, writing the table would wipe the user's own lines.
        if listed.returncode and not any(
            words in listed.stderr.lower() for words in ("no crontab", "no such file")
        ):
            raise _failure(listed)
        lines = listed.stdout.removesuffix("\n").split("\n") if listed.stdout else []
        kept = [line for line in lines if f"{self.name}.sh" not in line]
        _run("crontab", "-", input="".join(f"{line}\n" for line in kept + own))


_TIMERS: dict[str, type[Systemd | Launchd | Cron]] = {
    timer.kind: timer for timer in (Systemd, Launchd, Cron)
}


def timer_for(workspace: Path, kind: str | None = None) -> Timer:
    """By default, the kind that is installed already, or else the one that this system runs."""
    if kind is not None:
        if kind not in _TIMERS:
            raise UsageError(
                f"The timer is one of {', '.join(_TIMERS)}.{did_you_mean(kind, _TIMERS)}"
            )
        return _TIMERS[kind](workspace)
    if installed := installed_timers(workspace):
        return installed[0]
    if sys.platform == "darwin":
        return Launchd(workspace)
    asks_systemd = ("systemctl", "--user", "show-environment")
    if shutil.which("systemctl") and _run(*asks_systemd, check=False).returncode == 0:
        return Systemd(workspace)
    if shutil.which("crontab"):
        return Cron(workspace)
    raise HermesishError(
        "This system has no systemd user session, launchd or cron. Have its scheduler run this "
        f"each minute: {shlex.join(Cron(workspace).command)}"
    )


def installed_timers(workspace: Path) -> list[Timer]:
    return [timer for kind in _TIMERS.values() if (timer := kind(workspace)).is_installed]


def _run(*command: str, input: str = "", check: bool = True) -> "subprocess.CompletedProcess[str]":
    try:
        done = subprocess.run(
            command,
            input=input,
            capture_output=True,
            timeout=30,
            encoding="utf-8",
            errors="surrogateescape",
            env=os.environ | {"LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", "it did not answer")
        raise HermesishError(f"Could not run {command[0]}: {cause}.") from None
    if check and done.returncode:
        raise _failure(done)
    return done


def _failure(done: "subprocess.CompletedProcess[str]") -> HermesishError:
    cause = one_line(done.stderr, 300).rstrip(".") or f"status {done.returncode}"
    return HermesishError(f"`{shlex.join(done.args)}` failed: {cause}.")
