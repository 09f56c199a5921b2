"""Fits the gates of the log and of the profile, on workspaces of every size."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hermesish.errors import UsageError
from hermesish.lab.probes import Probe
from hermesish.lab.retrieval.datasets import EVERYDAY, Dataset, Progress
from hermesish.lab.training import regression
from hermesish.lab.training.probing import MODES, run_probe, training_probes
from hermesish.retrieval import gate
from hermesish.retrieval.candidates import gather_candidates, word_scores
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.parameters import (
    Features,
    Parameters,
    Weights,
    fixed_weights,
    weighted_sum,
)
from hermesish.retrieval.profile import find_statements
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import rank_for_recall
from hermesish.retrieval.request import RecallOptions

# A gate's threshold is the lowest at which no sort of unrelated probe gets through more often than
# this. Among years of other chats, more of what is recalled for an unrelated probe is related.
_LOG_RATES = {"new": 0.004, "usual": 0.018, "with filler": 0.04, "advice": 0.2}
_PROFILE_RATES = {"new": 0.004, "usual": 0.006, "with filler": 0.02, "advice": 0.2}
_MAX_NEW_WORKSPACE_BONUS = 2.0

_Candidates = list[tuple[str, Features]]


@dataclass(frozen=True)
class Example:
    """One probe in one workspace, with each candidate's features and whether it is evidence."""

    workspace: str
    kind: str
    log: list[tuple[Features, bool]]
    profile: list[tuple[Features, bool]]

    @property
    def sort(self) -> str:
        """Which of the rates applies, if it is an unrelated probe."""
        return "advice" if self.kind == "advice" else self.workspace

    @property
    def is_unrelated(self) -> bool:
        return self.kind in ("unrelated", "request", "advice")


def collect_examples(
    chats: Sequence[Dataset], split: Mapping[str, str], parameters: Parameters, progress: Progress
) -> dict[str, list[Example]]:
    examples: dict[str, list[Example]] = {mode: [] for mode in MODES}
    kinds = ("cue", "mention", "implicit", "unrelated")
    for dataset, chat, probe in training_probes(chats, split, kinds, progress):
        # Without filler, nearly all that advice can recall is a preference on a nearby subject.
        if probe.group == "advice" and not dataset.filler:
            continue
        evidence, size = chat.evidence(probe), "new" if dataset.chat.parent == EVERYDAY else "usual"
        for mode in MODES:
            found = run_probe(chat, probe, mode, parameters, partial(_candidates, probe))
            log, profile = ([(values, key in evidence) for key, values in one] for one in found)
            workspace = "with filler" if dataset.filler else size
            examples[mode].append(Example(workspace, _kind(dataset, probe), log, profile))
    return examples


def _kind(dataset: Dataset, probe: Probe) -> str:
    if probe.kind == "unrelated":
        return probe.group if probe.group in ("request", "advice") else probe.kind
    return probe.kind if probe.kind == "implicit" else f"{probe.kind} in {dataset.group}"


def _candidates(probe: Probe, context: QueryContext) -> tuple[_Candidates, _Candidates]:
    """Those that reach the log's gate, and those that reach the profile's."""
    log: _Candidates = []
    profile: _Candidates = []
    if not gate.has_enough_content(context):
        return log, profile
    scores, depth = word_scores(context), context.parameters.limits["rank.recall_depth"]
    if probe.kind != "implicit":
        features = CandidateFeatures(context, gather_candidates(context, scores, depth))
        rows = [scored.row for scored in rank_for_recall(features, RecallOptions())]
        log = [(row.key, gate.gate_features(features, row)) for row in rows]
    if probe.kind in ("implicit", "unrelated"):
        profile = [(found.row.key, found.features) for found in find_statements(context, scores)]
    return log, profile


def fit_log_gate(examples: Sequence[Example]) -> Weights:
    """Well-ranked evidence, against whatever unrelated probes found."""
    sizes = Counter((example.workspace, example.kind) for example in examples)
    samples = [
        (features, is_evidence, _log_importance(one) / sizes[one.workspace, one.kind])
        for one in examples
        for features, is_evidence in one.log
        if (is_evidence or one.is_unrelated) and not gate.is_decided(features)
    ]
    weights = _logistic(samples, fixed_weights("gate") | {"new_workspace": 0}, penalty=0.3)
    # A probe that a decisive feature lets through is a false positive that no threshold stops.
    ceiling = max(weighted_sum(row, weights) for row, is_evidence, _ in samples if not is_evidence)
    thresholds = _thresholds(examples, "log", weights, _LOG_RATES, ceiling)
    # A new workspace has fewer chance matches, so its threshold can be lower.
    new = thresholds.pop("new", None)
    usual = max(thresholds.values(), default=new or 0)
    bonus = 0 if new is None else min(_MAX_NEW_WORKSPACE_BONUS, max(0, usual - new))
    return weights | {"bias": round(weights["bias"] - usual, 3), "new_workspace": round(bonus, 3)}


def _log_importance(example: Example) -> float:
    """Of all the probes of its kind in its sort of workspace, for each of their candidates."""
    if example.kind == "advice":  # About half of what these recall is of some use.
        return 25
    return (150 if example.is_unrelated else 100) * (2 if example.workspace == "usual" else 1)


def fit_profile_gate(examples: Sequence[Example]) -> Weights:
    """The statement that a request needs, against all others."""
    importance = {"implicit": 0.1, "advice": 0.1, "request": 1, "unrelated": 0.3}
    samples = [
        (features, is_evidence, 3 if is_evidence else importance[one.kind])
        for one in examples
        for features, is_evidence in one.profile
    ]
    weights = _logistic(samples, fixed_weights("profile_gate"), penalty=0.1)
    threshold = max(_thresholds(examples, "profile", weights, _PROFILE_RATES).values())
    return weights | {"bias": round(weights["bias"] - threshold, 3)}


def _logistic(
    samples: Sequence[tuple[Features, bool, float]], fixed: Weights, penalty: float
) -> Weights:
    if len({is_evidence for _, is_evidence, _ in samples}) < 2:
        raise UsageError("The gates need probes of the kind `unrelated`, and `cue` or `mention`.")
    rows, labels, importance = zip(*samples, strict=True)
    # A feature that never varies would only take a share of the bias.
    varying = [name for name in rows[0] if len({row.get(name) for row in rows}) > 1]
    names = ["bias", *(name for name in varying if name not in fixed)]
    inputs = regression.as_matrix(rows, names)
    fitted = regression.logistic(inputs, np.array(labels, float), np.array(importance), penalty)
    return regression.as_weights(names, fitted) | fixed


def _thresholds(
    examples: Sequence[Example],
    search: str,
    weights: Weights,
    rates: Mapping[str, float],
    ceiling: float = np.inf,
) -> dict[str, float]:
    """For each sort of unrelated probe, the score that its rate of them exceed."""
    best: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for one in (example for example in examples if example.is_unrelated):
        scores = (weighted_sum(features, weights) for features, _ in getattr(one, search))
        best[one.sort, one.workspace, one.kind].append(min(ceiling, max(scores, default=-100)))
    thresholds: dict[str, float] = {}
    for (sort, _, _), values in best.items():
        threshold = float(np.quantile(values, 1 - rates[sort]))
        thresholds[sort] = max(threshold, thresholds.get(sort, threshold))
    return thresholds
