"""What each model's server last said of it, so that the gauge need not wait for the answer."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec

from hermesish import paths
from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.files import replace_file
from hermesish.llm.types import ModelInfo


def load_info(settings: ModelSettings) -> ModelInfo | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_file(settings).read_bytes(), type=ModelInfo)
    return None


def save_info(settings: ModelSettings, info: ModelInfo) -> None:
    if load_info(settings) != info:
        with suppress(HermesishError):
            replace_file(_file(settings), msgspec.json.encode(info))


def _file(settings: ModelSettings) -> Path:
    digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:20]
    return paths.cache() / "model-info" / f"{digest}.json"
