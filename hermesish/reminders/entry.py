"""One reminder with its past: whether it is due, and when it comes next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

from hermesish.nlp.schedules import Cue, Once, Schedule, Timed, clock_time, moment_of
from hermesish.reminders.log import Record
from hermesish.reminders.parsing import Reminder

MAX_COUNTED = 100

# No journey sets a clock back by more. A record further ahead was made by a clock that was wrong.
_CLOCK_SETBACK = timedelta(hours=26)
_RETRY_PERIOD = timedelta(days=1)


@dataclass(frozen=True)
class Entry:
    id: str
    reminder: Reminder
    schedule: Schedule
    typed_at: datetime
    records: Sequence[Record] = ()

    def due(self, now: datetime) -> "Due | None":
        """The latest occurrence, if it has not been delivered. It stands for any before it."""
        if not isinstance(schedule := self.schedule, Cue):
            latest = schedule.latest(clock_time(now, schedule.zone))
            if latest and self._is_open(schedule, latest):
                moment = moment_of(latest, schedule.zone)
                return Due(self, latest.isoformat(), moment, self._count(schedule, latest))
        snooze = self._snooze()
        return self._snoozed(snooze) if snooze and snooze.time <= now else None

    def on_cue(self, now: datetime) -> "Due | None":
        due = Due(self, f"cue {self.typed_at.timestamp()}", now)
        return due if isinstance(self.schedule, Cue) and not due.records("sent") else None

    def unsent(self, now: datetime) -> "tuple[Due, set[str]] | None":
        """The last delivery, if it failed on some channels while another worked."""
        last = next((each for each in reversed(self.records) if each.type == "sent"), None)
        if last is None or now - last.time > _RETRY_PERIOD:
            return None
        due = Due(self, last.occurrence, last.time, session=last.session)
        failed, sent = ({each.channel for each in due.records(kind)} for kind in ("failed", "sent"))
        is_answered = self.records[-1].type in ("done", "snoozed")
        return (due, failed - sent) if failed - sent and not is_answered else None

    def upcoming(self, now: datetime) -> Iterator[datetime]:
        """The times after now at which it will be delivered, snoozes aside."""
        if not isinstance(schedule := self.schedule, Cue):
            sent = {record.occurrence for record in self.records if record.type == "sent"}
            times = schedule.following(clock_time(now, schedule.zone))
            yield from (moment_of(at, schedule.zone) for at in times if at.isoformat() not in sent)

    def next_time(self, now: datetime) -> datetime | None:
        """It is in the past if the reminder is overdue."""
        if due := self.due(now):
            return due.time
        snoozed = [snooze.time.astimezone()] if (snooze := self._snooze()) else []
        return min([*snoozed, *islice(self.upcoming(now), 1)], default=None)

    def _sent_times(self) -> list[datetime]:
        sent = {record.occurrence for record in self.records if record.type == "sent"}
        return [datetime.fromisoformat(each) for each in sent if each[:1].isdecimal()]

    def _is_open(self, schedule: Timed, at: datetime) -> bool:
        if isinstance(schedule, Once):
            return at not in self._sent_times()
        is_sent = any(at <= sent <= at + _CLOCK_SETBACK for sent in self._sent_times())
        return at > clock_time(self.typed_at, schedule.zone) and not is_sent

    def _count(self, schedule: Timed, latest: datetime) -> int:
        earlier = (sent for sent in self._sent_times() if sent < latest)
        after = max([clock_time(self.typed_at, schedule.zone), *earlier])
        missed = takewhile(lambda at: at <= latest, schedule.following(after))
        return max(1, len(list(islice(missed, MAX_COUNTED))))

    def _snooze(self) -> Record | None:
        answers = (
            each for each in reversed(self.records) if each.type in ("sent", "snoozed", "done")
        )
        last = next(answers, None)
        return last if last and last.type == "snoozed" else None

    def _snoozed(self, snooze: Record) -> "Due":
        return Due(self, f"snooze {snooze.order}", snooze.time.astimezone(), session=snooze.session)


@dataclass(frozen=True)
class Due:
    entry: Entry
    occurrence: str
    """Which of the reminder's times this is."""
    time: datetime
    count: int = 1
    """How many times it has come due since it was last delivered."""
    session: str = ""
    """The one that holds a job's result."""

    def records(self, type: str) -> list[Record]:
        wanted = (type, self.occurrence)
        return [each for each in self.entry.records if (each.type, each.occurrence) == wanted]
