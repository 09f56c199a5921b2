"""Telling long-term memory how a recall was taken."""

from hermesish.agent.session import Session
from hermesish.errors import UsageError
from hermesish.memory import feedback
from hermesish.schema.events import Recall, RecalledHit
from hermesish.schema.journal import RecallFeedback, RecallOutcome


def judge_last_recall(session: Session, next_message: str = "") -> None:
    """Once the user has answered, or has left."""
    recall, session.unjudged = session.unjudged, None
    conversation = session.conversation
    position = conversation.position(recall.target) if recall else None
    if recall is None or position is None or session.incognito:
        return
    cue, *after = conversation.messages[position:]
    reply = " ".join(it.text for it in after if it.role == "assistant")
    outcomes = {
        hit.id: feedback.classify_outcome(
            hit.line.partition(": ")[2], cue.text, reply, next_message
        )
        for hit in recall.hits
    }
    _write(session, recall, outcomes, first=True)


def say(session: Session, outcome: RecallOutcome, number: int | None) -> list[RecalledHit]:
    """The user's own word on the latest recall, or on one of its hits."""
    recall = next(reversed(session.conversation.recalls.values()), None)
    if recall is None or not recall.hits or session.incognito:
        raise UsageError("There is no recall to give feedback on.")
    if number is not None and not 1 <= number <= len(recall.hits):
        raise UsageError(f"Give a number from 1 to {len(recall.hits)}, as /why lists them.")
    hits = list(recall.hits) if number is None else [recall.hits[number - 1]]
    first, session.unjudged = session.unjudged is recall, None
    _write(session, recall, {hit.id: outcome for hit in hits}, first=first)
    return hits


def _write(
    session: Session, recall: Recall, outcomes: dict[str, RecallOutcome], *, first: bool
) -> None:
    feelings = tuple(hit.emotion or "neutral" for hit in recall.hits) if first else ()
    entry = RecallFeedback(recall=recall.id, outcomes=outcomes, feelings=feelings)
    session.workspace.long_term.journal.append(entry)
