"""Telling the model when the sandbox may be why a command went wrong."""

import os
from pathlib import Path

from hermesish.permissions.project_files import real_path
from hermesish.permissions.shell_syntax import parse_command_line
from hermesish.prompts import prompt
from hermesish.text import lazy_pattern
from hermesish.tools.sandbox.policy import Policy

_REFUSED = lazy_pattern(
    r"(?i)read-only file system|readonly database|operation not permitted|permission denied"
    r"|resource busy|network is unreachable|connection refused|name resolution|dns error"
    r"|(?:could not|couldn't|unable to|failed to|cannot) (?:resolve|connect)|service not known"
    r"|nodename nor servname|\bE(?:ROFS|PERM|ACCES|AI_AGAIN|NOTFOUND|NETUNREACH|CONNREFUSED)\b"
    r"|^bwrap: |読み込み専用|許可されていない|許可がありません|名前解決|接続を拒否"
)


def sandbox_note(command: str, output: str, policy: Policy, *, failed: bool) -> str:
    """A pipe hides the exit status, so one counts as a failure here."""
    line, end = parse_command_line(command), output[-20_000:]
    named = [path for path in map(real_path, line.paths(policy.folder)) if os.path.lexists(path)]
    if hidden := next((path for path in named if policy.access(path) == "none"), None):
        return prompt("sandbox-hidden", path=str(hidden))
    if not failed and len(line.commands) < 2:
        return ""
    if _REFUSED.search(end) or (failed and _needs_more(line.commands, named, end)):
        return prompt("sandbox-failure")
    return ""


def _needs_more(commands: list[list[str]], named: list[Path], output: str) -> bool:
    """`curl -s` fails in silence, and a file in the real /tmp merely seems to be missing."""
    is_download = any(words[0] in ("curl", "wget") for words in commands)
    return is_download or ("No such file" in output and Path("/tmp") in (p.parent for p in named))
