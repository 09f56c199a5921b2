"""Takes back a reply, or a turn with the pins, memories and notes that were made from it."""

from hermesish.agent import pins
from hermesish.agent.session import Session
from hermesish.context.conversation import Conversation
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.types import Notice
from hermesish.schema.events import Clear, Compression, Event, Message, Undo
from hermesish.schema.journal import TurnUndone
from hermesish.text import one_line


def last_user_action(conversation: Conversation) -> Event | None:
    """The turn, /clear or /compress that /undo would take back."""
    return next(filter(_is_user_action, reversed(conversation.timeline)), None)


def _is_user_action(event: Event) -> bool:
    if isinstance(event, Message):
        return event.starts_turn
    return isinstance(event, Clear) or (isinstance(event, Compression) and event.manual)


def undo_last_reply(session: Session) -> Message:
    """Returns the message to answer again, which is then in the context with its recall."""
    conversation = session.conversation
    turn = conversation.last_turn()
    if not turn or isinstance(last_user_action(conversation), Clear):
        raise UsageError("There is no message to answer again.")
    if turn[-1].role == "assistant" and not turn[-1].tool_calls:
        session.record(Undo(target=turn[-1].id))
    compression = conversation.compression
    lost_recall = compression and turn[0].id in compression.without_recall
    if lost_recall or turn[0] not in conversation.in_context():
        session.record(Undo(target=conversation.boundaries[-1].event.id))
    return turn[0]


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
