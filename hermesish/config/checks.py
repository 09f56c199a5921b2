"""Reads the ways in which a setting's value may be written. Each raises a ValueError."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from hermesish.text import mask_secrets, one_line

_STRATEGIES = ("summary", "extractive", "mask", "truncate", "off")
_EMBEDDINGS = ("auto", "builtin", "off")


def parse_share(value: object) -> float:
    """Read 0.5, 50, "50%" and "50 %" alike."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace(",", ".")
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = 0
    share = number / 100 if text.endswith("%") or number > 1 else number
    if not 0.01 <= share <= 1:
        raise ValueError('should be a share of the window from 1% to 100%, like 0.5, 50 or "50%"')
    return share


def lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def without_thousands_separators(value: object) -> object:
    return re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", value) if isinstance(value, str) else value


def parse_rules(value: object) -> object:
    rules = [value] if isinstance(value, str) else value
    for rule in rules if isinstance(rules, list | tuple) else ():
        if not re.fullmatch(r"\s*[\w*-]+\s*(\(.*\))?\s*", str(rule), re.S):
            examples = '"shell(git status*)" or "fetch_url"'
            shown = one_line(mask_secrets(str(rule)), 80)
            raise ValueError(f"should list rules such as {examples}, not {shown}")
    return rules


def variable_name(value: str | None) -> str | None:
    if not value:
        return None
    name = value.removeprefix("$")
    random_looking = len(name) >= 24 and "_" not in name and not name.isupper()
    if not name.isidentifier() or random_looking or mask_secrets(name) != name:
        raise ValueError("should be the name of an environment variable, never the key itself")
    return name


def _is_http_address(value: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(value)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False


def server_address(value: str) -> str | None:
    if value and not _is_http_address(value):
        raise ValueError("should be an address like http://localhost:8080/v1")
    return value.rstrip("/").removesuffix("/chat/completions") or None


def search_address(value: str) -> str | None:
    if value and not _is_http_address(value):
        raise ValueError("should be an address like http://localhost:8888")
    return value.rstrip("/") or None


def ntfy_topic(value: str) -> str | None:
    if not value:
        return None
    if _is_http_address(value := value if "://" in value else f"https://{value}"):
        parts = urlsplit(value)
        if re.search(r"/[\w-]{1,64}/?$", parts.path, re.ASCII) and value.isprintable():
            return parts._replace(path=parts.path.rstrip("/")).geturl()
    raise ValueError("should be the address of a topic, like https://ntfy.sh/TOPIC")


def strategy_name(value: str) -> str:
    """A plugin's name is checked when a chat starts, so that a search imports no plugin."""
    if value in _STRATEGIES:
        return value
    from importlib.metadata import entry_points

    if not entry_points(group="hermesish"):
        raise ValueError(f"should be {', '.join(map(repr, _STRATEGIES))} or a plugin's")
    return value


def embeddings_choice(value: object) -> object:
    word = "off" if value is False else str(value).strip().lower()
    if word in _EMBEDDINGS:
        return word
    if not isinstance(value, str) or not re.search("[/-]", word) or word.startswith("built"):
        choices = ", ".join(_EMBEDDINGS)
        raise ValueError(f"should be {choices} or a model such as ollama/nomic-embed-text")
    return value


def folder_list(value: object) -> object:
    values = [value] if isinstance(value, str | Path) else value
    if not isinstance(values, list | tuple):
        raise ValueError('should be a list such as ["~/notes"]')
    return [str(folder) if isinstance(folder, Path) else folder for folder in values]


def absolute_folders(folders: tuple[str, ...]) -> tuple[str, ...]:
    for folder in folders:
        if "\0" in folder or not Path(os.path.expanduser(folder)).is_absolute():  # noqa: PTH111
            raise ValueError('should list paths that start with / or ~, such as "~/notes"')
    return folders
