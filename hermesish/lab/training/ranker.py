"""`lab fit`: the weights of the ranker and of the gate, from chats with probes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hermesish.errors import UsageError
from hermesish.lab.probes import Probe
from hermesish.lab.retrieval import datasets
from hermesish.lab.retrieval.datasets import EVERYDAY, Dataset, Loaded, Progress
from hermesish.lab.training import regression
from hermesish.retrieval.candidates import QueryContext, gather_candidates
from hermesish.retrieval.memory_features import MemoryFeatures
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.recall import CONSIDERED, is_specific
from hermesish.retrieval.relevance_features import Features, RelevanceFeatures
from hermesish.retrieval.request import RECALLABLE, SearchRequest
from hermesish.store.reader import EVERYTHING

FALSE_ALARMS = {"words": 0.008, "meaning": 0.017}
"""The gate is set where this share of the unrelated messages that it is fitted on gets through."""

# The public sets cannot show the worth of exact lookups, feelings or feedback, so these are set.
BY_HAND = {"as_typed": 4.0, "source.pasted": -1.5, "source.echo": -1.0, "outdated": -3.0}
BY_HAND |= {"emotion": 2.5, "scene": 0.2, "importance": 0.5, "age": 0.3, "feedback": 1.5}
BY_HAND |= {"links": 1.0}
GATE_BY_HAND = {"faded": -0.6, "feedback": 1.0, "stirred": 5.0}

_FALSE_ALARMS_WHEN_NEW = 0.004
_FALSE_ALARMS_WHEN_LARGE = 0.02
_MOST_SLACK = 2.0
_SMALL = 10
_CREDIT = "docs/benchmarks.md credits the public sets. The everyday set is model-written."


@dataclass(frozen=True)
class _Example:
    group: str
    kind: str
    ranked: list[Features]
    gated: list[Features]
    relevant: list[bool]
    evidence: int


def fit(given: Sequence[Dataset], sentences: Sequence[str], progress: Progress) -> Parameters:
    """With `sentences` to pad the chats with, there is a gate for large workspaces too."""
    unrelated = {it: None for dataset in given for it in dataset.probes if it.kind == "unrelated"}
    bundled = datasets.find_datasets(EVERYDAY)
    everything = [*given, *(replace(it, probes=[*it.probes, *unrelated]) for it in bundled)]
    plan = datasets.split(everything)
    examples = _read_all(everything, plan, (), progress)
    rank = {profile: _rank_weights(found) for profile, found in examples.items()}
    gate = {name: _gate_weights(examples[name], rank[name], FALSE_ALARMS[name]) for name in rank}
    if sentences:
        gate |= _large_gates(everything, plan, rank, sentences, progress)
    names = sorted({it.group for it in everything})
    return Parameters(rank, gate, {"sets": names, "fitted_on": plan, "credit": _CREDIT})


def _large_gates(
    everything: Sequence[Dataset],
    plan: Mapping[str, str],
    rank: Mapping[str, Features],
    sentences: Sequence[str],
    progress: Progress,
) -> dict[str, Features]:
    examples = _read_all([it for it in everything if it.is_a_life], plan, sentences, progress)
    return {
        f"{it}, large": _gate_weights(examples[it], rank[it], _FALSE_ALARMS_WHEN_LARGE)
        for it in rank
    }


def _read_all(
    given: Sequence[Dataset], plan: Mapping[str, str], padding: Sequence[str], progress: Progress
) -> dict[str, list[_Example]]:
    examples: dict[str, list[_Example]] = {"words": [], "meaning": []}
    settings = {"recall": {"embeddings": "builtin"}}
    for dataset in (it for it in given if it.digest in plan):
        digest = dataset.digest
        probes = [
            form
            for probe in dataset.probes
            if datasets.is_fitted_on(plan, digest, probe)
            for form in _as_asked_and_unasked(dataset, probe)
            if not (padding and form.kind == "question")
        ]
        for keep in [None] if padding else _sizes(dataset):
            with datasets.loaded(dataset, settings, progress, keep, padding) as chat:
                for done, probe in enumerate(probes):
                    progress(f"Reading {dataset.group}/{dataset.name}", done / len(probes))
                    for profile, found in examples.items():
                        found += _examples(dataset, chat, probe, profile == "meaning")
    return examples


def _sizes(dataset: Dataset) -> list[range | None]:
    """The bundled chats also come in pieces, so that the gate learns what a new workspace is."""
    if dataset.chat.parent != EVERYDAY:
        return [None]
    size = max(number for probe in dataset.probes for number in probe.evidence) + 1
    return [None, *(range(start, start + _SMALL) for start in range(0, size, _SMALL))]


def _as_asked_and_unasked(dataset: Dataset, probe: Probe) -> list[Probe]:
    """A question typed into the chat should bring up its answer too."""
    if probe.kind == "question" and dataset.is_a_life:
        return [probe, replace(probe, kind="question in a chat")]
    return [probe]


def _examples(dataset: Dataset, chat: Loaded, probe: Probe, meaning: bool) -> Iterator[_Example]:
    evidence, unprompted = chat.evidence(probe), probe.kind != "question"
    if probe.evidence and not evidence:
        return

    def read(cue: QueryContext) -> _Example:
        rows, beside, _ = (
            gather_candidates(cue, 10) if is_specific(cue) or not unprompted else ([], [], ())
        )
        scene, leaning = RelevanceFeatures(cue, rows, beside), MemoryFeatures(cue)
        return _Example(
            dataset.group,
            probe.kind,
            [scene.for_rank(row) | leaning.for_rank(row) for row in rows],
            [scene.for_gate(row) | leaning.for_gate(row) for row in rows if unprompted],
            [row.key in evidence for row in rows],
            len(evidence),
        )

    now, workspace = probe.now or chat.day_after, chat.workspace
    scope = replace(RECALLABLE, until=now.timestamp()) if unprompted else EVERYTHING
    ask = SearchRequest(probe.query, now, workspace.embeddings.get(meaning))
    yield workspace.retriever.with_query_context(ask, scope, read, unprompted=unprompted)


def _matrix(signals: Sequence[Features], names: Sequence[str]) -> regression.Array:
    return np.array([[it.get(name, 0) for name in names] for it in signals], np.float64)


def _named(names: Sequence[str], values: regression.Array) -> Features:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}


def _rank_weights(examples: Sequence[_Example]) -> Features:
    usable = [it for it in examples if any(it.relevant) and it.kind != "question in a chat"]
    names = [name for name in usable[0].ranked[0] if name not in BY_HAND]
    lists = [(_matrix(it.ranked, names), np.array(it.relevant) / it.evidence) for it in usable]
    return _named(names, regression.listwise(lists, penalty=0.3)) | BY_HAND


def _gate_weights(examples: Sequence[_Example], rank: Features, false_alarms: float) -> Features:
    """Evidence that was ranked well, against whatever an unrelated message found."""
    unrelated = [it for it in examples if it.kind == "unrelated"]
    wanted = [
        (f"{it.group} {it.kind}", it.gated[at])
        for it in examples
        if it.gated
        for at in _leaders(it, rank)
        if it.relevant[at]
    ]
    if not wanted or not unrelated:
        raise UsageError("The gate needs probes of the kind `unrelated`, and `cue` or `mention`.")
    unwanted = [(it.group, it.gated[at]) for it in unrelated for at in _leaders(it, rank)]
    names = [name for name in wanted[0][1] if name not in (*GATE_BY_HAND, "new_workspace")]
    # A signal that never varies would only take a share of the bias.
    names = [it for it in names if it == "bias" or len({s[it] for _, s in unwanted}) > 1]
    targets = np.array([1.0] * len(wanted) + [0.0] * len(unwanted))
    # Each group has the same say, however many probes it has.
    classes = [
        (group, target) for (group, _), target in zip(wanted + unwanted, targets, strict=True)
    ]
    sizes = Counter(classes)
    importance = np.array([100 * (6 - 5 * it[1]) / sizes[it] for it in classes])
    inputs = _matrix([signals for _, signals in wanted + unwanted], names)
    weights = regression.logistic(inputs, targets, importance, penalty=0.04)
    names, weights = [*names, *GATE_BY_HAND], np.append(weights, list(GATE_BY_HAND.values()))
    gate = _named(names, weights)

    def threshold(probes: Sequence[_Example], share: float) -> float:
        highest = [
            max((_score(it.gated[at], gate) for at in _leaders(it, rank)), default=-100)
            for it in probes
        ]
        return float(np.quantile(highest, 1 - share))

    # In a new workspace there is less for a stray message to resemble, so less is asked of a hit.
    new = [it for it in unrelated if it.group == EVERYDAY.name]
    usual = threshold([it for it in unrelated if it.group != EVERYDAY.name] or new, false_alarms)
    slack = min(_MOST_SLACK, max(0, usual - threshold(new, _FALSE_ALARMS_WHEN_NEW)))
    return gate | {"bias": round(gate["bias"] - usual, 3), "new_workspace": round(slack, 3)}


def _score(signals: Features, weights: Features) -> float:
    return sum(weights.get(name, 0) * value for name, value in signals.items())


def _leaders(example: _Example, rank: Features) -> list[int]:
    if not example.ranked:
        return []
    scores = _matrix(example.ranked, list(rank)) @ np.array(list(rank.values()))
    return [int(at) for at in np.argsort(-scores, kind="stable")[:CONSIDERED]]
