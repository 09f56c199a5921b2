"""Obsidian's "Excluded files" setting."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from hermesish.errors import HermesishError
from hermesish.files import read_text
from hermesish.paths import composed

CONFIG_FOLDER = ".obsidian"
SETTINGS_FILE = "app.json"


class ExcludedFiles(Struct, frozen=True):
    vault: str = ""
    """Its path, with a final slash."""
    prefixes: tuple[str, ...] = ()
    patterns: tuple[re.Pattern[str], ...] = ()

    def covers(self, path: str) -> bool:
        inside = composed(path[len(self.vault) :])
        return inside.lower().startswith(self.prefixes) or any(
            pattern.search(inside) for pattern in self.patterns
        )


def read_excluded_files(vault: Path, warn: Callable[[str], None]) -> ExcludedFiles:
    """An entry is a /regular expression/ or the start of a path, and case is ignored.

    If the setting cannot be read, the whole vault is excluded: any of it may be private.
    """
    file, start = vault / CONFIG_FOLDER / SETTINGS_FILE, f"{vault.as_posix().rstrip('/')}/"
    try:
        settings = json.loads(read_text(file).text.strip() or "{}")
        entries = [composed(entry.strip()) for entry in settings.get("userIgnoreFilters") or ()]
    except FileNotFoundError:
        entries = []
    except (HermesishError, ValueError, AttributeError, TypeError, RecursionError) as error:
        warn(f"The excluded files in {file} cannot be read ({error}), so that vault is left out.")
        entries = ["/./"]
    prefixes, patterns = [], []
    for entry in filter(None, entries):
        if len(entry) > 2 and entry[0] == entry[-1] == "/":
            try:
                patterns.append(re.compile(entry[1:-1], re.I))
            except re.error as error:
                warn(f"The filter {entry} in {file} excludes nothing from hermesish: {error}.")
        else:
            prefixes.append(entry.lower())
    return ExcludedFiles(start, tuple(prefixes), tuple(patterns))
