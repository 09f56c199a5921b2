"""A folder of chat files and probes, each chat loaded into a scratch workspace of its own."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from hermesish.errors import UsageError
from hermesish.importers.chat_file import numbered_chats
from hermesish.importers.writer import ImportWriter, to_log_messages
from hermesish.lab.probes import Probe, read_probes
from hermesish.lab.scratch import scratch_workspace
from hermesish.lab.training.filler_chats import filler_chats
from hermesish.llm.types import Activity
from hermesish.retrieval.request import RECALLABLE
from hermesish.schema.events import Message
from hermesish.store.reader import EVERYTHING, SearchFilter
from hermesish.workspace import Workspace

EVERYDAY = Path(__file__).parent / "everyday"

_VECTOR_CACHE: dict[str, Any] = {}

Progress = Callable[[str, float], object]
"""Called with a label and the fraction done."""


@dataclass(frozen=True)
class Dataset:
    group: str
    name: str
    chat: Path
    probes: Sequence[Probe]
    """Its own, then the shared unrelated ones."""

    @property
    def tests_recall(self) -> bool:
        """True of a person's chats, as opposed to a collection of passages to search."""
        return any(probe.kind in ("cue", "mention") for probe in self.probes)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.chat.read_bytes()).hexdigest()[:12]

    def is_training_probe(self, split: Mapping[str, str], probe: Probe) -> bool:
        """Unrelated probes serve every chat, so half of them are always held out."""
        in_first_half = hashlib.sha256(probe.query.encode()).digest()[0] % 2 == 0
        share = "half" if split and probe.kind == "unrelated" else split.get(self.digest)
        return share == "all" or (share == "half" and in_first_half)


@dataclass(frozen=True)
class LoadedChat:
    workspace: Workspace
    keys: Mapping[int, str]
    """Each message's id, by its number in the chat file."""

    def now(self, probe: Probe) -> datetime:
        return probe.now or self.workspace.clock()

    def scope(self, probe: Probe) -> SearchFilter:
        until = self.now(probe).timestamp()
        return EVERYTHING if probe.kind == "question" else replace(RECALLABLE, until=until)

    def evidence(self, probe: Probe) -> set[str]:
        return {self.keys[number] for number in probe.evidence if number in self.keys}


def find_datasets(folder: Path) -> list[Dataset]:
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}.")
    shared = folder / "unrelated.probes.jsonl"
    unrelated = read_probes(shared) if shared.is_file() else []
    found = []
    for chat in sorted(folder.rglob("*.chat.jsonl")):
        name = chat.name.removesuffix(".chat.jsonl")
        if (file := chat.with_name(f"{name}.probes.jsonl")).is_file():
            numbers = {number for _, numbers in numbered_chats(chat) for number in numbers}
            probes = read_probes(file, numbers)
            dataset = Dataset(chat.parent.resolve().name, name, chat, probes)
            found.append(
                replace(dataset, probes=probes + unrelated) if dataset.tests_recall else dataset
            )
    if not found:
        raise UsageError(f"{folder} has no NAME.chat.jsonl with a NAME.probes.jsonl beside it.")
    return found


def training_split(datasets: Sequence[Dataset]) -> dict[str, str]:
    """What to fit on, by digest: `all` of a group's first chats, or `half` of a lone chat."""
    split: dict[str, str] = {}
    for group in dict.fromkeys(dataset.group for dataset in datasets):
        members = [dataset for dataset in datasets if dataset.group == group]
        if len(members) == 1 or members[0].chat.parent == EVERYDAY:
            split |= {dataset.digest: "half" for dataset in members}
        else:
            split |= {dataset.digest: "all" for dataset in members[: (len(members) + 1) // 2]}
    return split


@contextmanager
def load(
    dataset: Dataset,
    embeddings: bool,
    progress: Progress,
    only: range | None = None,
    filler: Sequence[str] = (),
) -> Iterator[LoadedChat]:
    """`only` selects sessions by the number of their first message. `filler` pads the workspace."""
    chats, messages = [], dict[int, Message]()
    for chat, numbers in numbered_chats(dataset.chat):
        if only is None or numbers[0] in only:
            chats.append(chat)
            messages |= dict(zip(numbers, to_log_messages(chat), strict=True))
    times = [message.created_at for message in messages.values()]
    day_after = max(times) + timedelta(days=1)
    settings = {"recall": {"embeddings": "builtin" if embeddings else "off"}}
    with scratch_workspace(lambda: day_after, settings, quiet=False) as workspace:
        for template in workspace.path.glob("*.md"):
            template.unlink()
        importer = ImportWriter(workspace, "chat")
        for chat in chain(chats, filler_chats(filler, min(times)) if filler else ()):
            importer.add_chat(chat)
        if embedding_index := workspace.embeddings.get():
            embedding_index.embedder.cache = _VECTOR_CACHE
        label = f"Embedding {dataset.group}/{dataset.name}"
        workspace.embeddings.report = partial(_show_download, progress)
        workspace.reindex(lambda done, total: progress(label, done / total))
        yield LoadedChat(workspace, {number: message.id for number, message in messages.items()})


def _show_download(progress: Progress, update: object) -> None:
    if isinstance(update, Activity) and update.text:
        progress(update.text, update.fraction or 0)
