"""The slash commands that concern the session and the model."""

import asyncio
from pathlib import Path

from hermesish import paths
from hermesish.agent import pins
from hermesish.agent.agent import Agent
from hermesish.agent.session import ContextUsage
from hermesish.commands.context_report import describe_context, describe_trigger
from hermesish.commands.definition import COMMANDS, command, parse_list_number
from hermesish.commands.frontend import Frontend
from hermesish.commands.key_commands import ensure_keys
from hermesish.commands.undo_commands import undo
from hermesish.config import load_settings, save_models
from hermesish.config.checks import parse_share
from hermesish.context import transcript
from hermesish.errors import UsageError, did_you_mean
from hermesish.files import write_new_file
from hermesish.llm.builtin.catalog import save_fallback
from hermesish.llm.discover import ModelChoice
from hermesish.memory.formatting import memory_details
from hermesish.schema.events import Threshold, Title
from hermesish.schema.results import cite
from hermesish.store.markdown import CORE_FILES
from hermesish.store.sessions import SessionBusy


async def _context_usage(agent: Agent) -> ContextUsage:
    if agent.models.info is None:
        await agent.prepare()
    pins.sync_to_session(agent.session)
    usage = agent.context_usage()
    assert usage
    return usage


@command("help", "", "Show the commands and keys", any_time=True)
async def _help(agent: Agent, frontend: Frontend, argument: str) -> None:
    width = max(len(entry.usage) for entry in COMMANDS.values())
    lines = [f"{entry.usage:<{width}}  {entry.help}" for entry in COMMANDS.values()]
    frontend.show("\n".join([*lines, "", frontend.key_help]))


@command("new", "", "Start a new session")
async def _new(agent: Agent, frontend: Frontend, argument: str) -> None:
    agent.new_session()


@command("clear", "", "Empty the context; the session and its log go on")
async def _clear(agent: Agent, frontend: Frontend, argument: str) -> None:
    agent.clear()


@command("resume", "[ID]", "Go on with an earlier session")
async def _resume(agent: Agent, frontend: Frontend, argument: str) -> None:
    if session := argument or await frontend.pick_session():
        await resume_or_fork(agent, frontend, session)


async def resume_or_fork(agent: Agent, frontend: Frontend, session: str) -> None:
    try:
        agent.resume(session)
    except SessionBusy:
        if not await frontend.ask("That session is open in another hermesish. Go on in a copy?"):
            raise
        agent.resume(session, fork=True)


@command("search", "[QUERY]", "Search every session and note", any_time=True)
async def _search(agent: Agent, frontend: Frontend, argument: str) -> None:
    hit = await frontend.search(argument)
    if hit is None:
        return
    if hit.kind == "memory":
        memory = await asyncio.to_thread(agent.workspace.memory, hit.id)
        frontend.show("\n".join([memory.text, *memory_details(memory)]))
    elif hit.kind == "work":
        frontend.show(f"{hit.time:%Y-%m-%d %H:%M}, session {hit.session}\n{hit.text}")
    elif hit.session is None:
        place = cite(str(agent.workspace.path / hit.source), hit.heading)
        frontend.show(f"{place}\n{hit.text}")
    elif not frontend.scroll_to(hit.id):
        await _open_message(agent, frontend, hit.session, hit.id)


async def _open_message(agent: Agent, frontend: Frontend, session: str, message_id: str) -> None:
    if session != agent.session_id:
        left = agent.session_id if agent.conversation.messages else None
        is_lost = left and agent.incognito
        if is_lost and not await frontend.ask("Leave this incognito chat for good?"):
            return
        async with agent.turn_lock:  # A reply that is streaming belongs to the session we leave.
            await resume_or_fork(agent, frontend, session)
        if left and not agent.incognito:
            frontend.show(f"/resume {left} returns to the session you were in.")
        if frontend.scroll_to(message_id):
            return
    undone = (event for event in agent.session.log.events if message_id.startswith(event.id))
    frontend.show("This was undone, and is only in the log:")
    for entry in transcript.transcript_entries(undone):
        frontend.show(entry.detail or entry.text)


@command("context", "", "Show what the context holds, in tokens", any_time=True, needs_model=True)
async def _context(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(describe_context(agent, await _context_usage(agent)))


@command("compress", "[FOCUS]", "Compress now, keeping most about FOCUS", needs_model=True)
async def _compress(agent: Agent, frontend: Frontend, argument: str) -> None:
    if argument.lower() == "undo":
        await undo(agent, frontend, "compression")
    elif not await agent.compress(argument):
        frontend.show("There is too little to compress.")


@command("threshold", "[PERCENT]", "Show or set where this session compresses", needs_model=True)
async def _threshold(agent: Agent, frontend: Frontend, argument: str) -> None:
    if argument:
        try:
            agent.session.record(Threshold(value=parse_share(argument)))
        except ValueError as error:
            raise UsageError(f"The threshold {error}.") from error
        agent.compressor.cancel()
        agent.compressor.after_turn()
    frontend.show(describe_trigger(agent, await _context_usage(agent)))


@command("model", "[NAME]", "Change the model, and save the choice")
async def _model(agent: Agent, frontend: Frontend, argument: str) -> None:
    if choice := model_choice_for(agent, argument) if argument else await frontend.pick_model():
        if not await ensure_keys(frontend, choice.model, choice.summary_model):
            return
        await switch_model(agent, choice)
        summary = f" Summaries: {choice.summary_model.name}." if choice.summary_model else ""
        frontend.show(f"Model: {agent.model_name}.{summary}")


def model_choice_for(agent: Agent, name: str) -> ModelChoice:
    """A summary model that was chosen with one provider does not follow the chat to another."""
    before, summary = agent.settings.model, agent.settings.summary_model
    model = before.with_name(name)
    changes_provider = summary and summary.provider == before.provider != model.provider
    return ModelChoice(model, "", None if changes_provider else summary)


async def switch_model(agent: Agent, choice: ModelChoice) -> None:
    """Saved only once the model is ready; otherwise the one before stays."""
    before = agent.settings
    save_fallback(choice.model.name, choice.model.name)
    await agent.use_models(choice.model, choice.summary_model)
    try:
        await agent.prepare()
    except BaseException:
        await agent.use_models(before.model, before.summary_model, chosen=before.model_chosen)
        raise
    save_models(choice.model, choice.summary_model)


@command("edit", "[FILE]", "Open user, soul, memory, agents, rules, config or a topic in $EDITOR")
async def _edit(agent: Agent, frontend: Frontend, argument: str) -> None:
    files = {Path(name).stem.lower(): agent.workspace.path / name for name in CORE_FILES}
    files["config"] = paths.config_file()
    name = Path(argument).stem.lower() or "user"
    pages = agent.workspace.pages.paths_by_title()
    if not (path := files.get(name) or pages.get(argument.lower()) or pages.get(name)):
        hint = did_you_mean(name, [*files, *pages])
        raise UsageError(f"/edit opens one of {', '.join(files)}, or a page of topics/.{hint}")
    await frontend.edit(path)
    agent.read_page_edits()
    if name == "config":
        load_settings()
        frontend.show("The settings are valid, and apply from the next start.")


@command("retry", "", "Answer the last message again, keeping its tool calls", needs_model=True)
async def _retry(agent: Agent, frontend: Frontend, argument: str) -> None:
    await agent.retry()


@command("fork", "", "Go on in a copy of this session")
async def _fork(agent: Agent, frontend: Frontend, argument: str) -> None:
    if agent.incognito or not agent.conversation.messages:
        raise UsageError("This session has nothing stored to fork.")
    original = agent.session_id
    agent.resume(original, fork=True)
    frontend.show(f"This is now a copy. /resume {original} returns to the original.")


@command("title", "TEXT", "Rename this session", any_time=True)
async def _title(agent: Agent, frontend: Frontend, argument: str) -> None:
    agent.session.record(Title(text=argument))
    frontend.show(f"Title: {transcript.title(agent.conversation)}")


@command("copy", "[code] [N]", "Copy the last reply, or its Nth code block", any_time=True)
async def _copy(agent: Agent, frontend: Frontend, argument: str) -> None:
    from markdown_it import MarkdownIt

    replies = [message for message in agent.conversation.messages if message.role == "assistant"]
    text = next((reply.text for reply in reversed(replies) if reply.text), None)
    if text is None:
        raise UsageError("There is no reply to copy yet.")
    if argument:
        tokens = MarkdownIt().parse(text)
        blocks = [token.content for token in tokens if token.type in ("fence", "code_block")]
        number = argument.lower().removeprefix("code").strip() or str(len(blocks))
        index = parse_list_number(number, len(blocks), "code block in the last reply")
        text = blocks[index].rstrip("\n")
    frontend.show(await frontend.copy(text))


@command("export", "[PATH]", "Save this session as Markdown", any_time=True)
async def _export(agent: Agent, frontend: Frontend, argument: str) -> None:
    if not agent.conversation.messages:
        raise UsageError("There is nothing to export yet.")
    markdown = transcript.to_markdown(agent.session_id, agent.conversation)
    target = agent.folder / Path(argument.strip("\"'")).expanduser()
    saved = write_new_file(target, f"{agent.session_id}.md", markdown)
    frontend.show(f"Saved {paths.for_display(saved)}")


@command("quit", "", "Leave", any_time=True)
async def _quit(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.leave()
