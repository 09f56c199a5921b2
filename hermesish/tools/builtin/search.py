"""The tool that searches past chats, notes and memories, and reads a message by its id."""

import asyncio
from dataclasses import replace

from pydantic import BaseModel, Field

from hermesish.errors import UsageError
from hermesish.llm import tokens
from hermesish.store.documents import SEARCH_TOOL, from_markdown
from hermesish.store.reader import EVERYTHING, IndexReader
from hermesish.text import one_line
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import ToolContext, define_tool

_MAX_HITS = 8


class SearchArguments(BaseModel):
    query: str
    id: str = Field("", description="Read this message instead")
    offset: int = Field(0, ge=0, description="With id, in characters")


async def _run(arguments: SearchArguments, context: ToolContext) -> str:
    await context.require_approval(ApprovalRequest(SEARCH_TOOL, arguments.query, preapproved=True))
    if arguments.id:
        index = context.workspace.index
        return await asyncio.to_thread(index.read, lambda reader: _read(reader, arguments, context))
    return await asyncio.to_thread(_search, arguments.query, context)


def _search(query: str, context: ToolContext) -> str:
    workspace = context.workspace
    hidden = set(context.visible_ids)
    for path in (skill.path for skill in workspace.skills.all().values() if skill.user_only):
        name = path.relative_to(workspace.path).as_posix()
        hidden.update(passage.key for passage in from_markdown(name, path.read_bytes(), 0))
    request = replace(workspace.search_request(query), excluded_keys=frozenset(hidden))
    hits = workspace.retriever.search(request, _MAX_HITS, EVERYTHING)
    if not hits:
        return "Nothing found outside what you can see. Try other words."
    if any(hit.role == "tool" or hit.kind == "attachment" for hit in hits):
        context.untrusted_sources.add("local")
    lines = (
        f"[{hit.time:%Y-%m-%d} {hit.role or hit.kind}, id {hit.id}] {hit.snippet}"
        + " (superseded)" * bool(hit.superseded_by)
        for hit in hits
    )
    return tokens.head("\n".join(lines), context.max_output_tokens)


def _read(reader: IndexReader, arguments: SearchArguments, context: ToolContext) -> str:
    budget = context.max_output_tokens
    if (row := reader.by_key(arguments.id)) is None:
        advice = f"Call {SEARCH_TOOL} again with a query alone."
        raise UsageError(f"no message has the id {arguments.id}. {advice}")
    lines = []
    for near in [row] if arguments.offset else reader.around(row, 2, 3):
        if near.role == "tool" or near.kind == "attachment":
            context.untrusted_sources.add("local")
        text = one_line(near.text, min(300, budget // 8))
        if near.key == row.key:
            text = tokens.head(row.text[arguments.offset :], budget // 2)
            if (end := arguments.offset + len(text)) < len(row.text):
                text += f"\n[Read on with offset {end}, of {len(row.text)}.]"
        lines.append(f"[{near.time:%Y-%m-%d %H:%M} {near.role or near.kind}, id {near.key}] {text}")
    return "\n".join(lines)


TOOL = define_tool(SEARCH_TOOL, SearchArguments, _run)
