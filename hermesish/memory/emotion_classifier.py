"""Linear classifiers for a text's emotions and scenes. `hermesish lab feelings` fits them."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.store.vectors import Matrix, Vector

CLASSIFIER_FILE = Path(__file__).parent / "emotion_classifier.json"

_MIN_SCENE_SIMILARITY, _MAX_GAP_TO_BEST_SCENE = 0.22, 0.08
_MIN_LEVEL = 0.01


class EmotionClassifier(Struct, frozen=True):
    """The field names are the keys of the JSON file. Each row of weights ends with its bias."""

    which: Matrix
    """A row of weights for each emotion."""
    whether: Vector
    """Weights for any emotion at all. Without it, "list hidden files" would be sad."""
    scene_centres: Matrix

    def emotions(self, vector: Vector) -> dict[str, float]:
        probabilities = _sigmoid(self.which[:, :-1] @ vector + self.which[:, -1])
        values = self.intensity(vector) * probabilities / probabilities.max()
        levels = (round(max(_MIN_LEVEL, float(value)), 3) for value in values)
        return dict(zip(EMOTIONS, levels, strict=True))

    def intensity(self, vector: Vector) -> float:
        return round(float(_sigmoid(self.whether[:-1] @ vector + self.whether[-1])), 3)

    def scenes(self, vector: Vector) -> list[str]:
        similarity = self.scene_centres @ vector
        threshold = max(_MIN_SCENE_SIMILARITY, similarity.max() - _MAX_GAP_TO_BEST_SCENE)
        best = np.argsort(-similarity)[:3]
        return [SCENES[index] for index in best if similarity[index] >= threshold]

    def as_json(self, about: str) -> str:
        rows = {name: array.astype(float).round(3).tolist() for name, array in asdict(self).items()}
        return json.dumps({"about": about} | rows, separators=(",", ":")) + "\n"


def _sigmoid(values: Vector) -> Vector:
    return np.asarray(1 / (1 + np.exp(-np.clip(values, -30, 30))), np.float32)


@cache
def bundled_classifier() -> EmotionClassifier:
    rows = json.loads(CLASSIFIER_FILE.read_bytes())
    del rows["about"]
    return EmotionClassifier(**{name: np.array(row, np.float32) for name, row in rows.items()})
