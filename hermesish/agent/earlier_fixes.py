"""When a tool fails with an error that was seen before, its result carries the earlier fix."""

import asyncio
from contextlib import suppress
from functools import partial

from hermesish.agent.session import Session
from hermesish.context.recall_lines import project_label
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.nlp.error_lines import ErrorLine
from hermesish.schema.events import Recall, RecalledHit, parse_timestamp
from hermesish.store.documents import session_of
from hermesish.store.reader import IndexReader
from hermesish.store.work.errors import PastError, past_errors
from hermesish.store.work.records import describe_outcome
from hermesish.store.work.steps import Edit, Run
from hermesish.text import one_line
from hermesish.threads import in_daemon_thread

_TIMEOUT_SECONDS = 5
_MAX_FIXES = 2


async def recall_fixes(session: Session, run: Edit | Run | None) -> None:
    """Log the fixes that are to be sent with this step's result."""
    if not (session.settings.recall.enabled and isinstance(run, Run) and run.errors):
        return
    find = partial(_find_fixes, session, run)
    with suppress(TimeoutError, ErasedMeanwhile):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            hits = await in_daemon_thread(lambda: session.workspace.index.read(find))
        if hits:
            with session.unless_erased():
                session.record(Recall(target=run.result.id, hits=hits), or_hold=True)


def _find_fixes(session: Session, run: Run, reader: IndexReader) -> tuple[RecalledHit, ...]:
    conversation, here = session.conversation, session.location.project
    visible = conversation.visible_ids()
    recalls = (conversation.recalls[id] for id in visible if id in conversation.recalls)
    shown = visible | {hit.id for recall in recalls for hit in recall.hits}
    past = past_errors(reader.db, map(run.signature, run.errors))
    hits: dict[str, RecalledHit] = {}
    for error in run.errors:
        earlier = [
            one
            for one in past.get(run.signature(error), ())
            # What is still open in this session is the present occurrence.
            if (one.ended or session_of(one.source) != session.log.id)
            and (one.project == here or not error.is_generic)
        ]
        fixed = [one for one in reversed(earlier) if one.fix]
        best = max(fixed, key=lambda one: (one.ended, one.project == here), default=None)
        if best and best.key not in shown:
            hits.setdefault(best.fix, _hit(error, best, len(earlier) + 1, here))
    return tuple(hits.values())[:_MAX_FIXES]


def _hit(error: ErrorLine, earlier: PastError, times: int, here: str) -> RecalledHit:
    when = f"{parse_timestamp(earlier.time):%Y-%m-%d}{project_label(earlier.project, here)}"
    line = (
        f"{when}, the same error: {describe_outcome(earlier.fix, ended=earlier.ended)}. "
        f"“{one_line(error.text, 100)}” has now happened {times} times."
    )
    return RecalledHit(earlier.key, line, "fix", earlier.source, earlier.time, times=times)
