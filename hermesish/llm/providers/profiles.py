"""What differs between providers and model families, where litellm's table does not say.

Importing this does not import litellm.
"""

import re
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from hermesish.config import ModelSettings
from hermesish.llm.model_table import table_row
from hermesish.llm.types import Json
from hermesish.text import lazy_pattern

Thinking = Literal["unknown", "never", "optional", "always"]


class ProviderProfile(Struct, frozen=True):
    title: str
    host: str
    """Identifies the provider when it is reached as openai/NAME with an api_base."""
    chat_model: str
    """Suggested on the first run."""
    summary_model: str
    """A cheap model that is suggested for background work."""
    takes_json_schema: bool = True
    streams_json: bool = True
    lowest_effort: str = "none"
    """The least reasoning_effort, for a model whose row in litellm's table names none."""
    thinking_off: Json | None = None
    """Body fields that stand for reasoning_effort "none", which the provider does not take."""
    requires_reasoning_content: bool = False
    """With tools, every assistant message must carry the field, even if it is empty."""
    max_output: int | None = None
    """A cap below the model's own, where max_tokens counts against a per-minute limit."""

    @property
    def prefix(self) -> str:
        return self.chat_model.partition("/")[0]


# In the order in which the first-run list offers them.
HOSTED_PROVIDERS = (
    ProviderProfile(
        "Anthropic",
        "api.anthropic.com",
        "anthropic/claude-sonnet-5-5",
        "anthropic/claude-haiku-5-5",
    ),
    ProviderProfile(
        "OpenAI", "api.openai.com", "openai/gpt-6-sol", "openai/gpt-6-luna", lowest_effort="low"
    ),
    ProviderProfile(
        "Google Gemini",
        "generativelanguage.googleapis.com",
        "gemini/gemini-flash-latest",
        "gemini/gemini-flash-lite-latest",
    ),
    ProviderProfile(
        "DeepSeek",
        "api.deepseek.com",
        "deepseek/deepseek-v4-pro",
        "deepseek/deepseek-flash",
        takes_json_schema=False,
        thinking_off={"thinking": {"type": "disabled"}},
        requires_reasoning_content=True,
    ),
    ProviderProfile(
        "Mistral", "api.mistral.ai", "mistral/mistral-large-latest", "mistral/mistral-small-latest"
    ),
    ProviderProfile(
        "Groq",
        "api.groq.com",
        "groq/openai/gpt-oss-120b",
        "groq/openai/gpt-oss-20b",
        streams_json=False,
        max_output=4096,
    ),
    ProviderProfile("xAI", "api.x.ai", "xai/grok-4.7", "xai/grok-4.3", lowest_effort="low"),
    ProviderProfile(
        "OpenRouter",
        "openrouter.ai",
        "openrouter/openai/gpt-oss-120b",
        "openrouter/openai/gpt-oss-20b",
    ),
)

# These keep each response on their servers unless the request says store=false.
STORES_BY_DEFAULT = ("openai", "azure")

_ALWAYS_THINKS = lazy_pattern(r"gpt-oss", re.I)


def hosted_provider(prefix: str) -> ProviderProfile | None:
    return next((profile for profile in HOSTED_PROVIDERS if profile.prefix == prefix), None)


def provider_of(name: str) -> str:
    """litellm also takes some names without a prefix, such as gpt-6-sol."""
    prefix, slash, _ = name.partition("/")
    return prefix if slash else str(table_row(name).get("litellm_provider", ""))


def profile_for(settings: ModelSettings) -> ProviderProfile | None:
    """Under openai/ with an api_base, the address decides, or else who serves that model's name."""
    if settings.provider != "openai" or not settings.api_base:
        return hosted_provider(provider_of(settings.name))
    host = urlsplit(settings.api_base).hostname
    by_host = next((profile for profile in HOSTED_PROVIDERS if profile.host == host), None)
    return by_host or hosted_provider(table_row(settings.name).get("litellm_provider", ""))


def lowest_effort(
    name: str, profile: ProviderProfile | None, thinking: Thinking = "unknown"
) -> str | None:
    """The reasoning_effort that thinks least. None for a model that is known not to think.

    `thinking` is what the model's server says, which takes precedence over litellm's table.
    """
    row = table_row(name)
    if thinking == "never" or (thinking == "unknown" and row and not row.get("supports_reasoning")):
        return None
    if thinking == "always":
        return "low"
    if levels := row.get("reasoning_effort_levels"):
        return str(levels[0])
    if "supports_none_reasoning_effort" in row:
        return "none" if row["supports_none_reasoning_effort"] else "low"
    if row.get("thinking_always_on") or _ALWAYS_THINKS.search(name):
        return "low"
    return profile.lowest_effort if profile else "none"


def uses_responses_api(name: str) -> bool:
    """OpenAI's reasoning models keep their reasoning between tool calls only on /v1/responses."""
    row = table_row(name)
    endpoints = row.get("supported_endpoints", ())
    offered = row.get("mode") == "responses" or "/v1/responses" in endpoints
    return provider_of(name) == "openai" and offered and bool(row.get("supports_reasoning"))


def checks_thinking_prefix(name: str) -> bool:
    """Whether signed thinking may be refused once anything before it has changed.

    Claude's models with a fixed thinking budget make no such check, and need their blocks back
    during a round of tools.
    """
    row = table_row(name)
    return not row or bool(row.get("supports_adaptive_thinking"))
