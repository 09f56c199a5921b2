"""Asks git whether a merge has undone an erase."""

import subprocess
from pathlib import Path

from hermesish.files import decode


def is_back_from_merge(root: Path, source: str, number: int, line: str, erasure_id: str) -> bool:
    """Whether the erase was committed without this line, which git dates from before that commit.

    A line that was written again is newer. False wherever git cannot tell.
    """
    commit = _git(root, "log", "-1", "--format=%H", f"-S{erasure_id}", "--", "journal")
    blame = _git(root, "blame", "--porcelain", f"-L{number},{number}", "--", source)
    if not (commit and blame):
        return False
    erased_in, written_in = commit.strip(), blame.split()[0]
    committed = _git(root, "show", f"{erased_in}:./{source}")
    if committed is None or line in committed.split("\n"):
        return False
    return _git(root, "merge-base", "--is-ancestor", written_in, erased_in) is not None


def _git(root: Path, *arguments: str) -> str | None:
    try:
        output = subprocess.check_output(
            ["git", *arguments], cwd=root, stderr=subprocess.DEVNULL, timeout=10
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return decode(output).text
