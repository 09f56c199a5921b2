"""Finds and processes the messages that extraction, note review and skill writing have not seen."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct, field

from hermesish.consolidation.budgeted_model import BudgetedModel, UnusableAnswer
from hermesish.consolidation.extractor import Extractor, has_content, messages_after
from hermesish.consolidation.future_requests import (
    MEMORIES_PER_CALL,
    without_future_requests,
    write_future_requests,
)
from hermesish.consolidation.note_review import review_notes
from hermesish.consolidation.own_work import explained_work
from hermesish.consolidation.safety_review import (
    MEMORIES_PER_REVIEW,
    review_safety,
    unreviewed_memories,
)
from hermesish.consolidation.skill_writing import Task, tasks_in, write_skill
from hermesish.context.conversation import Conversation
from hermesish.memory.formatting import dropped_line
from hermesish.schema.events import ERASED, Message
from hermesish.schema.journal import FileChange, ReviewCursor, ReviewJob
from hermesish.schema.results import ConsolidationResult
from hermesish.workspace import Workspace


class Backlog(Struct):
    erase_count: int
    sessions_to_extract: list[str] = field(default_factory=list)
    messages_to_review: list[Message] = field(default_factory=list)
    skill_tasks: list[Task] = field(default_factory=list)
    has_new_memories: bool = False
    new_cursors: dict[ReviewJob, list[str]] = field(default_factory=lambda: defaultdict(list))
    """For each job, the last message of every session that it will have seen."""

    def __bool__(self) -> bool:
        jobs = (self.sessions_to_extract, self.messages_to_review, self.skill_tasks)
        return self.has_new_memories or any(jobs)


def find_backlog(workspace: Workspace, *, min_review_turns: int, imported: bool) -> Backlog:
    settings, long_term = workspace.settings, workspace.long_term
    backlog, worth_extracting = Backlog(long_term.erase_count), False
    extracted = long_term.memory_state.extraction_cursors
    cursors: dict[ReviewJob, set[str]] = defaultdict(set)
    for entry in long_term.entries_of(ReviewCursor):
        cursors[entry.job].update(entry.upto)
    # By message id, because a fork repeats the messages of its original.
    to_review: dict[str, Message] = {}
    tasks: dict[str, Task] = {}
    read_index = workspace.index.read
    local = read_index(lambda reader: reader.last_message_ids(imported=False))
    ends = read_index(lambda reader: reader.last_message_ids(imported=imported), fresh=False)
    for session, last in ends.items():
        needs_review = settings.memory.review and session in local and last not in cursors["notes"]
        needs_skills = settings.skills.learn and session in local and last not in cursors["skills"]
        if last in extracted and not needs_review and not needs_skills:
            continue
        events = workspace.logs.read(session)
        messages = Conversation(events).messages
        if last not in extracted:
            backlog.sessions_to_extract.append(session)
            pending = messages_after(events, extracted)
            worth_extracting = (
                worth_extracting
                or has_content(pending)
                or not explained_work(events).keys().isdisjoint(message.id for message in pending)
            )
        if needs_review:
            unseen = {message.id for message in messages_after(events, cursors["notes"])}
            said = (message for message in messages if message.role == "user")
            to_review |= {new.id: new for new in said if new.id in unseen and new.text != ERASED}
            backlog.new_cursors["notes"].append(last)
        if needs_skills:
            unseen = {message.id for message in messages_after(events, cursors["skills"])}
            for task in tasks_in(messages):
                if task.messages[-1].id in unseen and task.is_worth_a_skill:
                    tasks[task.messages[-1].id] = task
            backlog.new_cursors["skills"].append(last)
    backlog.has_new_memories = bool(
        without_future_requests(long_term.memory_state) or unreviewed_memories(workspace)
    )
    backlog.skill_tasks = list(tasks.values())
    if not worth_extracting:  # No model is started for a greeting.
        backlog.sessions_to_extract = []
    if len(to_review) >= min_review_turns and has_content(list(to_review.values())):
        backlog.messages_to_review = list(to_review.values())
    return backlog


async def process_backlog(
    backlog: Backlog,
    model: BudgetedModel,
    result: ConsolidationResult,
    on_change: Callable[[FileChange], None],
) -> None:
    workspace = model.workspace
    journal, extractor = workspace.long_term.journal, Extractor(model)
    failed_jobs: set[str] = set()

    def report(*changes: FileChange | None) -> None:
        for change in filter(None, changes):
            result.changes += 1
            on_change(change)

    @contextmanager
    def postponed_on_failure(job: str) -> Iterator[None]:
        """The job's cursor stays where it is, and the other jobs go on."""
        try:
            yield
        except UnusableAnswer as error:
            failed_jobs.add(job)
            result.postponed += 1
            result.stopped = (
                f"{error}, so some {job} is kept for later. "
                "`hermesish lab model --summary-model` shows what the model can do."
            )

    async def write_requests(at_least: int) -> bool:
        """One call, if so many memories are waiting. False if it was not made, or failed."""
        waiting = without_future_requests(workspace.long_term.memory_state)
        if len(waiting) >= at_least and "work on memories" not in failed_jobs:
            with postponed_on_failure("work on memories"):
                await write_future_requests(model, waiting[:MEMORIES_PER_CALL], backlog.erase_count)
                return True
        return False

    async def review_memories(at_least: int) -> bool:
        """Likewise."""
        waiting = unreviewed_memories(workspace)[-MEMORIES_PER_REVIEW:]
        if len(waiting) >= at_least and "review of memories" not in failed_jobs:
            with postponed_on_failure("review of memories"):
                report(*await review_safety(model, waiting, backlog.erase_count))
                return True
        return False

    for task in backlog.skill_tasks:
        with postponed_on_failure("skill writing"):
            change = await write_skill(model, task, backlog.erase_count)
            journal.append(ReviewCursor(job="skills", upto=(task.messages[-1].id,)))
            report(change)
    try:
        for session in backlog.sessions_to_extract:
            with postponed_on_failure("extraction"):
                await extractor.run(session)
                result.sessions += 1
            # A long history takes days of budget, and its memories should work meanwhile.
            await review_memories(at_least=MEMORIES_PER_REVIEW)
            await write_requests(at_least=MEMORIES_PER_CALL)
    finally:
        result.memories = extractor.added
        result.dropped = list(map(dropped_line, extractor.dropped))
    if backlog.messages_to_review:
        with postponed_on_failure("review"):
            report(*await review_notes(model, backlog.messages_to_review, backlog.erase_count))
            journal.append(ReviewCursor(job="notes", upto=tuple(backlog.new_cursors["notes"])))
        report(*await asyncio.to_thread(workspace.skills.archive_unused, workspace.clock()))
    if backlog.new_cursors["skills"] and "skill writing" not in failed_jobs:
        journal.append(ReviewCursor(job="skills", upto=tuple(backlog.new_cursors["skills"])))
    while await review_memories(at_least=1) or await write_requests(at_least=1):
        pass
