"""Reads the pages, and relates each to the revision that it was edited from."""

import hashlib
import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from stat import S_ISREG

from msgspec import Struct, field

from hermesish import paths
from hermesish.errors import HermesishError, StorageError
from hermesish.files import MAX_TEXT_BYTES, too_large_error
from hermesish.memory.state import MemoryState
from hermesish.memory.topics.names import FACTS, is_conflict_copy, namespace_by_name
from hermesish.memory.topics.page import Page
from hermesish.memory.topics.revisions import Revisions
from hermesish.schema.events import known
from hermesish.schema.journal import PageRevision
from hermesish.store.markdown import TOPICS_FOLDER
from hermesish.store.merge_conflicts import conflict_problem
from hermesish.store.rewrite import editable
from hermesish.text import replace_surrogates
from hermesish.text_file import TextFile

MAX_NEW_LINES = 10_000
_SAVE_SECONDS = 2
"""How long an editor may leave a file empty while it saves."""


class PageFile(Struct, eq=False, dict=True):
    name: str
    path: Path
    data: bytes | None = None
    problem: str | None = None
    """Why it is neither read nor written."""
    is_unchanged: bool = False
    """It is as the last run left it, and need not be parsed."""
    revisions: tuple[str, ...] = ()
    parent: PageRevision | None = None
    base: set[str] = field(default_factory=set)
    """The memories that it had before the user edited it."""
    namespace: str = FACTS
    project: str | None = None
    """For a project's page, the folder to which its memories of "this project" belong."""

    @cached_property
    def digest(self) -> str:
        return page_digest(self.name, self.data)

    @cached_property
    def file(self) -> TextFile:
        return (
            TextFile(name=str(self.path)) if self.data is None else editable(self.path, self.data)
        )

    @cached_property
    def page(self) -> Page:
        return Page(self.file.text)

    @property
    def is_edited(self) -> bool:
        return not (self.is_unchanged or self.problem or self.is_blank)

    @property
    def is_blank(self) -> bool:
        return self.data is None or not self.data.strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")


def page_digest(name: str, data: bytes | None) -> str:
    return hashlib.sha256(name.encode() + b"\0" + (data or b"")).hexdigest()[:16]


def read_pages(root: Path, warn: Callable[[str], None]) -> list[PageFile]:
    """Hidden files are an editor's or Obsidian's, such as its .trash folder."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # Its pages would pass for deleted.
            raise StorageError("read", Path(error.filename), error) from error

    pages, entered = [], set()
    for folder, subfolders, names in os.walk(root / TOPICS_FOLDER, onerror=fail, followlinks=True):
        if (real := os.path.realpath(folder)) in entered:
            subfolders.clear()
            continue
        entered.add(real)
        subfolders[:] = sorted(name for name in subfolders if name[0] != ".")
        inside = (parent := Path(folder)).relative_to(root).as_posix()
        for stored in sorted(names):
            # iCloud leaves .NAME.icloud for a file that it has not downloaded.
            is_placeholder = stored.startswith(".") and stored.endswith(".md.icloud")
            stored = stored[1 : -len(".icloud")] if is_placeholder else stored
            if stored[0] == "." or not stored.lower().endswith(".md"):
                continue
            path = parent / stored
            if is_conflict_copy(stored):
                fix = "Copy what you want from it, and delete it."
                warn(f"{path} is from a sync conflict, and is not read. {fix}")
            else:
                pages.append(_read(replace_surrogates(paths.composed(f"{inside}/{stored}")), path))
    return pages


def _read(name: str, path: Path) -> PageFile:
    try:
        if not S_ISREG((stat := path.stat()).st_mode):
            return PageFile(name, path, problem=f"{path} is not an ordinary file.")
        if stat.st_size > MAX_TEXT_BYTES:
            return PageFile(name, path, problem=str(too_large_error(path)))
        with path.open("rb", buffering=0) as file:
            data = file.read()
        if data.count(b"\n") - data.count(b">") > MAX_NEW_LINES:  # A memory's line has a comment.
            problem = f"{path} has over {MAX_NEW_LINES:,} new lines. Add them in parts."
            return PageFile(name, path, problem=problem)
        return PageFile(name, path, data)
    except OSError as error:
        return PageFile(name, path, problem=str(StorageError("read", path, error)))


def find_bases(
    pages: list[PageFile], revisions: Revisions, unchanged: dict[str, str], state: MemoryState
) -> None:
    """`unchanged` has the revision of each page that the last run left in order, by its digest."""
    names = {page.name for page in pages}
    namespaces = {memory.stored.namespace for memory in state.current()}
    for page in pages:
        if revisions.is_current(last := unchanged.get(page.digest, "")) and not page.problem:
            page.is_unchanged, page.revisions = True, (last,)
        elif not page.problem:
            _parse(page)
    claimed = {id for page in pages for id in page.revisions}
    for page in pages:
        noted = [revisions.by_id[id] for id in page.revisions if id in revisions.by_id]
        # The revision of another page that is still there shows a copy, not a renamed page.
        own = [each for each in noted if each.path == page.name or each.path not in names]
        latest = revisions.latest.get(page.name)
        if not own and len(noted) == len(page.revisions) and latest:
            own = [latest] if latest.revision not in claimed else []
        own.sort(key=lambda revision: revision.path != page.name)
        page.parent = own[0] if own else None
        page.base = {id for each in own for id in revisions.memory_ids(each.revision)}
        origin = page.parent or latest
        has_namespace = origin and origin.namespace.startswith("/")
        page.namespace = (
            origin.namespace
            if origin and has_namespace
            else namespace_by_name(page.name, namespaces)
        )
        if page.namespace.startswith("/projects/"):
            memories = filter(None, map(state.newest_version, sorted(page.base)))
            page.project = next(
                filter(None, (known(each.stored.project) for each in memories)), None
            )


def _parse(page: PageFile) -> None:
    try:
        if page.is_blank:
            if time.time() - page.path.stat().st_mtime < _SAVE_SECONDS:
                page.problem = f"{page.path} is empty."
        elif problem := conflict_problem(page.file.text):
            page.problem = f"{page.path} {problem}"
        else:
            page.revisions = page.page.revisions
    except (HermesishError, OSError) as error:
        page.problem = str(error)


def deleted_pages(
    root: Path, pages: list[PageFile], revisions: Revisions, seen: Collection[str]
) -> list[PageFile]:
    """A page that only another machine has had may not have arrived yet, and is not among them."""
    present = {page.name for page in pages} | {page.parent.path for page in pages if page.parent}
    return [
        PageFile(name, root / name, parent=latest, base=revisions.memory_ids(latest.revision))
        for name, latest in revisions.latest.items()
        if name not in present and (revisions.was_written_here(name) or latest.revision in seen)
    ]


def remove_empty_folders(root: Path, page: Path) -> None:
    """Those above a page that was deleted. Their names may be erased text."""
    with suppress(OSError, ValueError):
        for folder in page.parents[: len(page.relative_to(root / TOPICS_FOLDER).parts) - 1]:
            folder.rmdir()
