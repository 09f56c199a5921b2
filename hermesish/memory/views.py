"""Memories, erasures, changes and skills as text, the same in the TUI and on the command line."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hermesish.entries import Change
from hermesish.errors import UsageError, did_you_mean
from hermesish.memory.erasure import Erasure
from hermesish.memory.ledger import Ledger
from hermesish.memory.skills import SkillInfo
from hermesish.records import Memory
from hermesish.store.terms import fold
from hermesish.store.versions import Listed, Versions
from hermesish.text import counted, one_line

_MOST_BRANCHES = 12
_MOST_PREVIEWED = 30


def memory_line(memory: Memory) -> str:
    marks = ["pinned"] * memory.pinned + ["superseded"] * bool(memory.superseded_by)
    marks += [f"{memory.times} times"] * (memory.times > 1)
    namespace = "/summaries" if memory.namespace.startswith("/summaries") else memory.namespace
    tail = f"  ({', '.join(marks)})" if marks else ""
    return f"{memory.time:%Y-%m-%d}  {namespace}  {one_line(memory.text, 120)}{tail}"


def memory_details(memory: Memory) -> list[str]:
    tags = memory.tags
    strongest = sorted(tags.emotions.items(), key=lambda item: -item[1])[:3]
    felt = ", ".join(f"{name} {level:.2f}" for name, level in strongest if level >= 0.3)
    source = f"by the {memory.by}" + (f", in {memory.session}" if memory.session else "")
    return [
        f"Source: {source}" + (f": “{one_line(memory.quote, 200)}”" if memory.quote else ""),
        f"Feelings: {felt or 'neutral'}; importance {tags.importance:.1f}, "
        f"urgency {tags.urgency:.1f}" + "".join(f"; {scene}" for scene in tags.scenes),
        f"Strength: {memory.strength:+.2f}, used {counted(memory.uses, 'time')}, "
        f"{memory.retention:.0%} fresh, said on {counted(memory.times, 'occasion')}",
        *([f"Names: {', '.join(memory.entities)}"] if memory.entities else ()),
        *([f"Superseded by {memory.superseded_by}"] if memory.superseded_by else ()),
        *(f"Before, from {time:%Y-%m-%d}: {one_line(text, 200)}" for time, text in memory.history),
    ]


def graph_edges(ledger: Ledger, name: str) -> list[tuple[int, str, str, str]]:
    """Each memory within two hops, as (hop, entity, memory id, text)."""
    graph, start = ledger.graph, fold(name.strip())
    if start not in graph.names:
        hint = did_you_mean(name, graph.names.values())
        raise UsageError(f"No memory names {name}.{hint or ' `memory stats` lists the names.'}")
    edges, seen = [], set(graph.memories[start])
    for id in graph.memories[start]:
        edges.append((1, graph.names[start], id, ledger.memories[id].stored.text))
        for other in graph.entities[id]:
            for far in [it for it in graph.memories[other] if it not in seen][:_MOST_BRANCHES]:
                seen.add(far)
                edges.append((2, graph.names[other], far, ledger.memories[far].stored.text))
    return edges


def graph_drawing(edges: Sequence[tuple[int, str, str, str]]) -> str:
    lines = [edges[0][1]]
    for at, (hop, entity, _, text) in enumerate(edges):
        later = [it[0] for it in edges[at + 1 :]]
        if hop == 1:
            lines.append(f"{'├─' if 1 in later else '└─'} {one_line(text, 100)}")
        else:
            stem, twig = "│" if 1 in later else " ", "├─" if later[:1] == [2] else "└─"
            lines.append(f"{stem}  {twig} {entity} ─ {one_line(text, 90)}")
    return "\n".join(lines)


def erasure_preview(erasure: Erasure) -> str:
    kinds = Counter(it.what for it in erasure.found)
    lines = [f"{it.source}, {it.what}: {one_line(it.text, 100)}" for it in erasure.found]
    more = [f"… and {len(lines) - _MOST_PREVIEWED:,} more"] if lines[_MOST_PREVIEWED:] else []
    totals = ", ".join(f"{what} {number:,}" for what, number in kinds.items())
    ending = f"In all: {totals}. A message or a line that holds it goes whole."
    return "\n".join([*lines[:_MOST_PREVIEWED], *more, ending])


def erasure_report(erasure: Erasure, root: Path) -> str:
    repository = next((it / ".git" for it in (root, *root.parents) if (it / ".git").exists()), None)
    git = f" The git history in {repository} may still hold it." if repository else ""
    return (
        f"Erased from {counted(len(erasure.found), 'place')}. Out of reach are the copies that a "
        f"model provider was sent, and your backups and exports.{git}"
    )


def change_line(listed: Listed) -> str:
    change = listed.change
    state = "" if listed.state == "applied" else f"[{listed.state}] "
    return f"{change.moment:%Y-%m-%d %H:%M}  {state}{_what(change)}"


def change_notice(change: Change) -> str:
    verb = "Created" if not change.before else "Changed" if change.after else "Removed"
    if change.proposed:
        return (
            f"Proposed for {_short(change.path)}: {one_line(change.reason, 70)}. /history decides."
        )
    reason = "" if change.by == "tool" else f": {one_line(change.reason, 70)}"
    return f"{verb} {_short(change.path)}{reason}"


def _what(change: Change) -> str:
    return f"{_short(change.path)}: {one_line(change.reason, 90)}"


def _short(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path


def act_on_change(versions: Versions, verb: str, id: str) -> str:
    """Without an id, the latest that the verb applies to."""
    states = {
        "undo": ("applied", "proposed"),
        "accept": ("proposed",),
        "show": ("applied", "proposed"),
    }
    if verb not in states:
        raise UsageError(f"The history takes undo, accept or show, not “{verb}”.")
    latest = (it.change.id for it in reversed(versions.listed()) if it.state in states[verb])
    if not (id := id or next(latest, "")):
        raise UsageError(f"There is no change to {verb}.")
    if verb != "show":
        (versions.undo if verb == "undo" else versions.accept)(id)
    listed = versions.find(id)
    if verb == "show":
        return f"{change_line(listed)}\n{versions.diff_of(listed.change)}"
    return f"{listed.state.capitalize()}: {_what(listed.change)}"


def skill_line(info: SkillInfo) -> str:
    failed = f", {info.failures} failed" if info.failures else ""
    record = f"by the {info.by}, {counted(info.uses, 'use')}{failed}"
    return f"{info.name}  ({record})  {one_line(info.description, 100)}"
