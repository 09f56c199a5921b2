"""After one of these, a request need not extend the one before."""

from hermesish.schema import events as ev

PREFIX_CHANGING_EVENTS = (
    ev.ContextSnapshot,
    ev.Compression,
    ev.Undo,
    ev.Clear,
    ev.Drop,
    ev.Excerpt,
)
