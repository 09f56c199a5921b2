"""`lab recall`: how well search and automatic recall find the evidence of probes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from hermesish.lab.probes import Probe
from hermesish.lab.retrieval.datasets import Dataset, LoadedChat, Progress, load
from hermesish.lab.retrieval.extraction import Extraction, count_scores
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.request import SearchRequest

_RECALL_MEASURES = {"cue": "cues", "mention": "mentions"} | {
    kind: kind for kind in ("implicit", "update", "work", "unrelated")
}
_NEEDS_EVIDENCE = ("implicit", "update", "work")
_WINDOW = 8192


class Figure(Struct, frozen=True):
    group: str
    measure: str
    embeddings: bool
    without: str | None
    """The signal that was switched off."""
    probes: int
    value: float
    held_out_probes: int
    held_out: float | None


def signal_names(parameters: Parameters, embeddings: bool) -> list[str]:
    names = parameters.rank["meaning" if embeddings else "words"]
    signals = dict.fromkeys(name.partition(".")[0] for name in names)
    # Chat files have no tool output, memories or feedback, so these can add nothing.
    return [name for name in signals if name not in ("source", "outdated", "feedback", "links")]


def measure(
    chats: Sequence[Dataset],
    parameters: Parameters,
    embeddings: bool,
    left_out: Sequence[str | None],
    progress: Progress,
    extraction: Extraction | None = None,
) -> list[Figure]:
    split = parameters.about.get("fitted_on", {})
    scores: dict[tuple[str, str, str | None], list[tuple[float, bool]]] = defaultdict(list)
    for dataset in chats:
        with load(dataset, embeddings, progress) as chat:
            probes = extraction.prepare(dataset, chat) if extraction else dataset.probes
            for done, probe in enumerate(probes):
                progress(f"Asking {dataset.group}/{dataset.name}", done / len(probes))
                is_held_out = not dataset.is_training_probe(split, probe)
                for signal in left_out if probe.evidence else [None]:
                    for name, value in _scores(chat, probe, _without(parameters, signal)):
                        scores[dataset.group, name, signal].append((value, is_held_out))
    return [
        Figure(
            *(group, name, embeddings, signal),
            *(len(values), round(fmean(value for value, _ in values), 4)),
            len(held_out := [value for value, is_held_out in values if is_held_out]),
            round(fmean(held_out), 4) if held_out else None,
        )
        for (group, name, signal), values in scores.items()
    ]


def _without(parameters: Parameters, signal: str | None) -> Parameters:
    rank = {
        profile: {name: weights[name] for name in weights if name.partition(".")[0] != signal}
        for profile, weights in parameters.rank.items()
    }
    return replace(parameters, rank=rank)


def _scores(chat: LoadedChat, probe: Probe, parameters: Parameters) -> Iterator[tuple[str, float]]:
    evidence, workspace, scope = chat.evidence(probe), chat.workspace, chat.scope(probe)
    request = SearchRequest(probe.query, workspace.clock(), workspace.embeddings.get())
    request = replace(request, parameters=parameters)
    if probe.kind == "question" and evidence:
        ids = [hit.id for hit in workspace.retriever.search(request, 10, scope)]
        for k in (5, 10):
            share = len(evidence.intersection(ids[:k])) / len(evidence)
            yield f"recall@{k}", share
        if len(evidence) > 1:
            yield "recall@10, several messages", share
    elif probe.kind == "count" and workspace.long_term.memory_state.extraction_cursors:
        request = replace(request, now=chat.now(probe))
        found = workspace.retriever.recall_with_occasions(
            request, scope, workspace.recall_options()
        )
        yield from count_scores(chat, probe, found.hits)
    elif probe.kind in _RECALL_MEASURES:
        request = replace(request, now=chat.now(probe))
        found = workspace.retriever.recall_with_occasions(
            request, scope, workspace.recall_options()
        )
        recalled = any(hit.id in evidence for hit in found.hits[:3])
        if not probe.evidence:
            recalled = bool(found.hits or found.likely_occasions)
        yield _RECALL_MEASURES[probe.kind], float(recalled)
        if probe.group and probe.kind in ("implicit", "unrelated"):
            yield f"{probe.kind}, {probe.group}", float(recalled)
    if probe.kind in _NEEDS_EVIDENCE and evidence:
        is_sent = float(bool(_evidence_in_request(chat, probe, parameters)))
        yield f"{probe.kind}, in the request", is_sent
        yield "implicit, update and work, in the request", is_sent
    elif probe.kind == "count" and evidence:
        share = len(_evidence_in_request(chat, probe, parameters)) / len(probe.evidence)
        yield "occasions in the request" + (f", {probe.form}" if probe.form else ""), share


def _evidence_in_request(chat: LoadedChat, probe: Probe, parameters: Parameters) -> set[str]:
    """The ids of the messages that a line quotes, or whose date it gives as one of a repeat."""
    workspace = chat.workspace
    hits, lines = workspace.recall_for_prompt(
        probe.query,
        window=_WINDOW,
        excluded_ids=frozenset(),
        now=chat.now(probe),
        parameters=parameters,
    )
    evidence, sent = chat.evidence(probe), {line.id for line in lines}
    counted = {hit.id for hit in hits if hit.id in evidence and hit.times > 1}
    dates = " ".join(line.line for line in lines if line.id in counted)
    memories = workspace.long_term.memory_state.memories
    sent |= {memories[id].stored.source or "" for id in sent & memories.keys()}
    messages = workspace.index.read(lambda reader: reader.with_keys(evidence - memories.keys()))
    return {row.key for row in messages if row.key in sent or f"{row.time:%Y-%m-%d}" in dates}
