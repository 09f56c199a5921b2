"""Reads, checks and merges the layers of settings. No message repeats a value: it may be a key."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hermesish import paths
from hermesish.config.environment import from_environment
from hermesish.config.schema import ENV_PREFIX, ModelSettings, Settings, setting_keys
from hermesish.errors import HermesishError, UsageError, closest_match, did_you_mean
from hermesish.files import read_text, replace_file
from hermesish.presets import preset_names, read_preset
from hermesish.text import mask_secrets
from hermesish.text_file import TextFile
from hermesish.validation import InvalidFields

Layer = dict[str, Any]
_MODEL_TABLES = ("model", "summary_model")


def load_settings(*overrides: Mapping[str, Any] | None) -> Settings:
    """Each mapping of overrides is laid over the ones before it."""
    layers = [
        _validate(_from_file(), str(paths.config_file())),
        _validate(from_environment(), f"the {ENV_PREFIX} environment variables"),
        *(_validate(dict(layer or {}), "the arguments") for layer in overrides),
    ]
    preset = next((layer["preset"] for layer in reversed(layers) if "preset" in layer), "default")
    merged = read_preset(preset)
    chat_models: list[ModelSettings] = []
    for layer in layers:
        for name, value in layer.items():
            below = merged.get(name, {})
            if name in _MODEL_TABLES and len(_providers(below, value)) > 1:
                below = {}
            merged[name] = below | value if isinstance(value, dict) else value
        chat_models.append(ModelSettings(**merged.get("model", {})))
    if summary := merged.pop("summary_model", None):
        # Inheriting the server keeps a local "openai/small" from going to OpenAI.
        name = summary.get("name", chat_models[-1].name)
        provider = ModelSettings(name=name).provider
        same_provider = [model for model in chat_models if model.provider == provider]
        chat = (same_provider or chat_models)[-1]
        merged["summary_model"] = chat.with_name(name).model_dump() | summary
    return Settings(**merged, model_chosen="name" in merged.get("model", {}))


def save_models(model: ModelSettings, summary_model: ModelSettings | None) -> None:
    """Record a choice of models in config.toml."""
    with _editing() as document:
        for name, chosen in zip(_MODEL_TABLES, (model, summary_model), strict=True):
            if chosen is None:
                document.pop(name, None)
                continue
            defaults = ModelSettings().model_dump()
            changed = {k: v for k, v in chosen.model_dump().items() if v != defaults[k]}
            values = {"name": chosen.name} | changed
            table = document.setdefault(name, {})
            # A value that stays is left as the user wrote it, even if it is the default.
            saved = ModelSettings(**table.unwrap() if table else {})
            kept = {key for key in table if getattr(saved, key) == getattr(chosen, key)}
            for key in set(table) - set(values) - kept:
                del table[key]
            table.update({key: value for key, value in values.items() if key not in kept})


def save_compression(values: Mapping[str, object]) -> None:
    """Set these keys of [compression] in config.toml."""
    with _editing() as document:
        document.setdefault("compression", {}).update(values)


def save_rule(rule: str, project: Path) -> None:
    """Add an allow rule for one project to config.toml."""
    with _editing() as document:
        projects = document.setdefault("tools", {}).setdefault("allow_in", {})
        if isinstance(rules := projects.setdefault(str(project), []), str):
            projects[str(project)] = [rules, rule]
        else:
            rules.append(rule)


@contextmanager
def _editing() -> Iterator[Layer]:
    """config.toml, to be changed in place. Its comments and other settings are kept."""
    import tomlkit

    _from_file()  # A file that is broken must not be overwritten.
    file = _read_file()
    yield (document := tomlkit.parse(file.text))
    replace_file(paths.config_file(), file.encode(tomlkit.dumps(document)))


def _providers(*tables: Layer) -> set[str]:
    return {ModelSettings(name=table["name"]).provider for table in tables if "name" in table}


def _read_file() -> TextFile:
    try:
        return replace(read_text(paths.config_file()), name=str(paths.config_file()))
    except (FileNotFoundError, NotADirectoryError):
        return TextFile()
    except HermesishError as error:
        raise UsageError(str(error)) from error


def _from_file() -> Layer:
    try:
        return tomllib.loads(_read_file().text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{paths.config_file()} is not valid TOML: {error}. "
            'Fix that line; text and percentages need straight quotes, as in threshold = "50%".'
        ) from None


def _validate(layer: Layer, source: str) -> Layer:
    problems = list(_unknown_keys(layer))
    if not problems:
        try:
            Settings(**layer)
        except InvalidFields as error:
            problems = [str(error)]
    if not problems and "preset" in layer:
        layer["preset"] = layer["preset"].strip().lower()
        if layer["preset"] not in (names := preset_names()):
            hint = did_you_mean(layer["preset"], names)
            problems = [f"preset should be one of {', '.join(names)}.{hint}"]
    if problems:
        raise UsageError(f"Bad setting in {source}: {' '.join(problems)}")
    return layer


def _unknown_keys(layer: Layer) -> Iterator[str]:
    known = setting_keys()
    tables = {key.partition(".")[0] for key in known if "." in key}
    for name, value in layer.items():
        if name in tables and isinstance(value, dict):
            for key in value:
                if f"{name}.{key}" not in known:
                    yield f"unknown key {name}.{mask_secrets(key)}.{_suggest(name, key, known)}"
        elif name in tables:
            first = next(key for key in known if key.startswith(f"{name}.")).partition(".")[2]
            yield f"{name} should be a table: [{name}], then a line such as {first} = ..."
        elif isinstance(value, dict) and name not in known:
            yield f"unknown table [{name}].{did_you_mean(name, tables)}"
        elif name not in known:
            yield f"unknown key {mask_secrets(name)}.{_suggest('', name, known)}"


def _suggest(table: str, key: str, known: list[str]) -> str:
    """The nearest key of this table, or else of any: it may be under the wrong heading."""
    same_table = [dotted for dotted in known if dotted.rpartition(".")[0] == table]
    for candidates in (same_table, known):
        by_key = {dotted.rpartition(".")[2]: dotted for dotted in reversed(candidates)}
        if close := closest_match(key, by_key):
            return f" Did you mean {by_key[close]}?"
    return " config.example.toml lists every key."
