"""A folder of chat files and probes, each chat loaded into a scratch workspace of its own."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from hermesish.errors import UsageError
from hermesish.importers.chat_file import numbered_chats
from hermesish.importers.writer import ImportWriter, to_log_messages
from hermesish.lab.probes import Probe, read_probes
from hermesish.lab.scratch import scratch_workspace
from hermesish.lab.training.filler_chats import padding
from hermesish.llm.types import Activity
from hermesish.workspace import Workspace

EVERYDAY = Path(__file__).parent / "everyday"

_VECTORS: dict[str, Any] = {}

Progress = Callable[[str, float], object]
"""Told what is being done, and how much of it."""


@dataclass(frozen=True)
class Dataset:
    group: str
    name: str
    chat: Path
    probes: Sequence[Probe]
    """Its own, then the shared unrelated ones."""

    @property
    def is_a_life(self) -> bool:
        """Somebody's chats, as opposed to a heap of passages."""
        return any(probe.kind in ("cue", "mention") for probe in self.probes)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.chat.read_bytes()).hexdigest()[:12]


@dataclass(frozen=True)
class Loaded:
    workspace: Workspace
    keys: Mapping[int, str]
    """Each message's id, by its number in the chat file."""
    day_after: datetime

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
                replace(dataset, probes=probes + unrelated) if dataset.is_a_life else dataset
            )
    if not found:
        raise UsageError(f"{folder} has no NAME.chat.jsonl with a NAME.probes.jsonl beside it.")
    return found


def split(datasets: Sequence[Dataset]) -> dict[str, str]:
    """What to fit on, by digest: `all` of a group's first chats, or a lone chat's `half`."""
    plan: dict[str, str] = {}
    for group in dict.fromkeys(it.group for it in datasets):
        members = [it for it in datasets if it.group == group]
        if len(members) == 1 or members[0].chat.parent == EVERYDAY:
            plan |= {it.digest: "half" for it in members}
        else:
            plan |= {it.digest: "all" for it in members[: (len(members) + 1) // 2]}
    return plan


def is_fitted_on(plan: Mapping[str, str], digest: str, probe: Probe) -> bool:
    """Unrelated probes serve every chat, so half of them are always kept back."""
    in_first_half = hashlib.sha256(probe.query.encode()).digest()[0] % 2 == 0
    if probe.kind == "unrelated":
        return bool(plan) and in_first_half
    return plan.get(digest) == "all" or (plan.get(digest) == "half" and in_first_half)


@contextmanager
def loaded(
    dataset: Dataset,
    settings: Mapping[str, Any],
    progress: Progress,
    keep: range | None = None,
    pad_with: Sequence[str] = (),
) -> Iterator[Loaded]:
    """With `keep`, only the messages that have those numbers. Sentences pad it to a large size."""
    chats = [it for it in numbered_chats(dataset.chat) if keep is None or it[1][0] in keep]
    messages = {
        number: message
        for chat, numbers in chats
        for number, message in zip(numbers, to_log_messages(chat), strict=True)
    }
    day_after = max(message.created_at for message in messages.values()) + timedelta(days=1)
    with scratch_workspace(lambda: day_after, settings, quiet=False) as workspace:
        for template in workspace.path.glob("*.md"):
            template.unlink()
        importer = ImportWriter(workspace, "chat")
        for chat, _ in chats:
            importer.add_chat(chat)
        if pad_with:
            for chat in padding(pad_with, min(message.created_at for message in messages.values())):
                importer.add_chat(chat)
        if meaning := workspace.embeddings.get():
            meaning.embedder.cache = _VECTORS
        label = f"Embedding {dataset.group}/{dataset.name}"
        workspace.embeddings.report = partial(_show_download, progress)
        workspace.reindex(lambda done, total: progress(label, done / total))
        yield Loaded(workspace, {n: message.id for n, message in messages.items()}, day_after)


def _show_download(progress: Progress, update: object) -> None:
    if isinstance(update, Activity) and update.text:
        progress(update.text, update.fraction or 0)
