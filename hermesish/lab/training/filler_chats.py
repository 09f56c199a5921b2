"""Years of other talk around a chat, so that the gate learns what chance brings in a long life."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from hermesish.importers.writer import ImportedChat, ImportedMessage
from hermesish.llm.embeddings import chunks
from hermesish.retrieval.relevance_features import LARGE
from hermesish.store.chat_file import read_records

_PER_SESSION, _PER_MESSAGE = 50, 3


def sentences_in(path: Path) -> list[str]:
    """Those that stay one chunk when others follow, so that each is embedded only once."""
    texts = (str(record.get("text", "")).strip() for _, record in read_records(path))
    return [it for it in texts if chunks(f"{it}\nEnd")[:1] == [it]]


def padding(sentences: Sequence[str], before: datetime) -> Iterator[ImportedChat]:
    draw = Random(0)
    for session in range(LARGE // _PER_SESSION):
        day = before - timedelta(days=session + 1)
        messages = [
            ImportedMessage(
                "assistant" if at % 2 else "user",
                "\n".join(draw.choices(sentences, k=_PER_MESSAGE)),
                day + timedelta(minutes=at),
            )
            for at in range(_PER_SESSION)
        ]
        yield ImportedChat(f"padding-{session}", messages, day)
