"""Where a path that the model gave leads, and whether it may be read."""

import asyncio
import os
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.paths import find_typed_path
from hermesish.tools import guard
from hermesish.tools.approval import ApprovalRequest, ToolRefused
from hermesish.tools.builtin.suggestions import similar_paths
from hermesish.tools.definition import ToolContext

_SECRETS = "Such a file often holds secrets."


def resolve_path(given: str, context: ToolContext) -> tuple[Path, str]:
    """The real path, and the form of it that rules match and the user sees."""
    path = Path(os.path.realpath(find_typed_path(context.folder, given)))
    folder = context.folder.resolve()
    return path, path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


def read_request(given: str, context: ToolContext) -> ApprovalRequest:
    path, subject = resolve_path(given, context)
    root = context.workspace.path.resolve()
    skills = (skill.path.parent.resolve() for skill in context.workspace.skills.all().values())
    is_in_scope = any(map(path.is_relative_to, (context.folder.resolve(), root, *skills)))
    is_in_scope |= context.workspace.note_folders.is_visible(path.as_posix())
    detail = reason_to_ask(path, context) or _SECRETS * guard.may_hold_secrets(Path(given))
    preapproved = is_in_scope and not detail
    return ApprovalRequest("read_file", subject, detail, preapproved, given_path=given)


def reason_to_ask(path: Path, context: ToolContext) -> str:
    """Why a file is not read unasked, wherever it lies."""
    if guard.is_user_only_skill(path, context):
        return "This skill is marked as one that only you may start."
    return _SECRETS if guard.may_hold_secrets(path) else ""


async def is_preapproved_read(given: str, context: ToolContext) -> bool:
    """An error may show only what read_file would show without asking."""
    request = read_request(given, context)
    try:
        if request.preapproved:
            await context.require_approval(request)
            context.untrusted_sources.add("local")
    except ToolRefused:
        return False
    return request.preapproved


async def no_such_file(tool_name: str, given: str, context: ToolContext) -> UsageError:
    """A small model gives up at a bare error, and follows one that names the next call."""
    candidates = await asyncio.to_thread(similar_paths, context.folder, given)
    if visible := [path for path in candidates if await is_preapproved_read(path, context)]:
        advice = f"Call {tool_name} again with the path {' or '.join(visible)}."
    else:
        advice = 'Call read_file with the path "." to list the folder.'
    return UsageError(f"there is no file {resolve_path(given, context)[1]}. {advice}")
