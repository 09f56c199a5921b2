"""The tool calls of one turn."""

import re
from collections.abc import Sequence

from hermesish.agent.session import Session
from hermesish.agent.updates import Output
from hermesish.entries import SkillUse
from hermesish.errors import HermesishError
from hermesish.events import Message, ToolCall
from hermesish.llm.types import Activity, Notice
from hermesish.tools.tool import ERROR, OWN_TOOLS, Bench

_REPEATS = f"{ERROR}this same call has just given the same result twice. Do something else."
_CALL_AS_TEXT = r'<tool_call>|<function[= ]|^\W*(?:json\s*)?\{\s*"(?:name|tool)"\s*:\s*"(?:%s)"'


def bench_for(session: Session) -> Bench:
    return Bench(
        session.workspace,
        session.folder,
        session.approvals.require,
        lambda text: session.tell(Output(text)),
        session.show_change,
        session.incognito,
        max(250, min(session.conversation.window // 8, 8000)),
    )


class Acting:
    def __init__(self, session: Session, asked: Message) -> None:
        self._session = session
        self._bench = bench_for(session)
        self._done: list[tuple[str, str, str]] = []
        self._bench.skills_used.update(it.skill for it in asked.attachments if it.skill)
        if asked.piped or any(not it.skill for it in asked.attachments):
            self._bench.has_read.add("local")

    async def run(self, call: ToolCall) -> None:
        session, bench = self._session, self._bench
        session.tell(Activity(f"Running {call.name}"))
        bench.visible = session.conversation.visible()
        results = self._results_in_a_rut(call)
        is_stuck = len(results) >= 2 and (results[-1] == results[-2] or results[-1] == _REPEATS)
        result = _REPEATS if is_stuck else await session.toolbox.run(call, bench)
        self._done.append((call.name, call.arguments, result))
        if call.name not in OWN_TOOLS:
            bench.last_failed = result.startswith(ERROR)
        session.record(Message(role="tool", text=result, name=call.name, tool_call_id=call.id))
        if is_stuck and results[-1] == _REPEATS:
            raise HermesishError(f"Stopped, because the model kept repeating one {call.name} call.")

    def finish(self, reply: Message | None) -> None:
        """`reply` is None when the turn failed."""
        session = self._session
        names = "|".join(session.toolbox.tools)
        if reply and names and re.search(_CALL_AS_TEXT % names, reply.text, re.M):
            text = "The model wrote a tool call as text, so nothing was run. /model picks another."
            session.tell(Notice(text, warning=True))
        succeeded = reply is not None and not self._bench.last_failed
        for name in () if session.incognito else sorted(self._bench.skills_used):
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
