"""The tool that searches past chats, notes and memories, and reads a message by its id."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.llm import tokens
from hermesish.llm.types import Json
from hermesish.nlp.periods import Period, as_period, period_between
from hermesish.nlp.recap_requests import find_recap_request, has_topic
from hermesish.schema.results import Hit, cite, is_own_note
from hermesish.store.documents import SEARCH_TOOL, from_markdown
from hermesish.store.reader import EVERYTHING, IndexReader, Passage, SearchFilter
from hermesish.text import mask_secrets, one_line
from hermesish.timeline.recap import recap_with_ids
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import ToolContext, define_tool

_OUTSIDE_KINDS = ("attachment", "work")
_MAX_HITS = 8


class SearchArguments(Struct):
    query: str
    since: str = ""
    until: str = ""
    id: Annotated[str, Meta(description="Read this message instead")] = ""
    offset: Annotated[int, Meta(ge=0, description="With id, in characters")] = 0


def _dates_or_an_id_need_no_query(given: Json) -> Json:
    has_other = given.get("since") or given.get("until") or given.get("id")
    return given | {"query": given.get("query") or ""} if has_other else given


async def _run(arguments: SearchArguments, context: ToolContext) -> str:
    await context.require_approval(ApprovalRequest(SEARCH_TOOL, arguments.query, preapproved=True))
    if arguments.id:
        index = context.workspace.index
        await asyncio.to_thread(context.workspace.note_folders.catch_up, fully=False)
        return await asyncio.to_thread(index.read, lambda reader: _read(reader, arguments, context))
    return await asyncio.to_thread(_search_or_list, arguments, context)


def _user_only_passages(context: ToolContext) -> set[str]:
    """The ids of the text of the skills that the model may not see."""
    workspace, ids = context.workspace, set[str]()
    for path in (skill.path for skill in workspace.skills.all().values() if skill.user_only):
        name = path.relative_to(workspace.path).as_posix()
        ids.update(passage.key for passage in from_markdown(name, path.read_bytes(), 0))
    return ids


def _search_or_list(arguments: SearchArguments, context: ToolContext) -> str:
    """Dates with no topic list the period's sessions."""
    query, now = arguments.query, context.workspace.clock()
    since, until = arguments.since.strip(), arguments.until.strip()
    bounds = period_between(since, until, now) if since or until else None
    recap = find_recap_request(query, now)
    named = recap.period if recap and not has_topic(recap.rest) else as_period(query, now)
    if (period := bounds or named) and (named or not has_topic(query)):
        timeline = context.workspace.timeline(period, context.visible_ids)
        if bounds or not timeline.is_before_history():
            return recap_with_ids(timeline, context.max_output_tokens)
    return _search(query, bounds, context)


def _search(query: str, bounds: Period | None, context: ToolContext) -> str:
    workspace = context.workspace
    scope = SearchFilter(bounds.start, bounds.end - 0.001) if bounds else EVERYTHING
    hidden = context.visible_ids | _user_only_passages(context)
    request = replace(workspace.search_request(query), excluded_keys=hidden)
    hits = workspace.retriever.search(request, _MAX_HITS, scope)
    if not hits:
        return "Nothing found outside what you can see. Try other words."
    if any(map(_is_outside_text, hits)):
        context.untrusted_sources.add("local")
    lines = (
        f"[{hit.time:%Y-%m-%d} {_origin(hit, hit.heading)}, id {hit.id}] "
        + (hit.text.replace("\n", " | ") if hit.kind == "work" else hit.snippet)
        + " (superseded)" * bool(hit.superseded_by)
        for hit in hits
    )
    return tokens.head("\n".join(lines), context.max_output_tokens)


def _is_outside_text(found: Hit | Passage) -> bool:
    return found.role == "tool" or found.kind in _OUTSIDE_KINDS or is_own_note(found.source)


def _origin(found: Hit | Passage, heading: str | None) -> str:
    if is_own_note(found.source):
        return f"note in {cite(found.source, heading)}"
    return found.role or found.kind


def _is_hidden(row: Passage, context: ToolContext) -> bool:
    if row.is_own_note:
        return not context.workspace.note_folders.is_visible(row.source)
    return row.key in _user_only_passages(context)


def _in_this_chat(id: str, context: ToolContext) -> str | None:
    """The index has nothing of an incognito chat, nor the results of this tool."""
    for message in context.messages:
        files = {f"{message.id}.{n}": file.text for n, file in enumerate(message.attachments, 1)}
        if (text := (files | {message.id: message.text}).get(id)) is not None:
            return text
    return None


def _part(text: str, offset: int, budget: int) -> str:
    part = tokens.head(text[offset:], budget)
    end = offset + len(part)
    return f"{part}\n[Read on with offset {end}, of {len(text)}.]" if end < len(text) else part


def _read(reader: IndexReader, arguments: SearchArguments, context: ToolContext) -> str:
    budget = context.max_output_tokens
    row = reader.by_key(arguments.id)
    if row is None and (own := _in_this_chat(arguments.id, context)) is not None:
        context.untrusted_sources.add("local")
        return _part(mask_secrets(own), arguments.offset, budget // 2)
    if row is None or _is_hidden(row, context):
        advice = f"Call {SEARCH_TOOL} again with a query alone."
        raise UsageError(f"no message has the id {arguments.id}. {advice}")
    lines = []
    for near in [row] if arguments.offset else reader.around(row, 2, 3):
        if _is_outside_text(near):
            context.untrusted_sources.add("local")
        text = one_line(near.body, min(300, budget // 8))
        if near.key == row.key:
            text = _part(row.body, arguments.offset, budget // 2)
        lines.append(
            f"[{near.time:%Y-%m-%d %H:%M} {_origin(near, near.name)}, id {near.key}] {text}"
        )
    return "\n".join(lines)


TOOL = define_tool(SEARCH_TOOL, SearchArguments, _run, prepare=_dates_or_an_id_need_no_query)
