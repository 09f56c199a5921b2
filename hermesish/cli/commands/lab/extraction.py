"""The model and the sample of `hermesish lab recall --extract`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hermesish.cli.options import setting_flags
from hermesish.cli.output import warn
from hermesish.errors import UsageError

if TYPE_CHECKING:
    from hermesish.lab.retrieval.datasets import Dataset
    from hermesish.lab.retrieval.extraction import Extraction

_TOKENS_PER_SESSION = 2500, 300  # Sent and written.


@contextmanager
def extraction_run(
    datasets: Sequence["Dataset"], model: str | None, size: int | None, seed: int, *, yes: bool
) -> Iterator["Extraction"]:
    from hermesish.cli.commands.lab.models import confirm_cost, loaded
    from hermesish.config import load_settings
    from hermesish.lab.costs import estimate
    from hermesish.lab.retrieval.extraction import Extraction, choose_sample
    from hermesish.llm.connect import connect

    settings = load_settings(setting_flags(model))
    chosen = settings.model if model else settings.summary_model or settings.model
    samples = {dataset.digest: choose_sample(dataset, size, seed) for dataset in datasets}
    sessions = sum(len(sample.sessions) for sample in samples.values())
    if not sessions:
        raise UsageError(f"No probe has all its evidence in {size} sessions. Raise --sample.")
    cost = estimate("Memories", chosen, *(tokens * sessions for tokens in _TOKENS_PER_SESSION))
    confirm_cost([cost], yes=yes, alternative="name a local model with -m")
    extractor = connect(chosen)
    with loaded(extractor) as (runner, progress):
        yield (extraction := Extraction(extractor, runner, samples, progress.show))
    warn(f"Extracted by {chosen.name}. {extraction.summary()}")
