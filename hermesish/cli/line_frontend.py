"""The front end for -p and --plain: replies on standard output, all else on standard error."""

import asyncio
import re
import shlex
import signal
import sys
from getpass import getpass
from pathlib import Path
from typing import Any, Literal

from hermesish.agent import Agent
from hermesish.agent.rule_offers import RuleOffer
from hermesish.agent.updates import CommandOutput, FileChanged, RuleOfferChanged, SessionSwitched
from hermesish.checkpoints.report import TurnDiff
from hermesish.cli.commands.sessions import format_sessions
from hermesish.cli.output import format_hits, print_json, print_text, warn, write_stderr
from hermesish.cli.progress import ProgressLine
from hermesish.cli.type_ahead import TypeAhead
from hermesish.commands import desktop
from hermesish.commands.frontend import KeyCheck
from hermesish.context.tool_entry import StoredResults, ToolEntry
from hermesish.context.transcript import Entry, Transcript
from hermesish.controller import ChatController, ChatEvent, InputFinished
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.discover import ModelChoice, discover
from hermesish.llm.keys import KeyOwner
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.memory.change_history import format_changes
from hermesish.memory.formatting import memory_line
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.events import Event, Failure, Message
from hermesish.schema.results import to_json_dict
from hermesish.text import one_line, printable
from hermesish.threads import in_daemon_thread
from hermesish.tools.approval import ApprovalAnswer, ApprovalRequest

_CHOICES: dict[str, Literal["once", "session", "always"]]
_CHOICES = {"yes": "once", "session": "session", "always": "always"}
_SHORT_ANSWERS = {answer for word in (*_CHOICES, "no") for answer in (word, word[0])}


class LineFrontend:
    key_help = "One message or command a line. @path attaches a file. Ctrl+D leaves."
    asks_for_model = False

    def __init__(self, agent: Agent, *, as_json: bool, one_turn: bool) -> None:
        self.leaving = False
        self._agent = agent
        self._as_json = as_json
        self._one_turn = one_turn
        # In a pipe only the final reply is wanted, not the words before a tool call.
        self._streams = not as_json and sys.stdout.isatty()
        self._mid_line = self._showed_output = False
        self._progress = ProgressLine()
        self._output: list[str] = []
        workspace = agent.workspace
        self._transcript = Transcript(StoredResults(workspace.file_history, workspace.path))
        self.outcome = InputFinished()
        """How the latest line of input ended."""
        is_scripted = not one_turn and not sys.stdin.isatty()
        self.controller = ChatController(agent, self, scripted=is_scripted)
        self.controller.subscribe(self._handle)
        self.type_ahead = TypeAhead.for_messages(agent.steering.as_message)
        if not one_turn:
            agent.steering = self.type_ahead

    def print_result(self) -> int:
        """Write the result of one line of input, and return its exit code."""
        self._print_entries(self._transcript.end_turn())
        self.end_line()
        outcome, self.outcome = self.outcome, InputFinished()
        output, self._output = "\n".join(self._output), []
        if self._as_json:
            ending = {"ending": outcome.ending} if outcome.ending else {}
            print_json(self._json_record(output, outcome.error) | ending)
        elif output:
            print_text(output)
        if error := outcome.error:
            kept = error.logged and not self._agent.incognito
            resume = f"`hermesish -r {self._agent.session_id}`, then " if self._one_turn else ""
            warn(f"{error} Your message is kept: {resume}/retry." if kept else str(error))
        return outcome.exit_code

    def _json_record(self, reply: str, error: HermesishError | None) -> dict[str, Any]:
        record = {"session": self._agent.session_id}
        if error:
            return record | {"error": str(error)} | ({"reply": reply} if reply else {})
        usage = self._agent.context_usage()
        return record | {
            "reply": reply,
            "context_tokens": usage.tokens if usage else None,
            "context_window": usage.window if usage else None,
            "compressions": self._agent.conversation.compression_count,
            "recalled": [to_json_dict(hit) for hit in self._agent.session.recalled],
        }

    def _handle(self, event: ChatEvent) -> None:
        match event:
            case Delta(text=text) if text and self._streams:
                self._progress.clear()
                print_text(text, end="")
                self._mid_line = True
            case Activity(background=False) if not self._mid_line:
                # A screen reader would read out every change of a status line.
                if event.fraction is not None or (event.text and self._one_turn):
                    self._progress.show(event.text, event.fraction)
                else:
                    self._progress.clear()
            case InputFinished():
                self.outcome = event
            case FileChanged(is_tool_edit=True) if not self._one_turn:
                pass
            case Notice() | FileChanged():
                self._print_notice(event.text)
            case RuleOfferChanged(offer=RuleOffer() as offer):
                self._print_offer(offer)
            case CommandOutput() if sys.stderr.isatty() and not self._as_json:
                self.end_line()
                write_stderr(printable(event.text))
                self._showed_output = True
            case SessionSwitched():
                self.show(f"Session {self._agent.session_id}")
            case Event() if not isinstance(event, Failure):
                is_reply = isinstance(event, Message) and event.role == "assistant"
                if isinstance(event, Message) and is_reply and not self._streams:
                    self._output = [] if event.tool_calls else [event.text]
                self._print_entries(self._transcript.add(event))
                if is_reply:
                    self.end_line()
                if isinstance(event, Message) and event.role != "user" and not self._one_turn:
                    self._announce_command()

    def _announce_command(self) -> None:
        """In a terminal a command's output is shown as it comes, so name the command first."""
        for call in self._transcript.open_calls[:1]:
            if call.name == "shell" and sys.stderr.isatty() and not self._as_json:
                self._print_notice(ToolEntry(call, live_output="").heading)

    def _print_entries(self, entries: list[Entry]) -> None:
        for entry in entries:
            if entry.kind in ("user", "assistant") or (self._one_turn and entry.kind != "warning"):
                continue
            # A terminal has shown a command's output as it came.
            if isinstance(entry, ToolEntry) and self._showed_output:
                self._print_notice(entry.heading)
            else:
                self._print_notice(entry.text)
        self._showed_output = False

    def _print_offer(self, offer: RuleOffer) -> None:
        if not self._one_turn:
            self._print_notice(offer.describe("A line with only +"))
        elif offer.occasions > 1 or self._agent.conversation.last("assistant"):
            command = (
                f"hermesish rules add {'--here ' * bool(offer.folder)}{shlex.quote(offer.text)}"
            )
            self._print_notice(f"{offer.repeats}To keep it as a rule: {command}")

    def _print_notice(self, text: str) -> None:
        self.end_line()
        warn(text)

    def end_line(self) -> None:
        self._progress.clear()
        if self._mid_line:
            print_text("")
            self._mid_line = False

    async def confirm_download(self, question: str) -> bool:
        return (await self._read_answer(f"{question} [Y/n] ") or "y").lower() in ("y", "yes")

    async def approve(self, request: ApprovalRequest) -> ApprovalAnswer | None:
        choices = f"[y]es{'' if request.warning else ', [s]ession, [a]lways'}, or no and why: "
        lines = (
            f"Allow {request.tool}?",
            request.subject,
            request.warning,
            request.detail,
            f"s and a cover {request.rule}" if request.rule_pattern and not request.warning else "",
            choices,
        )
        answer = await self._read_answer("\n".join(filter(None, lines)))
        if answer is None:
            subject = one_line(request.subject, 80)
            self._print_notice(f"{request.tool} was refused, with nobody to ask: {subject}")
            return None
        for word, choice in _CHOICES.items():
            if answer.lower() in (word, word[0]):
                return ApprovalAnswer(choice)
        return ApprovalAnswer("no", re.sub(r"(?i)^no?\b\W*", "", answer))

    async def ask(self, question: str) -> bool:
        return (await self._read_answer(f"{question} [y/N] ") or "n").lower() in ("y", "yes")

    async def _read_answer(self, question: str) -> str | None:
        """None without a terminal. Standard input may be a pipe even when there is one."""
        if not sys.stderr.isatty():
            return None
        self.end_line()
        if not self._one_turn:
            self.type_ahead.collect()  # A message that was typed earlier is not the answer.
            typed = self.type_ahead.lines
            if typed and typed[0].strip().lower() in _SHORT_ANSWERS:
                write_stderr(printable(question + typed[0]))
                return typed.popleft().strip()

        def read() -> str | None:
            write_stderr(printable(question))
            try:
                terminal = 0 if sys.stdin.isatty() else "/dev/tty"
                with open(terminal, "rb", buffering=0, closefd=terminal != 0) as file:
                    return (file.readline() or b"no").decode(errors="replace").strip()
            except OSError:
                return None

        return await in_daemon_thread(read)

    def show(self, text: str) -> None:
        self._output.append(text)

    async def show_diff(self, diff: TurnDiff) -> None:
        self.show(diff.as_text())

    def offer_draft(self, text: str) -> None:
        """Line mode has no draft to put it in."""

    async def pick_session(self) -> str | None:
        sessions, project = self._agent.workspace.sessions(), self._agent.session.location.project
        here = [session for session in sessions if project in session.projects][:15]
        others = [session for session in sessions if project not in session.projects]
        parts = [format_sessions(here), format_sessions(others[: 20 - len(here)])]
        if all(parts):
            parts = ["In this project:", parts[0], "Others:", parts[1]]
        hint = "Choose one with /resume ID." if sessions else "There are no sessions yet."
        self.show("\n".join(filter(None, [*parts, hint])))
        return None

    async def pick_model(self) -> ModelChoice | None:
        lines = [f"{choice.model.name}  ({choice.detail})" for choice in await discover()]
        lines.append(f"Now: {self._agent.model_name}. Change it with /model NAME.")
        self.show("\n".join(lines))
        return None

    async def ask_for_key(self, owner: KeyOwner, check: KeyCheck, pasted: str) -> str | None:
        if not sys.stderr.isatty():
            fix = f"Run `export {owner.variables[0]}=...`" if owner.variables else "Set api_key_env"
            cause = f"There is no terminal in which to paste a key for {owner.title}"
            raise UsageError(f"{cause}. {fix}, then start again.")
        self.end_line()
        question = f"Paste your key for {owner.title} (it is not shown; Enter alone goes back): "
        while text := pasted or _read_hidden(question):
            pasted = ""
            self._print_notice("Checking the key with one tiny request.")
            try:
                return await check(text)
            except HermesishError as error:
                self._print_notice(str(error))
        return None

    async def search(self, query: str) -> None:
        if not query:
            raise UsageError("Write it as /search QUERY.")
        hits = await asyncio.to_thread(self._agent.workspace.search, query)
        self.show(format_hits(hits, self._agent.workspace.around, colour=False) or "Nothing found.")

    def scroll_to(self, message_id: str) -> bool:
        return False

    async def browse_memories(self, query: str) -> None:
        memories, query = self._agent.workspace.memories(), normalize(query)
        found = [memory for memory in memories if query in normalize(memory.text)]
        lines = [f"{memory.id}  {memory_line(memory)}" for memory in found[:50]]
        self.show("\n".join(lines) or "There are no such memories.")

    async def browse_history(self) -> None:
        listed = self._agent.workspace.file_history.list_changes()[:-31:-1]
        self.show(format_changes(listed) or "Nothing has been changed yet.")

    async def edit(self, path: Path) -> None:
        await in_daemon_thread(lambda: desktop.run_editor(path))

    async def copy(self, text: str) -> str:
        if not await asyncio.to_thread(desktop.copy_to_clipboard, text):
            fix = "Install xclip or wl-clipboard."
            raise HermesishError(f"Could not copy: there is no clipboard. {fix}")
        return "Copied."

    def leave(self) -> None:
        self.leaving = True


def _read_hidden(question: str) -> str:
    """In this thread, and open to Ctrl+C, or leaving would keep the terminal's echo off."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return getpass(printable(question)).strip()
    except (EOFError, KeyboardInterrupt):
        print(file=sys.stderr)
        return ""
    finally:
        signal.signal(signal.SIGINT, handler)
