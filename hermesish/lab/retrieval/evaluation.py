"""`lab recall`: how well search and unprompted recall find the evidence of probes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from hermesish.lab.probes import Probe
from hermesish.lab.retrieval import datasets
from hermesish.lab.retrieval.datasets import Dataset, Loaded, Progress
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.request import RECALLABLE
from hermesish.store.reader import EVERYTHING

_UNPROMPTED = {"cue": "cues", "mention": "mentions", "unrelated": "unrelated"}


@dataclass(frozen=True)
class Figure:
    group: str
    measure: str
    embeddings: bool
    without: str | None
    """The part of the score that was switched off."""
    probes: int
    value: float
    held_out_probes: int
    held_out: float | None


def parts_of(weights: Parameters, embeddings: bool) -> list[str]:
    names = weights.rank["meaning" if embeddings else "words"]
    parts = dict.fromkeys(name.partition(".")[0] for name in names)
    # Chat files have no tool output, memories or feedback, so these can add nothing.
    return [it for it in parts if it not in ("source", "outdated", "feedback", "links")]


def measure(
    given: Sequence[Dataset],
    weights: Parameters,
    embeddings: bool,
    left_out: Sequence[str | None],
    progress: Progress,
) -> list[Figure]:
    plan = weights.about.get("fitted_on", {})
    scores: dict[tuple[str, str, str | None], list[tuple[float, bool]]] = defaultdict(list)
    settings = {"recall": {"embeddings": "builtin" if embeddings else "off"}}
    for dataset in given:
        digest = dataset.digest
        with datasets.loaded(dataset, settings, progress) as chat:
            for done, probe in enumerate(dataset.probes):
                progress(f"Asking {dataset.group}/{dataset.name}", done / len(dataset.probes))
                held_out = not datasets.is_fitted_on(plan, digest, probe)
                for part in left_out if probe.evidence else [None]:
                    for name, value in _scores(chat, probe, _without(weights, part)):
                        scores[dataset.group, name, part].append((value, held_out))
    return [
        Figure(
            *(group, name, embeddings, part),
            *(len(values), round(fmean(value for value, _ in values), 4)),
            len(kept := [value for value, held_out in values if held_out]),
            round(fmean(kept), 4) if kept else None,
        )
        for (group, name, part), values in scores.items()
    ]


def _without(weights: Parameters, part: str | None) -> Parameters:
    rank = {
        profile: {name: value for name, value in named.items() if name.partition(".")[0] != part}
        for profile, named in weights.rank.items()
    }
    return replace(weights, rank=rank)


def _scores(chat: Loaded, probe: Probe, parameters: Parameters) -> Iterator[tuple[str, float]]:
    evidence, workspace = chat.evidence(probe), chat.workspace
    request = replace(workspace.search_request(probe.query), parameters=parameters)
    if probe.kind == "question" and evidence:
        found = [hit.id for hit in workspace.retriever.search(request, 10, EVERYTHING)]
        for k in (5, 10):
            share = len(evidence.intersection(found[:k])) / len(evidence)
            yield f"recall@{k}", share
        if len(evidence) > 1:
            yield "recall@10, several messages", share
    elif probe.kind in _UNPROMPTED:
        now = probe.now or chat.day_after
        scope = replace(RECALLABLE, until=now.timestamp())
        hits = workspace.retriever.recall(
            replace(request, now=now), scope, workspace.recall_options()
        )[:3]
        fired = any(hit.id in evidence for hit in hits) if probe.evidence else bool(hits)
        yield _UNPROMPTED[probe.kind], float(fired)
