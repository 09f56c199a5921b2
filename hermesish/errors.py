"""Failures that are shown to the user as they are: each names its cause and the fix."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class HermesishError(Exception):
    """Something failed in a way the user can act on."""

    exit_code = 1
    logged = False
    """Whether it is in the session log, where a front end has seen it already."""


class UsageError(HermesishError):
    """A bad argument or setting."""

    exit_code = 2


class EditRefused(HermesishError):
    """A file is read-only, or its encoding cannot hold the new text."""


class StorageError(HermesishError):
    """A file could not be read or written."""

    def __init__(self, action: str, path: Path, cause: OSError) -> None:
        if cause.errno in (errno.ENOSPC, errno.EDQUOT):
            detail = "the disk is full. Free some space and try again"
        elif cause.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            detail = f"{cause.strerror}. Check its permissions and try again"
        else:
            detail = cause.strerror or str(cause)
        super().__init__(f"Could not {action} {path}: {detail}.")


def closest_match(word: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.65)
    return by_folded[close[0]] if close else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the nearest choice, with a leading space, or nothing."""
    choice = closest_match(word, choices)
    return f" Did you mean {choice}?" if choice else ""
