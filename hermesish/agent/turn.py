"""One turn: from the user's message in the log to the last reply."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from hermesish.agent.compressor import Compressor
from hermesish.agent.environment import record_environment
from hermesish.agent.recall_step import recall_for_message
from hermesish.agent.session import Session
from hermesish.agent.tool_executor import ToolExecutor
from hermesish.agent.window_fitting import fit_to_window, recover_from_overflow
from hermesish.context.request import RequestLayout
from hermesish.context.sent_pictures import with_picture_data
from hermesish.context.signed_thinking import prefix_hash
from hermesish.errors import HermesishError
from hermesish.llm.calls import complete_with_retries, usage_with_cost, with_output_limit
from hermesish.llm.errors import (
    ContextTooLong,
    ModelError,
    ReasoningRejected,
    ToolsRejected,
    is_about_pictures,
)
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.providers.profiles import checks_thinking_prefix
from hermesish.llm.types import PICTURES, Activity, Delta, ModelInfo, Notice, Reply
from hermesish.schema.events import Ending, Failure, Message, ModelCall, ReasoningReset
from hermesish.schema.results import Hit
from hermesish.text import is_japanese, replace_surrogates

_NO_JAPANESE_WARNING = (
    "{model} は日本語で答えられません。記録、検索、想起は日本語でも使えます。"
    "日本語で話すには、/model で別のモデルを選んでください。"
)


class Turn:
    def __init__(
        self,
        session: Session,
        models: ModelPair,
        compressor: Compressor,
        peek_steering: Callable[[], str | None],
        take_steering: Callable[[str], Awaitable[Message]],
    ) -> None:
        self._session = session
        self._models = models
        self._compressor = compressor
        self._peek_steering = peek_steering
        self._take_steering = take_steering

    async def run(self, user_message: Message) -> Message:
        """Answer the message that began the turn. After /retry, work may already follow it."""
        session, max_rounds = self._session, self._session.settings.tools.max_rounds
        tool_executor, answer = None, None
        self._compressor.in_turn = True
        try:
            session.refresh_context(info := await self._models.prepare(session.emit))
            if info.english_only and is_japanese(user_message.text):
                session.workspace.warn(_NO_JAPANESE_WARNING.format(model=info.name))
            if user_message is session.conversation.messages[-1]:
                session.recalled = await self._add_context(user_message)
            tool_executor = ToolExecutor(session, user_message)
            for _ in range(max_rounds):
                reply = await self._request_reply()
                session.save_held()  # A call is on disk before it runs.
                if not reply.tool_calls:
                    return (answer := reply)
                await self._run_calls(reply, tool_executor)
            raise HermesishError(f"Stopped after {max_rounds} rounds of tools. Say so to go on.")
        except HermesishError as error:
            with suppress(HermesishError):
                session.record(Failure(text=str(error)))
                error.logged = True
            raise
        finally:
            self._compressor.in_turn = False
            session.emit(Activity(""))
            with suppress(HermesishError):
                if tool_executor:
                    tool_executor.finish(answer)

    async def _run_calls(self, reply: Message, tool_executor: ToolExecutor) -> None:
        """Once the user has sent something, the later calls may be what they want to prevent."""
        for index, call in enumerate(reply.tool_calls):
            if index and self._peek_steering():
                tool_executor.skip(call)
            else:
                await tool_executor.run(call)
        while text := self._peek_steering():
            message = await self._take_steering(text)
            self._session.recalled += await self._add_context(message)
            tool_executor.add_user_message(message)

    async def _add_context(self, message: Message) -> list[Hit]:
        """Log what is sent with the user's message, and return what was recalled for it."""
        record_environment(self._session, message)
        if message.pictures and (info := self._models.info) and not info.vision:
            text = f"{info.name} cannot see pictures. If it can, set model.vision = true."
            self._session.emit(Notice(text, warning=True))
        return await recall_for_message(self._session, message)

    async def _request_reply(self) -> Message:
        session, models = self._session, self._models
        overflowed = reasoning_was_reset = False
        while True:
            info = await models.prepare(session.emit)
            session.refresh_context(info)
            layout = await fit_to_window(session, self._compressor)
            try:
                return await self._stream(info, layout)
            except ContextTooLong as error:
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
                notice = Notice(f"{info.name} does not take tools, so it goes on without them.")
                session.emit(notice)
            except ModelError as error:
                # Otherwise the picture in the history would fail every later turn too.
                has_pictures = any(PICTURES in message for message in layout.request.messages)
                if not (has_pictures and is_about_pictures(error, info.name)):
                    raise
                models.vision_off = True
                session.emit(Notice(f"{error} It goes on without pictures.", warning=True))

    async def _stream(self, info: ModelInfo, layout: RequestLayout) -> Message:
        session, conversation = self._session, self._session.conversation
        deltas: list[Delta] = []

        def report(update: Delta | Notice | Activity) -> None:
            if isinstance(update, Delta):
                deltas.append(update)
            session.emit(update)

        used = conversation.calibration.to_provider_count(layout.total_tokens)
        request = with_output_limit(layout.request, info, (conversation.window - used) * 9 // 10)
        request = with_picture_data(request, session.pictures.data_url)
        session.emit(Activity(f"Waiting for {info.name}"))
        try:
            reply = await complete_with_retries(self._models.chat, request, report)
        except BaseException as error:
            if text := replace_surrogates("".join(delta.text for delta in deltas)):
                reasoning = replace_surrogates("".join(delta.reasoning for delta in deltas))
                # Printing to a terminal that has closed can fail before its signal arrives.
                has_failed = isinstance(error, Exception) and not isinstance(error, OSError)
                cause: Ending = "cut" if has_failed else "stopped"
                self._record_reply(info, layout, Reply(text, reasoning), cause)
            raise
        if reply.text.strip() or reply.tool_calls:
            ending: Ending | None = "length" if reply.hit_length else None
            message = self._record_reply(info, layout, reply, "cut" if reply.refused else ending)
            if not reply.refused:
                return message
        else:
            usage = usage_with_cost(info, request, reply)
            session.record(ModelCall(purpose="chat", model=info.name, usage=usage))
        raise _empty_reply_error(info.name, reply)

    def _record_reply(
        self, info: ModelInfo, layout: RequestLayout, reply: Reply, ending: Ending | None
    ) -> Message:
        is_signed = "thinking_blocks" in reply.provider_data and checks_thinking_prefix(info.name)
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
                usage=usage_with_cost(info, layout.request, reply),
                request_tokens=layout.total_tokens,
                prefix_hash=prefix_hash(layout.request, reply.text) if is_signed else None,
            ),
            or_hold=True,
        )


def _empty_reply_error(name: str, reply: Reply) -> HermesishError:
    if reply.refused:
        return HermesishError(
            f"{name} declined to answer: its provider's safety filter stopped the reply. "
            "/undo and put it another way, or choose another model with /model."
        )
    cause = " It reached its length limit while thinking." if reply.hit_length else ""
    return HermesishError(f"{name} sent an empty reply.{cause} Try again.")
