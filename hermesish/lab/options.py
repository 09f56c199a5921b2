"""Option parsing and settings that the experiments share."""

import re
from collections.abc import Collection, Sequence

from hermesish.config import Settings
from hermesish.errors import UsageError, did_you_mean
from hermesish.llm import model_table
from hermesish.retrieval.embeddings.manager import model_in_use

DEFAULT_PRICING_MODEL = "anthropic/claude-sonnet-5-5"
LANGUAGES = {"en": "English", "ja": "Japanese"}


def check_language(code: str) -> None:
    if code not in LANGUAGES:
        raise UsageError(f"--lang should be {' or '.join(LANGUAGES)}.")


def split_list(text: str) -> list[str]:
    """The items between commas. An empty list gives one empty item, for the caller to reject."""
    return [item.strip().lower() for item in text.split(",") if item.strip()] or [""]


def parse_choices(
    option: str, text: str, choices: Collection[str], notes: Sequence[str] = ()
) -> list[str]:
    """The listed choices, without repeats. Spaces, hyphens and underscores are equivalent."""
    by_words = {_words(choice): choice for choice in choices}
    items = split_list(text)
    for item in items:
        if _words(item) not in by_words:
            hint = " ".join([did_you_mean(item, choices), *notes])
            raise UsageError(f"{option} takes {', '.join(choices)}, not “{item}”.{hint}")
    return list(dict.fromkeys(by_words[_words(item)] for item in items))


def _words(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name)


def pricing_model(name: str | None, settings: Settings) -> str:
    """The model whose list prices are used for cost estimates."""

    def is_priced(name: str) -> bool:
        return bool(model_table.table_row(name).get("input_cost_per_token"))

    if name and not is_priced(name):
        hint = did_you_mean(name, model_table.model_names())
        raise UsageError(f"No prices are known for {name}.{hint}")
    return name or (
        settings.model.name if is_priced(settings.model.name) else DEFAULT_PRICING_MODEL
    )


def without_paid_embeddings(settings: Settings) -> Settings:
    """Only the built-in model: a provider's would be paid for at every turn of every run."""
    builtin = model_in_use(settings.recall.embeddings) == "builtin"
    recall = settings.recall.model_copy(update={"embeddings": "builtin" if builtin else "off"})
    return settings.model_copy(update={"recall": recall})
