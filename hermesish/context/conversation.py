"""The state of a conversation, built by replaying its session's events."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile

from msgspec import Struct

from hermesish.context.calibration import Calibration
from hermesish.schema import events as ev
from hermesish.schema.results import is_own_note
from hermesish.schema.todos import TodoItem, current_todos


class ContextBoundary(Struct, frozen=True):
    """A compression or a clear, and the position of the first message that is still sent."""

    event: ev.Compression | ev.Clear
    start: int
    pins: frozenset[str]


def turn_starts(messages: Sequence[ev.Message]) -> list[int]:
    return [index for index, message in enumerate(messages) if message.starts_turn]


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
        """By the id of the user message that each is sent with."""
        self.environments: dict[str, str] = {}
        """By the id of the user message from which each holds."""
        self.pins: dict[str, int] = {}
        """Each pin's text, and how many messages there were when it was made."""
        self.dropped_instructions: set[str] = set()
        self.threshold: float | None = None
        self.compression_postponed = False
        """A compression was undone, so the next one waits for the safeguard."""
        self.title = ""
        self.folder: str | None = None
        """Where the log says that the session last ran."""
        self.project: str | None = None
        self.projects: dict[str, str | None] = {}
        """The project in which each message was said, by its id."""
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
        """The compression in effect, unless a clear came after it."""
        event = self.boundaries[-1].event if self.boundaries else None
        return event if isinstance(event, ev.Compression) else None

    @property
    def compression_count(self) -> int:
        events = (boundary.event for boundary in self.boundaries)
        return sum(isinstance(event, ev.Compression) and not event.edited for event in events)

    @property
    def window(self) -> int:
        declared = self.context.window if self.context else 0
        return min(declared, self.observed_window or declared)

    @property
    def todos(self) -> list[TodoItem]:
        """The model's to-do list. It outlasts a compression, but not a clear."""
        return current_todos(self.since_clear())

    def position(self, id: str | None) -> int | None:
        return self._positions.get(id or "")

    def in_context(self) -> list[ev.Message]:
        """The messages that are sent verbatim. Of a turn that was split, all of the user's are."""
        opener = self.position(self.compression.opener) if self.compression else None
        if opener is None:
            return self.messages[self.start :]
        steering = (message for message in self.messages[opener : self.start] if message.steering)
        return [self.messages[opener], *steering, *self.messages[self.start :]]

    def last_turn(self) -> list[ev.Message]:
        starts = (at for at in reversed(range(len(self.messages))) if self.messages[at].starts_turn)
        return self.messages[next(starts, len(self.messages)) :]

    def since_clear(self) -> list[ev.Message]:
        """The messages in the context, and those that its summary stands for."""
        clears = (edge.start for edge in self.boundaries if isinstance(edge.event, ev.Clear))
        return self.messages[max(clears, default=0) :]

    def ledger(self) -> list[ev.LedgerEntry]:
        """The ledger in effect, without what was undone or dropped since."""
        entries = self.compression.ledger if self.compression else ()
        kept = (entry for entry in entries if entry.text not in self.dropped_instructions)
        return [entry for entry in kept if entry.message_id in self._positions]

    def recalled_own_note(self, message_id: str | None) -> bool:
        """Whether that message was sent with text from the user's folders of notes."""
        recall = self.recalls.get(message_id or "")
        return recall is not None and any(is_own_note(hit.source) for hit in recall.hits)

    def environment_at(self, message_id: str) -> str:
        end = self._positions[message_id]
        earlier = (
            id for id in reversed(self.environments) if self._positions.get(id, end + 1) <= end
        )
        return self.environments.get(next(earlier, ""), "")

    def sent_recall(self, message_id: str) -> ev.Recall | None:
        is_dropped = self.compression and message_id in self.compression.without_recall
        return None if is_dropped else self.recalls.get(message_id)

    def used_recalls(self, first_id: str) -> tuple[str, ...]:
        """The user's messages from this one on that had a recall, and whose turn has ended."""
        last = self.messages[-1]
        is_finished = last.role == "assistant" and not last.tool_calls
        end = len(self.messages) - (0 if is_finished else len(self.last_turn()))
        asked = (one for one in self.messages[self.position(first_id) : end] if one.role == "user")
        return tuple(message.id for message in asked if message.id in self.recalls)

    def masked_ids(self) -> tuple[str, ...]:
        return self.compression.masked if self.compression else ()

    def visible_ids(self) -> frozenset[str]:
        """The ids of the messages that the model can read in full."""
        ids = frozenset(message.id for message in self.in_context())
        return ids.difference(self.excerpts, self.masked_ids())

    def last(self, role: ev.Role) -> ev.Message | None:
        return next((message for message in reversed(self.messages) if message.role == role), None)

    def carried_instructions(self) -> list[str]:
        """The pins and standing instructions that are sent verbatim before the messages."""
        pinned = self.boundaries[-1].pins if self.boundaries else frozenset()
        instructions = self.compression.instructions if self.compression else ()
        texts = [*(text for text in self.pins if text in pinned), *instructions]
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
                self._add_boundary(event, self.start if start is None else start)
            case ev.Clear():
                self._add_boundary(event, len(self.messages))
            case ev.Undo():
                self._undo(event.target)
            case ev.Excerpt():
                self.excerpts[event.target] = event.characters
            case ev.Recall():
                self.recalls[event.target] = event
            case ev.Environment():
                self.environments[event.target] = ev.known(event.text) or ""
            case ev.Pin():
                self.pins.setdefault(event.text, len(self.messages))
                self.dropped_instructions.discard(event.text)
            case ev.Drop():
                self.pins.pop(event.text, None)
                self.dropped_instructions.add(event.text)
            case ev.Threshold():
                self.threshold, self.compression_postponed = event.value, False
            case ev.SessionStart() | ev.FolderChanged():
                self.folder, self.project = event.folder, ev.known(event.project)
            case ev.Title():
                self.title = event.text

    def _set_context(self, context: ev.ContextSnapshot) -> None:
        previous, self.context = self.context, context
        if not previous or previous.model != context.model:
            self.calibration, self.observed_window = Calibration(), None
        elif previous.window != context.window:
            self.observed_window = None
        if previous and previous.sections != context.sections:
            is_unanswered = bool(self.messages) and self.messages[-1].role == "user"
            self.current_files_start = len(self.messages) - is_unanswered

    def _add_message(self, message: ev.Message) -> None:
        self._positions[message.id] = len(self.messages)
        self.messages.append(message)
        self.projects[message.id] = self.project
        if message.role == "user":  # An instruction that is given again applies again.
            dropped = self.dropped_instructions
            dropped -= {text for text in dropped if text in message.text}
        if usage := message.usage:
            self._add_cost(usage)
            if not usage.estimated:
                counts = message.request_tokens, usage.input_tokens
                self.calibration = self.calibration.updated(*counts)
                # The provider may accept more than the window that we inferred.
                if self.observed_window:
                    self.observed_window = max(self.observed_window, usage.input_tokens)

    def _add_cost(self, usage: ev.Usage) -> None:
        self.cost += usage.cost or 0
        self.cost_is_partial |= usage.cost is None

    def _add_boundary(self, event: ev.Compression | ev.Clear, start: int) -> None:
        self.boundaries.append(ContextBoundary(event, start, frozenset(self.pins)))
        self.compression_postponed = False

    def _undo(self, target: str) -> None:
        position = self.position(target)
        if position is None:
            events = (boundary.event for boundary in self.boundaries)
            undone = list(dropwhile(lambda event: event.id != target, events))
            removed = {event.id for event in undone}
            first = undone[0] if undone else None
            self.compression_postponed = isinstance(first, ev.Compression) and not first.edited
        else:
            removed = {message.id for message in self.messages[position:]}
            removed |= {later.event.id for later in self.boundaries if later.start > position}
            later = dropwhile(lambda event: event.id != target, self.timeline)
            removed |= {event.id for event in later if isinstance(event, ev.Failure | ev.Excerpt)}
            removed |= {recall.id for recall in self.recalls.values() if recall.target in removed}
            self.recalls = {id: recall for id, recall in self.recalls.items() if id not in removed}
            del self.messages[position:]
            self.current_files_start = min(self.current_files_start, position)
            self.valid_reasoning_start = min(self.valid_reasoning_start, position)
            self._positions = {message.id: index for index, message in enumerate(self.messages)}
            self.pins = {text: min(index, position) for text, index in self.pins.items()}
        self.boundaries = [kept for kept in self.boundaries if kept.event.id not in removed]
        self.timeline = [event for event in self.timeline if event.id not in removed]
