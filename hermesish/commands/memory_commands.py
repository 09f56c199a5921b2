"""The slash commands that concern memory."""

import asyncio

from hermesish.agent import pins, recall_feedback
from hermesish.agent.agent import Agent
from hermesish.commands.context_report import describe_recall, verbatim_texts
from hermesish.commands.definition import command, parse_list_number
from hermesish.commands.frontend import Frontend
from hermesish.consolidation.budgeted_model import background_calls_today
from hermesish.errors import UsageError
from hermesish.memory import formatting
from hermesish.memory.erasure.report import erasure_preview, erasure_report, nothing_to_erase
from hermesish.nlp.periods import parse_period
from hermesish.schema.journal import RecallOutcome
from hermesish.store import usage
from hermesish.text import one_line
from hermesish.timeline import listing


@command("why", "", "Show why the last memories came up", any_time=True)
async def _why(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(describe_recall(agent.conversation))


@command("useful", "[N]", "Strengthen what was last recalled, or its Nth hit", any_time=True)
async def _useful(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(f"Strengthened: {_give_feedback(agent, 'used', argument)}")


@command("irrelevant", "[N]", "Weaken what was last recalled, or its Nth hit", any_time=True)
async def _irrelevant(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(f"Weakened: {_give_feedback(agent, 'rejected', argument)}")


def _give_feedback(agent: Agent, outcome: RecallOutcome, argument: str) -> str:
    number = int(argument) if argument.isdecimal() and len(argument) < 9 else 0
    chosen = number if argument else None
    hits = recall_feedback.record_explicit_feedback(agent.session, outcome, chosen)
    return "; ".join(one_line(hit.line.partition(": ")[2], 50) for hit in hits)


@command("memory", "[QUERY]", "Browse, correct, pin and forget memories")
async def _memory(agent: Agent, frontend: Frontend, argument: str) -> None:
    await frontend.browse_memories(argument)


@command("remember", "TEXT", "Keep TEXT as a long-term memory", any_time=True)
async def _remember(agent: Agent, frontend: Frontend, argument: str) -> None:
    if agent.incognito:
        raise UsageError("Nothing of an incognito chat is stored.")
    memory = agent.workspace.remember(argument, folder=agent.folder)
    frontend.show(f"Kept: {formatting.memory_line(memory)}")


@command("events", "[add|remove NAME DAY]", "List recurring events, or correct a count")
async def _events(agent: Agent, frontend: Frontend, argument: str) -> None:
    workspace, words = agent.workspace, argument.split()
    changes = {"add": workspace.add_occasion, "remove": workspace.remove_occasion}
    if not words:
        lines = map(formatting.event_line, workspace.long_term.memory_state.events())
        frontend.show("\n".join(lines) or "No event has been counted yet.")
    elif len(words) < 3 or words[0] not in changes:
        raise UsageError("Write /events add NAME DAY, or /events remove NAME DAY.")
    elif agent.incognito:
        raise UsageError("Nothing of an incognito chat is stored.")
    else:
        frontend.show(formatting.memory_line(changes[words[0]](" ".join(words[1:-1]), words[-1])))


@command("forget", "TEXT", "Erase TEXT everywhere, after a preview")
async def _forget(agent: Agent, frontend: Frontend, argument: str) -> None:
    text, confirmed = argument.removesuffix(" --yes"), argument.endswith(" --yes")
    await forget(agent, frontend, [text], confirmed=confirmed)


async def forget(
    agent: Agent, frontend: Frontend, texts: list[str], *, confirmed: bool = False
) -> None:
    eraser = agent.workspace.eraser
    erasure = await asyncio.to_thread(eraser.preview, texts)
    if not erasure.matches:
        frontend.show(nothing_to_erase(erasure))
    elif confirmed or await frontend.ask(f"{erasure_preview(erasure)}\n\nErase it for good?"):
        await asyncio.to_thread(eraser.erase, erasure)
        agent.reload_if_erased()
        frontend.show(erasure_report(erasure, agent.workspace.path))
    else:
        frontend.show("Nothing was erased. Add --yes to erase without being asked.")
    if agent.incognito:
        frontend.show("What was said in this incognito chat stays in its context until /new.")


@command("graph", "NAME", "Draw what is linked to a person, project or topic", any_time=True)
async def _graph(agent: Agent, frontend: Frontend, argument: str) -> None:
    frontend.show(agent.workspace.graph(argument))


@command("timeline", "[PERIOD]", "Show each session of a period, with a gist", any_time=True)
async def _timeline(agent: Agent, frontend: Frontend, argument: str) -> None:
    workspace = agent.workspace
    period = parse_period(argument or listing.DEFAULT_PERIOD, workspace.clock(), "/timeline")
    frontend.show(await asyncio.to_thread(lambda: listing.format_page(workspace.timeline(period))))


@command("pin", "TEXT", "Keep TEXT in every context, in one of three slots")
async def _pin(agent: Agent, frontend: Frontend, argument: str) -> None:
    pins.pin(agent.session, argument)


@command("unpin", "[N]", "Release a pin, which becomes a memory")
async def _unpin(agent: Agent, frontend: Frontend, argument: str) -> None:
    pins.sync_to_session(agent.session)
    pinned = list(agent.conversation.pins)
    if argument or len(pinned) < 2:
        pins.unpin(agent.session, pinned[parse_list_number(argument or "1", len(pinned), "pin")])
    else:
        listed = (f"{number}. {text}" for number, text in enumerate(pinned, 1))
        frontend.show("\n".join([*listed, "Release one with /unpin N."]))


@command("drop", "NUMBER", "Let go of a pin or instruction listed in /context")
async def _drop(agent: Agent, frontend: Frontend, argument: str) -> None:
    pins.sync_to_session(agent.session)
    texts = verbatim_texts(agent.conversation)
    pins.unpin(agent.session, texts[parse_list_number(argument, len(texts), "pin or instruction")])


@command("meaning", "", "Download the model for search and recall by meaning", any_time=True)
async def _meaning(agent: Agent, frontend: Frontend, argument: str) -> None:
    offered = agent.workspace.embeddings.can_download
    agent.index_refresher.wake(download=True)
    frontend.show("It downloads in the background." if offered else "It is in use already.")


@command("usage", "", "Show the cost of this session and of today's background work", any_time=True)
async def _usage(agent: Agent, frontend: Frontend, argument: str) -> None:
    found = usage.totals([*agent.session.log.events, *background_calls_today(agent.workspace)])
    frontend.show(usage.as_table(found) if found else "No model has been called yet.")
