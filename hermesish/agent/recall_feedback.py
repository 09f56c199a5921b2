"""Records whether recalled memories were of use, which strengthens or weakens them."""

from hermesish.agent.session import Session
from hermesish.context.recall_lines import RELATED, is_ranked
from hermesish.errors import UsageError
from hermesish.memory import feedback
from hermesish.schema.events import Recall, RecalledHit
from hermesish.schema.journal import RecallFeedback, RecallOutcome


def record_implicit_feedback(session: Session, next_message: str = "") -> None:
    """Infer it from the reply and the next message, once the user has answered or left."""
    recall, session.recall_awaiting_feedback = session.recall_awaiting_feedback, None
    conversation = session.conversation
    position = conversation.position(recall.target) if recall else None
    if recall is None or position is None or session.incognito:
        return
    message, *after = conversation.messages[position:]
    reply = " ".join(later.text for later in after if later.role == "assistant")
    outcomes: dict[str, RecallOutcome] = {}
    for hit in filter(is_ranked, recall.hits):
        text = hit.line.partition(": ")[2]
        outcomes[hit.id] = feedback.classify_outcome(text, message.text, reply, next_message)
    _append_to_journal(session, recall, outcomes, first=True)


def record_explicit_feedback(
    session: Session, outcome: RecallOutcome, number: int | None
) -> list[RecalledHit]:
    """/useful or /irrelevant, for the latest recall, or on one of its hits."""
    recall = next(reversed(session.conversation.recalls.values()), None)
    if recall is None or not recall.hits or session.incognito:
        raise UsageError("There is no recall to give feedback on.")
    if number is not None and not 1 <= number <= len(recall.hits):
        raise UsageError(f"Give a number from 1 to {len(recall.hits)}, as /why lists them.")
    # A correction that came with an irrelevant hit is not itself at fault.
    own = [hit for hit in recall.hits if hit.kind != RELATED]
    hits = own if number is None else [recall.hits[number - 1]]
    first, session.recall_awaiting_feedback = session.recall_awaiting_feedback is recall, None
    _append_to_journal(session, recall, {hit.id: outcome for hit in hits}, first=first)
    return hits


def _append_to_journal(
    session: Session, recall: Recall, outcomes: dict[str, RecallOutcome], *, first: bool
) -> None:
    hits = filter(is_ranked, recall.hits if first else ())
    feelings = tuple(hit.emotion or "neutral" for hit in hits)
    entry = RecallFeedback(recall=recall.id, outcomes=outcomes, feelings=feelings)
    session.workspace.long_term.journal.append(entry)
