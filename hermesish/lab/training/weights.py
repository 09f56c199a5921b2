"""`lab fit`: fits the weights of the ranker and of the gates, on chats with probes."""

from collections.abc import Sequence

from msgspec.structs import replace

from hermesish.lab.probes import Probe
from hermesish.lab.retrieval import datasets
from hermesish.lab.retrieval.datasets import EVERYDAY, Dataset, Progress
from hermesish.lab.training import gates
from hermesish.lab.training.profile import EXAMPLES, Examples
from hermesish.lab.training.ranker import fit_rank
from hermesish.retrieval.parameters import HiddenUnit, Parameters, Weights, bundled_parameters

_NEWS_STEP = 3
_CREDIT = "docs/benchmarks.md credits the public sets. The bundled ones are model-written."


def fit(given: Sequence[Dataset], progress: Progress, *, only_gates: bool = False) -> Parameters:
    """Without `implicit` probes, the profile keeps its bundled gate."""
    personal = (dataset for dataset in given if dataset.tests_recall)
    probes = dict.fromkeys(probe for dataset in personal for probe in dataset.probes)
    unrelated = [probe for probe in probes if probe.kind == "unrelated"]
    bundled = datasets.find_datasets(EVERYDAY)
    chats = [*given, *(replace(chat, probes=[*chat.probes, *unrelated]) for chat in bundled)]
    split, fitted = datasets.training_split(chats), bundled_parameters()
    about = {"sets": sorted({chat.group for chat in chats}), "fitted_on": split, "credit": _CREDIT}
    if only_gates:
        about["sets"] = sorted({*about["sets"], *fitted.about["sets"]})
        about["fitted_on"] = fitted.about["fitted_on"] | split
    else:
        fitted = replace(fitted, rank=fit_rank(chats, split, progress))
    chats += (assistant_chats := datasets.find_datasets(gates.ASSISTANT_CHATS))
    split = split | {chat.digest: "all" for chat in assistant_chats}
    examples = gates.collect_examples(
        list(map(_with_news, _in_both_sizes(chats))), split, fitted, progress
    )
    weights: dict[str, Weights] = {}
    units: dict[str, list[HiddenUnit]] = {}
    for mode in examples:
        weights[mode], units[mode] = gates.fit_log_gate(examples[mode], mode)
    fitted = replace(fitted, gate=weights, gate_units=units)
    if any(probe.kind == "implicit" for dataset in given for probe in dataset.probes):
        profile = {mode: gates.fit_profile_gate(examples[mode]) for mode in examples}
        fitted = replace(fitted, profile_gate=profile)
    return replace(fitted, about=about)


def _with_news(chat: Dataset) -> Dataset:
    """Nearly all public unrelated probes are requests, but people also tell unrelated things."""
    if chat.filler or chat.chat.parent not in (EVERYDAY, gates.ASSISTANT_CHATS):
        return chat
    news = Examples.read(EXAMPLES).news[::_NEWS_STEP]
    return replace(chat, probes=[*chat.probes, *(Probe("unrelated", text, ()) for text in news)])


def _in_both_sizes(chats: Sequence[Dataset]) -> list[Dataset]:
    """Each chat alone and, if any has filler, also with it. So a gate learns what size does."""
    filler = next((chat.filler for chat in chats if chat.filler), None)
    alone = [replace(chat, filler=None) for chat in chats]
    return alone + [replace(chat, filler=chat.filler or filler) for chat in chats if filler]
