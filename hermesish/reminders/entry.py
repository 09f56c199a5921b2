"""One reminder with its past: whether it is due, and when it comes next."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice, takewhile

from msgspec import Struct

from hermesish.nlp.schedules import Cue, Once, Schedule, Timed, clock_time, moment_of
from hermesish.reminders.log import Record, RecordType
from hermesish.reminders.parsing import Reminder

CHAT = "chat"
MAX_COUNTED = 100

# No journey sets a clock back by more. A record further ahead was made by a clock that was wrong.
_CLOCK_SETBACK = timedelta(hours=26)
_RETRY_PERIOD = timedelta(days=1)


class Entry(Struct, frozen=True):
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

    def needs_run(self, now: datetime) -> bool:
        return self.reminder.is_job and (due := self.due(now)) is not None and due.needs_run

    def on_cue(self, now: datetime) -> "Due | None":
        due = Due(self, f"cue {self.typed_at.timestamp()}", now)
        return due if isinstance(self.schedule, Cue) and not due.records("sent") else None

    def unanswered(self) -> Record | None:
        """The last delivery, unless the user has since ticked it off or snoozed it."""
        last = self._last("sent", "snoozed", "done")
        return last if last and last.type == "sent" else None

    def unsent(self, now: datetime) -> "tuple[Due, set[str]] | None":
        """The last delivery, if some of its channels have not had it yet."""
        if (last := self.unanswered()) is None or now - last.time > _RETRY_PERIOD:
            return None
        channels: set[str] = set()
        records = [each for each in self.records if each.occurrence == last.occurrence]
        for record in records:
            if record.type == "unsent":
                channels.add(record.channel)
            elif record.type == "sent":  # What the user has seen in a chat needs no other way.
                channels -= set(channels) if record.channel == CHAT else {record.channel}
        time = records[0].time
        if last.occurrence[:1].isdecimal() and not isinstance(self.schedule, Cue):
            time = moment_of(datetime.fromisoformat(last.occurrence), self.schedule.zone)
        return (Due(self, last.occurrence, time, 1, last.session), channels) if channels else None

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

    def _last(self, *types: str) -> Record | None:
        return next((each for each in reversed(self.records) if each.type in types), None)

    def _snooze(self) -> Record | None:
        last = self._last("sent", "snoozed", "done")
        return last if last and last.type == "snoozed" else None

    def _snoozed(self, snooze: Record) -> "Due":
        return Due(self, f"snooze {snooze.order}", snooze.time.astimezone(), 1, snooze.session)


class Due(Struct, frozen=True):
    entry: Entry
    occurrence: str
    """Which of the reminder's times this is."""
    time: datetime
    count: int = 1
    """How many times it has come due since it was last delivered."""
    earlier_session: str = ""
    """The one with a job's result, when that is delivered again."""

    @property
    def session(self) -> str:
        """The one that holds a job's result."""
        started = self.records("started")
        return started[-1].session if started else self.earlier_session

    @property
    def needs_run(self) -> bool:
        is_answered = self.earlier_session or self.records("answered")
        return self.entry.reminder.is_job and not is_answered

    def record(
        self, type: RecordType, now: datetime, channel: str = "", session: str = ""
    ) -> Record:
        session = session or self.session
        return Record(type, self.entry.id, now, "", self.occurrence, channel, session)

    def records(self, type: str) -> list[Record]:
        wanted = (type, self.occurrence)
        return [each for each in self.entry.records if (each.type, each.occurrence) == wanted]
