"""A `!command`: the user's own, so it needs no approval and no sandbox."""

import asyncio

from hermesish.agent.earlier_fixes import recall_fixes
from hermesish.agent.session import Session
from hermesish.agent.tool_executor import tool_context_for
from hermesish.errors import HermesishError
from hermesish.llm.types import Notice
from hermesish.schema.events import Attachment, Message, new_id
from hermesish.store.work.steps import command_step
from hermesish.tools.builtin import shell
from hermesish.tools.definition import limit_output

_MAX_SECONDS = 86_400


async def run_user_command(session: Session, command: str) -> str:
    context = tool_context_for(session)
    context.max_output_tokens = max(context.max_output_tokens, 1000)
    provisional_id = new_id()

    async def record(output: str) -> Message:
        attached = (Attachment("the command's output", output),)
        message = Message(role="user", text=f"!{command}", attachments=attached)
        message = session.record(message, or_hold=True)
        await session.checkpoints.rename(provisional_id, message.id)
        return message

    try:
        async with session.checkpoints.watch(provisional_id):
            output = limit_output(await shell.execute(command, _MAX_SECONDS, context), context)
    except asyncio.CancelledError:
        if context.interrupted_result:
            await record(limit_output(context.interrupted_result, context))
        raise
    await recall_fixes(session, command_step(command, await record(output), output))
    try:
        session.save_held()
    except HermesishError as error:
        session.emit(Notice(str(error), warning=True))
    return output
