"""From settings to a model. Nothing is contacted until it is prepared."""

from urllib.parse import urlsplit

from hermesish.config import ModelSettings
from hermesish.llm.types import Confirm, Model


def connect(settings: ModelSettings, confirm: Confirm | None = None) -> Model:
    if settings.provider == "builtin":
        from hermesish.llm.builtin.model import BuiltinModel

        return BuiltinModel(settings, confirm)
    is_openai_itself = urlsplit(settings.api_base or "").hostname in (None, "api.openai.com")
    if settings.provider == "openai" and not is_openai_itself:
        from hermesish.llm.providers.custom_server import CustomServer

        return CustomServer(settings)
    from hermesish.llm.providers.hosted_model import HostedModel

    return HostedModel(settings)
