"""`@path` in a message attaches that file."""

import os
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from hermesish.config import secret_store
from hermesish.errors import UsageError
from hermesish.files import read_text
from hermesish.paths import composed, find_typed_path, names_in
from hermesish.schema.events import Attachment

MAX_BYTES = 5_000_000

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.S)
_MENTION = re.compile(
    r"""(?<![A-Za-z0-9_.@＠/-])[@＠]"""
    r"""(?:"([^"\n]{1,1000})"|((?:\\ |(?![@＠]")[^\s、。，]){1,1000}))"""
)
_BOUNDARY = re.compile(r"[^A-Za-z0-9_/.-]|\.+(?![A-Za-z0-9])")
_LOOKS_LIKE_A_PATH = re.compile(
    r"[~.]{0,2}/.*|[\w/-]+\.(md|txt|py|json|toml|ya?ml|csv|log)(?!\.?[A-Za-z0-9_]).*"
)


def find_attachments(
    text: str, folder: Path, warn: Callable[[str], None], deny_rule: Callable[[str], str | None]
) -> tuple[Attachment, ...]:
    """An @word that names no file is ordinary text. `deny_rule` gives the rule against a path."""
    found: dict[str, Attachment] = {}
    locate = partial(find_typed_path, folder, list_names=cache(names_in))
    for quoted, bare in _MENTION.findall(_CODE.sub(" ", text)):
        name = _longest_file_prefix(quoted or bare.replace("\\ ", " "), locate)
        if name is None:
            if quoted or _LOOKS_LIKE_A_PATH.fullmatch(composed(bare)):
                warn(f"There is no file {quoted or bare}, so it was not attached.")
            continue
        if rule := deny_rule(str(locate(name))):
            warn(f"{name} was not attached, because your rule {rule} forbids reading it.")
            continue
        file = read_text(locate(name), MAX_BYTES)
        if "\0" in file.text:
            raise UsageError(f"{name} is not a text file, so it cannot be attached.")
        if file.damaged:
            warn(f"{name} has bytes that are not UTF-8; the rest was attached.")
        found[name] = Attachment(name, secret_store.redact(file.text))
    return tuple(found.values())


def _longest_file_prefix(mention: str, locate: Callable[[str], Path]) -> str | None:
    """Punctuation or Japanese text may follow the path with no space."""
    ends = [len(mention), *reversed([match.start() for match in _BOUNDARY.finditer(mention)])]
    names = (mention[:end] for end in ends if end)
    return next((name for name in names if os.path.isfile(locate(name))), None)  # noqa: PTH113
