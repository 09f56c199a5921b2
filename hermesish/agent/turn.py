"""One turn: from the user's message in the log to the last reply."""

import asyncio
from contextlib import suppress

from hermesish.agent.acting import Acting
from hermesish.agent.compressor import Compressor
from hermesish.agent.fitting import fit, recover_from_overflow
from hermesish.agent.models import Models
from hermesish.agent.recollection import recall_at
from hermesish.agent.session import Session
from hermesish.context.request import Layout
from hermesish.context.signed_thinking import prefix_hash
from hermesish.errors import HermesishError
from hermesish.events import Call, Ending, Failure, Message, ReasoningReset
from hermesish.llm.calls import call, priced, with_room_to_answer
from hermesish.llm.errors import ReasoningRejected, TooLong, ToolsRejected
from hermesish.llm.provider_profiles import checks_thinking_prefix
from hermesish.llm.types import Activity, Delta, ModelInfo, Notice, Reply
from hermesish.text import is_japanese, well_formed

_NO_JAPANESE = (
    "{model} は日本語で答えられません。記録、検索、想起は日本語でも使えます。"
    "日本語で話すには、/model で別のモデルを選んでください。"
)


class Turn:
    def __init__(self, session: Session, models: Models, compressor: Compressor) -> None:
        self._session = session
        self._models = models
        self._compressor = compressor

    async def run(self, asked: Message) -> Message:
        session, rounds = self._session, self._session.settings.tools.max_rounds
        acting, answer = None, None
        self._compressor.in_turn = True
        try:
            session.refresh_context(info := await self._models.prepare(session.tell))
            if info.english_only and is_japanese(asked.text):
                session.workspace.warn(_NO_JAPANESE.format(model=info.name))
            session.recalled = await recall_at(session, asked)
            acting = Acting(session, asked)
            for _ in range(rounds):
                reply = await self._ask()
                if not reply.tool_calls:
                    return (answer := reply)
                for tool_call in reply.tool_calls:
                    await acting.run(tool_call)
            raise HermesishError(f"Stopped after {rounds} rounds of tools. Say so to go on.")
        except HermesishError as error:
            with suppress(HermesishError):
                session.record(Failure(text=str(error)))
                error.logged = True
            raise
        finally:
            self._compressor.in_turn = False
            session.tell(Activity(""))
            with suppress(HermesishError):
                if acting:
                    acting.finish(answer)

    async def _ask(self) -> Message:
        session, models = self._session, self._models
        overflowed = reasoning_was_reset = False
        while True:
            info = await models.prepare(session.tell)
            session.refresh_context(info)
            layout = await fit(session, self._compressor)
            try:
                return await self._stream(info, layout)
            except TooLong as error:
                if overflowed:
                    raise
                overflowed = True
                await recover_from_overflow(session, self._compressor, layout, error)
            except ReasoningRejected:
                if reasoning_was_reset:
                    raise
                reasoning_was_reset = True
                session.record(ReasoningReset())
            except ToolsRejected:
                if not info.tools:
                    raise
                models.tools_off = True
                session.tell(
                    Notice(f"{info.name} does not take tools, so it goes on without them.")
                )

    async def _stream(self, info: ModelInfo, layout: Layout) -> Message:
        session, conversation = self._session, self._session.conversation
        deltas: list[Delta] = []

        def report(update: Delta | Notice | Activity) -> None:
            if isinstance(update, Delta):
                deltas.append(update)
            session.tell(update)

        room = conversation.window - conversation.calibration.to_theirs(layout.total)
        request = with_room_to_answer(layout.request, info, room * 9 // 10)
        session.tell(Activity(f"Waiting for {info.name}"))
        try:
            reply = await call(self._models.chat, request, report)
        except (asyncio.CancelledError, HermesishError) as error:
            if text := well_formed("".join(delta.text for delta in deltas)):
                partial = Reply(text, well_formed("".join(delta.reasoning for delta in deltas)))
                failed = isinstance(error, HermesishError)
                self._record(info, layout, partial, "cut" if failed else "stopped")
            raise
        if reply.text.strip() or reply.tool_calls:
            ending: Ending | None = "length" if reply.hit_length else None
            message = self._record(info, layout, reply, "cut" if reply.refused else ending)
            if not reply.refused:
                return message
        else:
            session.record(
                Call(purpose="chat", model=info.name, usage=priced(info, request, reply))
            )
        raise _no_answer(info.name, reply)

    def _record(
        self, info: ModelInfo, layout: Layout, reply: Reply, ending: Ending | None
    ) -> Message:
        is_bound = "thinking_blocks" in reply.provider_data and checks_thinking_prefix(info.name)
        return self._session.record(
            Message(
                role="assistant",
                text=reply.text,
                reasoning=reply.reasoning,
                tool_calls=reply.tool_calls,
                provider_data=reply.provider_data,
                ending=ending,
                model=info.name,
                purpose="chat",
                usage=priced(info, layout.request, reply),
                request_tokens=layout.total,
                prefix_hash=prefix_hash(layout.request, reply.text) if is_bound else None,
            )
        )


def _no_answer(name: str, reply: Reply) -> HermesishError:
    if reply.refused:
        return HermesishError(
            f"{name} declined to answer: its provider's safety filter stopped the reply. "
            "/undo and put it another way, or choose another model with /model."
        )
    cause = " It reached its length limit while thinking." if reply.hit_length else ""
    return HermesishError(f"{name} sent an empty reply.{cause} Try again.")
