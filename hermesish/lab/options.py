"""Option parsing and settings that the experiments share."""

from collections.abc import Collection, Sequence

from hermesish.config import Settings
from hermesish.errors import UsageError, did_you_mean
from hermesish.retrieval.embeddings.manager import model_in_use
from hermesish.text import lazy_pattern

LANGUAGES = {"en": "English", "ja": "Japanese"}
_SEPARATORS = lazy_pattern(r"[\s_-]+")


def check_language(code: str) -> str:
    if code not in LANGUAGES:
        raise UsageError(f"--lang should be {' or '.join(LANGUAGES)}.")
    return code


def split_list(text: str) -> list[str]:
    """The items between commas. An empty list gives one empty item, for the caller to reject."""
    return [item.strip().lower() for item in text.split(",") if item.strip()] or [""]


def parse_choices(
    option: str, text: str, choices: Collection[str], notes: Sequence[str] = ()
) -> list[str]:
    """The listed choices, without repeats. Spaces, hyphens and underscores are equivalent."""
    by_words = {_SEPARATORS.sub(" ", choice): choice for choice in choices}
    items = {item: by_words.get(_SEPARATORS.sub(" ", item), "") for item in split_list(text)}
    for item, choice in items.items():
        if not choice:
            hint = " ".join([did_you_mean(item, choices), *notes])
            raise UsageError(f"{option} takes {', '.join(choices)}, not “{item}”.{hint}")
    return list(dict.fromkeys(items.values()))


def without_paid_embeddings(settings: Settings) -> Settings:
    """Only the built-in model: a provider's would be paid for at every turn of every run."""
    builtin = model_in_use(settings.recall.embeddings) == "builtin"
    recall = settings.recall.model_copy(update={"embeddings": "builtin" if builtin else "off"})
    return settings.model_copy(update={"recall": recall})
