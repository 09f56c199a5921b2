"""The files that no tool may change, or read, without the user's approval."""

import os
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from hermesish import paths
from hermesish.config.secret_store import is_secret_path
from hermesish.files import replace_file
from hermesish.permissions.shell_syntax import parse_command_line
from hermesish.schema.journal import FileChange
from hermesish.store.diffs import diff
from hermesish.store.markdown import CORE_FILES, DATA_FOLDERS, REMINDERS_FILE, RULES_FILE
from hermesish.text import lazy_pattern
from hermesish.tools.approval import ApprovalRequest, ToolRefused
from hermesish.tools.definition import ToolContext
from hermesish.tools.sandbox.new_files import NewProtectedFiles

_SECRET_NAME = lazy_pattern(
    r"\.env(?!\.(?:example|sample|template))(?:\..*|rc)?|.*\.(?:env|pem|key|p12|pfx|kdbx|tfvars|tfstate)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|\.(?:netrc|npmrc|pypirc|pgpass|git-credentials|htpasswd)"
    r"|\.?(?:credentials?|secrets?|auth|token)(?:\.(?:json|ya?ml|toml|ini|txt))?|\.\w+_history",
    re.I,
)
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".docker", ".azure", "gcloud"}

PROTECTED_WARNING = "It decides how the assistant behaves."


def may_hold_secrets(path: Path) -> bool:
    named = _SECRET_NAME.fullmatch(path.name) or _SECRET_FOLDERS.intersection(path.parts)
    return bool(named) or _is_among(path, [paths.config_file()]) or is_secret_path(path)


def is_protected(path: Path, context: ToolContext) -> bool:
    root = context.workspace.path
    folders = (root / name for name in (*DATA_FOLDERS, ".cache/checkpoints"))
    is_inside = any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)
    files = [paths.config_file(), *(root / name for name in CORE_FILES)]
    return is_inside or _is_among(path, files) or is_secret_path(path)


def is_user_only_skill(path: Path, context: ToolContext) -> bool:
    skills = context.workspace.skills.all().values()
    return _is_among(path, (skill.path for skill in skills if skill.user_only))


def command_warning(command: str, context: ToolContext) -> str:
    """Why a person must approve this command, if it names one of these files."""
    named, watched = parse_command_line(command).paths(context.folder), _watched_files(context)
    warnings = []
    if any(map(is_secret_path, named)):
        warnings.append("It names the folder of your stored keys.")
    if "SOUL.md" in command or any(_is_among(path, watched) for path in named):
        warnings.append("It names a file that decides how the assistant behaves.")
    written = parse_command_line(command).paths(context.folder, written_only=True)
    if any(context.workspace.note_folders.covers(Path(os.path.realpath(path))) for path in written):
        warnings.append("It may change one of your own notes.")
    return " ".join(warnings)


def secret_file_warning(command: str, context: ToolContext) -> str:
    """The sandbox shows the project's own secrets, such as .env, because its programs need them."""
    for path in parse_command_line(command).paths(context.folder):
        if may_hold_secrets(path) and os.path.isfile(path):  # noqa: PTH113
            return f"It names {path.name}, and such a file often holds secrets."
    return ""


def new_files_warning(found: Sequence[Path]) -> str:
    names = ", ".join(map(paths.for_display, found))
    return f"Made while a command ran, and obeyed by programs outside the sandbox: {names}."


async def approve_or_set_aside(new_files: NewProtectedFiles, context: ToolContext) -> str:
    """What the model must be told."""
    if not (found := new_files.find()):
        return ""
    subject, why = " ".join(map(str, found)), f"{new_files_warning(found)} No renames them."
    try:
        await context.require_approval(ApprovalRequest("shell", subject, warning=why))
    except BaseException as error:
        renamed = [f"{path} to {new_files.set_aside(path).name}" for path in found]
        if not isinstance(error, ToolRefused):
            raise
        return f"[Renamed {', '.join(renamed)}: {error}]"
    return ""


def evident_targets(command: str, context: ToolContext) -> list[Path]:
    """The files that whoever approved this command could see it change.

    Among several commands, one may name a file while another changes it unseen.
    """
    line = parse_command_line(command)
    return line.paths(context.folder, written_only=len(line.commands) > 1)


@asynccontextmanager
async def watch_for_changes(
    tool: str, context: ToolContext, approved: Sequence[Path] = ()
) -> AsyncIterator[None]:
    """A program can reach a file in ways that no command line shows, so compare afterwards too."""
    books = (context.workspace.rules, context.workspace.reminders)
    own_changes = {book.path: (book.changes, len(book.changes)) for book in books}

    async def compare(path: Path, old: bytes | None) -> None:
        if path in own_changes:
            changes, earlier = own_changes[path]
            old = _after_own_changes(old, changes[earlier:], context)
        if (new := _content(path)) != old:
            await _approve_or_restore(tool, path, old, new, context)

    # Every callback runs, even after an earlier one was refused.
    async with context.checkpoint(None), AsyncExitStack() as afterwards:
        for path in _watched_files(context):
            if not _is_among(path, approved):
                afterwards.push_async_callback(compare, path, _content(path))
        yield


def _after_own_changes(
    content: bytes | None, changes: Sequence[FileChange], context: ToolContext
) -> bytes | None:
    """The user may keep a rule, or tick off a reminder, while a command runs."""
    history = context.workspace.file_history
    for change in changes:
        if history.content(change.before) == content:
            content = history.content(change.after)
    return content


async def _approve_or_restore(
    tool: str, path: Path, old: bytes | None, new: bytes | None, context: ToolContext
) -> None:
    shown = diff(old, new)
    why = f"It changed while the tool ran. {PROTECTED_WARNING} No puts it back."
    try:
        await context.require_approval(ApprovalRequest(tool, str(path), shown, warning=why))
    except BaseException as error:
        # It may have been the user's own save, so the text is not thrown away.
        aside = path.with_name(f"{path.name}.refused")
        replace_file(aside, new or b"")
        replace_file(path, old) if old is not None else path.unlink(missing_ok=True)
        if isinstance(error, ToolRefused):
            outcome = f"{path.name} was put back, and the change is in {aside}"
            raise ToolRefused(f"{outcome}: {error}") from None
        raise


def _watched_files(context: ToolContext) -> list[Path]:
    names = ("SOUL.md", RULES_FILE, REMINDERS_FILE)
    return [paths.config_file(), *(context.workspace.path / name for name in names)]


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    """Through symbolic and hard links, and whatever the case on a disk that ignores it."""
    for other in others:
        with suppress(OSError, RuntimeError):
            if path.resolve() == other.resolve() or path.samefile(other):
                return True
    return False
