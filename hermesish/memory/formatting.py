"""Memories as text, the same in the TUI and on the command line."""

from collections import Counter
from collections.abc import Sequence

from hermesish.errors import UsageError, did_you_mean
from hermesish.memory.diversity import emotion_entropy
from hermesish.memory.state import MemoryEntry, MemoryState, is_summary
from hermesish.nlp.project_references import project_name
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.journal import DroppedMemory
from hermesish.schema.results import Memory, format_occasions
from hermesish.text import one_line, pluralize

_MAX_LINKS_PER_ENTITY = 12


def memory_line(memory: Memory) -> str:
    labels = ["pinned"] * memory.pinned + ["superseded"] * bool(memory.superseded_by)
    labels += [f"only in {project_name(memory.project)}"] if memory.project else []
    if memory.occasions is not None:
        labels.append(format_occasions(memory.occasions, limit=5))
    elif memory.times > 1:
        labels.append(f"{memory.times} times")
    namespace = "/summaries" if is_summary(memory.namespace) else memory.namespace
    suffix = f"  ({', '.join(labels)})" if labels else ""
    return f"{memory.time:%Y-%m-%d}  {namespace}  {one_line(memory.text, 120)}{suffix}"


def memory_details(memory: Memory) -> list[str]:
    tags = memory.tags
    strongest = sorted(tags.emotions.items(), key=lambda item: -item[1])[:3]
    emotions = ", ".join(f"{name} {level:.2f}" for name, level in strongest if level >= 0.3)
    source = f"by the {memory.by}" + (f", in {memory.session}" if memory.session else "")
    count = f", said on {pluralize(memory.times, 'occasion')}"
    if memory.occasions is not None:
        count = f"\nHappened {format_occasions(memory.occasions, limit=memory.times)}"
    return [
        f"Source: {source}" + (f": “{one_line(memory.quote, 200)}”" if memory.quote else ""),
        f"Feelings: {emotions or 'neutral'}; importance {tags.importance:.1f}, "
        f"urgency {tags.urgency:.1f}" + "".join(f"; {scene}" for scene in tags.scenes),
        f"Strength: {memory.strength:+.2f}, used {pluralize(memory.uses, 'time')}, "
        f"{memory.retention:.0%} fresh{count}",
        *([f"Names: {', '.join(memory.entities)}"] if memory.entities else ()),
        *([f"Superseded by {memory.superseded_by}"] if memory.superseded_by else ()),
        *(f"Before, from {time:%Y-%m-%d}: {one_line(text, 200)}" for time, text in memory.history),
    ]


def event_line(event: MemoryEntry) -> str:
    days = event.dates()
    return f"{one_line(event.stored.text, 120)}, {format_occasions(days, limit=len(days))}"


def dropped_line(dropped: DroppedMemory) -> str:
    return f"“{dropped.text}”: {dropped.reason}"


def memory_totals(state: MemoryState) -> list[str]:
    """Counts by top-level namespace and by name, and the variety of recently recalled emotions."""
    graph, paths = state.graph, (entry.stored.namespace for entry in state.current())
    namespaces = Counter(path.strip("/").split("/")[0] for path in paths)
    names = Counter({name: len(graph.memories[key]) for key, name in graph.names.items()})
    lines = [
        f"{title}: {', '.join(f'{name} {count}' for name, count in counts.most_common(15))}"
        for title, counts in (("Memories", namespaces), ("Names", names))
        if counts
    ]
    if state.recent_emotions:
        entropy = emotion_entropy(state.recent_emotions)
        lines.append(f"Variety of emotions in the latest recalls: {entropy:.2f} of 1")
    return lines


def graph_edges(state: MemoryState, name: str) -> list[tuple[int, str, str, str]]:
    """Each memory within two hops, as (hop, entity, memory id, text)."""
    graph, start = state.graph, normalize(name.strip())
    if start not in graph.names:
        hint = did_you_mean(name, graph.names.values())
        raise UsageError(f"No memory names {name}.{hint or ' `memory stats` lists the names.'}")
    edges, seen = [], set(graph.memories[start])
    for id in graph.memories[start]:
        edges.append((1, graph.names[start], id, state.memories[id].stored.text))
        for entity in graph.entities[id]:
            unseen = [linked for linked in graph.memories[entity] if linked not in seen]
            for linked in unseen[:_MAX_LINKS_PER_ENTITY]:
                seen.add(linked)
                edges.append((2, graph.names[entity], linked, state.memories[linked].stored.text))
    return edges


def graph_drawing(edges: Sequence[tuple[int, str, str, str]]) -> str:
    lines = [edges[0][1]]
    for index, (hop, entity, _, text) in enumerate(edges):
        later_hops = [edge[0] for edge in edges[index + 1 :]]
        if hop == 1:
            lines.append(f"{'├─' if 1 in later_hops else '└─'} {one_line(text, 100)}")
        else:
            indent = "│" if 1 in later_hops else " "
            branch = "├─" if later_hops[:1] == [2] else "└─"
            lines.append(f"{indent}  {branch} {entity} ─ {one_line(text, 90)}")
    return "\n".join(lines)
