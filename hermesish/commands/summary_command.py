"""/summary: read or correct what stands in for the earlier turns."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from hermesish.agent import receipts
from hermesish.agent.agent import Agent
from hermesish.commands.definition import command
from hermesish.commands.frontend import Frontend
from hermesish.context.compression import summary_edits
from hermesish.context.receipt import kept_text, receipt_lines, receipt_title
from hermesish.errors import HermesishError, UsageError
from hermesish.files import read_text
from hermesish.llm import tokens
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.schema.events import Compression
from hermesish.text import mask_secrets, replace_surrogates

_MAX_BYTES = 1_000_000


@command("summary", "[show]", "Edit the summary of earlier turns in $EDITOR, or show it")
async def _summary(agent: Agent, frontend: Frontend, argument: str) -> None:
    if argument.lower() not in ("", "show"):
        raise UsageError("Write /summary, or /summary show.")
    async with agent.turn_lock:
        agent.reload_if_erased()
        current = agent.conversation.compression
        if current is None:
            raise UsageError("There is no summary yet. /compress makes one.")
        if argument:
            receipt = "\n".join([receipt_title(current), *receipt_lines(current)])
            frontend.show(f"{receipt}\n\n{kept_text(current)}".strip())
            return
        agent.compressor.cancel()  # It would replace the summary that is being edited.
        text = await _edit(frontend, current.summary, _max_tokens(agent))
        if text in ("", current.summary.strip()):
            frontend.show("The summary is unchanged.")
        else:
            _record(agent, current, text)


def _max_tokens(agent: Agent) -> int:
    """With more, the next turns would compress it again at once."""
    layout = agent.session.layout()
    budget = agent.session.budget(layout)
    return max((budget.trigger - budget.fixed) * 6 // 10, layout.summary_tokens + 200)


async def _edit(frontend: Frontend, summary: str, limit: int) -> str:
    """The file is private and short-lived, because `forget` could not find it."""
    with tempfile.TemporaryDirectory(prefix="hermesish-") as folder:
        path = Path(folder) / "summary.md"
        path.write_text(f"{summary}\n", encoding="utf-8")
        while True:
            await frontend.edit(path)
            lines = read_text(path, _MAX_BYTES).text.splitlines()
            text = mask_secrets(replace_surrogates("\n".join(lines))).strip()
            if (size := tokens.count(text)) <= limit:
                return text
            problem = f"The summary would take {size:,} tokens, and there is room for {limit:,}."
            if not await frontend.ask(f"{problem} Edit it again?"):
                raise UsageError(f"{problem} It is unchanged.")


def _record(agent: Agent, current: Compression, text: str) -> None:
    session = agent.session
    is_deleted = summary_edits.is_deleted
    event = replace(
        current,
        summary=text,
        user_lines=summary_edits.written_by_user(current, text),
        ledger=tuple(one for one in current.ledger if not is_deleted(one, current.summary, text)),
        edited=True,
        manual=True,
        receipt=None,
        remark="",
    )
    try:
        with session.unless_erased():
            session.record(receipts.measured(session, event, agent.models.info))
    except ErasedMeanwhile as error:
        problem = "Something was erased while you were editing, and your text may hold it."
        raise HermesishError(f"{problem} The summary is unchanged.") from error
