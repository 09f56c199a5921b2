"""The tool calls of one turn."""

import re
from collections.abc import Sequence

from hermesish.agent.session import Session
from hermesish.agent.updates import CommandOutput
from hermesish.errors import HermesishError
from hermesish.llm.types import Activity, Notice
from hermesish.schema.events import Message, ToolCall
from hermesish.schema.journal import SkillUse
from hermesish.tools.definition import ERROR_PREFIX, MEMORY_TOOLS, ToolContext

_REPEATS = f"{ERROR_PREFIX}this same call has just given the same result twice. Do something else."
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
    )


class ToolExecutor:
    def __init__(self, session: Session, asked: Message) -> None:
        self._session = session
        self._context = tool_context_for(session)
        self._done: list[tuple[str, str, str]] = []
        self._context.skills_used.update(it.skill for it in asked.attachments if it.skill)
        if asked.piped or any(not it.skill for it in asked.attachments):
            self._context.untrusted_sources.add("local")

    async def run(self, call: ToolCall) -> None:
        session, context = self._session, self._context
        session.emit(Activity(f"Running {call.name}"))
        context.visible_ids = session.conversation.visible_ids()
        results = self._results_in_a_rut(call)
        is_stuck = len(results) >= 2 and (results[-1] == results[-2] or results[-1] == _REPEATS)
        result = _REPEATS if is_stuck else await session.tool_set.run(call, context)
        self._done.append((call.name, call.arguments, result))
        if call.name not in MEMORY_TOOLS:
            context.last_failed = result.startswith(ERROR_PREFIX)
        session.record(Message(role="tool", text=result, name=call.name, tool_call_id=call.id))
        if is_stuck and results[-1] == _REPEATS:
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

    def _results_in_a_rut(self, call: ToolCall) -> Sequence[str]:
        """The same test after each of several different edits is no rut."""
        latest = self._done[-4:]
        while (
            len(
                {(name, arguments) for name, arguments, _ in latest} | {(call.name, call.arguments)}
            )
            > 2
        ):
            latest = latest[1:]
        return [result for *asked, result in latest if asked == [call.name, call.arguments]]
