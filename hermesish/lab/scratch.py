"""A workspace that lasts for one experiment."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hermesish.schema.events import Clock
from hermesish.workspace import Workspace


@contextmanager
def scratch_workspace(
    clock: Clock, settings: Mapping[str, Any] | None = None, *, quiet: bool = True
) -> Iterator[Workspace]:
    warn = (lambda _: None) if quiet else None
    settings = {**(settings or {}), "notes": {"folders": []}}
    with (
        tempfile.TemporaryDirectory(prefix="hermesish-lab-") as folder,
        Workspace.open(Path(folder), settings=settings, clock=clock, on_warning=warn) as workspace,
    ):
        yield workspace
