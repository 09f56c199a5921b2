"""From settings to a model. Nothing is contacted until it is prepared."""

from hermesish.config import ModelSettings
from hermesish.llm.types import Confirm, Model


def connect(settings: ModelSettings, confirm: Confirm | None = None) -> Model:
    if settings.provider == "builtin":
        from hermesish.llm.builtin.model import BuiltinModel

        return BuiltinModel(settings, confirm)
    if settings.provider == "openai" and settings.api_base:
        from hermesish.llm.openai_server import OpenAIServer

        return OpenAIServer(settings)
    from hermesish.llm.provider import Provider

    return Provider(settings)
