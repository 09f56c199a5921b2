"""The state that a session's events add up to."""

from collections.abc import Iterable
from dataclasses import dataclass

from hermesish.context.calibration import Calibration
from hermesish.schema import events as ev


@dataclass(frozen=True)
class ContextBoundary:
    """A compression or a clear, and the position of the first message that it leaves."""

    event: ev.Compression | ev.Clear
    start: int
    pins: frozenset[str]


class Conversation:
    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self.messages: list[ev.Message] = []
        self.boundaries: list[ContextBoundary] = []
        self.timeline: list[ev.Event] = []
        """What a reader should see: every event that has not been undone."""
        self.context: ev.ContextSnapshot | None = None
        self.current_files_start = 0
        """The position of the first message that was sent with the files as they are now."""
        self.valid_reasoning_start = 0
        """The position of the first message whose stored reasoning may be sent back."""
        self.excerpts: dict[str, int] = {}
        self.recalls: dict[str, ev.Recall] = {}
        """By the id of the message that each rides on."""
        self.pins: dict[str, int] = {}
        """Each pin's text, and how many messages there were when it was made."""
        self.dropped_instructions: set[str] = set()
        self.threshold: float | None = None
        self.compression_postponed = False
        """A compression was undone, so the next one waits for the safeguard."""
        self.title = ""
        self.cost = 0.0
        self.cost_is_partial = False
        self.calibration = Calibration()
        self.observed_window: int | None = None
        self._positions: dict[str, int] = {}
        for event in events:
            self.apply(event)

    @property
    def start(self) -> int:
        return self.boundaries[-1].start if self.boundaries else 0

    @property
    def compression(self) -> ev.Compression | None:
        """The one that requests now begin with."""
        event = self.boundaries[-1].event if self.boundaries else None
        return event if isinstance(event, ev.Compression) else None

    @property
    def compression_count(self) -> int:
        return sum(isinstance(cut.event, ev.Compression) for cut in self.boundaries)

    @property
    def window(self) -> int:
        stated = self.context.window if self.context else 0
        return min(stated, self.observed_window or stated)

    def position(self, id: str | None) -> int | None:
        return self._positions.get(id or "")

    def in_context(self) -> list[ev.Message]:
        """The messages that are sent as they were said."""
        opener = self.position(self.compression.opener) if self.compression else None
        return ([] if opener is None else [self.messages[opener]]) + self.messages[self.start :]

    def visible_ids(self) -> frozenset[str]:
        """The ids of the messages that the model can read in full."""
        masked = self.compression.masked if self.compression else ()
        return frozenset(it.id for it in self.in_context()).difference(self.excerpts, masked)

    def last(self, role: ev.Role) -> ev.Message | None:
        return next((message for message in reversed(self.messages) if message.role == role), None)

    def carried_instructions(self) -> list[str]:
        """The pins and standing instructions that stand before the messages, word for word."""
        pinned = self.boundaries[-1].pins if self.boundaries else frozenset()
        said = self.compression.instructions if self.compression else ()
        texts = [*(text for text in self.pins if text in pinned), *said]
        return [text for text in dict.fromkeys(texts) if text not in self.dropped_instructions]

    def apply(self, event: ev.Event) -> None:
        self.timeline.append(event)
        match event:
            case ev.Message():
                self._add_message(event)
            case ev.ModelCall():
                self._add_cost(event.usage)
            case ev.ContextSnapshot():
                self._set_context(event)
            case ev.Overflow():
                self.calibration = self.calibration.updated(event.request_tokens, event.counted)
                self.observed_window = event.window
            case ev.ReasoningReset():
                self.valid_reasoning_start = len(self.messages)
            case ev.Compression():
                # If the line it names was lost, more context is safer than none.
                start = self.position(event.first_kept)
                self._cut(event, self.start if start is None else start)
            case ev.Clear():
                self._cut(event, len(self.messages))
            case ev.Undo():
                self._undo(event.target)
            case ev.Excerpt():
                self.excerpts[event.target] = event.characters
            case ev.Recall():
                self.recalls[event.target] = event
            case ev.Pin():
                self.pins.setdefault(event.text, len(self.messages))
                self.dropped_instructions.discard(event.text)
            case ev.Drop():
                self.pins.pop(event.text, None)
                self.dropped_instructions.add(event.text)
            case ev.Threshold():
                self.threshold, self.compression_postponed = event.value, False
            case ev.Title():
                self.title = event.text

    def _set_context(self, context: ev.ContextSnapshot) -> None:
        before, self.context = self.context, context
        if not before or before.model != context.model:
            self.calibration, self.observed_window = Calibration(), None
        elif before.window != context.window:
            self.observed_window = None
        if before and before.sections != context.sections:
            is_unanswered = bool(self.messages) and self.messages[-1].role == "user"
            self.current_files_start = len(self.messages) - is_unanswered

    def _add_message(self, message: ev.Message) -> None:
        self._positions[message.id] = len(self.messages)
        self.messages.append(message)
        if usage := message.usage:
            self._add_cost(usage)
            if not usage.estimated:
                self.calibration = self.calibration.updated(
                    message.request_tokens, usage.input_tokens
                )
                # The provider has taken more than we had guessed that it would.
                if self.observed_window:
                    self.observed_window = max(self.observed_window, usage.input_tokens)

    def _add_cost(self, usage: ev.Usage) -> None:
        self.cost += usage.cost or 0
        self.cost_is_partial |= usage.cost is None

    def _cut(self, event: ev.Compression | ev.Clear, start: int) -> None:
        self.boundaries.append(ContextBoundary(event, start, frozenset(self.pins)))
        self.compression_postponed = False

    def _undo(self, target: str) -> None:
        position = self.position(target)
        if position is None:
            at = next(
                (at for at, cut in enumerate(self.boundaries) if cut.event.id == target), None
            )
            gone = {cut.event.id for cut in self.boundaries[at:]} if at is not None else set()
            self.compression_postponed = at is not None and isinstance(
                self.boundaries[at].event, ev.Compression
            )
        else:
            gone = {message.id for message in self.messages[position:]}
            gone |= {cut.event.id for cut in self.boundaries if cut.start > position}
            since = next(at for at, event in enumerate(self.timeline) if event.id == target)
            gone |= {e.id for e in self.timeline[since:] if isinstance(e, ev.Failure | ev.Excerpt)}
            gone |= {it.id for target, it in self.recalls.items() if target in gone}
            self.recalls = {id: it for id, it in self.recalls.items() if id not in gone}
            del self.messages[position:]
            self.current_files_start = min(self.current_files_start, position)
            self.valid_reasoning_start = min(self.valid_reasoning_start, position)
            self._positions = {id: at for id, at in self._positions.items() if at < position}
            self.pins = {text: min(at, position) for text, at in self.pins.items()}
        self.boundaries = [cut for cut in self.boundaries if cut.event.id not in gone]
        self.timeline = [event for event in self.timeline if event.id not in gone]
