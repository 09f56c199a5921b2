"""Synthetic chats that pad a dataset, so that the gate is fitted on a large workspace too."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from hermesish.importers.writer import ImportedChat, ImportedMessage
from hermesish.llm.embeddings import chunks
from hermesish.retrieval.parameters import bundled_parameters
from hermesish.store.chat_file import read_records

_MESSAGES_PER_SESSION, _SENTENCES_PER_MESSAGE = 50, 3


def read_filler_sentences(path: Path) -> list[str]:
    """The sentences that stay one chunk when others follow, so that each is embedded only once."""
    texts = (str(record.get("text", "")).strip() for _, record in read_records(path))
    return [text for text in texts if chunks(f"{text}\nEnd")[:1] == [text]]


def filler_chats(sentences: Sequence[str], before: datetime) -> Iterator[ImportedChat]:
    rng = Random(0)
    for session in range(
        bundled_parameters().limits["gate.large_workspace"] // _MESSAGES_PER_SESSION
    ):
        day = before - timedelta(days=session + 1)
        messages = [
            ImportedMessage(
                "assistant" if number % 2 else "user",
                "\n".join(rng.choices(sentences, k=_SENTENCES_PER_MESSAGE)),
                day + timedelta(minutes=number),
            )
            for number in range(_MESSAGES_PER_SESSION)
        ]
        yield ImportedChat(f"padding-{session}", messages, day)
