"""`hermesish memory`."""

from typing import Annotated

from typer import Argument, Option

from hermesish.cli.options import AsJson, WorkspaceName, command_group, open_workspace
from hermesish.cli.output import print_all, print_each, print_result, print_text
from hermesish.errors import UsageError
from hermesish.schema.results import Memory, to_json_dict
from hermesish.text import one_line

app = command_group("See and change long-term memory.")

MemoryId = Annotated[str, Argument(metavar="ID", help="A memory's id, or its start.")]
EventName = Annotated[str, Argument(metavar="EVENT", help="Its name, a part of that, or its id.")]
Day = Annotated[str, Argument(metavar="DAY", help="Such as 2026-03-09, today or yesterday.")]
Emotions = Annotated[
    list[str] | None,
    Option("--emotion", metavar="NAME[=LEVEL]", help="Such as sadness=0.9. May be repeated."),
]


@app.command()
def add(
    text: Annotated[list[str], Argument(metavar="TEXT")],
    namespace: Annotated[str, Option(help="Such as /preferences or /projects/NAME.")] = "/facts",
    emotions: Emotions = None,
    importance: Annotated[float | None, Option(min=0, max=1, help="From 0 to 1.")] = None,
    scenes: Annotated[
        list[str] | None, Option("--scene", metavar="NAME", help="Such as work, health or hobby.")
    ] = None,
    entities: Annotated[
        list[str] | None, Option("--entity", metavar="NAME", help="A person or topic it names.")
    ] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Add a memory. If it is known already, count it as said once more."""
    memory = open_workspace(workspace).remember(
        " ".join(text),
        namespace=namespace,
        emotions=_parse_emotions(emotions),
        importance=importance,
        scenes=scenes or (),
        entities=entities or None,
    )
    print_each(as_json, [memory], _format_memory)


@app.command("list")
def list_(
    namespace: Annotated[str | None, Option(help="Only this one and those below it.")] = None,
    pinned: Annotated[bool, Option("--pinned", help="Only pinned memories.")] = False,
    superseded: Annotated[bool, Option("--all", help="Include superseded ones.")] = False,
    limit: Annotated[int | None, Option("--limit", "-k", min=1, help="How many.")] = None,
    offset: Annotated[int, Option(min=0, help="Skip this many first.")] = 0,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List memories, the newest first. `search --kind memory` searches them."""
    memories = open_workspace(workspace).memories(namespace, superseded=superseded)
    memories = [memory for memory in memories if memory.pinned or not pinned][offset:][:limit]
    print_each(as_json, memories, _format_memory, if_empty="There are no such memories.")


@app.command()
def show(id: MemoryId, workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """Show a memory's source, emotions, strength and history."""
    from hermesish.memory.formatting import memory_details

    memory = open_workspace(workspace).memory(id)
    heading = f"{memory.id}  {memory.time:%Y-%m-%d}  {memory.namespace}"
    text = "\n".join([heading, memory.text, "", *memory_details(memory)])
    print_result(as_json, to_json_dict(memory), text)


@app.command()
def correct(
    id: MemoryId,
    text: Annotated[list[str] | None, Argument(metavar="[TEXT]")] = None,
    emotions: Emotions = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Change a memory's text or emotions. The old text is kept in its history."""
    if not text and not emotions:
        raise UsageError("Give the new text, or --emotion.")
    opened = open_workspace(workspace)
    id = opened.long_term.correct(id, " ".join(text) if text else None, _parse_emotions(emotions))
    print_each(as_json, [opened.memory(id)], _format_memory)


@app.command()
def pin(id: MemoryId, workspace: WorkspaceName = None) -> None:
    """Include a memory in every request to the model. Up to three can be pinned."""
    displaced = open_workspace(workspace).long_term.pin(id)
    note = f" “{one_line(displaced.stored.text, 60)}” was unpinned." if displaced else ""
    print_text(f"Pinned.{note}")


@app.command()
def unpin(id: MemoryId, workspace: WorkspaceName = None) -> None:
    """Unpin a memory. It is kept, with high importance."""
    open_workspace(workspace).long_term.unpin(id)
    print_text("Unpinned.")


@app.command()
def events(workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """List the recurring events, each with its count and dates."""
    from hermesish.memory.formatting import event_line

    long_term = open_workspace(workspace).long_term
    found = long_term.memory_state.events()
    text = "\n".join(f"{event.id}  {event_line(event)}" for event in found)
    print_all(as_json, map(long_term.describe, found), text or "No event has been counted yet.")


@app.command("add-occasion")
def add_occasion(
    event: EventName, day: Day, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Count one more day on which an event happened."""
    print_each(as_json, [open_workspace(workspace).add_occasion(event, day)], _format_memory)


@app.command("remove-occasion")
def remove_occasion(
    event: EventName, day: Day, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Take a day out of an event's count."""
    print_each(as_json, [open_workspace(workspace).remove_occasion(event, day)], _format_memory)


@app.command()
def dropped(
    limit: Annotated[int, Option("--limit", "-k", min=1, help="How many.")] = 50,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List what the model extracted and the checks refused, the newest first."""
    from msgspec import to_builtins

    from hermesish.memory.formatting import dropped_line

    found = open_workspace(workspace).long_term.dropped()[:limit]
    text = "\n".join(f"{item.session}  {dropped_line(item)}" for item in found)
    print_all(as_json, map(to_builtins, found), text or "Nothing has been dropped.")


@app.command()
def stats(
    k: Annotated[int, Option("-k", min=1, help="How many topics to list.")] = 20,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List the topics that come up most often, and count memories and names."""
    from hermesish.memory.formatting import memory_totals

    opened = open_workspace(workspace)
    topics = opened.recurring(k)
    lines = [
        f"{topic.times:>4} times, {topic.first_seen:%Y-%m-%d} to {topic.last_seen:%Y-%m-%d}  "
        f"{one_line(topic.text, 100)}"
        for topic in topics
    ] or ["Nothing has come up twice yet."]
    print_all(as_json, topics, "\n".join([*lines, *memory_totals(opened.long_term.memory_state)]))


@app.command()
def graph(
    name: Annotated[list[str], Argument(metavar="NAME")],
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Draw the memories within two hops of a person, project or topic."""
    from hermesish.memory.formatting import graph_drawing, graph_edges

    edges = graph_edges(open_workspace(workspace).long_term.memory_state, " ".join(name))
    records = (dict(zip(("hop", "entity", "id", "text"), edge, strict=True)) for edge in edges)
    print_all(as_json, records, graph_drawing(edges))


def _parse_emotions(options: list[str] | None) -> dict[str, float]:
    parts = (option.partition("=") for option in options or ())
    try:
        return {name: float(level or 0.8) for name, _, level in parts}
    except ValueError:
        raise UsageError("Write --emotion as NAME or NAME=LEVEL, such as sadness=0.9.") from None


def _format_memory(memory: Memory) -> str:
    from hermesish.memory.formatting import memory_line

    return f"{memory.id}  {memory_line(memory)}"
