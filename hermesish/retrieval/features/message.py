"""What kind of message the user has sent. The gates weigh this, whatever the candidate."""

import math

from hermesish.nlp.rarity import total_rarity
from hermesish.retrieval.parameters import Features
from hermesish.retrieval.query import Query


def message_features(query: Query, recent_recalls: int) -> Features:
    return {
        "bias": 1.0,
        "query_weight": _weight(query),
        "about_the_past": query.refers_to_past,
        "personal_request": max(-3, min(3, query.personal_request_odds)),
        "pleasantry": query.is_pleasantry,
        "about_the_assistant": query.is_about_assistant,
        # Raise the threshold after a recent recall, unless the user asks or refers back.
        "recent_recalls": 0 if query.is_question or query.refers_to_past else recent_recalls,
    }


def grammar_features(query: Query) -> Features:
    """For the log's gate only: a task needs the profile however it is phrased."""
    return {
        "question": query.is_question,
        "question_about_the_past": query.is_question and query.refers_to_past,
        "request": query.is_request,
        "own_affairs": query.is_personal,
        "own_affairs_in_detail": query.is_personal * (_weight(query) - 3),
    }


def _weight(query: Query) -> float:
    return math.log1p(min(total_rarity(query.words), 100))
