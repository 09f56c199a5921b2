"""`lab feelings`: fits the emotion classifier, and measures it on held-out lines."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Struct

from hermesish.errors import UsageError
from hermesish.lab.probes import read_probes
from hermesish.lab.retrieval.datasets import Progress
from hermesish.lab.training import regression
from hermesish.lab.training.embedding import embed_all
from hermesish.llm.embeddings import Embedder, unit
from hermesish.memory.emotion_classifier import EmotionClassifier
from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.store.chat_file import read_records
from hermesish.store.vectors import Matrix

EXAMPLES = Path(__file__).parent / "emotion_examples.json"
"""Model-written: sentences for each scene, and everyday ones that are neutral or emotional."""


class Figures(Struct, frozen=True):
    emotional_lines: int
    strongest_is_right: float
    task_requests: int
    tasks_stay_calm: float | None


def fit(folder: Path, embedder: Embedder, progress: Progress) -> tuple[EmotionClassifier, Figures]:
    lines = _read_labelled_lines(folder / "emotions.jsonl")
    shared = folder / "unrelated.probes.jsonl"
    probes = read_probes(shared) if shared.is_file() else []
    tasks = [probe.query for probe in probes if probe.group != "talk"]
    examples = json.loads(EXAMPLES.read_bytes())

    embed = partial(embed_all, embedder, progress=progress)
    vectors = embed([text for text, _ in lines])
    labels = np.array([[name in names for name in EMOTIONS] for _, names in lines])
    held_out, emotional = np.array([_is_held_out(text, 5) for text, _ in lines]), labels.any(axis=1)
    train, test = emotional & ~held_out, emotional & held_out
    if not train.any() or not test.any():
        raise UsageError(f"{folder / 'emotions.jsonl'} has too few lines with emotions.")
    neutral = embed([task for task in tasks if not _is_held_out(task, 2)] + examples["plain"])
    everyday = embed([text for texts in examples["felt"].values() for text in texts])
    names = np.array([name for name, texts in examples["felt"].items() for _ in texts])
    per_emotion = [
        _fit_logistic([(vectors[train], column, 1), (everyday, names == name, 0.02)], 0.1)
        for name, column in zip(EMOTIONS, labels[train].T, strict=True)
    ]
    negatives = [(vectors[~emotional & ~held_out], False, 0.4), (neutral, False, 0.25)]
    intensity = _fit_logistic([(vectors[train], True, 1), (everyday, True, 0.25), *negatives], 1.5)
    centres = np.array([embed(examples["scenes"][scene]).mean(axis=0) for scene in SCENES])
    weights = np.array(per_emotion)
    classifier = EmotionClassifier(weights, intensity, unit(centres - centres.mean(axis=0) / 2))

    predicted = (vectors[test] @ weights[:, :-1].T + weights[:, -1]).argmax(axis=1)
    correct = np.take_along_axis(labels[test], predicted[:, None], axis=1)
    unseen = [task for task in tasks if _is_held_out(task, 2)]
    calm = [classifier.intensity(vector) < 0.5 for vector in embed(unseen)] if unseen else []
    share = round(float(np.mean(calm)), 4) if calm else None
    return classifier, Figures(len(correct), round(float(correct.mean()), 4), len(calm), share)


def _read_labelled_lines(path: Path) -> list[tuple[str, list[str]]]:
    lines = []
    for where, record in read_records(path):
        text, emotions = record.get("text"), record.get("emotions")
        if not isinstance(text, str) or not isinstance(emotions, list):
            raise UsageError(f"{where}: it needs `text`, and `emotions` as a list.")
        lines.append((text, [str(name).strip().lower() for name in emotions]))
    return lines


def _is_held_out(text: str, one_in: int) -> bool:
    return hashlib.sha256(text.encode()).digest()[0] % one_in == one_in - 1


def _fit_logistic(groups: Sequence[tuple[Matrix, object, float]], penalty: float) -> Matrix:
    """Each group of vectors, with its targets and its weight relative to the first."""
    groups = [group for group in groups if len(group[0])]
    size = len(groups[0][0])
    inputs = np.vstack([vectors for vectors, _, _ in groups]).astype(np.float64)
    targets = np.concatenate([np.broadcast_to(np.array(t, float), len(v)) for v, t, _ in groups])
    importance = np.concatenate([np.full(len(v), share * size / len(v)) for v, _, share in groups])
    with_bias = np.hstack([inputs, np.ones((len(inputs), 1))])
    return regression.logistic(with_bias, targets, importance, penalty=penalty).astype(np.float32)
