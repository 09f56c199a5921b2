"""The model's way into the past."""

import asyncio
from dataclasses import replace

from pydantic import BaseModel, Field

from hermesish.errors import UsageError
from hermesish.llm import tokens
from hermesish.store.documents import SEARCH_TOOL
from hermesish.store.reader import EVERYTHING, Reader
from hermesish.text import one_line
from hermesish.tools.tool import Limits, Tool
from hermesish.workspace import Workspace

_HITS = 8


class SearchArguments(BaseModel):
    query: str
    id: str = Field("", description="Read this message instead of searching")
    offset: int = Field(0, ge=0, description="With id: the character to read on from")


def search_tool(workspace: Workspace) -> Tool[SearchArguments]:
    async def run(arguments: SearchArguments, limits: Limits) -> str:
        if arguments.id:
            return await asyncio.to_thread(
                workspace.index.read, lambda reader: _read(reader, arguments, limits.tokens)
            )
        return await asyncio.to_thread(_search, workspace, arguments.query, limits)

    return Tool(SEARCH_TOOL, SearchArguments, run)


def _search(workspace: Workspace, query: str, limits: Limits) -> str:
    ask = replace(workspace.ask(query), without=limits.visible)
    lines = [
        f"[{hit.time:%Y-%m-%d} {hit.role or hit.source}, id {hit.id}] {hit.snippet}"
        for hit in workspace.finder.search(ask, _HITS, EVERYTHING)
    ]
    if not lines:
        return "Nothing found outside what you can see. Try other words."
    return tokens.head("\n".join(lines), limits.tokens)


def _read(reader: Reader, arguments: SearchArguments, budget: int) -> str:
    row = reader.by_key(arguments.id)
    if row is None:
        raise UsageError(f"no message has the id {arguments.id}.")
    lines = []
    for it in [row] if arguments.offset else reader.around(row, 2, 3):
        text = one_line(it.text, min(300, budget // 8))
        if it.key == row.key:
            text = tokens.head(row.text[arguments.offset :], budget // 2)
            if (end := arguments.offset + len(text)) < len(row.text):
                text += f"\n[Read on with offset {end}, of {len(row.text)}.]"
        lines.append(f"[{it.time:%Y-%m-%d %H:%M} {it.role or it.kind}, id {it.key}] {text}")
    return "\n".join(lines)
