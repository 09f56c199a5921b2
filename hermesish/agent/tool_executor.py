"""The tool calls of one turn."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from hermesish.agent.earlier_fixes import recall_fixes
from hermesish.agent.session import Session
from hermesish.agent.updates import CommandOutput
from hermesish.errors import HermesishError
from hermesish.llm.types import Activity, Notice
from hermesish.pictures import ScaledPicture
from hermesish.prompts import prompt
from hermesish.schema.events import Message, Picture, ToolCall
from hermesish.schema.journal import FileChange, SkillUse
from hermesish.store.work.steps import step_of
from hermesish.text import replace_surrogates
from hermesish.tools.definition import ERROR_PREFIX, MEMORY_TOOLS, ToolContext, limit_output

_REPEAT_ERROR = (
    f"{ERROR_PREFIX}this same call has just given the same result twice. Do something else."
)
_CALL_AS_TEXT = r'<tool_call>|<function[= ]|^\W*(?:json\s*)?\{\s*"(?:name|tool)"\s*:\s*"(?:%s)"'


def tool_context_for(session: Session) -> ToolContext:
    return ToolContext(
        session.workspace,
        session.folder,
        session.approvals.require,
        lambda text: session.emit(CommandOutput(text)),
        session.show_change,
        session.incognito,
        max(250, min(session.conversation.window // 8, 8000)),
        deny_rule=session.approvals.deny_rule,
        shell=session.shell,
    )


class ToolExecutor:
    def __init__(self, session: Session, user_message: Message) -> None:
        self._session = session
        self._context = tool_context_for(session)
        self._context.message_id = user_message.id
        self._context.checkpoint = partial(session.checkpoints.watch, user_message.id)
        self._context.show_change = self._show_change
        self._change_id: str | None = None
        self._pictures: list[Picture] = []
        self._history: list[tuple[tuple[str, str], str]] = []
        self._user_messages: list[Message] = []
        for message in session.conversation.last_turn():
            if message.role == "user":
                self.add_user_message(message)
            elif message.role == "tool" and message.name != "memory":
                # It is kept from before a /retry, and the log does not say what it read.
                self._context.untrusted_sources.update(("local", "remote"))

    def add_user_message(self, message: Message) -> None:
        """The one that began the turn, or one that steers it."""
        self._user_messages.append(message)
        self._history.clear()
        files = message.attachments
        self._context.skills_used.update(file.skill for file in files if file.skill)
        # A record of work may quote an error, which is a command's output.
        quotes_output = any(
            hit.kind == "work" and "\nError: " in hit.text for hit in self._session.recalled
        )
        has_files = message.pictures or any(not file.skill for file in files)
        if message.piped or quotes_output or has_files:
            self._context.untrusted_sources.add("local")

    def skip(self, call: ToolCall) -> None:
        text = ERROR_PREFIX + prompt("skipped-tool-call")
        message = Message(role="tool", text=text, name=call.name, tool_call_id=call.id)
        self._session.record(message, or_hold=True)

    async def run(self, call: ToolCall) -> None:
        session, context = self._session, self._context
        session.emit(Activity(f"Running {call.name}"))
        context.visible_ids = session.conversation.visible_ids()
        if any(session.conversation.recalled_own_note(said.id) for said in self._user_messages):
            context.untrusted_sources.add("local")
        context.messages, context.seen_files = session.conversation.messages, {}
        self._change_id, self._pictures = None, []
        can_see = session.conversation.context and session.conversation.context.vision
        context.show_picture = self._show_picture if can_see else None
        results = self._results_of_repeats(call)
        is_looping = len(results) >= 2 and results[-1] in (results[-2], _REPEAT_ERROR)
        result = _REPEAT_ERROR if is_looping else await self._result_of(call)
        self._history.append(((call.name, call.arguments), result))
        if call.name not in MEMORY_TOOLS:
            context.last_failed = result.startswith(ERROR_PREFIX)
        message = Message(
            role="tool",
            text=result,
            name=call.name,
            tool_call_id=call.id,
            seen_files=context.seen_files,
            change=self._change_id,
            pictures=tuple(self._pictures),
        )
        message = session.record(message, or_hold=True)
        await recall_fixes(session, step_of(call, message))
        if is_looping and results[-1] == _REPEAT_ERROR:
            raise HermesishError(f"Stopped, because the model kept repeating one {call.name} call.")

    def finish(self, reply: Message | None) -> None:
        """`reply` is None when the turn failed."""
        session = self._session
        names = "|".join(session.tool_set.tools)
        if reply and names and re.search(_CALL_AS_TEXT % names, reply.text, re.M):
            text = "The model wrote a tool call as text, so nothing was run. /model picks another."
            session.emit(Notice(text, warning=True))
        succeeded = reply is not None and not self._context.last_failed
        for name in () if session.incognito else sorted(self._context.skills_used):
            session.workspace.long_term.journal.append(SkillUse(name=name, succeeded=succeeded))

    async def _result_of(self, call: ToolCall) -> str:
        """A command that is cancelled leaves its output so far in the log."""
        self._context.interrupted_result = ""
        try:
            return await self._session.tool_set.run(call, self._context)
        except asyncio.CancelledError:
            if so_far := self._context.interrupted_result:
                text = limit_output(replace_surrogates(so_far), self._context)
                message = Message(role="tool", text=text, name=call.name, tool_call_id=call.id)
                self._session.record(message, or_hold=True)
            raise

    def _show_change(self, change: FileChange) -> None:
        self._change_id = change.id
        self._session.show_change(change)

    def _show_picture(self, name: str, picture: ScaledPicture) -> None:
        self._pictures.append(self._session.pictures.add(name, *picture))

    def _results_of_repeats(self, call: ToolCall) -> Sequence[str]:
        """What this same call gave lately, while at most one other call alternated with it.

        Running the same test after each of several different edits is no loop.
        """
        key, recent = (call.name, call.arguments), self._history[-4:]
        while len({key, *(earlier for earlier, _ in recent)}) > 2:
            recent = recent[1:]
        return [result for earlier, result in recent if earlier == key]
