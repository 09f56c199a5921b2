"""A search's filter, from the arguments that a user or a program gave."""

from datetime import date, datetime, time

from hermesish.errors import UsageError, did_you_mean
from hermesish.store.documents import KINDS
from hermesish.store.reader import SearchFilter

_ROLES = ("user", "assistant", "tool")


def checked_filter(
    since: date | None, until: date | None, role: str | None, session: str | None, kind: str | None
) -> SearchFilter:
    scope = SearchFilter(
        _epoch(since, time.min),
        _epoch(until, time.max),
        role and _one_of("role", role, _ROLES),
        session,
        (_one_of("kind", kind, KINDS),) if kind else (),
    )
    if scope.since and scope.until and scope.since > scope.until:
        raise UsageError("`since` is after `until`, so nothing can match.")
    return scope


def _epoch(moment: date | None, of_day: time) -> float | None:
    if moment is None or isinstance(moment, datetime):
        return moment.timestamp() if moment else None
    return datetime.combine(moment, of_day).timestamp()


def _one_of(name: str, given: str, choices: tuple[str, ...]) -> str:
    value = given.strip().lower()
    if value not in choices:
        hint = did_you_mean(value, choices)
        raise UsageError(f"The {name} should be one of {', '.join(choices)}.{hint}")
    return value
