"""A server that is given as openai/NAME with an api_base, on the API that suits it."""

from hermesish.config import ModelSettings
from hermesish.llm.errors import NeedsResponsesApi
from hermesish.llm.http_client import configured_key, load_httpx
from hermesish.llm.providers.hosted_model import HostedModel
from hermesish.llm.providers.model_lookup import is_ollama
from hermesish.llm.providers.openai_server import OpenAIServer
from hermesish.llm.types import Model, ModelInfo, Reply, Reporter, Request

# Without a key of its own, litellm would send OPENAI_API_KEY to this other server.
_NO_KEY = "none"


class CustomServer:
    """Chat completions, except for Ollama and for a model that asks for /v1/responses."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._chat_completions = OpenAIServer(settings)
        self._model: Model = self._chat_completions
        self._info: ModelInfo | None = None

    async def prepare(self, report: Reporter) -> ModelInfo:
        if self._info is None:
            settings = self._settings
            id, key = settings.name.partition("/")[2], configured_key(settings)
            await load_httpx()
            # Ollama's /v1 cannot be told a window, and silently cuts a longer prompt.
            if await is_ollama(settings.api_base or "", id, key):
                self._model = HostedModel(settings, route="ollama", default_key=key)
            self._info = await self._model.prepare(report)
        return self._info

    async def complete(self, request: Request, report: Reporter) -> Reply:
        await self.prepare(report)
        model = self._model
        try:
            return await model.complete(request, report)
        except NeedsResponsesApi:
            if model is not self._chat_completions:
                raise
        self._model = HostedModel(self._settings, route="responses", default_key=_NO_KEY)
        return await self._model.complete(request, report)

    async def close(self) -> None:
        await self._chat_completions.close()
        await self._model.close()
