"""The work that is waiting in a workspace: each log, minus the cursor of each kind of job."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hermesish.consolidation import skill_writing
from hermesish.consolidation.budgeted_model import (
    BATCH_TURNS,
    BudgetedModel,
    ConsolidationResult,
    UnusableAnswer,
)
from hermesish.consolidation.extractor import Extractor, has_substance, messages_after
from hermesish.consolidation.note_review import review
from hermesish.consolidation.skill_writing import Task
from hermesish.context.conversation import Conversation
from hermesish.schema.events import ERASED, Message
from hermesish.schema.journal import FileChange, ReviewCursor, ReviewJob
from hermesish.workspace import Workspace


@dataclass
class Backlog:
    generation: int
    sessions: list[str] = field(default_factory=list)
    """To extract from."""
    said: list[Message] = field(default_factory=list)
    """To review."""
    tasks: list[Task] = field(default_factory=list)
    ends: dict[ReviewJob, list[str]] = field(default_factory=lambda: {"notes": [], "skills": []})

    def __bool__(self) -> bool:
        return bool(self.sessions or self.said or self.tasks)


def find_backlog(workspace: Workspace, *, everything: bool, imported: bool) -> Backlog:
    """Without `everything`, the review waits until it has enough to go on."""
    settings, memory_state = workspace.settings, workspace.long_term.memory_state
    found, has_news = Backlog(workspace.long_term.erase_count), False
    done: dict[ReviewJob, set[str]] = {"notes": set(), "skills": set()}
    for entry in memory_state.entries:
        if isinstance(entry, ReviewCursor):
            done[entry.job].update(entry.upto)
    own = workspace.index.read(lambda reader: reader.session_ends(imported=False))
    ends = workspace.index.read(lambda it: it.session_ends(imported=imported), fresh=False)
    for session, last in ends.items():
        extracts = last not in memory_state.extraction_cursors
        reviews = settings.memory.review and session in own and last not in done["notes"]
        learns = settings.skills.learn and session in own and last not in done["skills"]
        if not (extracts or reviews or learns):
            continue
        events = workspace.logs.read(session)
        messages = Conversation(events).messages
        if extracts:
            found.sessions.append(session)
            has_news = has_news or has_substance(
                messages_after(events, memory_state.extraction_cursors)
            )
        if reviews:
            new = {it.id for it in messages_after(events, done["notes"])}
            found.said += [
                it for it in messages if it.id in new and it.role == "user" and it.text != ERASED
            ]
            found.ends["notes"].append(last)
        if learns:
            new = {it.id for it in messages_after(events, done["skills"])}
            tasks = (it for it in skill_writing.tasks_in(messages) if it.messages[-1].id in new)
            found.tasks += [task for task in tasks if task.is_worth_a_skill]
            found.ends["skills"].append(last)
    found.said = list({message.id: message for message in found.said}.values())
    found.tasks = list({task.messages[-1].id: task for task in found.tasks}.values())
    if not has_news:  # No model is started for a greeting.
        found.sessions = []
    if not has_substance(found.said) or (len(found.said) < BATCH_TURNS and not everything):
        found.said = []
    return found


async def process_backlog(
    found: Backlog,
    background: BudgetedModel,
    done: ConsolidationResult,
    show: Callable[[FileChange], None],
) -> None:
    workspace = background.workspace
    journal, extractor = workspace.long_term.journal, Extractor(background)

    def changed(changes: list[FileChange]) -> None:
        done.changes += len(changes)
        for change in changes:
            show(change)

    failed: set[str] = set()

    @contextmanager
    def kept_for_later_on_failure(job: str) -> Iterator[None]:
        """The job's cursor stays where it is, and the other jobs go on."""
        try:
            yield
        except UnusableAnswer as error:
            failed.add(job)
            done.postponed += 1
            done.stopped = (
                f"{error}, so some {job} is kept for later. "
                "`hermesish lab model --summary-model` shows what the model can do."
            )

    for task in found.tasks:
        with kept_for_later_on_failure("skill writing"):
            change = await skill_writing.learn(background, task, found.generation)
            journal.append(ReviewCursor(job="skills", upto=(task.messages[-1].id,)))
            changed([change] if change else [])
    try:
        for session in found.sessions:
            with kept_for_later_on_failure("extraction"):
                await extractor.run(session)
                done.sessions += 1
    finally:
        done.memories = extractor.added
    if found.said:
        with kept_for_later_on_failure("review"):
            changed(await review(background, found.said, found.generation))
            journal.append(ReviewCursor(job="notes", upto=tuple(found.ends["notes"])))
        changed(await asyncio.to_thread(workspace.skills.archive_unused, workspace.clock()))
    if found.ends["skills"] and "skill writing" not in failed:
        journal.append(ReviewCursor(job="skills", upto=tuple(found.ends["skills"])))
