"""A few linear functions of a vector, which `hermesish lab feelings` fits."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.store.vectors import Matrix, Vector

CLASSIFIER_FILE = Path(__file__).parent / "emotion_classifier.json"

_LEAST_LIKENESS, _NEAR_THE_BEST = 0.22, 0.08
_FLOOR = 0.01


@dataclass(frozen=True)
class EmotionClassifier:
    """Each row of `which`, and `whether`, ends with its bias."""

    which: Matrix
    whether: Vector
    """Whether anything is felt. Without it, "list hidden files" would be sad."""
    scene_centres: Matrix

    def emotions(self, vector: Vector) -> dict[str, float]:
        chances = _sigmoid(self.which[:, :-1] @ vector + self.which[:, -1])
        values = self.intensity(vector) * chances / chances.max()
        return {
            name: round(max(_FLOOR, float(it)), 3)
            for name, it in zip(EMOTIONS, values, strict=True)
        }

    def intensity(self, vector: Vector) -> float:
        return round(float(_sigmoid(self.whether[:-1] @ vector + self.whether[-1])), 3)

    def scenes(self, vector: Vector) -> list[str]:
        likeness = self.scene_centres @ vector
        least = max(_LEAST_LIKENESS, likeness.max() - _NEAR_THE_BEST)
        return [SCENES[at] for at in np.argsort(-likeness)[:3] if likeness[at] >= least]

    def as_json(self, about: str) -> str:
        rows = {name: np.round(it.astype(float), 3).tolist() for name, it in vars(self).items()}
        return json.dumps({"about": about} | rows, separators=(",", ":")) + "\n"


def _sigmoid(values: Vector) -> Vector:
    return np.asarray(1 / (1 + np.exp(-np.clip(values, -30, 30))), np.float32)


@cache
def bundled_classifier() -> EmotionClassifier:
    rows = json.loads(CLASSIFIER_FILE.read_bytes())
    return EmotionClassifier(
        *(np.array(rows[name], np.float32) for name in EmotionClassifier.__dataclass_fields__)
    )
