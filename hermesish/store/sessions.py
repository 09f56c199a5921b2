"""Session logs: one JSONL file each, with one writer at a time."""

import hashlib
import os
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from heapq import nlargest
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, field

from hermesish.errors import HermesishError, StorageError, UsageError
from hermesish.files import delete_file, read_bytes_or_none, replace_file
from hermesish.paths import Location, locate
from hermesish.schema.events import Clock, Event, Message, SessionStart, new_id, stamped, to_record
from hermesish.store import jsonl, recent_chats
from hermesish.store.jsonl import DamagedLine
from hermesish.store.locks import try_lock, write_lock
from hermesish.store.logs import parse_lines
from hermesish.store.machine import machine_id, machine_ids
from hermesish.store.pictures import stored_pictures
from hermesish.text import lazy_pattern, replace_surrogates
from hermesish.version import __version__

E = TypeVar("E", bound=Event)

_CHAT_ID = lazy_pattern(r"\d{8}-\d{6}-[0-9a-f]{6}")
_OUTPUT_FILE = re.compile(rb"\.history[/\\]+output[/\\]+([0-9a-f]{12}\.\w+)")


class SessionBusy(HermesishError):
    def __init__(self, session: str) -> None:
        super().__init__(
            f"Session {session} is open in another hermesish. Close it there, or go on in a "
            f"copy: hermesish -r {session} --fork"
        )


def is_chat_id(session: str) -> bool:
    """Other programs' sessions, whether imported or logged by the hook, have other names."""
    return _CHAT_ID.fullmatch(session) is not None


def safe_name(given: str) -> str:
    """Another program's name for a session, where that makes a safe file name."""
    given = replace_surrogates(given)
    if re.fullmatch(r"\w[\w.-]{0,70}", given) and len(given.encode()) <= 200:
        return given
    digest = hashlib.sha256(given.encode()).hexdigest()[:12]
    return "-".join([*re.findall(r"\w+", given[:40]), digest])


def stored_outputs(log: bytes) -> set[str]:
    """The files of tool output that a log refers to, as paths from the workspace."""
    return {f".history/output/{name.decode()}" for name in _OUTPUT_FILE.findall(log)}


def _stored_files(log: bytes) -> set[str]:
    return stored_outputs(log) | stored_pictures(log)


class SessionLog(Struct):
    """An open session. Its file appears with the first event; an incognito one has none."""

    id: str
    path: Path | None
    _clock: Clock
    _lock: ExitStack | None = None
    events: list[Event] = field(default_factory=list)
    held: list[Event] = field(default_factory=list)
    """The last of the events, if they could not be written yet."""
    folder: Path | None = None
    """Where a new session begins."""
    origin: str | None = None
    """What a new session comes from, if it is no chat."""
    make_id: Callable[[], str] = new_id
    """Ids appear in requests, so an experiment that must repeat exactly seeds them."""

    def append(self, event: E, *, or_hold: bool = False) -> E:
        batch: list[Event] = []
        if not self.events:
            batch.append(stamped(new_start(self.folder, origin=self.origin), self._clock()))
        batch.append(event := stamped(event, self._clock(), self.make_id()))
        try:
            self.write(*batch)
        except HermesishError:
            if not or_hold:
                raise
            self.held += batch
        self.events += batch
        return event

    def write(self, *events: Event) -> None:
        """Put the held events on disk, and then these."""
        if self.path and (batch := [*self.held, *events]):
            root = self.path.parent.parent
            self._lock = self._lock or try_lock(root, self.id)
            with write_lock(root):  # An erase may be replacing the file.
                jsonl.append(self.path, map(to_record, batch))
            self.held = []
            is_used = any(isinstance(event, Message) and event.role == "user" for event in batch)
            if is_used and not self.origin:
                recent_chats.put_first(root, self.id)

    def close(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None


def new_start(folder: Path | str | None = None, /, **values: Any) -> SessionStart:
    values |= locate(folder)._asdict() if folder else {}
    return SessionStart(machine=machine_id(), version=__version__, **values)


class SessionStore:
    def __init__(self, root: Path, clock: Clock, warn: Callable[[str], None]) -> None:
        self._root = root
        self._folder = root / "sessions"
        self._clock = clock
        self._warn = warn

    def path(self, session: str) -> Path:
        return self._folder / f"{session}.jsonl"

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.jsonl"))

    def resolve(self, given: str) -> str:
        """The one session with this id, or whose id starts or ends so."""
        given = given.strip().removesuffix(".jsonl")
        ids = self.ids()
        if given in ids:
            return given
        found = sorted(id for id in ids if given and (id.startswith(given) or id.endswith(given)))
        if len(found) == 1:
            return found[0]
        if found:
            examples = ", ".join(found[-3:])
            raise UsageError(f"{given} fits {len(found)} sessions, such as {examples}.")
        raise UsageError(f"There is no session {given}. `hermesish sessions list` shows them all.")

    def latest_chats(self, limit: int) -> list[str]:
        """Chats held here, the last first. This avoids the index, which may be rebuilding."""
        ids = self.recent_chats()
        with suppress(OSError), os.scandir(self._folder) as entries:
            chats = (entry for entry in entries if is_chat_id(entry.name.removesuffix(".jsonl")))
            latest = nlargest(limit, ((chat.stat().st_mtime_ns, chat.name) for chat in chats))
            ids += [name.removesuffix(".jsonl") for _, name in latest]
        return [id for id in dict.fromkeys(ids) if self.path(id).exists()][:limit]

    def recent_chats(self) -> list[str]:
        return recent_chats.read(self._root)

    def read(self, session: str) -> list[Event]:
        events = []
        for item in parse_lines(self._read_bytes(session), Event):
            if isinstance(item, DamagedLine):
                self._warn(item.describe(self.path(session)))
            else:
                events.append(item)
        return events

    def create(self, *, incognito: bool = False, folder: Path | None = None) -> SessionLog:
        id = f"{self._clock():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        return SessionLog(id, None if incognito else self.path(id), self._clock, folder=folder)

    def create_for_job(self) -> SessionLog:
        """It is no chat: `-c` does not continue it, and it does not use up the day's briefing."""
        id = f"job-{self.create().id}"
        return SessionLog(id, self.path(id), self._clock, folder=self._root, origin="reminder")

    def open(self, session: str) -> SessionLog:
        """Resume a session. Another machine's is forked, so that synced files never clash."""
        log = self._locked(session)
        try:
            log.events = self.read(session)
            start = next((event for event in log.events if isinstance(event, SessionStart)), None)
            if start and start.machine not in ("", *machine_ids()):
                log.close()
                self._warn(f"Session {session} began on another machine, so this is a fork of it.")
                return self.fork(session)
        except BaseException:
            log.close()
            raise
        return log

    def fork(self, session: str) -> SessionLog:
        """Copy a session line by line. Events keep their ids, so recall counts them once."""
        copy = self.create()
        start = new_start(forked_from=session, id=new_id(), time=self._clock().isoformat())
        with write_lock(self._root):  # Or the copy could outlive an erase.
            records = [to_record(start)]
            for line in jsonl.parse(self._read_bytes(session)):
                if isinstance(line, DamagedLine):
                    continue
                if (record := line[1]).get("type") != "session":
                    records.append(record)
                else:  # The copied messages were said where the original began.
                    records[0] |= {key: record[key] for key in Location._fields if key in record}
            replace_file(self.path(copy.id), jsonl.encode(records))
        recent_chats.put_first(self._root, copy.id)
        return self.open(copy.id)

    def append_events(
        self, session: str, events: Sequence[Event], origin: str | None = None, folder: str = ""
    ) -> None:
        """Append events that have their own ids and times. A new log gets its opening line."""
        with closing(self._locked(session)):
            if not self.path(session).exists() and not isinstance(events[0], SessionStart):
                events = [
                    new_start(folder, id=new_id(), time=events[0].time, origin=origin),
                    *events,
                ]
            with write_lock(self._root):
                jsonl.append(self.path(session), map(to_record, events))

    def delete(self, session: str) -> None:
        """Delete its log, and the tool output and pictures that no other session refers to."""
        busy = HermesishError(f"Session {session} is open in a chat. Close it there first.")
        with closing(self._locked(session, busy)):
            outputs = _stored_files(self._read_bytes(session))
            for other in self._folder.glob("*.jsonl") if outputs else ():
                if other.stem != session:  # A fork needs them too.
                    outputs -= _stored_files(read_bytes_or_none(other) or b"")
            for name in outputs:
                delete_file(self._root / name)
            delete_file(self.path(session))

    def _locked(self, session: str, if_busy: HermesishError | None = None) -> SessionLog:
        if (lock := try_lock(self._root, session)) is None:
            raise if_busy or SessionBusy(session)
        return SessionLog(session, self.path(session), self._clock, lock)

    def _read_bytes(self, session: str) -> bytes:
        try:
            return self.path(session).read_bytes()
        except OSError as error:
            raise StorageError("read", self.path(session), error) from error
