"""Every setting, with its default and its checks. config.example.toml explains them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, structs, to_builtins

from hermesish.config import checks
from hermesish.permissions.modes import Mode
from hermesish.validation import After, Before, checked_fields, field_types

ENV_PREFIX = "HERMESISH_"

DEFAULT_MODEL = "builtin/standard"

KeyVariable = Annotated[str | None, After(checks.variable_name)]
Rules = Annotated[tuple[str, ...], Before(checks.parse_rules)]
Share = Annotated[float, Before(checks.parse_share)]
Grouped = Before(checks.without_thousands_separators)
Count = Annotated[int, Grouped, Meta(ge=0)]
PositiveCount = Annotated[int, Grouped, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]
Weight = Annotated[float, Meta(ge=0, le=100)] | None
CaseInsensitive = Before(checks.lower_case)


class Table(Struct, frozen=True):
    """Its values are checked when it is made. A mapping may stand for an inner table."""

    def __post_init__(self) -> None:
        pairs = zip(structs.asdict(self).items(), self.__struct_defaults__, strict=True)
        given = {name: _stripped(value) for (name, value), default in pairs if value is not default}
        for name, value in checked_fields(type(self), given).items():
            structs.force_setattr(self, name, value)

    # These two have pydantic's names, which released programs use.
    def model_copy(self, *, update: Mapping[str, Any] | None = None) -> Self:
        return type(self)(**structs.asdict(self) | dict(update or {}))

    def model_dump(self) -> dict[str, Any]:
        return dict(to_builtins(self))


def _stripped(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_stripped, value))
    if isinstance(value, Mapping):
        return {_stripped(key): _stripped(inner) for key, inner in value.items()}
    return value.strip() if isinstance(value, str) else value


class ModelSettings(Table, frozen=True):
    name: Annotated[str, Meta(min_length=1)] = DEFAULT_MODEL
    api_base: Annotated[str | None, After(checks.server_address)] = None
    api_key_env: KeyVariable = None
    context_window: Annotated[int, Grouped, Meta(ge=1024)] | None = None
    reasoning_effort: str | None = None
    timeout: Seconds = 300
    tools: bool = True
    vision: bool | None = None

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0] if "/" in self.name else ""

    def with_name(self, name: str) -> Self:
        """Another model. The server and its key carry over within one provider only."""
        if name == self.name:
            return self
        other = type(self)(name=name, timeout=self.timeout)
        if other.provider != self.provider:
            return other
        return other.model_copy(update={"api_base": self.api_base, "api_key_env": self.api_key_env})


class CompressionSettings(Table, frozen=True):
    threshold: Share = 0.5
    safeguard: Share = 0.8
    strategy: Annotated[str, CaseInsensitive, After(checks.strategy_name)] = "summary"
    background: bool = True
    flush: bool = True
    restate_rules: bool = False
    working_turns: Count = 0


class MemorySettings(Table, frozen=True):
    extract: bool = True
    facts: bool = True
    preferences: bool = True
    summaries: bool = True
    daily_calls: Count = 50
    daily_tokens: Count = 300_000
    review: bool = True
    propose: bool = False
    hint: bool = True
    expire_days: Count = 0
    daily_notes: bool = True
    memory_limit: PositiveCount = 2200
    user_limit: PositiveCount = 1375


class RecallSettings(Table, frozen=True):
    enabled: bool = True
    embeddings: Annotated[str, Before(checks.embeddings_choice)] = "auto"
    when: Annotated[Literal["turn", "start"], CaseInsensitive] = "turn"
    hits: Annotated[int, Meta(ge=1, le=20)] = 3
    gate: bool = True
    fold: bool = True
    weights: str | None = None


class NoteSettings(Table, frozen=True):
    folders: Annotated[
        tuple[str, ...], Before(checks.folder_list), After(checks.absolute_folders)
    ] = ()


class RankingSettings(Table, frozen=True):
    """Weights that replace the ranker's own, in recall."""

    relevance: Weight = None
    emotion: Weight = None
    scene: Weight = None
    importance: Weight = None
    age: Weight = None
    feedback: Weight = None
    links: Weight = None


class ToolSettings(Table, frozen=True):
    approval: Annotated[Mode, CaseInsensitive] = "ask"
    allow: Rules = ()
    allow_in: dict[str, Rules] = {}
    deny: Rules = ()
    timeout: Seconds = 120
    max_rounds: PositiveCount = 25
    checkpoints: bool = True

    def allowed_in(self, project: Path) -> list[str]:
        """The rules of `allow_in` for this project."""
        return [
            rule
            for folder, rules in self.allow_in.items()
            if Path(os.path.expanduser(folder)).resolve() == project  # noqa: PTH111
            for rule in rules
        ]


class WebSettings(Table, frozen=True):
    search: Annotated[Literal["off", "searxng", "brave", "tavily"], CaseInsensitive] = "off"
    url: Annotated[str | None, After(checks.search_address)] = None
    api_key_env: KeyVariable = None

    def __repr__(self) -> str:
        return f"WebSettings(search={self.search!r})"  # The address may hold a password.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.search == "searxng" and not self.url:
            raise ValueError("needs a url for searxng: the address of your server")

    @property
    def key_variable(self) -> str | None:
        needs_key = self.search in ("brave", "tavily")
        return self.api_key_env or (f"{self.search.upper()}_API_KEY" if needs_key else None)


class SkillSettings(Table, frozen=True):
    learn: bool = True


class ReminderSettings(Table, frozen=True):
    ntfy: Annotated[str | None, After(checks.ntfy_topic)] = None

    def __repr__(self) -> str:
        return "ReminderSettings()"  # Whoever knows the topic can read it.


class McpSettings(Table, frozen=True):
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.command) == bool(self.url):
            raise ValueError("should have either a command or a url")
        if self.headers and not self.url:
            raise ValueError("has headers, which go with a url; a command takes env")


class InterfaceSettings(Table, frozen=True):
    theme: Annotated[Literal["dark", "light"], CaseInsensitive] = "dark"


class Settings(Table, frozen=True):
    preset: str = "default"
    model: ModelSettings = ModelSettings()
    summary_model: ModelSettings | None = None
    compression: CompressionSettings = CompressionSettings()
    memory: MemorySettings = MemorySettings()
    recall: RecallSettings = RecallSettings()
    notes: NoteSettings = NoteSettings()
    ranking: RankingSettings = RankingSettings()
    tools: ToolSettings = ToolSettings()
    web: WebSettings = WebSettings()
    skills: SkillSettings = SkillSettings()
    reminders: ReminderSettings = ReminderSettings()
    mcp: dict[str, McpSettings] = {}
    interface: InterfaceSettings = InterfaceSettings()
    model_chosen: bool = False
    """Whether the user has named a model, even the default one. It is no key of config.toml."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model.name != DEFAULT_MODEL:
            structs.force_setattr(self, "model_chosen", True)


def setting_keys() -> list[str]:
    """Every key, in dotted form."""
    top = {name: kind for name, kind in field_types(Settings).items() if name != "model_chosen"}
    tables = {name: field_types(kind.base) for name, kind in top.items() if kind.is_struct}
    plain = [name for name in top if name not in tables]
    return plain + [f"{name}.{key}" for name, table in tables.items() for key in table]
