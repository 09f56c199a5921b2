"""`lab fit`: fits the weights of the ranker and of the gate, on chats with probes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hermesish.errors import UsageError
from hermesish.lab.probes import Probe
from hermesish.lab.retrieval import datasets
from hermesish.lab.retrieval.datasets import EVERYDAY, Dataset, LoadedChat, Progress
from hermesish.lab.training import regression
from hermesish.retrieval import gate
from hermesish.retrieval.candidates import Candidates, gather_candidates
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.parameters import (
    Features,
    Parameters,
    Weights,
    bundled_parameters,
    fixed_weights,
    weighted_sum,
)
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.request import SearchRequest

# The gate's threshold is set where this share of the unrelated probes gets through.
_FALSE_POSITIVE_RATES = {"words": 0.008, "meaning": 0.017, "new": 0.004, "large": 0.02}
_MAX_NEW_WORKSPACE_BONUS = 2.0
_NEW_WORKSPACE_MESSAGES = 10
_CREDIT = "docs/benchmarks.md credits the public sets. The everyday set is model-written."


@dataclass(frozen=True)
class _Example:
    """One probe. Each list has an item for each candidate."""

    group: str
    kind: str
    rank_features: list[Features]
    gate_features: list[Features]
    is_evidence: list[bool]
    evidence_count: int

    def at_gate(self, rank: Weights) -> list[tuple[Features, bool]]:
        """The gate features and the labels of the best-ranked candidates."""
        scores = [weighted_sum(features, rank) for features in self.rank_features]
        order = sorted(range(len(self.gate_features)), key=lambda index: -scores[index])
        depth = bundled_parameters().limits["rank.recall_depth"]
        return [(self.gate_features[index], self.is_evidence[index]) for index in order[:depth]]


def fit(given: Sequence[Dataset], filler: Sequence[str], progress: Progress) -> Parameters:
    """With `filler` sentences to pad the chats with, it also fits the gate for large workspaces."""
    probes = dict.fromkeys(probe for dataset in given for probe in dataset.probes)
    unrelated = [probe for probe in probes if probe.kind == "unrelated"]
    bundled = datasets.find_datasets(EVERYDAY)
    chats = [*given, *(replace(chat, probes=[*chat.probes, *unrelated]) for chat in bundled)]
    split = datasets.training_split(chats)
    rank, gates = {}, {}
    for profile, examples in _collect_examples(chats, split, (), progress).items():
        rank[profile] = _fit_rank(examples)
        gates[profile] = _fit_gate(examples, rank[profile], _FALSE_POSITIVE_RATES[profile])
    if filler:
        personal = [chat for chat in chats if chat.tests_recall]
        for profile, examples in _collect_examples(personal, split, filler, progress).items():
            rate = _FALSE_POSITIVE_RATES["large"]
            gates[f"{profile}, large"] = _fit_gate(examples, rank[profile], rate)
    about = {"sets": sorted({chat.group for chat in chats}), "fitted_on": split, "credit": _CREDIT}
    return replace(bundled_parameters(), rank=rank, gate=gates, about=about)


def _collect_examples(
    chats: Sequence[Dataset], split: Mapping[str, str], filler: Sequence[str], progress: Progress
) -> dict[str, list[_Example]]:
    examples: dict[str, list[_Example]] = {"words": [], "meaning": []}
    for dataset in (chat for chat in chats if chat.digest in split):
        probes = []
        for probe in dataset.probes:
            if dataset.is_training_probe(split, probe):
                if not (filler and probe.kind == "question"):
                    probes.append(probe)
                # A question typed into the chat should bring up its answer too.
                if probe.kind == "question" and dataset.tests_recall:
                    probes.append(replace(probe, kind="question in a chat"))
        for messages in [None] if filler else _message_ranges(dataset):
            with datasets.load(dataset, True, progress, messages, filler) as chat:
                for done, probe in enumerate(probes):
                    progress(f"Reading {dataset.group}/{dataset.name}", done / len(probes))
                    for profile, collected in examples.items():
                        collected += _example(dataset, chat, probe, profile == "meaning")
    return examples


def _message_ranges(dataset: Dataset) -> list[range | None]:
    """The bundled chats are also read in pieces, so that the gate sees new workspaces."""
    if dataset.chat.parent != EVERYDAY:
        return [None]
    end = max(number for probe in dataset.probes for number in probe.evidence) + 1
    step = _NEW_WORKSPACE_MESSAGES
    return [None, *(range(start, start + step) for start in range(0, end, step))]


def _example(dataset: Dataset, chat: LoadedChat, probe: Probe, embed: bool) -> Iterator[_Example]:
    evidence, is_recall = chat.evidence(probe), probe.kind != "question"

    def read(context: QueryContext) -> _Example:
        candidates = Candidates([], [], set())
        if not is_recall or gate.has_enough_content(context):
            candidates = gather_candidates(context, 10)
        features, rows = CandidateFeatures(context, candidates), candidates.rows
        return _Example(
            dataset.group,
            probe.kind,
            [features.relevance_by_id[row.id] | features.memory.for_rank(row) for row in rows],
            [gate.gate_features(features, row) for row in rows if is_recall],
            [row.key in evidence for row in rows],
            len(evidence),
        )

    if evidence or not probe.evidence:
        request = SearchRequest(probe.query, chat.now(probe), chat.workspace.embeddings.get(embed))
        yield chat.workspace.retriever.run(read, request, chat.scope(probe), is_recall=is_recall)


def _matrix(rows: Sequence[Features], names: Sequence[str]) -> regression.Array:
    return np.array([[features.get(name, 0) for name in names] for features in rows], np.float64)


def _named(names: Sequence[str], values: regression.Array) -> Weights:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}


def _fit_rank(examples: Sequence[_Example]) -> Weights:
    fixed = fixed_weights("rank")
    usable = [one for one in examples if any(one.is_evidence) and one.kind != "question in a chat"]
    names = [name for name in usable[0].rank_features[0] if name not in fixed]
    lists = [
        (_matrix(one.rank_features, names), np.array(one.is_evidence) / one.evidence_count)
        for one in usable
    ]
    return _named(names, regression.listwise(lists, penalty=0.3)) | fixed


def _fit_gate(examples: Sequence[_Example], rank: Weights, false_positive_rate: float) -> Weights:
    """Logistic regression of well-ranked evidence against whatever unrelated probes found."""
    samples = [
        (features, is_evidence, (example.group, example.kind))
        for example in examples
        for features, is_evidence in example.at_gate(rank)
        if (is_evidence or example.kind == "unrelated") and not gate.is_decided(features)
    ]
    negatives = [features for features, is_evidence, _ in samples if not is_evidence]
    if not 0 < len(negatives) < len(samples):
        raise UsageError("The gate needs probes of the kind `unrelated`, and `cue` or `mention`.")
    fixed = fixed_weights("gate")
    # A feature that never varies would only take a share of the bias.
    varying = [name for name in negatives[0] if len({row[name] for row in negatives}) > 1]
    names = ["bias", *(name for name in varying if name not in (*fixed, "new_workspace"))]
    rows, labels, groups = zip(*samples, strict=True)
    # Each group counts the same however many probes it has, and negatives count six times.
    targets, sizes = np.array(labels, float), Counter(groups)
    importance = 100 * (6 - 5 * targets) / np.array([sizes[group] for group in groups])
    fitted = regression.logistic(_matrix(rows, names), targets, importance, penalty=0.04)
    weights = _named(names, fitted) | fixed
    # A probe that a decisive feature lets through is a false positive that no threshold stops.
    ceiling = max(weighted_sum(features, weights) for features in negatives)

    def threshold(probes: Sequence[_Example], rate: float) -> float:
        scores = [[weighted_sum(row, weights) for row, _ in one.at_gate(rank)] for one in probes]
        return float(np.quantile([min(ceiling, max([-100, *row])) for row in scores], 1 - rate))

    # A new workspace has fewer chance matches, so its threshold can be lower.
    unrelated = [example for example in examples if example.kind == "unrelated"]
    new = [example for example in unrelated if example.group == EVERYDAY.name]
    others = [example for example in unrelated if example.group != EVERYDAY.name]
    usual = threshold(others or new, false_positive_rate)
    bonus = max(0, usual - threshold(new, _FALSE_POSITIVE_RATES["new"]))
    bonus = min(_MAX_NEW_WORKSPACE_BONUS, bonus)
    return weights | {"bias": round(weights["bias"] - usual, 3), "new_workspace": round(bonus, 3)}
