"""/undo, /redo and /diff."""

import unicodedata
from asyncio import to_thread
from collections.abc import Sequence

from hermesish.agent.agent import Agent
from hermesish.agent.turn_changes import TurnChanges, changes_of, left_by_undo, turns
from hermesish.agent.undo import last_user_action
from hermesish.checkpoints.records import Changes, Checkpoint
from hermesish.checkpoints.report import list_names, turn_diff, without_implied_folders
from hermesish.checkpoints.restore import RestorePlan, plan_restore, restore
from hermesish.commands.definition import command, parse_list_number
from hermesish.commands.frontend import Frontend
from hermesish.errors import HermesishError, UsageError
from hermesish.schema.events import Clear, Compression, Message, new_id
from hermesish.text import one_line, pluralize

_OPTIONS = ("--yes", "--keep")
_MAX_NAMES_IN_QUESTION = 200
_TURNS_SEARCHED = 50


@command(
    "undo", "[files|compression]", "Take back your last turn (and its files), /clear or /compress"
)
async def undo(agent: Agent, frontend: Frontend, argument: str) -> None:
    word, option = _parse(argument)
    if word and "files".startswith(word) and option in ("", *_OPTIONS):
        await _undo_files(agent, frontend, option)
        return
    if option or not "compression".startswith(word):
        raise UsageError("Write /undo, /undo files [--yes|--keep], or /undo compression.")
    earlier = turns(agent.conversation)
    undone = agent.undo(compression=bool(word))
    if isinstance(undone, Message):
        _show_undone(frontend, undone)
        await _show_what_stays(agent, frontend, await changes_of(agent.session, earlier[-1]))
    elif isinstance(undone, Clear):
        frontend.show("Undid /clear.")
    elif isinstance(undone, Compression) and undone.edited:
        frontend.show("Undid your edit of the summary.")
    else:
        frontend.show("Undid the compression. The next one waits for the safeguard.")


@command("redo", "[files]", "Put the files back as they were before /undo files")
async def _redo(agent: Agent, frontend: Frontend, argument: str) -> None:
    word, option = _parse(argument)
    if not "files".startswith(word) or option not in ("", *_OPTIONS):
        raise UsageError("Write /redo files [--yes|--keep].")
    recorder = agent.session.checkpoints
    if (undone := await to_thread(recorder.last_undo)) is None:
        raise UsageError("There is no /undo files to take back.")
    if plan := await _approved_plan(agent, frontend, undone.changes, "/redo files", option):
        # As the turn's checkpoint again, unless an undo that failed has left that in place.
        exists = await to_thread(recorder.checkpoints_of, [undone.undo_of])
        record = Checkpoint(new_id() if exists else undone.undo_of, recorder.session)
        await _restore(agent, plan, record, [undone])
        frontend.show(_outcome(agent, plan, undone.changes))


@command("diff", "[N|all]", "Show what the last turn changed in files, or the Nth last, or all")
async def _diff(agent: Agent, frontend: Frontend, argument: str) -> None:
    session, earlier, (word, _) = agent.session, turns(agent.conversation)[::-1], _parse(argument)
    if not earlier:
        raise UsageError("There is no turn yet.")
    if word == "all":
        messages, label = agent.conversation.messages, "This session"
    else:
        messages = earlier[parse_list_number(word or "1", len(earlier), "turn")]
        label = f"“{one_line(messages[0].text, 50)}”"
    turn = await changes_of(session, messages)
    if turn.changes:
        store = session.checkpoints.store
        diff = await to_thread(turn_diff, store, label, turn.changes, turn.gaps, agent.folder)
        await frontend.show_diff(diff)
        return
    frontend.show("\n".join(turn.gaps) or f"{label} changed no files.")
    for number, messages in enumerate(earlier[1:_TURNS_SEARCHED] if not word else (), 2):
        if (await changes_of(session, messages)).changes:
            frontend.show(f"/diff {number} shows “{one_line(messages[0].text, 50)}”.")
            break


def _parse(argument: str) -> tuple[str, str]:
    word, _, option = " ".join(unicodedata.normalize("NFKC", argument).lower().split()).partition(
        " "
    )
    return word, option


async def _undo_files(agent: Agent, frontend: Frontend, option: str) -> None:
    session = agent.session
    turn = left = await left_by_undo(session)
    if turn is None:
        if (target := last_user_action(agent.conversation)) is None:
            raise UsageError("There is nothing to undo.")
        if not isinstance(target, Message):
            name = "/clear" if isinstance(target, Clear) else "/compress"
            raise UsageError(f"{name} came after the last turn. /undo takes that back first.")
        turn = await changes_of(session, turns(agent.conversation)[-1])
    plan = await _approved_plan(agent, frontend, turn.changes, "/undo files", option)
    if plan is None:
        return
    if turn.checkpoints:
        record = Checkpoint(new_id(), session.log.id, undo_of=turn.request.id)
        await _restore(agent, plan, record, turn.checkpoints)
    if left:
        frontend.show(f"Undid the files of “{one_line(turn.request.text, 50)}”.")
    else:
        agent.undo()
        _show_undone(frontend, turn.request)
    hint = "/redo files brings back what was overwritten." if plan.steps else ""
    if session.checkpoints.has_job(turn.request.id):
        hint += " A background command of that turn is still running."
    outcome = _outcome(agent, plan, turn.changes) if turn.changes or not turn.gaps else ""
    frontend.show("\n".join(filter(None, [outcome, *turn.gaps, hint.strip()])))


async def _approved_plan(
    agent: Agent, frontend: Frontend, changes: Changes, name: str, option: str
) -> RestorePlan | None:
    plan = await to_thread(plan_restore, changes)
    if option == "--keep":
        plan.leave(plan.edited, "changed since")
    elif plan.edited and option != "--yes":
        edited = {path: plan.steps[path] for path in plan.edited}
        names = list_names(edited, agent.folder, limit=_MAX_NAMES_IN_QUESTION)
        heading = "These may have later edits, by you or another program:"
        way_back = "/redo files" if name == "/undo files" else "/undo files"
        question = f"Overwrite them? {way_back} would bring them back."
        if not await frontend.ask("\n  ".join([heading, *names]) + f"\n{question}"):
            kept = ", ".join(list_names(edited, agent.folder))
            frontend.show(
                f"Nothing was changed, to keep later edits: {kept}."
                f"\n{name} --keep leaves those and restores the rest; --yes overwrites them."
            )
            return None
    return plan


async def _restore(
    agent: Agent, plan: RestorePlan, record: Checkpoint, replaced: Sequence[Checkpoint]
) -> None:
    wanted = dict(plan.steps)
    if failed := await to_thread(restore, agent.session.checkpoints.store, plan, record, replaced):
        names = list_names({path: wanted[path] for path in failed}, agent.folder, plan.left)
        raise HermesishError(
            f"Could not restore {', '.join(names)}. The other files are restored. "
            "Mend that and try again."
        )


def _outcome(agent: Agent, plan: RestorePlan, changes: Changes) -> str:
    steps = without_implied_folders(plan.steps)
    groups = {
        "Restored": {path: step for path, step in steps.items() if step.after},
        "Removed": {path: step for path, step in steps.items() if not step.after},
        "Not taken back": {path: changes[path] for path in sorted(plan.left)},
    }
    lines = [
        f"{label}: {', '.join(list_names(group, agent.folder, plan.left))}"
        for label, group in groups.items()
        if group
    ]
    return "\n".join(lines) or "No file needed to be restored."


def _show_undone(frontend: Frontend, request: Message) -> None:
    frontend.show(f"Undid “{one_line(request.text, 50)}”. It stays in the log.")
    frontend.offer_draft(request.text)


async def _show_what_stays(agent: Agent, frontend: Frontend, turn: TurnChanges) -> None:
    plan = await to_thread(plan_restore, turn.changes)
    staying = {path: turn.changes[path] for path in sorted([*plan.steps, *plan.left])}
    if count := len(without_implied_folders(staying)):
        names = ", ".join(list_names(staying, agent.folder, plan.left))
        verb, pronoun = ("stays", "it") if count == 1 else ("stay", "them")
        hint = f" /undo files takes {pronoun} back." if plan.steps else ""
        frontend.show(f"{pluralize(count, 'file')} {verb} changed: {names}.{hint}")
    if turn.gaps:
        frontend.show("What it changed in files without a checkpoint stays too.")
