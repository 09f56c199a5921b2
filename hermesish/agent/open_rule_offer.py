"""The rule that a chat is offering to keep, if any."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermesish.agent.rule_offers import RuleOffer, offer_for
from hermesish.agent.updates import Listener, RuleOfferChanged
from hermesish.errors import HermesishError
from hermesish.nlp.corrections import find_correction
from hermesish.schema.events import Message
from hermesish.workspace import Workspace


class OpenRuleOffer:
    def __init__(
        self, workspace: Workspace, folder: Path, emit: Listener, *, incognito: bool
    ) -> None:
        self.current: RuleOffer | None = None
        self.pasted: list[str] = []
        """What a front end saw pasted into the next message. No rule is offered from it."""
        self._workspace = workspace
        self._folder = folder
        self._emit = emit
        self._incognito = incognito

    def set(self, offer: RuleOffer | None) -> None:
        if offer != self.current:
            self.current = offer
            self._emit(RuleOfferChanged(offer))

    async def consider(self, typed: str, messages: Sequence[Message]) -> None:
        """Before the model is called, so that the rule can be kept while it answers."""
        self.set(None)
        for paste in [paste for paste in self.pasted if paste in typed]:
            typed = typed.replace(paste, "\n")
            self.pasted.remove(paste)
        if not self._incognito and (correction := find_correction(typed)):
            arguments = (self._workspace, self._folder, correction, list(messages))
            with suppress(HermesishError):  # An old log that cannot be read must not end the turn.
                self.set(await asyncio.to_thread(offer_for, *arguments))
