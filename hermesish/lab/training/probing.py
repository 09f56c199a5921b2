"""Runs the probes that weights are fitted on through the real stages of retrieval."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

from hermesish.lab.probes import Probe
from hermesish.lab.retrieval.datasets import EVERYDAY, Dataset, LoadedChat, Progress, load
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.request import SearchRequest

T = TypeVar("T")

MODES = ("words", "meaning")

_NEW_WORKSPACE_MESSAGES = 10


def training_probes(
    chats: Sequence[Dataset], split: Mapping[str, str], kinds: Collection[str], progress: Progress
) -> Iterator[tuple[Dataset, LoadedChat, Probe]]:
    for dataset in chats:
        probes = [probe for probe in dataset.probes if probe.kind in kinds]
        probes = [probe for probe in probes if dataset.is_training_probe(split, probe)]
        for messages in _message_ranges(dataset) if probes and dataset.digest in split else ():
            with load(dataset, True, progress, messages) as chat:
                for done, probe in enumerate(probes):
                    progress(f"Reading {dataset.group}/{dataset.name}", done / len(probes))
                    if chat.evidence(probe) or not probe.evidence:
                        yield dataset, chat, probe


def _message_ranges(dataset: Dataset) -> list[range | None]:
    """The bundled chats are also read in pieces, so that the gates see new workspaces."""
    if dataset.chat.parent != EVERYDAY or dataset.filler:
        return [None]
    end = max(number for probe in dataset.probes for number in probe.evidence) + 1
    step = _NEW_WORKSPACE_MESSAGES
    return [None, *(range(start, start + step) for start in range(0, end, step))]


def run_probe(
    chat: LoadedChat,
    probe: Probe,
    mode: str,
    parameters: Parameters,
    stages: Callable[[QueryContext], T],
) -> T:
    embeddings = chat.workspace.embeddings.get(mode == "meaning")
    request = SearchRequest(probe.query, chat.now(probe), embeddings, parameters=parameters)
    is_recall = probe.kind != "question"
    return chat.workspace.retriever.run(stages, request, chat.scope(probe), is_recall=is_recall)
