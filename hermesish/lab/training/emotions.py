"""`lab feelings`: fits the emotion head on labelled lines, and measures it on those kept back."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hermesish.errors import UsageError
from hermesish.lab.probes import read_probes
from hermesish.lab.retrieval.datasets import Progress
from hermesish.lab.training import regression
from hermesish.llm.embeddings import Embedder, unit
from hermesish.memory.emotion_classifier import EmotionClassifier
from hermesish.retrieval.embeddings.index import vectors_of
from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.store.chat_file import read_records
from hermesish.store.vectors import Matrix

EXAMPLES = Path(__file__).parent / "emotion_examples.json"
"""Model-written: sentences for each scene, and everyday ones that are plain or felt."""

_BATCH = 16


@dataclass(frozen=True)
class Figures:
    emotional_lines: int
    strongest_is_right: float
    task_requests: int
    tasks_stay_calm: float | None


def fit(folder: Path, embedder: Embedder, progress: Progress) -> tuple[EmotionClassifier, Figures]:
    lines = _labelled(folder / "emotions.jsonl")
    shared = folder / "unrelated.probes.jsonl"
    tasks = (
        [it.query for it in read_probes(shared) if it.group != "talk"] if shared.is_file() else []
    )
    examples = json.loads(EXAMPLES.read_bytes())

    def embed(texts: Sequence[str]) -> Matrix:
        made = []
        for at in range(0, len(texts), _BATCH):
            progress("Embedding", at / len(texts))
            made += [it[0] for it in vectors_of(embedder, texts[at : at + _BATCH])]
        return np.array(made, np.float32).reshape(len(texts), -1)

    vectors = embed([text for text, _ in lines])
    labels = np.array([[name in felt for name in EMOTIONS] for _, felt in lines])
    unseen, felt = np.array([_kept_back(text, 5) for text, _ in lines]), labels.any(axis=1)
    if not (felt & unseen).any() or not (felt & ~unseen).any():
        raise UsageError(f"{folder / 'emotions.jsonl'} has too few lines with emotions.")
    plain = embed([it for it in tasks if not _kept_back(it, 2)] + examples["plain"])
    everyday = embed([text for texts in examples["felt"].values() for text in texts])
    named = np.array(
        [[name == it for it in EMOTIONS] for name, t in examples["felt"].items() for _ in t]
    )
    seen = felt & ~unseen
    which = [
        _fitted([(vectors[seen], labels[seen, at], 1), (everyday, named[:, at], 0.02)], 0.1)
        for at in range(len(EMOTIONS))
    ]
    whether = _fitted(
        [
            (vectors[seen], True, 1),
            (everyday, True, 0.25),
            (vectors[~felt & ~unseen], False, 0.4),
            (plain, False, 0.25),
        ],
        1.5,
    )
    centres = np.array([embed(examples["scenes"][scene]).mean(axis=0) for scene in SCENES])
    head = EmotionClassifier(np.array(which), whether, unit(centres - centres.mean(axis=0) / 2))
    scores = vectors[felt & unseen] @ head.which[:, :-1].T + head.which[:, -1]
    right = np.take_along_axis(labels[felt & unseen], scores.argmax(axis=1)[:, None], axis=1)
    kept = [it for it in tasks if _kept_back(it, 2)]
    calm = [head.intensity(it) < 0.5 for it in embed(kept)] if kept else []
    share = round(float(np.mean(calm)), 4) if calm else None
    return head, Figures(len(right), round(float(right.mean()), 4), len(calm), share)


def _labelled(path: Path) -> list[tuple[str, list[str]]]:
    lines = []
    for where, record in read_records(path):
        text, emotions = record.get("text"), record.get("emotions")
        if not isinstance(text, str) or not isinstance(emotions, list):
            raise UsageError(f"{where}: it needs `text`, and `emotions` as a list.")
        lines.append((text, [str(it).strip().lower() for it in emotions]))
    return lines


def _kept_back(text: str, one_in: int) -> bool:
    return hashlib.sha256(text.encode()).digest()[0] % one_in == one_in - 1


def _fitted(groups: Sequence[tuple[Matrix, object, float]], penalty: float) -> Matrix:
    """Each group of vectors, with its targets and its say relative to the first."""
    groups = [group for group in groups if len(group[0])]
    size = len(groups[0][0])
    inputs = np.vstack([vectors for vectors, _, _ in groups]).astype(np.float64)
    targets = np.concatenate([np.broadcast_to(np.array(t, float), len(v)) for v, t, _ in groups])
    say = np.concatenate([np.full(len(v), share * size / len(v)) for v, _, share in groups])
    with_bias = np.hstack([inputs, np.ones((len(inputs), 1))])
    return regression.logistic(with_bias, targets, say, penalty=penalty).astype(np.float32)
