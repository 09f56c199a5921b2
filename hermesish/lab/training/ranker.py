"""Fits the weights that order search results."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hermesish.lab.probes import Probe
from hermesish.lab.retrieval.datasets import Dataset, LoadedChat, Progress
from hermesish.lab.training import regression
from hermesish.lab.training.probing import MODES, run_probe, training_probes
from hermesish.retrieval import gate
from hermesish.retrieval.candidates import gather_candidates, word_scores
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.parameters import Features, Weights, bundled_parameters, fixed_weights
from hermesish.retrieval.query_context import QueryContext

_KINDS = ("question", "cue", "mention")

_Example = tuple[list[Features], list[float]]
"""One probe's candidates, and each one's share of its evidence."""


def fit_rank(
    chats: Sequence[Dataset], split: Mapping[str, str], progress: Progress
) -> dict[str, Weights]:
    examples: dict[str, list[_Example]] = {mode: [] for mode in MODES}
    for _, chat, probe in training_probes(chats, split, _KINDS, progress):
        for mode in MODES:
            examples[mode] += _example(chat, probe, mode)
    return {mode: _fit(examples[mode]) for mode in MODES}


def _example(chat: LoadedChat, probe: Probe, mode: str) -> Iterator[_Example]:
    evidence = chat.evidence(probe)

    def read(context: QueryContext) -> list[tuple[str, Features]]:
        if context.query.is_chat_message and not gate.has_enough_content(context):
            return []
        features = CandidateFeatures(context, gather_candidates(context, word_scores(context), 10))
        return [(row.key, features.relevance_by_id[row.id]) for row in features.candidates.rows]

    found = run_probe(chat, probe, mode, bundled_parameters(), read)
    if any(key in evidence for key, _ in found):
        shares = [(key in evidence) / len(evidence) for key, _ in found]
        yield [features for _, features in found], shares


def _fit(examples: Sequence[_Example]) -> Weights:
    fixed = fixed_weights("rank")
    names = [name for name in examples[0][0][0] if name not in fixed]
    lists = [(regression.as_matrix(rows, names), np.array(shares)) for rows, shares in examples]
    return regression.as_weights(names, regression.listwise(lists, penalty=0.3)) | fixed
