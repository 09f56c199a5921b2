"""`@path` in a message attaches that file, or a listing of that folder."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path

from msgspec import Struct, field

from hermesish.config import secret_store
from hermesish.errors import UsageError
from hermesish.files import read_text, too_large_error
from hermesish.paths import composed, find_typed_path, names_in
from hermesish.pdf import is_pdf, pdf_text
from hermesish.pictures import ScaledPicture, is_picture, read_picture
from hermesish.project_files import list_files
from hermesish.schema.events import Attachment
from hermesish.text import lazy_pattern, replace_surrogates

MAX_BYTES = 5_000_000
MAX_PICTURES = 20
MAX_LISTED_FILES = 200

_CODE = lazy_pattern(r"```.*?```|`[^`\n]*`", re.S)
_MENTION = lazy_pattern(
    r"""(?<![A-Za-z0-9_.@＠/-])[@＠]"""
    r"""(?:"([^"\n]{1,1000})"|((?:\\ |(?![@＠]")[^\s、。，]){1,1000}))"""
)
_BOUNDARY = lazy_pattern(r"[^A-Za-z0-9_/.-]|\.+(?![A-Za-z0-9])")
_LOOKS_LIKE_A_PATH = lazy_pattern(
    r"[~.]{0,2}/.*|[\w/-]+\.(md|txt|py|json|toml|ya?ml|csv|log|pdf|png|jpe?g)(?!\.?[A-Za-z0-9_]).*"
)

DenyRule = Callable[[str], str | None]
"""Gives the rule against reading a path."""


class Attached(Struct):
    """By the names that were typed."""

    files: dict[str, Attachment] = field(default_factory=dict)
    pictures: dict[str, ScaledPicture] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def has_mentions(text: str) -> bool:
    return _MENTION.search(text) is not None


def find_attachments(
    text: str, folder: Path, deny_rule: DenyRule, pasted: Mapping[str, ScaledPicture]
) -> Attached:
    """An @word that names nothing is ordinary text. It blocks."""
    found = Attached()
    locate = partial(find_typed_path, folder, list_names=cache(names_in))
    for quoted, bare in dict.fromkeys(_MENTION.findall(_CODE.sub(" ", text))):
        names = _prefixes(quoted or bare.replace("\\ ", " "))
        name = next((name for name in names if name in pasted or _is_file(locate(name))), None)
        name = name or _folder_among(names, locate)
        if name is None:
            if quoted or _LOOKS_LIKE_A_PATH.fullmatch(composed(bare)):
                found.warnings.append(f"There is no file {quoted or bare}, so it was not attached.")
        elif name in pasted:
            found.pictures[name] = pasted[name]
        elif rule := deny_rule(str(locate(name))):
            why = f"your rule {rule} forbids reading it"
            found.warnings.append(f"{name} was not attached, because {why}.")
        else:
            _attach(name, locate(name), found, deny_rule)
        if len(found.pictures) > MAX_PICTURES:
            raise UsageError(f"A message can have at most {MAX_PICTURES} pictures.")
    return found


def _attach(name: str, path: Path, found: Attached, deny_rule: DenyRule) -> None:
    if path.is_dir():
        text = _listing(path, deny_rule)
    elif is_picture(path):
        found.pictures[name] = read_picture(path, name)
        return
    elif is_pdf(path):
        if len(text := pdf_text(path, name)) > MAX_BYTES:
            raise too_large_error(path, MAX_BYTES)
    else:
        file = read_text(path, MAX_BYTES)
        if "\0" in (text := file.text):
            raise UsageError(f"{name} is not a text file, so it cannot be attached.")
        if file.damaged:
            found.warnings.append(f"{name} has bytes that are not UTF-8; the rest was attached.")
    found.files[name] = Attachment(name, secret_store.redact(replace_surrogates(text)))


def _listing(folder: Path, deny_rule: DenyRule) -> str:
    """The files nearest to the top come first, so that a long listing still shows the layout."""
    paths, is_complete = list_files(folder)
    paths.sort(key=lambda path: path.count("/"))
    lines = sorted(path for path in paths[:MAX_LISTED_FILES] if not deny_rule(str(folder / path)))
    if rest := paths[MAX_LISTED_FILES:]:
        inside = sorted({path.partition("/")[0] + "/" for path in rest if "/" in path})
        shown = [name for name in inside[:30] if not deny_rule(str(folder / name))]
        count = f"{'' if is_complete else 'over '}{len(rest):,} more"
        lines.append(f"[… and {count}{', such as in ' if shown else ''}{' '.join(shown)}]")
    return "\n".join(lines) or "(no files)"


def _prefixes(mention: str) -> list[str]:
    """The longest first. Punctuation or Japanese text may follow a path with no space."""
    ends = [len(mention), *reversed([match.start() for match in _BOUNDARY.finditer(mention)])]
    return [mention[:end] for end in ends if end]


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113


def _folder_among(names: list[str], locate: Callable[[str], Path]) -> str | None:
    """In `@docs/無い.md`, the folder is only the start of a file's name."""
    for name in names:
        rest = names[0].removeprefix(name)
        is_named = re.search(r"\w|\./", name) and not re.search(r"/|\.\w", rest)
        if is_named and os.path.isdir(locate(name)):  # noqa: PTH112
            return name
    return None
