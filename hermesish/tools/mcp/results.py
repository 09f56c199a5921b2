"""The result of an MCP tool, as text for the model."""

import base64
import json
import mimetypes
from pathlib import Path
from typing import TYPE_CHECKING

from hermesish.errors import StorageError
from hermesish.files import replace_file
from hermesish.schema.events import new_id
from hermesish.tools.definition import ERROR_PREFIX

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock


def result_text(result: "CallToolResult", folder: Path | None) -> str:
    """Images, audio and other binary content are saved in the folder, if there is one."""
    parts = [_block_text(block, folder) for block in result.content]
    # A server that sends text repeats its structured content there.
    has_text = any(block.type == "text" and block.text for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(filter(None, parts)) or "(no output)"
    return ERROR_PREFIX + text if result.is_error else text


def _block_text(block: "ContentBlock", folder: Path | None) -> str:
    from mcp.types import TextResourceContents

    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        details = (block.title or block.name, block.uri, block.mime_type, block.description)
        return f"[Link: {', '.join(filter(None, details))}]"
    if block.type == "resource":
        resource = block.resource
        if isinstance(resource, TextResourceContents):
            return f"[{resource.uri}]\n{resource.text}"
        return f"[{resource.uri}: {_save(resource.blob, resource.mime_type, folder)}]"
    return f"[{block.type.capitalize()}: {_save(block.data, block.mime_type, folder)}]"


def _save(encoded: str, mime_type: str | None, folder: Path | None) -> str:
    mime_type = mime_type or "application/octet-stream"
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return f"{mime_type}, unreadable because the server's base64 is damaged"
    about = f"{mime_type}, {len(data):,} bytes"
    if folder is None:
        return f"{about}, not saved because this chat is incognito"
    path = folder / f"{new_id()}{mimetypes.guess_extension(mime_type) or '.bin'}"
    try:
        replace_file(path, data)
    except StorageError as error:
        return f"{about}, not saved. {error}"
    return f"{about}, not shown here but saved as {path}"
