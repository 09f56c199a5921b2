"""A folder of chat files and probes, each chat loaded into a scratch workspace of its own."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.importers.chat_file import numbered_chats
from hermesish.importers.writer import ImportedChat, ImportWriter, to_log_messages
from hermesish.lab.probes import Probe, read_probes
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm.types import Activity
from hermesish.retrieval.request import RECALLABLE
from hermesish.schema.events import Message
from hermesish.store.reader import EVERYTHING, SearchFilter
from hermesish.workspace import Workspace

EVERYDAY = Path(__file__).parent / "everyday"

_FILLER_NAME = "filler.chat.jsonl"
_VECTOR_CACHE: dict[str, Any] = {}

Progress = Callable[[str, float], object]
"""Called with a label and the fraction done."""


class Dataset(Struct, frozen=True, dict=True):
    group: str
    name: str
    chat: Path
    probes: Sequence[Probe]
    """Its own, then the shared unrelated ones."""
    filler: Path | None = None
    """A chat file of other conversations, loaded into the same workspace."""

    @property
    def tests_recall(self) -> bool:
        """True of a person's chats, as opposed to a collection of passages to search."""
        return any(probe.kind in ("cue", "mention") for probe in self.probes)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.chat.read_bytes()).hexdigest()[:12]

    def is_training_probe(self, split: Mapping[str, str], probe: Probe) -> bool:
        """The shared unrelated probes serve every chat, so half of them are always held out."""
        in_first_half = hashlib.sha256(probe.query.encode()).digest()[0] % 2 == 0
        is_shared = probe.kind == "unrelated" and self.tests_recall
        share = "half" if split and is_shared else split.get(self.digest)
        return share == "all" or (share == "half" and in_first_half)


class LoadedChat(Struct, frozen=True):
    workspace: Workspace
    keys: Mapping[int, str]
    """Each message's id, by its number in the chat file."""

    def now(self, probe: Probe) -> datetime:
        return probe.now or self.workspace.clock()

    def scope(self, probe: Probe) -> SearchFilter:
        until = self.now(probe).timestamp()
        return EVERYTHING if probe.kind == "question" else replace(RECALLABLE, until=until)

    def evidence(self, probe: Probe) -> set[str]:
        """The ids of its messages, and of the memories that were extracted from them."""
        keys = {self.keys[number] for number in probe.evidence if number in self.keys}
        by_source = self.workspace.long_term.memory_state.by_source_message
        return keys | {memory.id for key in keys for memory in by_source.get(key, ())}


def find_datasets(folder: Path, filler: Path | None = None) -> list[Dataset]:
    """Without `filler`, a chat is loaded with the filler.chat.jsonl beside it, if there is one."""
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
            beside = chat.with_name(_FILLER_NAME)
            padding = filler or (beside if beside.is_file() and beside != chat else None)
            dataset = Dataset(chat.parent.resolve().name, name, chat, probes, padding)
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
    dataset: Dataset, embeddings: bool, progress: Progress, only: range | None = None
) -> Iterator[LoadedChat]:
    """`only` selects sessions by the number of their first message."""
    chats, messages = [], dict[int, Message]()
    for chat, numbers in numbered_chats(dataset.chat):
        if only is None or numbers[0] in only:
            chats.append(chat)
            messages |= dict(zip(numbers, to_log_messages(chat), strict=True))
    day_after = max(message.created_at for message in messages.values()) + timedelta(days=1)
    with scratch_workspace(lambda: day_after, _settings(embeddings), quiet=False) as workspace:
        if dataset.filler:
            indexed = _indexed_filler(dataset.filler.resolve(), embeddings, progress)
            shutil.copytree(indexed.name, workspace.path, dirs_exist_ok=True)
        _add_chats(workspace, chats, f"{dataset.group}/{dataset.name}", progress)
        yield LoadedChat(workspace, {number: message.id for number, message in messages.items()})


@cache
def _indexed_filler(file: Path, embeddings: bool, progress: Progress) -> TemporaryDirectory[str]:
    """A workspace to copy, because importing and embedding the filler takes minutes."""
    folder = TemporaryDirectory(prefix="hermesish-lab-")
    with Workspace.open(Path(folder.name), settings=_settings(embeddings)) as workspace:
        _add_chats(workspace, (chat for chat, _ in numbered_chats(file)), file.name, progress)
    return folder


def _settings(embeddings: bool) -> dict[str, Any]:
    return {"recall": {"embeddings": "builtin" if embeddings else "off"}}


def _add_chats(
    workspace: Workspace, chats: Iterable[ImportedChat], label: str, progress: Progress
) -> None:
    for template in workspace.path.glob("*.md"):
        template.unlink()
    importer = ImportWriter(workspace, "chat")
    for chat in chats:
        importer.add_chat(chat)
    workspace.index.catch_up()
    workspace.embeddings.report = partial(_show_download, progress)
    if index := workspace.embeddings.get():
        index.embedder.cache = _VECTOR_CACHE
        index.embedder.start()
        index.catch_up(lambda done, total: progress(f"Embedding {label}", done / total))


def _show_download(progress: Progress, update: object) -> None:
    if isinstance(update, Activity) and update.text:
        progress(update.text, update.fraction or 0)
