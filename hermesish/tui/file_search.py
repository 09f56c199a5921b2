"""Finds a project's files and folders by a few letters of their paths."""

import heapq
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from hermesish.project_files import list_files

_MAX_QUERY_CHARACTERS = 200


def _fold(text: str) -> str:
    """So that case, full-width letters and a Mac's combining marks make no difference."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def _in_order(letters: str) -> Callable[[str], object]:
    """Tests whether a text has these letters in this order. It never backtracks."""
    return re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, letters))).match


def _name(path: str) -> str:
    return path[path.rfind("/", 0, -1) + 1 :]


class FileSearch:
    """A listing taken once. Both taking it and searching it block."""

    def __init__(self, folder: Path) -> None:
        files, self.is_complete = list_files(folder)
        folders: set[str] = set()
        for path in files:
            while (path := path[: path.rfind("/", 0, -1) + 1]) and path not in folders:
                folders.add(path)
        self._paths = [(_fold(path), path) for path in (*folders, *files) if path.isprintable()]
        self._folders = {"", *map(_fold, folders)}
        self._latest = "", self._paths

    def has_folder(self, path: str) -> bool:
        return _fold(path) in self._folders

    def find(self, typed: str, limit: int) -> list[str]:
        """The best first. A folder's path, with its slash, gives what is directly in it."""
        query = _fold(typed[:_MAX_QUERY_CHARACTERS])
        if query in self._folders:
            inside = (pair for pair in self._paths if pair[0].startswith(query))
            children = (pair for pair in inside if pair[0] == query + _name(pair[0]) != query)
            listed = heapq.nsmallest(limit, children, key=lambda p: (_name(p[0])[0] == ".", p))
            return [path for _, path in listed]
        # Each further letter only narrows what the last search found.
        earlier, candidates = self._latest
        has_letters = _in_order(query)
        candidates = candidates if query.startswith(earlier) else self._paths
        candidates = [pair for pair in candidates if has_letters(pair[0])]
        self._latest = query, candidates
        wanted_name = _name(query)
        name_has_letters = _in_order(wanted_name)

        def rank(pair: tuple[str, str]) -> tuple[int, int, str]:
            path, name = pair[0], _name(pair[0])
            if name.startswith(wanted_name):
                kind = 0 if path.endswith(query[: -len(wanted_name)] + name) else 1
            elif wanted_name in name:
                kind = 2
            elif query in path:
                kind = 3
            else:
                kind = 4 if name_has_letters(name) else 5
            return kind, len(path), path

        return [path for _, path in heapq.nsmallest(limit, candidates, key=rank)]
