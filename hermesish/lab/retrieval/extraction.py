"""`lab recall --extract`: has a model extract memories from each chat before it is probed."""

import asyncio
import random
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from hermesish.consolidation.backlog import Backlog, process_backlog
from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.consolidation.scheduler import suitable_model_info
from hermesish.importers.chat_file import numbered_chats
from hermesish.lab.probes import Probe
from hermesish.lab.retrieval.datasets import Dataset, LoadedChat, Progress
from hermesish.llm.types import Model
from hermesish.schema.journal import MemoriesAdded
from hermesish.schema.results import ConsolidationResult, Hit

# USER.md is not measured, and the daily budget is for a real workspace.
_SETTINGS = {"memory": {"review": False, "daily_calls": 10**6, "daily_tokens": 10**9}}


class Sample(Struct, frozen=True):
    sessions: Sequence[int]
    """The number of each one's first message."""
    probes: Sequence[Probe]
    """Those whose evidence lies wholly in these sessions, and those that have none."""


def choose_sample(dataset: Dataset, size: int | None, seed: int) -> Sample:
    """Every session; or up to `size` that hold evidence, taking all of a probe's or none."""
    chats = numbered_chats(dataset.chat)
    session_of = {number: numbers[0] for _, numbers in chats for number in numbers}
    needed = [{session_of[number] for number in probe.evidence} for probe in dataset.probes]
    chosen = set(session_of.values()) if size is None else set()
    for sessions in random.Random(f"{seed} {dataset.name}").sample(needed, len(needed)):
        if size is not None and len(chosen | sessions) <= size:
            chosen |= sessions
    pairs = zip(dataset.probes, needed, strict=True)
    return Sample(sorted(chosen), [probe for probe, sessions in pairs if sessions <= chosen])


class Extraction(Struct):
    model: Model
    runner: asyncio.Runner
    samples: dict[str, Sample]
    """By the digest of the dataset."""
    progress: Progress
    results: list[ConsolidationResult] = field(default_factory=list)
    _journals: dict[str, list[MemoriesAdded]] = field(default_factory=dict)

    def prepare(self, dataset: Dataset, chat: LoadedChat) -> Sequence[Probe]:
        """Returns the probes to ask. A chat that is loaded again gets the same memories."""
        workspace, sample = chat.workspace, self.samples[dataset.digest]
        if dataset.digest in self._journals:
            for entry in self._journals[dataset.digest]:
                workspace.long_term.journal.append(entry)
        else:
            self.progress(f"Extracting from {dataset.group}/{dataset.name}", 0)
            self.runner.run(self._extract(chat, sample))
            self._journals[dataset.digest] = workspace.long_term.entries_of(MemoriesAdded)
        workspace.index.catch_up()
        if index := workspace.embeddings.get():
            index.catch_up()
        return sample.probes

    async def _extract(self, chat: LoadedChat, sample: Sample) -> None:
        workspace = chat.workspace.with_settings(_SETTINGS)
        keys = [chat.keys[number] for number in sample.sessions]
        rows = workspace.index.read(lambda reader: reader.with_keys(keys))
        in_order = sorted(rows, key=lambda row: row.epoch)
        sessions = list(dict.fromkeys(row.session for row in in_order if row.session))
        info = await suitable_model_info(self.model, lambda _: None)
        self.results.append(result := ConsolidationResult())
        backlog = Backlog(workspace.long_term.erase_count, sessions)
        model = BudgetedModel(workspace, self.model, info)
        await process_backlog(backlog, model, result, lambda _: None)

    def summary(self) -> str:
        results = self.results
        return (
            f"Sessions read: {sum(result.sessions for result in results)}. "
            f"Memories kept: {sum(result.memories for result in results)}. "
            f"Dropped by the checks: {sum(len(result.dropped) for result in results)}. "
            f"Jobs that failed: {sum(result.postponed for result in results)}."
        )


def count_scores(
    chat: LoadedChat, probe: Probe, hits: Sequence[Hit]
) -> Iterator[tuple[str, float]]:
    """Whether the count is exact for the event that holds most of the evidence, and is recalled."""
    state = chat.workspace.long_term.memory_state
    told = (state.event_told_in(chat.keys[number]) for number in probe.evidence)
    filed = Counter(event.id for event in told if event).most_common(1)
    event = state.memories[filed[0][0]] if filed else None
    dates = [day for day in event.dates() if day <= chat.now(probe).date()] if event else []
    is_exact = len(dates) == (len(probe.evidence) if probe.count is None else probe.count)
    is_recalled = event is not None and any(hit.event == event.stored.text for hit in hits)
    yield "count exact, stored", float(is_exact)
    yield "count exact, recalled", float(is_exact and is_recalled)
