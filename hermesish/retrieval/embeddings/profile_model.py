"""Relates the vector of a request to those of statements about the user.

`hermesish lab profile` fits it, for the built-in embedding model only.
"""

from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from hermesish.llm.embeddings import unit
from hermesish.store.vectors import Matrix, Vector

MODEL_FILE = Path(__file__).parent / "profile_model.npz"


class ProfileModel(Struct, frozen=True):
    """The field names are the keys of the file. A classifier's weights end with its bias."""

    request_mean: Vector
    statement_mean: Vector
    request_projection: Matrix
    statement_projection: Matrix
    """With these two, a request lands near the statements that should affect it."""
    lasting: Vector
    personal_request: Vector

    def compare(self, request: Vector, statements: Matrix) -> dict[str, Vector]:
        """Features, each with a value for every statement."""
        # Less the means, a cosine is about the subject and not about the way of asking or telling.
        asked, told = request - self.request_mean, statements - self.statement_mean
        projected = unit(told @ self.statement_projection)
        is_personal = request @ self.personal_request[:-1] + self.personal_request[-1]
        return {
            "same_subject": unit(told) @ unit(asked),
            "affects": projected @ unit(asked @ self.request_projection),
            "lasting_by_meaning": statements @ self.lasting[:-1] + self.lasting[-1],
            "personal_by_meaning": np.full(len(statements), is_personal),
        }

    def request_cosines(self, request: Vector, others: Matrix) -> Vector:
        return unit(others - self.request_mean) @ unit(request - self.request_mean)

    def to_bytes(self) -> bytes:
        arrays = {name: array.astype(np.float16) for name, array in asdict(self).items()}
        np.savez(buffer := BytesIO(), **arrays)
        return buffer.getvalue()


@cache
def bundled_model() -> ProfileModel:
    with np.load(MODEL_FILE) as arrays:
        return ProfileModel(**{name: arrays[name].astype(np.float32) for name in arrays})
