"""Takes back a turn, with the pins, memories and notes that were made from it."""

from hermesish.agent import pins
from hermesish.agent.session import Session
from hermesish.errors import HermesishError
from hermesish.llm.types import Notice
from hermesish.schema.events import Message, Undo
from hermesish.schema.journal import TurnUndone
from hermesish.text import one_line


def undo_turn(session: Session, message: Message) -> None:
    conversation, workspace = session.conversation, session.workspace
    undone = tuple(later.id for later in conversation.messages[conversation.position(message.id) :])
    pinned = pins.requested_text(session, message.text, message)
    session.record(Undo(target=message.id))
    if session.incognito:
        if pinned in conversation.pins:
            pins.unpin(session, pinned)
        return
    before = workspace.long_term.memory_state.memories
    # Also when nothing has been made yet, because an extraction may be under way.
    workspace.long_term.journal.append(TurnUndone(session=session.log.id, messages=undone))
    pins.sync_to_session(session)
    after = workspace.long_term.memory_state.memories
    for memory in (memory for id, memory in before.items() if id not in after):
        session.emit(Notice(f"Took back the memory “{one_line(memory.stored.text, 60)}”."))
    history = workspace.note_writer.history
    for item in reversed(history.list_changes()):
        if item.change.source in undone and item.state in ("applied", "proposed"):
            try:
                history.undo(item.change.id)
                session.emit(Notice(f"Took back the change to {item.change.path}."))
            except HermesishError as error:
                session.emit(Notice(f"The note from that turn stays. {error}"))
