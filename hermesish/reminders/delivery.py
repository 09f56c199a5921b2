"""Delivers what is due, once on each channel.

A delivery is recorded after it is sent. A crash between the two repeats it, and never loses it.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime

from msgspec import Struct, field

from hermesish.errors import HermesishError
from hermesish.reminders.agenda import Agenda
from hermesish.reminders.entry import Due
from hermesish.reminders.wording import heading
from hermesish.schema.events import Failure, Message
from hermesish.store.locks import try_lock
from hermesish.store.sessions import SessionStore


class Notification(Struct, frozen=True):
    due: Due
    heading: str
    text: str
    """The reminder's own, or a job's result."""

    def __str__(self) -> str:
        return f"{self.heading}: {self.text}"


Channel = Callable[[Notification], None]
"""It raises a HermesishError if it fails."""


class DeliveryResult(Struct):
    delivered: list[Notification] = field(default_factory=list)
    """Those that have reached the user for the first time."""
    failures: dict[str, str] = field(default_factory=dict)
    """By channel."""


def deliver(
    agenda: Agenda,
    logs: SessionStore,
    now: datetime,
    channels: Mapping[str, Channel],
    *,
    cued: Collection[str] | None = None,
) -> DeliveryResult:
    """With `cued`, the ids of reminders whose topic has come up, only those are delivered."""
    result = DeliveryResult()
    if not channels or (lock := try_lock(agenda.root, "reminders")) is None:
        return result
    with lock:
        for due, names in list(_to_send(agenda, now, set(channels), cued)):
            notification = Notification(due, heading(due, now), _text(due, logs))
            # First, so that a log that cannot be written does not lead to a delivery each minute.
            noted = {record.channel for record in due.records("unsent")}
            if new := [due.record("unsent", now, name) for name in sorted(names - noted)]:
                agenda.log.append(*new)
            is_first = not due.records("sent")
            for name in sorted(names - set(result.failures)):
                try:
                    channels[name](notification)
                except HermesishError as error:
                    result.failures[name] = str(error)
                    continue
                agenda.log.append(due.record("sent", now, name))
                result.delivered += [notification] * is_first
                is_first = False
    return result


def _to_send(
    agenda: Agenda, now: datetime, channels: set[str], cued: Collection[str] | None
) -> Iterator[tuple[Due, set[str]]]:
    new = []
    for entry in agenda.entries(now):
        if cued is not None and entry.id not in cued:
            continue
        due = entry.on_cue(now) if cued else entry.due(now)
        if due and not due.needs_run:
            new.append(due)
        elif (unsent := entry.unsent(now)) and unsent[1] & channels:
            yield unsent[0], unsent[1] & channels
    yield from ((due, channels) for due in sorted(new, key=lambda due: due.time))


def _text(due: Due, logs: SessionStore) -> str:
    """A job's result is kept only in its session, where `forget` finds it."""
    reminder = due.entry.reminder
    if not reminder.is_job:
        return reminder.text
    outcome = "It left no result."
    if due.session and logs.path(due.session).exists():
        for event in logs.read(due.session):
            if isinstance(event, Failure):
                outcome = f"It failed: {event.text}"
            elif isinstance(event, Message) and event.role == "assistant" and not event.tool_calls:
                outcome = event.text.strip()
    return f"{reminder.text}\n{outcome}"
