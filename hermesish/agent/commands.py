"""The slash commands: one table for the TUI and for line mode."""

import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from hermesish import paths
from hermesish.agent.agent import Agent
from hermesish.agent.frontend import Frontend
from hermesish.agent.overview import (
    describe_context,
    describe_recall,
    describe_trigger,
    kept_word_for_word,
)
from hermesish.agent.session import Gauge
from hermesish.config import load_settings, parse_share, save_models
from hermesish.context import transcript
from hermesish.errors import UsageError, did_you_mean
from hermesish.events import Clear, Drop, Message, Pin, Threshold, Title
from hermesish.files import write_new_file
from hermesish.llm import tokens
from hermesish.llm.builtin.catalog import remember_stand_in
from hermesish.llm.discover import Choice
from hermesish.store.markdown import CORE_FILES
from hermesish.store.sessions import SessionBusy
from hermesish.text import one_line, well_formed

Run = Callable[[Agent, Frontend, str], Awaitable[None]]

_LINE = re.compile(r"[/／]([A-Za-zＡ-Ｚａ-ｚ?][\w-]*)(?:\s+(.*))?", re.S)
_PIN_SHARE = 0.1


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    help: str
    run: Run
    any_time: bool
    """It changes no request, so it need not wait for a reply to end."""

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".strip()


COMMANDS: dict[str, Command] = {}
_ALIASES = {"exit": "quit", "q": "quit", "?": "help", "compact": "compress"}


def _command(
    name: str, arguments: str, help: str, *, any_time: bool = False
) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        COMMANDS[name] = Command(name, arguments, help, run, any_time)
        return run

    return register


def parse(line: str) -> tuple[Command, str] | None:
    """None for an ordinary message, which may well start with a path such as /etc/hosts."""
    match = _LINE.fullmatch(line.strip())
    if match is None:
        return None
    name = unicodedata.normalize("NFKC", match[1]).lower()
    command = COMMANDS.get(_ALIASES.get(name, name))
    if command is None:
        hint = did_you_mean(f"/{name}", (f"/{known}" for known in COMMANDS))
        raise UsageError(
            f"There is no command /{name}.{hint or ' /help lists them.'} "
            "Start with // to send it as a message."
        )
    argument = well_formed(match[2] or "").strip()
    if argument and not command.arguments:
        raise UsageError(f"/{command.name} takes nothing after it.")
    if not argument and command.arguments[:1].isalpha():
        raise UsageError(f"Write it as {command.usage}.")
    return command, argument


async def submit(agent: Agent, frontend: Frontend, line: str) -> None:
    """Run a command, or send a message."""
    if parsed := parse(line):
        await parsed[0].run(agent, frontend, parsed[1])
    else:
        await agent.send(line[1:] if line[:1] == "/" and _LINE.fullmatch(line[1:]) else line)


async def _gauge(agent: Agent) -> Gauge:
    if agent.models.info is None:
        await agent.prepare()
    gauge = agent.gauge()
    assert gauge
    return gauge


@_command("help", "", "Show the commands and keys", any_time=True)
async def _help(agent: Agent, frontend: Frontend, argument: str) -> None:
    width = max(len(command.usage) for command in COMMANDS.values())
    lines = [f"{command.usage:<{width}}  {command.help}" for command in COMMANDS.values()]
    frontend.show("\n".join([*lines, "", frontend.key_help]))


@_command("new", "", "Start a new session")
async def _new(agent: Agent, frontend: Frontend, argument: str) -> None:
    agent.new_session()


@_command("clear", "", "Empty the context; the session and its log go on")
async def _clear(agent: Agent, frontend: Frontend, argument: str) -> None:
    agent.clear()


@_command("resume", "[ID]", "Go on with an earlier session")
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


@_command("search", "[QUERY]", "Search every session and note", any_time=True)
async def _search(agent: Agent, frontend: Frontend, argument: str) -> None:
    await frontend.search(argument)


@_command("why", "", "Show why the last memories came up", any_time=True)
async def _why(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(describe_recall(agent.conversation))


@_command("meaning", "", "Download the model for search and recall by meaning", any_time=True)
async def _meaning(agent: Agent, frontend: Frontend, argument: str) -> None:
    offered = agent.workspace.embeddings.on_offer
    agent.upkeep.wake(download=True)
    frontend.show("It downloads in the background." if offered else "It is in use already.")


@_command("context", "", "Show what the context holds, in tokens", any_time=True)
async def _context(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(describe_context(agent, await _gauge(agent)))


@_command("compress", "[FOCUS]", "Compress now, keeping most about FOCUS")
async def _compress(agent: Agent, frontend: Frontend, argument: str) -> None:
    if argument.lower() == "undo":
        await _undo(agent, frontend, "compression")
    elif not await agent.compress(argument):
        frontend.show("There is too little to compress.")


@_command("threshold", "[PERCENT]", "Show or set where this session compresses")
async def _threshold(agent: Agent, frontend: Frontend, argument: str) -> None:
    if argument:
        try:
            agent.session.record(Threshold(value=parse_share(argument)))
        except ValueError as error:
            raise UsageError(f"The threshold {error}.") from error
        agent.compressor.cancel()
        agent.compressor.after_turn()
    frontend.show(describe_trigger(agent, await _gauge(agent)))


@_command("pin", "TEXT", "Keep TEXT in this session's context, word for word")
async def _pin(agent: Agent, frontend: Frontend, argument: str) -> None:
    room = int((await _gauge(agent)).window * _PIN_SHARE)
    if sum(map(tokens.count, {*agent.conversation.pins, argument})) > room:
        raise UsageError(
            f"Pins may take {room:,} tokens in all. Shorten this one, or /drop another."
        )
    agent.session.record(Pin(text=argument))


@_command("drop", "NUMBER", "Let go of a pin or instruction listed in /context")
async def _drop(agent: Agent, frontend: Frontend, argument: str) -> None:
    kept = kept_word_for_word(agent.conversation)
    agent.session.record(Drop(text=kept[_place(argument, len(kept), "pin or instruction")]))


@_command("model", "[NAME]", "Change the model, and save the choice")
async def _model(agent: Agent, frontend: Frontend, argument: str) -> None:
    if choice := named_choice(agent, argument) if argument else await frontend.pick_model():
        await switch_model(agent, choice)
        summary = f" Summaries: {choice.summary_model.name}." if choice.summary_model else ""
        frontend.show(f"Model: {agent.model_name}.{summary}")


def named_choice(agent: Agent, name: str) -> Choice:
    """A summary model that was chosen with one provider does not follow the chat to another."""
    before, summary = agent.settings.model, agent.settings.summary_model
    model = before.renamed(name)
    left_behind = summary and summary.provider == before.provider != model.provider
    return Choice(model, "", None if left_behind else summary)


async def switch_model(agent: Agent, choice: Choice) -> None:
    """Saved only once the model is ready; otherwise the one before stays."""
    before = agent.settings
    remember_stand_in(choice.model.name, choice.model.name)
    await agent.use_models(choice.model, choice.summary_model)
    try:
        await agent.prepare()
    except BaseException:
        await agent.use_models(before.model, before.summary_model)
        raise
    save_models(choice.model, choice.summary_model)


@_command("edit", "[FILE]", "Open user, soul, memory, agents or config in $EDITOR")
async def _edit(agent: Agent, frontend: Frontend, argument: str) -> None:
    files = {Path(name).stem.lower(): agent.workspace.path / name for name in CORE_FILES}
    files["config"] = paths.config_file()
    name = Path(argument).stem.lower() or "user"
    if name not in files:
        raise UsageError(f"/edit opens one of {', '.join(files)}.{did_you_mean(name, files)}")
    await frontend.edit(files[name])
    if name == "config":
        load_settings()
        frontend.show("The settings are valid, and apply from the next start.")


@_command("retry", "", "Answer the last message again")
async def _retry(agent: Agent, frontend: Frontend, argument: str) -> None:
    await agent.retry()


@_command("undo", "[compression]", "Take back your last turn, /clear or /compress")
async def _undo(agent: Agent, frontend: Frontend, argument: str) -> None:
    if argument and not "compression".startswith(argument.lower()):
        raise UsageError("Write /undo, or /undo compression.")
    undone = agent.undo(compression=bool(argument))
    if isinstance(undone, Message):
        frontend.show(f"Undid “{one_line(undone.text, 50)}”. It stays in the log.")
        frontend.offer_draft(undone.text)
    elif isinstance(undone, Clear):
        frontend.show("Undid /clear.")
    else:
        frontend.show("Undid the compression. The next one waits for the safeguard.")


@_command("fork", "", "Go on in a copy of this session")
async def _fork(agent: Agent, frontend: Frontend, argument: str) -> None:
    if agent.incognito or not agent.conversation.messages:
        raise UsageError("This session has nothing stored to fork.")
    original = agent.session_id
    agent.resume(original, fork=True)
    frontend.show(f"This is now a copy. /resume {original} returns to the original.")


@_command("title", "TEXT", "Rename this session", any_time=True)
async def _title(agent: Agent, frontend: Frontend, argument: str) -> None:
    agent.session.record(Title(text=argument))
    frontend.show(f"Title: {transcript.title(agent.conversation)}")


@_command("copy", "[code] [N]", "Copy the last reply, or its Nth code block", any_time=True)
async def _copy(agent: Agent, frontend: Frontend, argument: str) -> None:
    from markdown_it import MarkdownIt

    replies = (it.text for it in reversed(agent.conversation.messages) if it.role == "assistant")
    text = next(filter(None, replies), None)
    if text is None:
        raise UsageError("There is no reply to copy yet.")
    if argument:
        blocks = [
            it.content for it in MarkdownIt().parse(text) if it.type in ("fence", "code_block")
        ]
        number = argument.lower().removeprefix("code").strip() or str(len(blocks))
        text = blocks[_place(number, len(blocks), "code block in the last reply")].rstrip("\n")
    frontend.show(await frontend.copy(text))


@_command("export", "[PATH]", "Save this session as Markdown", any_time=True)
async def _export(agent: Agent, frontend: Frontend, argument: str) -> None:
    if not agent.conversation.messages:
        raise UsageError("There is nothing to export yet.")
    markdown = transcript.to_markdown(agent.session_id, agent.conversation)
    target = agent.folder / Path(argument.strip("\"'")).expanduser()
    saved = write_new_file(target, f"{agent.session_id}.md", markdown)
    frontend.show(f"Saved {paths.for_display(saved)}")


@_command("quit", "", "Leave", any_time=True)
async def _quit(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.leave()


def _place(number: str, size: int, what: str) -> int:
    if size == 0:
        raise UsageError(f"There is no {what}.")
    if not (number.isdecimal() and len(number) < 9 and 1 <= int(number) <= size):
        raise UsageError(f"Give the number of a {what}, from 1 to {size}.")
    return int(number) - 1
