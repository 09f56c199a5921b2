"""Finds and erases text in checkpoints, whose compressed copies no search of files would see.

A copy that holds the text is dropped whole: one with a line missing must never be restored.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from hermesish.checkpoints.git import GitFailed
from hermesish.checkpoints.records import Change, Checkpoint, FileState
from hermesish.checkpoints.store import DiskStore
from hermesish.errors import StorageError
from hermesish.memory.erasure.plan import ErasureMatch, ErasurePlan
from hermesish.memory.erasure.text_matcher import TextMatcher
from hermesish.memory.erasure.workspace_files import holds_text
from hermesish.text import replace_surrogates

_SOURCE = ".cache/checkpoints"


def add_checkpoints_to_plan(root: Path, plan: ErasurePlan) -> None:
    """The copy of each whole project is deleted unsearched, as the next command makes it again."""
    with _opened(root) as store:
        if store is None:
            return
        store.compact(keep_scans=False)
        checkpoints, matcher = list(store.all()), TextMatcher(plan.texts)
        found = _search_copies(store, checkpoints, matcher)
        holding = {id for id, holds in found.items() if holds}
        names = {name for saved in checkpoints for name in _matches(saved, holding, matcher)}
        plan.matches += (ErasureMatch(_SOURCE, "copy of a file", name) for name in sorted(names))
        if found and not plan.matches:
            plan.left.append(f"{_SOURCE} (holds copies that cannot be searched)")


def erase_from_checkpoints(root: Path, matcher: TextMatcher) -> None:
    """Copies that cannot be searched, such as PDFs, go too."""
    with _opened(root) as store:
        if store is None:
            return
        checkpoints = list(store.all())
        blobs = set(_search_copies(store, checkpoints, matcher))
        for checkpoint in reversed(checkpoints):
            if any(_matches(checkpoint, blobs, matcher)):
                store.save(_without(checkpoint, blobs, matcher))
        store.compact(keep_scans=False)


@contextmanager
def _opened(root: Path) -> Iterator[DiskStore | None]:
    if not (store := DiskStore(root)).folder.exists():
        yield None
        return
    try:
        with store.locked():
            try:
                yield store
            except GitFailed:  # What cannot be read cannot be searched or restored.
                store.clear()
    except OSError as error:
        raise StorageError("erase from", store.folder, error) from error


def _search_copies(
    store: DiskStore, checkpoints: list[Checkpoint], matcher: TextMatcher
) -> dict[str, bool | None]:
    """By id: True for those that hold the text, and None for those that cannot be searched."""
    ids = list({state.blob for saved in checkpoints for state in saved.states() if state.blob})
    copies = zip(ids, store.read_copies(ids), strict=True) if ids else ()
    found = ((id, holds_text(data, matcher)) for id, data in copies if data)
    return {id: holds for id, holds in found if holds is not False}


def _matches(checkpoint: Checkpoint, blobs: set[str], matcher: TextMatcher) -> Iterator[str]:
    files = [(path, s) for path, c in checkpoint.changes.items() for s in (c.before, c.after) if s]
    for path, state in [*files, *(checkpoint.pending.files.items() if checkpoint.pending else ())]:
        if state.blob in blobs or matcher.is_in(_name(path)):
            yield _name(path)
    yield from filter(matcher.is_in, checkpoint.gaps)


def _without(checkpoint: Checkpoint, blobs: set[str], matcher: TextMatcher) -> Checkpoint:
    def cleaned(state: FileState | None) -> FileState | None:
        return replace(state, blob="", skipped="erased") if state and state.blob in blobs else state

    changes = {
        path: Change(cleaned(change.before), cleaned(change.after), change.uncertain)
        for path, change in checkpoint.changes.items()
        if not matcher.is_in(_name(path))
    }
    gaps = [gap for gap in checkpoint.gaps if not matcher.is_in(gap)]
    result = replace(checkpoint, changes=changes, gaps=gaps, pending=None)
    if checkpoint.pending or len(changes) < len(checkpoint.changes) or gaps != checkpoint.gaps:
        result.add_gap("A part of that turn's checkpoint was erased.")
    return result


def _name(path: bytes) -> str:
    return replace_surrogates(os.fsdecode(path))
