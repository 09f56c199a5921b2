"""Finding files by name."""

from collections.abc import Iterable
from pathlib import PurePath, PurePosixPath
from typing import Annotated

from msgspec import Meta, Struct

from hermesish.errors import UsageError
from hermesish.text import pluralize
from hermesish.tools import guard
from hermesish.tools.builtin.file_search import (
    MAX_PATTERN_CHARACTERS,
    FolderSearch,
    count_that_fit,
    glob_matcher,
    open_search,
    split_glob,
    with_notes,
)
from hermesish.tools.definition import ToolContext, define_tool


class GlobArguments(Struct):
    pattern: Annotated[str, Meta(min_length=1, max_length=MAX_PATTERN_CHARACTERS)]
    path: str = ""


async def _run(arguments: GlobArguments, context: ToolContext) -> str:
    start, pattern = split_glob(arguments.pattern.strip())
    folder = PurePath(arguments.path, start).as_posix()
    search = await open_search("glob", folder, context)
    if not search.root.is_dir():
        raise UsageError(f'there is no folder {folder}. Try a pattern that starts with "**/".')
    return await search.run(lambda: _find(search, "/**" if pattern == "/" else pattern))


def _find(search: FolderSearch, pattern: str) -> str:
    files = search.files()
    found = [] if pattern.endswith("/") else _matching(search, pattern, files)
    if not found:
        folders = {str(parent) for name in files for parent in PurePosixPath(name).parents[:-1]}
        found = [f"{name}/" for name in _matching(search, pattern.rstrip("/"), folders)]
    if not found:
        return with_notes(["No files match. Ignored files are not listed."], search.notes)
    shown = count_that_fit(found, search.context.max_output_tokens)
    if left := len(found) - shown:
        search.notes.insert(0, f"{pluralize(left, 'more path')} left out. Narrow the pattern.")
    return with_notes(sorted(found[:shown]), search.notes)


def _matching(search: FolderSearch, pattern: str, names: Iterable[str]) -> list[str]:
    """The shallowest come first, so that a list that is cut still shows the top of the tree."""
    matches, found = glob_matcher(pattern), list[str]()
    for name in sorted(names, key=lambda name: (name.count("/"), name)):
        if search.should_stop(len(found)):
            break
        if matches(name) and _may_be_listed(search, name):
            found.append(search.shown(name))
    return found


def _may_be_listed(search: FolderSearch, name: str) -> bool:
    is_in_secret_folder = "/" in name and guard.may_hold_secrets((search.root / name).parent)
    return not is_in_secret_folder and not search.is_denied(name)


TOOL = define_tool("glob", GlobArguments, _run)
