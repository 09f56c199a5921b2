"""What the slash commands need from the TUI or from line mode."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Protocol

from hermesish.llm.discover import ModelChoice
from hermesish.llm.keys import KeyOwner

KeyCheck = Callable[[str], Awaitable[str]]
"""Gives the key that is in the text, or raises a HermesishError that says what is wrong."""


class Frontend(Protocol):
    key_help: str

    def show(self, text: str) -> None: ...

    def offer_draft(self, text: str) -> None:
        """Hand back a message that was undone, for editing."""

    async def ask(self, question: str) -> bool: ...

    async def pick_session(self) -> str | None: ...

    async def pick_model(self) -> ModelChoice | None: ...

    async def ask_for_key(self, owner: KeyOwner, check: KeyCheck, pasted: str) -> str | None:
        """Asks, without showing the answer, until a key passes. `pasted` is tried first."""

    async def search(self, query: str) -> None: ...

    async def browse_memories(self, query: str) -> None: ...

    async def browse_history(self) -> None: ...

    async def edit(self, path: Path) -> None: ...

    async def copy(self, text: str) -> str:
        """Say how it went."""

    def leave(self) -> None: ...
