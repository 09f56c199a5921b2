"""Takes changes back. What that overwrites is copied first, so it can be taken back in turn."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from hermesish.checkpoints.records import Change, Changes, Checkpoint, FileState, blob_id, is_same
from hermesish.checkpoints.scan import Scan, current_state
from hermesish.checkpoints.store import Store
from hermesish.errors import HermesishError
from hermesish.files import replace_file
from hermesish.paths import composed

_BATCH_FILES = 200


class RestorePlan(Struct):
    steps: Changes = field(default_factory=dict)
    """From each file as it is now to how it is to be."""
    edited: list[bytes] = field(default_factory=list)
    """Those of the steps that would overwrite what may be someone else's edit."""
    left: dict[bytes, str] = field(default_factory=dict)
    """The files that stay changed, each with the reason."""

    def leave(self, paths: Collection[bytes], reason: str) -> None:
        for path in paths:
            del self.steps[path]
            self.left[path] = reason


def plan_restore(changes: Changes) -> RestorePlan:
    plan, states = RestorePlan(), _current_states(changes)
    for path, change in changes.items():
        if change.obstacle:
            plan.left[path] = change.obstacle
            continue
        now = states[path]
        if is_same(now, change.before):
            continue
        is_edited = change.uncertain or not is_same(now, change.after)
        if now and now.skipped and is_edited:  # It could not be got back.
            plan.left[path] = now.skipped
            continue
        plan.steps[path] = Change(now, change.before)
        if is_edited and not _is_only_a_folder(plan.steps[path]):
            plan.edited.append(path)
    return plan


def restore(
    store: Store, plan: RestorePlan, record: Checkpoint, replaced: Sequence[Checkpoint]
) -> list[bytes]:
    """Saves the steps as `record`, and carries them out. Those that fail move to `plan.left`.

    Returns the paths that failed for a reason that the user may mend, such as a full disk. If
    there are none, the `replaced` checkpoints are deleted.
    """
    steps = plan.steps
    with store.locked():
        states = _current_states(steps)
        moved = [path for path, step in steps.items() if not is_same(states[path], step.before)]
        plan.leave(moved, "changed just now")
        overwritten = [path for path, step in steps.items() if step.before]
        for start in range(0, len(overwritten), _BATCH_FILES):  # A scan has a time limit.
            Scan(store).take(None, overwritten[start : start + _BATCH_FILES])
        if steps:
            record.changes = steps
            store.save(record)  # First, so that a kill loses nothing.
        failures = _carry_out(store, plan)
        for path, reason in failures.items():
            plan.leave([path], reason)
        store.save(record) if steps else store.delete(record.id)
        for checkpoint in () if failures else replaced:
            store.delete(checkpoint.id)
    return sorted(failures)


def _carry_out(store: Store, plan: RestorePlan) -> dict[bytes, str]:
    steps, failures = plan.steps, dict[bytes, str]()
    blobs = {
        path: step.after.blob for path, step in steps.items() if step.after and step.after.blob
    }
    for (path, id), data in zip(blobs.items(), store.read_copies(blobs.values()), strict=True):
        if data is None or blob_id(data) != id:
            plan.leave([path], "its copy is lost")
    for path in sorted(steps, reverse=True):  # A folder's contents before the folder.
        now, wanted = steps[path].before, steps[path].after
        if now and (not wanted or now.is_link or stat.S_IFMT(now.mode) != stat.S_IFMT(wanted.mode)):
            try:
                if now.is_folder and os.listdir(path):
                    plan.leave([path], "holds other files")
                else:
                    os.rmdir(path) if now.is_folder else os.unlink(path)
            except OSError as error:
                failures[path] = _reason(error)
    states = {path: step.after for path, step in sorted(steps.items()) if step.after}
    states = {path: state for path, state in states.items() if path not in failures}
    contents = store.read_copies(state.blob for state in states.values() if state.blob)
    for path, state in states.items():
        data = next(contents) if state.blob else None
        try:
            _put(Path(os.fsdecode(path)), state, data or b"")
        except (HermesishError, OSError) as error:
            failures[path] = _reason(error)
    for path, state in reversed(states.items()):  # Last, as a folder may be read-only.
        if state.is_folder and path not in failures:
            os.chmod(path, stat.S_IMODE(state.mode))
    return failures


def _put(path: Path, state: FileState, data: bytes) -> None:
    if path.parent.resolve() != path.parent:
        raise HermesishError("its folder is now a link")
    path.parent.mkdir(parents=True, exist_ok=True)
    if state.is_folder:
        path.mkdir(exist_ok=True)
        path.chmod(0o700)
    elif state.is_link:
        path.symlink_to(os.fsdecode(data))
    else:
        replace_file(path, data)
        path.chmod(stat.S_IMODE(state.mode))


def _current_states(paths: Collection[bytes]) -> dict[bytes, FileState | None]:
    """None where a path leads to some other file.

    That is so when a link has replaced one of its folders; and after `mv a A` on a disk that
    ignores case, where both names open the one file.
    """
    spellings = Counter(map(_folded, paths))

    def is_in_place(path: bytes) -> bool:
        folder = os.path.dirname(path)
        is_ambiguous = spellings[_folded(path)] > 1
        return os.path.realpath(folder) == folder and (not is_ambiguous or _is_spelled_so(path))

    return {path: current_state(path) if is_in_place(path) else None for path in paths}


def _folded(path: bytes) -> str:
    return composed(os.fsdecode(path)).casefold()


def _is_spelled_so(path: bytes) -> bool:
    full = Path(os.fsdecode(path))
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        return all(part.name in os.listdir(part.parent) for part in (full, *full.parents[:-1]))
    return os.path.lexists(path)


def _is_only_a_folder(step: Change) -> bool:
    """Making one, or removing an empty one, loses nobody's work."""
    return all(state.is_folder for state in (step.before, step.after) if state)


def _reason(error: BaseException) -> str:
    cause = error.__cause__ or error
    return (cause.strerror or "failed").lower() if isinstance(cause, OSError) else str(cause)
