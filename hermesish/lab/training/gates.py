"""Fits the gates of the log and of the profile, on workspaces of every size."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Struct

from hermesish.errors import UsageError
from hermesish.lab.probes import Probe
from hermesish.lab.retrieval.datasets import EVERYDAY, Dataset, Progress
from hermesish.lab.training import regression
from hermesish.lab.training.probing import MODES, run_probe, training_probes
from hermesish.lab.training.regression import Array
from hermesish.retrieval import gate
from hermesish.retrieval.candidates import gather_candidates, word_scores
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.parameters import (
    Features,
    HiddenUnit,
    Parameters,
    Weights,
    fixed_weights,
    hidden_sum,
    weighted_sum,
)
from hermesish.retrieval.profile import find_statements
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import rank_for_recall
from hermesish.retrieval.request import RecallOptions

# The share of each sort of unrelated probe that may get through. In an assistant's chats, and among
# years of others, more of what is recalled for such a probe is related after all.
_LOG_RATES = {"new": 0.02, "usual": 0.012, "with filler": 0.05, "request": 0.025, "advice": 0.2}
_PROFILE_RATES = {
    "new": 0.004,
    "usual": 0.006,
    "with filler": 0.02,
    "request": 0.015,
    "advice": 0.22,
}
# By words alone, far more get through of the probes that were not fitted on.
_LOG_RATE_SCALES = {"words": 0.65, "meaning": 1}
_OTHER_RATE = 0.09
_HIDDEN_UNITS, _FITS = 8, 4

ASSISTANT_CHATS = Path(__file__).parent / "assistant_chats"

_Candidates = list[tuple[str, Features]]


class Example(Struct, frozen=True):
    """One probe in one workspace, with each candidate's features and whether it is evidence."""

    workspace: str
    kind: str
    log: list[tuple[Features, bool]]
    profile: list[tuple[Features, bool]]

    @property
    def sort(self) -> str:
        """Which of the rates applies, if it is an unrelated probe."""
        return self.kind if self.kind in ("request", "advice") else self.workspace

    @property
    def is_unrelated(self) -> bool:
        return self.kind in ("unrelated", "near miss", "request", "advice")


def collect_examples(
    chats: Sequence[Dataset], split: Mapping[str, str], parameters: Parameters, progress: Progress
) -> dict[str, list[Example]]:
    examples: dict[str, list[Example]] = {mode: [] for mode in MODES}
    kinds = ("cue", "mention", "update", "work", "implicit", "unrelated")
    for dataset, chat, probe in training_probes(chats, split, kinds, progress):
        # Without filler, nearly all that advice can recall is a preference on a nearby subject.
        if probe.group == "advice" and not dataset.filler:
            continue
        evidence = chat.evidence(probe)
        for mode in MODES:
            found = run_probe(chat, probe, mode, parameters, partial(_candidates, probe))
            log, profile = ([(values, key in evidence) for key, values in one] for one in found)
            examples[mode].append(Example(_workspace(dataset), _kind(dataset, probe), log, profile))
    return examples


def _workspace(dataset: Dataset) -> str:
    if dataset.chat.parent == ASSISTANT_CHATS:
        return "assistant with filler" if dataset.filler else "assistant"
    return (
        "with filler" if dataset.filler else "new" if dataset.chat.parent == EVERYDAY else "usual"
    )


def _kind(dataset: Dataset, probe: Probe) -> str:
    if probe.kind == "unrelated":
        is_near_miss = dataset.chat.parent == EVERYDAY and not probe.group
        usual = "near miss" if is_near_miss else probe.kind
        return probe.group if probe.group in ("request", "advice") else usual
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


def fit_log_gate(examples: Sequence[Example], mode: str) -> tuple[Weights, list[HiddenUnit]]:
    """Well-ranked evidence, against whatever unrelated probes found."""
    sizes = Counter((example.workspace, example.kind) for example in examples)
    samples = [
        (features, is_evidence, _log_importance(one) / sizes[one.workspace, one.kind])
        for one in examples
        for features, is_evidence in one.log
        if (is_evidence or one.is_unrelated) and not gate.is_decided(features)
    ]
    names, inputs, targets, weight = _as_arrays(samples, fixed := fixed_weights("gate"))
    # The mean of several fits, because each alone depends on where it started.
    fits = [
        regression.one_hidden_layer(inputs, targets, weight, _HIDDEN_UNITS, 0.001, seed)
        for seed in range(_FITS)
    ]
    weights = regression.as_weights(names, np.mean([fit[0] for fit in fits], axis=0)) | fixed
    units = [
        HiddenUnit(round(float(output) / _FITS, 3), regression.as_weights(names, column))
        for _, hidden, outputs in fits
        for output, column in zip(outputs, hidden.T, strict=True)
    ]

    def score(features: Features) -> float:
        return weighted_sum(features, weights) + hidden_sum(features, units)

    # A probe that a decisive feature lets through is a false positive that no threshold stops.
    ceiling = max(score(features) for features, is_evidence, _ in samples if not is_evidence)
    rates = {sort: rate * _LOG_RATE_SCALES[mode] for sort, rate in _LOG_RATES.items()}
    threshold = _threshold(examples, "log", score, rates, ceiling)
    return weights | {"bias": round(weights["bias"] - threshold, 3)}, units


def _log_importance(example: Example) -> float:
    """Of all the probes of its kind in its sort of workspace, for each of their candidates."""
    if not example.is_unrelated:
        return {"usual": 200, "new": 100, "with filler": 100}.get(example.workspace, 110)
    if example.kind == "advice":  # About half of what these recall is of some use.
        return 100
    if (example.workspace, example.kind) == ("new", "near miss"):
        return 400
    if example.workspace == "assistant":
        return 300
    # Small talk among chatty messages is the hardest to keep out, and so sets the threshold.
    hardest = {"usual": 900, "with filler": 600}
    return hardest.get(example.workspace, 150) if example.kind == "unrelated" else 150


def fit_profile_gate(examples: Sequence[Example]) -> Weights:
    """The statement that a request needs, against all others."""
    importance = {"implicit": 0.1, "advice": 0.1, "request": 1}
    samples = [
        (features, is_evidence, 3 if is_evidence else importance.get(one.kind, 0.3))
        for one in examples
        for features, is_evidence in one.profile
    ]
    names, inputs, targets, weight = _as_arrays(samples, fixed := fixed_weights("profile_gate"))
    weights = (
        regression.as_weights(names, regression.logistic(inputs, targets, weight, penalty=0.1))
        | fixed
    )
    score = partial(weighted_sum, weights=weights)
    threshold = _threshold(examples, "profile", score, _PROFILE_RATES)
    return weights | {"bias": round(weights["bias"] - threshold, 3)}


def _as_arrays(
    samples: Sequence[tuple[Features, bool, float]], fixed: Weights
) -> tuple[list[str], Array, Array, Array]:
    """The names of the features to fit, then the inputs, the targets and their importance."""
    if len({is_evidence for _, is_evidence, _ in samples}) < 2:
        raise UsageError("The gates need probes of the kind `unrelated`, and `cue` or `mention`.")
    rows, labels, importance = zip(*samples, strict=True)
    # A feature that never varies would only take a share of the bias.
    varying = [name for name in rows[0] if len({row.get(name, 0) for row in rows}) > 1]
    names = ["bias", *(name for name in varying if name not in fixed)]
    return names, regression.as_matrix(rows, names), np.array(labels, float), np.array(importance)


def _threshold(
    examples: Sequence[Example],
    search: str,
    score: Callable[[Features], float],
    rates: Mapping[str, float],
    ceiling: float = np.inf,
) -> float:
    """The lowest score that no sort of unrelated probe exceeds more often than its rate."""
    best: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for one in (example for example in examples if example.is_unrelated):
        scores = (score(features) for features, _ in getattr(one, search))
        best[one.sort, one.workspace, one.kind].append(min(ceiling, max(scores, default=-100)))
    return max(
        float(np.quantile(values, 1 - rates.get(sort, _OTHER_RATE)))
        for (sort, *_), values in best.items()
    )
