"""A short record of each turn that did something, and each error with what ended it."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.nlp.error_lines import file_names
from hermesish.schema import events as ev
from hermesish.store.work.steps import Edit, Run, command_step, step_of
from hermesish.text import mask_secrets, one_line

RECORD_SUFFIX = ".0"
"""A record's key is the id of the message that began its turn, with this."""

_TURNS_TO_FIX = 3
_MAX_FILES, _MAX_COMMANDS, _MAX_ERRORS, _MAX_FIX_STEPS = 6, 3, 2, 3
_GOAL_CHARACTERS, _ERROR_CHARACTERS, _REPLY_CHARACTERS = 160, 160, 160


class Incident(Struct):
    """One error, from when it appeared until it ended."""

    signature: str
    text: str
    first: ev.Message
    project: str | None
    last_run: Run
    last_turn: int
    since: list[Edit | Run] = field(default_factory=list)
    """What was done after it was last seen."""
    fix: str = ""
    ended: bool = False
    """The command was run again without it. Otherwise `fix` is only what was done next."""

    def note(self, step: Edit | Run, turn: int) -> None:
        if self.ended or turn > self.last_turn + _TURNS_TO_FIX:
            return
        if isinstance(step, Run) and self._is_ended_by(step):
            self._end(step, turn)
        elif isinstance(step, Edit) or not (step.failed or step.is_check):
            self.since.append(step)
            if turn == self.last_turn:
                # A build can be a fix, but is far more often a check.
                tried = self._likely_fix()
                self.fix = _describe([s for s in tried if isinstance(s, Edit) or not s.is_build])

    def _is_ended_by(self, run: Run) -> bool:
        before = self.last_run
        if not run.repeats(before):
            return False
        is_same = run.command == before.command
        if run.failed:  # Another error may have come in its place, or only before it.
            return bool(run.errors) and bool(self._on_its_file() or (is_same and self.since))
        # Another filter alone may only hide it.
        return is_same or bool(self.since) or run.without_filters != before.without_filters

    def _end(self, run: Run, turn: int) -> None:
        before, steps = self.last_run, self._likely_fix()
        is_reworded = run.without_filters != before.without_filters
        if is_reworded and (not steps or run.programs != before.programs):
            steps = [*steps, run]
        # Between turns, the user may have fixed it out of our sight.
        retried = "ran it again with no change" if turn == self.last_turn else ""
        self.fix, self.ended, self.last_turn = _describe(steps) or retried, True, turn

    def _likely_fix(self) -> list[Edit | Run]:
        """Of more steps than can be shown, those that touch the file that the error names."""
        return (len(self.since) > _MAX_FIX_STEPS and self._on_its_file()) or self.since

    def _on_its_file(self) -> list[Edit | Run]:
        names = file_names(self.text)
        return [step for step in self.since if any(name in str(step) for name in names)]


class TurnRecord(Struct):
    request: ev.Message
    folder: str | None
    project: str | None
    steps: list[Edit | Run] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    messages: list[ev.Message] = field(default_factory=list)
    reply: str = ""

    def without_reply(self) -> "TurnRecord":
        return replace(self, reply="")

    @property
    def key(self) -> str:
        return self.request.id + RECORD_SUFFIX

    def __str__(self) -> str:
        files = [step.path for step in self.steps if isinstance(step, Edit)]
        commands = [f"`{step.command}`" for step in self.steps if isinstance(step, Run)]
        steering = [message.text for message in self.messages if message.steering]
        parts = {
            "Goal": _start_of(self.request.text, _GOAL_CHARACTERS),
            "Redirected": _start_of(" / ".join(steering), _GOAL_CHARACTERS),
            **self._errors(),
            "Changed": _last_few(files, _MAX_FILES, ", "),
            "Ran": _last_few(commands, _MAX_COMMANDS, ", "),
            "Reply": _start_of(self.reply, _REPLY_CHARACTERS),
            "Folder": mask_secrets(self.folder or ""),
        }
        return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)

    def _errors(self) -> dict[str, str]:
        """Those that were fixed come first. Errors that one fix ended are shown as one."""
        by_fix: dict[tuple[bool, str], Incident] = {}
        for incident in self.incidents:
            by_fix.setdefault((incident.ended, incident.fix), incident)
        shown = sorted(by_fix.values(), key=lambda incident: not incident.ended)[:_MAX_ERRORS]
        return {
            name: f"“{one_line(incident.text, _ERROR_CHARACTERS)}”. "
            + describe_outcome(incident.fix, ended=incident.ended)
            for name, incident in zip(("Error", "Another error"), shown, strict=False)
        }


def describe_outcome(fix: str, *, ended: bool) -> str:
    if ended:
        return f"Fix: {fix}" if fix else "It was gone later"
    return f"Tried, but not checked: {fix}" if fix else "Not fixed"


def read_work(events: Iterable[ev.Event]) -> tuple[list[TurnRecord], list[Incident]]:
    """The work of one session, without what was undone or erased."""
    reader = WorkReader()
    reader.read(events)
    return reader.records(), reader.incidents


class WorkReader:
    def __init__(self) -> None:
        self.folder: str | None = None
        self.project: str | None = None
        self.turns: list[TurnRecord] = []
        self.incidents: list[Incident] = []
        self._latest: dict[str, Incident] = {}
        self._calls: dict[str, ev.ToolCall] = {}

    def records(self) -> list[TurnRecord]:
        return [turn for turn in self.turns if turn.steps]

    def read(self, events: Iterable[ev.Event]) -> int:
        """Returns how many records are sure to be as before. An Undo reaches only these events."""
        following = set(map(id, self._latest.values()))
        is_final = (
            turn is not self.turns[-1] and following.isdisjoint(map(id, turn.incidents))
            for turn in self.records()
        )
        unchanged = sum(takewhile(bool, is_final))
        for event in _not_undone(events):
            match event:
                case ev.SessionStart() | ev.FolderChanged():
                    self.folder, self.project = ev.known(event.folder), ev.known(event.project)
                case ev.Message():
                    self._add(event)
        return unchanged

    def _add(self, message: ev.Message) -> None:
        if message.starts_turn:
            self.turns.append(TurnRecord(message, self.folder, self.project))
            oldest = len(self.turns) - _TURNS_TO_FIX
            self._latest = {
                signature: incident
                for signature, incident in self._latest.items()
                if incident.last_turn >= oldest and incident.project == self.project
            }
        if self.turns:
            self.turns[-1].messages.append(message)
        if message.text == ev.ERASED:  # It may have been part of a fix.
            self._latest = {}
        elif not self.turns or self.turns[-1].request.text == ev.ERASED:
            return
        elif message.role == "assistant":
            self._calls = {call.id: call for call in message.tool_calls}
            self.turns[-1].reply = "" if message.tool_calls else message.text
        elif message.role == "tool" and (call := self._calls.get(message.tool_call_id or "")):
            self._add_step(step_of(call, message))
        elif message.text.startswith("!") and message.attachments:
            self._add_step(command_step(message.text[1:], message, message.attachments[0].text))

    def _add_step(self, step: Edit | Run | None) -> None:
        if step is None:
            return
        turn, number = self.turns[-1], len(self.turns)
        turn.steps.append(step)
        seen = self._add_errors(step) if isinstance(step, Run) else set()
        for signature, incident in self._latest.items():
            if signature not in seen:
                incident.note(step, number)
            is_listed = any(listed is incident for listed in turn.incidents)
            if incident.last_turn == number and not is_listed:
                turn.incidents.append(incident)

    def _add_errors(self, run: Run) -> set[str]:
        signatures, turn = {run.signature(error): error for error in run.errors}, len(self.turns)
        for signature, error in signatures.items():
            incident = self._latest.get(signature)
            # Within a turn, an error that comes back had not ended after all.
            if incident is None or (incident.ended and incident.last_turn < turn):
                incident = Incident(signature, error.text, run.result, self.project, run, turn)
                self._latest[signature] = incident
                self.incidents.append(incident)
            incident.last_run, incident.last_turn = run, turn
            incident.since, incident.fix, incident.ended = [], "", False
        return set(signatures)


def _not_undone(events: Iterable[ev.Event]) -> list[ev.Event]:
    kept: list[ev.Event] = []
    for event in events:
        if isinstance(event, ev.Message | ev.SessionStart | ev.FolderChanged):
            kept.append(event)
        elif isinstance(event, ev.Undo):
            start = next((at for at, one in enumerate(kept) if one.id == event.target), len(kept))
            kept[start:] = [later for later in kept[start:] if not isinstance(later, ev.Message)]
    return kept


def _describe(steps: Sequence[Edit | Run]) -> str:
    return _last_few(list(map(str, steps)), _MAX_FIX_STEPS, "; ")


def _last_few(items: Sequence[str], limit: int, separator: str) -> str:
    unique = list(dict.fromkeys(items))
    more = f" (and {len(unique) - limit} more)" if len(unique) > limit else ""
    return separator.join(unique[-limit:]) + more


def _start_of(text: str, length: int) -> str:
    return one_line(mask_secrets(text[:4000]), length)
