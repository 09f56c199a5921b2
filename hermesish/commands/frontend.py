"""What the controller and the slash commands need from the TUI or from line mode."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Protocol

from hermesish.checkpoints.report import TurnDiff
from hermesish.llm.discover import ModelChoice
from hermesish.llm.keys import KeyOwner
from hermesish.schema.results import Hit
from hermesish.tools.approval import ApprovalAnswer, ApprovalRequest

KeyCheck = Callable[[str], Awaitable[str]]
"""Gives the key that is in the text, or raises a HermesishError that says what is wrong."""


class Frontend(Protocol):
    key_help: str
    asks_for_model: bool
    """Whether to ask for a missing model or key before the first message, or let it fail."""

    def show(self, text: str) -> None: ...

    async def show_diff(self, diff: TurnDiff) -> None: ...

    def offer_draft(self, text: str) -> None:
        """Hand back a message that was undone, for editing."""

    async def ask(self, question: str) -> bool: ...

    async def approve(self, request: ApprovalRequest) -> ApprovalAnswer | None:
        """None when there is nobody to ask."""

    async def confirm_download(self, question: str) -> bool: ...

    async def pick_session(self) -> str | None: ...

    async def pick_model(self) -> ModelChoice | None: ...

    async def ask_for_key(self, owner: KeyOwner, check: KeyCheck, pasted: str) -> str | None:
        """Asks, without showing the answer, until a key passes. `pasted` is tried first."""

    async def search(self, query: str) -> Hit | None:
        """Show the hits, and return the one that the user wants to open."""

    def scroll_to(self, message_id: str) -> bool:
        """False if the message is not on display."""

    async def browse_memories(self, query: str) -> None: ...

    async def browse_history(self) -> None: ...

    async def edit(self, path: Path) -> None: ...

    async def copy(self, text: str) -> str:
        """Returns a line that tells the user where the text went."""

    def leave(self) -> None: ...
