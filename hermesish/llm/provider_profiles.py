"""What differs between hosted providers, as data. Importing this does not import litellm."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ProviderProfile:
    prefix: str
    """The part of a model's name before the first slash."""
    title: str
    key_variable: str
    chat_model: str
    """Suggested on the first run, as a full name."""
    summary_model: str
    """A cheap model that is suggested for background work, as a full name."""


# In the order in which the first-run list offers them.
HOSTED_PROVIDERS = (
    ProviderProfile(
        prefix="anthropic",
        title="Anthropic",
        key_variable="ANTHROPIC_API_KEY",
        chat_model="anthropic/claude-sonnet-5-5",
        summary_model="anthropic/claude-haiku-5-5",
    ),
    ProviderProfile(
        prefix="openai",
        title="OpenAI",
        key_variable="OPENAI_API_KEY",
        chat_model="openai/gpt-6-sol",
        summary_model="openai/gpt-6-luna",
    ),
    ProviderProfile(
        prefix="gemini",
        title="Google Gemini",
        key_variable="GEMINI_API_KEY",
        chat_model="gemini/gemini-flash-latest",
        summary_model="gemini/gemini-flash-lite-latest",
    ),
    ProviderProfile(
        prefix="deepseek",
        title="DeepSeek",
        key_variable="DEEPSEEK_API_KEY",
        chat_model="deepseek/deepseek-v4-pro",
        summary_model="deepseek/deepseek-flash",
    ),
    ProviderProfile(
        prefix="mistral",
        title="Mistral",
        key_variable="MISTRAL_API_KEY",
        chat_model="mistral/mistral-large-latest",
        summary_model="mistral/mistral-small-latest",
    ),
    ProviderProfile(
        prefix="groq",
        title="Groq",
        key_variable="GROQ_API_KEY",
        chat_model="groq/openai/gpt-oss-120b",
        summary_model="groq/openai/gpt-oss-20b",
    ),
    ProviderProfile(
        prefix="xai",
        title="xAI",
        key_variable="XAI_API_KEY",
        chat_model="xai/grok-4.7",
        summary_model="xai/grok-4.3",
    ),
    ProviderProfile(
        prefix="openrouter",
        title="OpenRouter",
        key_variable="OPENROUTER_API_KEY",
        chat_model="openrouter/openai/gpt-oss-120b",
        summary_model="openrouter/openai/gpt-oss-20b",
    ),
)


def hosted_provider(prefix: str) -> ProviderProfile | None:
    return next((profile for profile in HOSTED_PROVIDERS if profile.prefix == prefix), None)
