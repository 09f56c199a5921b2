"""`hermesish memory`."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, command_group, open_workspace
from hermesish.cli.output import print_json, print_text, warn
from hermesish.errors import UsageError
from hermesish.schema.results import Memory, to_json_dict
from hermesish.text import one_line

app = command_group("See and change long-term memory.")

Id = Annotated[str, typer.Argument(metavar="ID", help="A memory's id, or its start.")]
Words = Annotated[list[str], typer.Argument(metavar="TEXT")]
Feelings = Annotated[
    list[str] | None,
    typer.Option("--emotion", metavar="NAME[=LEVEL]", help="Such as sadness=0.9. May be repeated."),
]


@app.command()
def add(
    context: typer.Context,
    text: Words,
    namespace: Annotated[
        str, typer.Option(help="Such as /preferences or /projects/NAME.")
    ] = "/facts",
    emotions: Feelings = None,
    importance: Annotated[float | None, typer.Option(min=0, max=1)] = None,
    scenes: Annotated[list[str] | None, typer.Option("--scene", metavar="NAME")] = None,
    entities: Annotated[list[str] | None, typer.Option("--entity", metavar="NAME")] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Keep a memory. One that is known already gains an occasion."""
    memory = open_workspace(context, workspace).remember(
        " ".join(text),
        namespace=namespace,
        emotions=_levels(emotions),
        importance=importance,
        scenes=scenes or (),
        entities=entities or None,
    )
    _write(context, as_json, [memory])


@app.command("list")
def list_(
    context: typer.Context,
    namespace: Annotated[str | None, typer.Option(help="Only this one, and those below.")] = None,
    pinned: Annotated[bool, typer.Option("--pinned", help="Only the pins.")] = False,
    superseded: Annotated[bool, typer.Option("--all", help="Superseded ones too.")] = False,
    limit: Annotated[int | None, typer.Option("--limit", "-k", min=1)] = None,
    offset: Annotated[int, typer.Option(min=0)] = 0,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List memories, the newest first. `search --kind memory` searches them."""
    found = open_workspace(context, workspace).memories(namespace, superseded=superseded)
    found = [it for it in found if it.pinned or not pinned][offset:][:limit]
    _write(context, as_json, found)
    if not found:
        warn("There are no such memories.")


@app.command()
def show(
    context: typer.Context, id: Id, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Show a memory's source, feelings, strength and history."""
    from hermesish.memory.formatting import memory_details

    memory = open_workspace(context, workspace).memory(id)
    if as_json:
        print_json(to_json_dict(memory))
    else:
        heading = f"{memory.id}  {memory.time:%Y-%m-%d}  {memory.namespace}"
        print_text("\n".join([heading, memory.text, "", *memory_details(memory)]))


@app.command()
def correct(
    context: typer.Context,
    id: Id,
    text: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]")] = None,
    emotions: Feelings = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Reword a memory, keeping the old as history; or say how you feel about it now."""
    if not text and not emotions:
        raise UsageError("Give the new text, or --emotion.")
    opened = open_workspace(context, workspace)
    id = opened.long_term.correct(id, " ".join(text) if text else None, _levels(emotions))
    _write(context, as_json, [opened.long_term.describe(opened.long_term.find(id))])


@app.command()
def pin(context: typer.Context, id: Id, workspace: WorkspaceName = None) -> None:
    """Keep a memory in every context, in one of three slots."""
    displaced = open_workspace(context, workspace).long_term.pin(id)
    print_text(
        f"Pinned. “{one_line(displaced.stored.text, 60)}” made way." if displaced else "Pinned."
    )


@app.command()
def unpin(context: typer.Context, id: Id, workspace: WorkspaceName = None) -> None:
    """Release a pin. It stays as a memory of high importance."""
    open_workspace(context, workspace).long_term.unpin(id)
    print_text("Released.")


@app.command()
def stats(
    context: typer.Context,
    k: Annotated[int, typer.Option("-k", min=1, help="How many at most.")] = 20,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List what keeps recurring."""
    from hermesish.memory.diversity import emotion_entropy

    opened = open_workspace(context, workspace)
    found = opened.recurring(k)
    if as_json:
        for it in found:
            print_json(to_json_dict(it))
        return
    for it in found:
        span = f"{it.first_seen:%Y-%m-%d} to {it.last_seen:%Y-%m-%d}"
        print_text(f"{it.times:>4} times, {span}  {one_line(it.text, 100)}")
    if not found:
        print_text("Nothing has come up twice yet.")
    memory_state = opened.long_term.memory_state
    spaces = Counter(
        it.stored.namespace.strip("/").partition("/")[0] for it in memory_state.current()
    )
    names = Counter(
        {
            name: len(memory_state.graph.memories[it])
            for it, name in memory_state.graph.names.items()
        }
    )
    for title, counts in (("Memories", spaces), ("Names", names)):
        if counts:
            print_text(f"{title}: {', '.join(f'{name} {n}' for name, n in counts.most_common(15))}")
    if memory_state.recent_emotions:
        entropy = emotion_entropy(memory_state.recent_emotions)
        print_text(f"Variety of feeling in the latest recalls: {entropy:.2f} of 1")


@app.command()
def graph(
    context: typer.Context,
    name: Annotated[list[str], typer.Argument(metavar="NAME")],
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Draw the memories within two hops of a person, project or topic."""
    from hermesish.memory import formatting

    edges = formatting.graph_edges(
        open_workspace(context, workspace).long_term.memory_state, " ".join(name)
    )
    if not as_json:
        print_text(formatting.graph_drawing(edges))
        return
    for edge in edges:
        print_json(dict(zip(("hop", "entity", "id", "text"), edge, strict=True)))


def _levels(given: list[str] | None) -> dict[str, float]:
    try:
        return {it.partition("=")[0]: float(it.partition("=")[2] or 0.8) for it in given or ()}
    except ValueError:
        raise UsageError("Write --emotion as NAME or NAME=LEVEL, such as sadness=0.9.") from None


def _write(context: typer.Context, as_json: bool, memories: Iterable[Memory]) -> None:
    from hermesish.memory.formatting import memory_line

    for memory in memories:
        if as_json:
            print_json(to_json_dict(memory))
        else:
            print_text(f"{memory.id}  {memory_line(memory)}")
