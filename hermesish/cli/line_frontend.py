"""The front end for -p and --plain: replies on standard output, all else on standard error."""

import asyncio
import re
import signal
import sys
from getpass import getpass
from pathlib import Path
from typing import Any, Literal

from hermesish.agent import Agent
from hermesish.agent.updates import CommandOutput, FileChanged, SessionSwitched, Update
from hermesish.cli.commands.sessions import format_sessions
from hermesish.cli.output import format_hits, print_json, print_text, warn
from hermesish.cli.progress import ProgressLine
from hermesish.commands import desktop
from hermesish.commands.frontend import KeyCheck
from hermesish.context.transcript import transcript_entries
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.discover import ModelChoice, discover
from hermesish.llm.keys import KeyOwner
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.memory.change_history import change_line
from hermesish.memory.formatting import memory_line
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.events import Event, Failure, Message
from hermesish.schema.results import to_json_dict
from hermesish.text import one_line, printable
from hermesish.threads import in_daemon_thread
from hermesish.tools.approval import ApprovalAnswer, ApprovalRequest

_CHOICES: dict[str, Literal["once", "session", "always"]] = {
    **dict.fromkeys(("y", "yes"), "once"),
    **dict.fromkeys(("s", "session"), "session"),
    **dict.fromkeys(("a", "always"), "always"),
}


class LineFrontend:
    key_help = "One message or command a line. @path attaches a file. Ctrl+D leaves."

    def __init__(self, agent: Agent, *, as_json: bool, one_turn: bool) -> None:
        self.leaving = False
        self._agent = agent
        self._as_json = as_json
        self._one_turn = one_turn
        # In a pipe only the final reply is wanted, not the words before a tool call.
        self._streams = not as_json and sys.stdout.isatty()
        self._mid_line = False
        self._progress = ProgressLine()
        self._output: list[str] = []
        agent.on_update = self._on_update
        agent.confirm = self._confirm_download
        agent.approve = self._approve

    def finish_line(self, error: HermesishError | None) -> None:
        """Write the result of one line of input."""
        self.end_line()
        output, self._output = "\n".join(self._output), []
        if self._as_json:
            print_json(self._record(output, error))
        elif output:
            print_text(output)
        if error:
            kept = error.logged and not self._agent.incognito
            again = (
                f"`hermesish -r {self._agent.session_id}`, then /retry"
                if self._one_turn
                else "/retry"
            )
            warn(f"{error} Your message is kept: {again}." if kept else str(error))

    def _record(self, reply: str, error: HermesishError | None) -> dict[str, Any]:
        agent = self._agent
        if error:
            return {"session": agent.session_id, "error": str(error)} | (
                {"reply": reply} if reply else {}
            )
        gauge = agent.context_usage()
        return {
            "session": agent.session_id,
            "reply": reply,
            "context_tokens": gauge.tokens if gauge else None,
            "context_window": gauge.window if gauge else None,
            "compressions": agent.conversation.compression_count,
            "recalled": [to_json_dict(hit) for hit in agent.session.recalled],
        }

    def _on_update(self, update: Update) -> None:
        match update:
            case Delta(text=text) if text and self._streams:
                self._progress.clear()
                print_text(text, end="")
                self._mid_line = True
            case Activity(background=False) if not self._mid_line:
                # A screen reader would read out every change of a status line.
                if update.fraction is not None or (update.text and self._one_turn):
                    self._progress.show(update.text, update.fraction)
                else:
                    self._progress.clear()
            case Notice():
                self._aside(update.text)
            case FileChanged():
                self._aside(update.text)
            case CommandOutput() if sys.stderr.isatty() and not self._as_json:
                self.end_line()
                print(printable(update.text), end="", file=sys.stderr, flush=True)
            case SessionSwitched():
                self.show(f"Session {self._agent.session_id}")
            case Event() if not isinstance(update, Failure):
                is_reply = isinstance(update, Message) and update.role == "assistant"
                if isinstance(update, Message) and is_reply and not self._streams:
                    self._output = [] if update.tool_calls else [update.text]
                for entry in transcript_entries([update]):
                    if entry.kind == "warning" or (entry.kind == "quiet" and not self._one_turn):
                        self._aside(entry.text)
                if is_reply:
                    self.end_line()

    def _aside(self, text: str) -> None:
        self.end_line()
        warn(text)

    def end_line(self) -> None:
        self._progress.clear()
        if self._mid_line:
            print_text("")
            self._mid_line = False

    async def _confirm_download(self, question: str) -> bool:
        answer = await self._answer(f"{question} [Y/n] ")
        return answer is None or answer in ("", "y", "yes")

    async def _approve(self, permission: ApprovalRequest) -> ApprovalAnswer | None:
        lasting = "" if permission.warning else ", [s]ession, [a]lways"
        shown = filter(None, (permission.subject, permission.warning, permission.detail))
        question = "\n".join(
            [f"Allow {permission.tool}?", *shown, f"[y]es{lasting}, or no and why: "]
        )
        answer = await self._answer(question, folded=False)
        if answer is None:
            subject = one_line(permission.subject, 80)
            self._aside(f"{permission.tool} was refused, with nobody to ask: {subject}")
            return None
        choice = _CHOICES.get(answer.lower())
        return (
            ApprovalAnswer(choice)
            if choice
            else ApprovalAnswer("no", re.sub(r"(?i)^no?\b\W*", "", answer))
        )

    async def ask(self, question: str) -> bool:
        return await self._answer(f"{question} [y/N] ") in ("y", "yes")

    async def _answer(self, question: str, *, folded: bool = True) -> str | None:
        """None without a terminal. Standard input may be a pipe even when there is one."""
        if not sys.stderr.isatty():
            return None
        self.end_line()

        def read() -> str | None:
            print(printable(question), end="", file=sys.stderr, flush=True)
            try:
                terminal = 0 if sys.stdin.isatty() else "/dev/tty"
                with open(terminal, "rb", buffering=0, closefd=terminal != 0) as file:
                    line = (file.readline() or b"no").decode(errors="replace").strip()
                    return line.lower() if folded else line
            except OSError:
                return None

        return await in_daemon_thread(read)

    def show(self, text: str) -> None:
        self._output.append(text)

    def offer_draft(self, text: str) -> None:
        """Line mode has no draft to put it in."""

    async def pick_session(self) -> str | None:
        sessions = format_sessions(self._agent.workspace.sessions()[:20])
        self.show(
            f"{sessions}\nChoose one with /resume ID." if sessions else "There are no sessions yet."
        )
        return None

    async def pick_model(self) -> ModelChoice | None:
        lines = [f"{choice.model.name}  ({choice.detail})" for choice in await discover()]
        self.show(
            "\n".join([*lines, f"Now: {self._agent.model_name}. Change it with /model NAME."])
        )
        return None

    async def ask_for_key(self, owner: KeyOwner, check: KeyCheck, pasted: str) -> str | None:
        if not sys.stderr.isatty():
            other = (
                f"Run `export {owner.variables[0]}=...`" if owner.variables else "Set api_key_env"
            )
            raise UsageError(
                f"There is no terminal in which to paste a key for {owner.title}. "
                f"{other}, then start again."
            )
        self.end_line()
        question = f"Paste your key for {owner.title} (it is not shown; Enter alone goes back): "
        while text := pasted or _read_hidden(question):
            pasted = ""
            self._aside("Checking the key with one tiny request.")
            try:
                return await check(text)
            except HermesishError as error:
                self._aside(str(error))
        return None

    async def search(self, query: str) -> None:
        if not query:
            raise UsageError("Write it as /search QUERY.")
        hits = await asyncio.to_thread(self._agent.workspace.search, query)
        self.show(format_hits(hits, self._agent.workspace.around, colour=False) or "Nothing found.")

    async def browse_memories(self, query: str) -> None:
        found = [
            it for it in self._agent.workspace.memories() if normalize(query) in normalize(it.text)
        ]
        lines = [f"{it.id}  {memory_line(it)}" for it in found[:50]]
        self.show("\n".join(lines) or "There are no such memories.")

    async def browse_history(self) -> None:
        listed = self._agent.workspace.file_history.list_changes()[:-31:-1]
        lines = [f"{it.change.id}  {change_line(it)}" for it in listed]
        self.show("\n".join(lines) or "Nothing has been changed yet.")

    async def edit(self, path: Path) -> None:
        await in_daemon_thread(lambda: desktop.run_editor(path))

    async def copy(self, text: str) -> str:
        if not await asyncio.to_thread(desktop.copy_to_clipboard, text):
            raise HermesishError(
                "Could not copy: there is no clipboard. Install xclip or wl-clipboard."
            )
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
