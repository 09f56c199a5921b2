"""Every setting, with its default and its checks. config.example.toml explains them."""

import os
import re
import unicodedata
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from hermesish.permissions.modes import Mode
from hermesish.text import mask_secrets, one_line

ENV_PREFIX = "HERMESISH_"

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


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _without_thousands_separators(value: object) -> object:
    return re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", value) if isinstance(value, str) else value


def _parse_rules(value: object) -> object:
    rules = [value] if isinstance(value, str) else value
    for rule in rules if isinstance(rules, list | tuple) else ():
        if not re.fullmatch(r"\s*[\w*-]+\s*(\(.*\))?\s*", str(rule), re.S):
            examples = '"shell(git status*)" or "fetch_url"'
            shown = one_line(mask_secrets(str(rule)), 80)
            raise ValueError(f"should list rules such as {examples}, not {shown}")
    return rules


def _variable_name(value: str | None) -> str | None:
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


KeyVariable = Annotated[str | None, AfterValidator(_variable_name)]
Rules = Annotated[tuple[str, ...], BeforeValidator(_parse_rules)]
Share = Annotated[float, BeforeValidator(parse_share)]
Count = Annotated[int, BeforeValidator(_without_thousands_separators)]
Weight = Annotated[float | None, Field(ge=0, le=100)]
CaseInsensitive = BeforeValidator(_lower_case)
_STRATEGIES = ("summary", "extractive", "mask", "truncate", "off")


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class ModelSettings(Table):
    name: str = Field("builtin/standard", min_length=1)
    api_base: str | None = None
    api_key_env: KeyVariable = None
    context_window: Annotated[Count, Field(ge=1024)] | None = None
    reasoning_effort: str | None = None
    timeout: float = Field(300, gt=0)
    tools: bool = True
    vision: bool | None = None

    @field_validator("api_base")
    @classmethod
    def _is_an_address(cls, value: str | None) -> str | None:
        if value and not _is_http_address(value):
            raise ValueError("should be an address like http://localhost:8080/v1")
        return value.rstrip("/").removesuffix("/chat/completions") if value else None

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


class CompressionSettings(Table):
    threshold: Share = 0.5
    safeguard: Share = 0.8
    strategy: Annotated[str, CaseInsensitive] = "summary"
    background: bool = True
    flush: bool = True
    restate_rules: bool = False
    working_turns: Count = Field(0, ge=0)

    @field_validator("strategy")
    @classmethod
    def _may_exist(cls, value: str) -> str:
        """A plugin's name is checked when a chat starts, so that a search imports no plugin."""
        if value not in _STRATEGIES and not entry_points(group="hermesish"):
            raise ValueError(f"should be {', '.join(map(repr, _STRATEGIES))} or a plugin's")
        return value


class MemorySettings(Table):
    extract: bool = True
    facts: bool = True
    preferences: bool = True
    summaries: bool = True
    daily_calls: Count = Field(50, ge=0)
    daily_tokens: Count = Field(300_000, ge=0)
    review: bool = True
    propose: bool = False
    hint: bool = True
    expire_days: Count = Field(0, ge=0)
    daily_notes: bool = True
    memory_limit: Count = Field(2200, ge=1)
    user_limit: Count = Field(1375, ge=1)


class RecallSettings(Table):
    enabled: bool = True
    embeddings: str = Field("auto", min_length=1)
    when: Annotated[Literal["turn", "start"], CaseInsensitive] = "turn"
    hits: Count = Field(3, ge=1, le=20)
    gate: bool = True
    fold: bool = True
    weights: str | None = None

    @field_validator("embeddings", mode="before")
    @classmethod
    def _is_a_choice(cls, value: object) -> object:
        word = "off" if value is False else str(value).strip().lower()
        if word in _EMBEDDINGS:
            return word
        if not isinstance(value, str) or not re.search("[/-]", word) or word.startswith("built"):
            choices = ", ".join(_EMBEDDINGS)
            raise ValueError(f"should be {choices} or a model such as ollama/nomic-embed-text")
        return value


class NoteSettings(Table):
    folders: tuple[str, ...] = ()

    @field_validator("folders", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        values = [value] if isinstance(value, str | Path) else value
        if not isinstance(values, list | tuple):
            raise ValueError('should be a list such as ["~/notes"]')
        return [str(folder) if isinstance(folder, Path) else folder for folder in values]

    @field_validator("folders")
    @classmethod
    def _are_absolute(cls, folders: tuple[str, ...]) -> tuple[str, ...]:
        for folder in folders:
            if "\0" in folder or not Path(os.path.expanduser(folder)).is_absolute():  # noqa: PTH111
                raise ValueError('should list paths that start with / or ~, such as "~/notes"')
        return folders


class RankingSettings(Table):
    """Weights that replace the ranker's own, in recall."""

    relevance: Weight = None
    emotion: Weight = None
    scene: Weight = None
    importance: Weight = None
    age: Weight = None
    feedback: Weight = None
    links: Weight = None


class ToolSettings(Table):
    approval: Annotated[Mode, CaseInsensitive] = "ask"
    allow: Rules = ()
    allow_in: dict[str, Rules] = {}
    deny: Rules = ()
    timeout: float = Field(120, gt=0)
    max_rounds: Count = Field(25, ge=1)
    checkpoints: bool = True

    def allowed_in(self, project: Path) -> list[str]:
        """The rules of `allow_in` for this project."""
        return [
            rule
            for folder, rules in self.allow_in.items()
            if Path(os.path.expanduser(folder)).resolve() == project  # noqa: PTH111
            for rule in rules
        ]


class WebSettings(Table):
    search: Annotated[Literal["off", "searxng", "brave", "tavily"], CaseInsensitive] = "off"
    url: str | None = Field(None, repr=False)
    api_key_env: KeyVariable = None

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, value: str | None) -> str | None:
        if value and not _is_http_address(value):
            raise ValueError("should be an address like http://localhost:8888")
        return value.rstrip("/") if value else None

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if self.search == "searxng" and not self.url:
            raise ValueError("needs a url for searxng: the address of your server")
        return self

    @property
    def key_variable(self) -> str | None:
        needs_key = self.search in ("brave", "tavily")
        return self.api_key_env or (f"{self.search.upper()}_API_KEY" if needs_key else None)


class SkillSettings(Table):
    learn: bool = True


class ReminderSettings(Table):
    ntfy: str | None = Field(None, repr=False)

    @field_validator("ntfy")
    @classmethod
    def _is_a_topic(cls, value: str | None) -> str | None:
        if not value:
            return None
        if _is_http_address(value := value if "://" in value else f"https://{value}"):
            parts = urlsplit(value)
            if re.search(r"/[\w-]{1,64}/?$", parts.path, re.ASCII) and value.isprintable():
                return parts._replace(path=parts.path.rstrip("/")).geturl()
        raise ValueError("should be the address of a topic, like https://ntfy.sh/TOPIC")


class McpSettings(Table):
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("should have either a command or a url")
        if self.headers and not self.url:
            raise ValueError("has headers, which go with a url; a command takes env")
        return self


class InterfaceSettings(Table):
    theme: Annotated[Literal["dark", "light"], CaseInsensitive] = "dark"


class Settings(Table):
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

    @property
    def model_chosen(self) -> bool:
        return "name" in self.model.model_fields_set


def setting_keys() -> list[str]:
    """Every key, in dotted form."""
    defaults = Settings(summary_model=ModelSettings()).model_dump()
    tables = {name: table for name, table in defaults.items() if isinstance(table, dict)}
    plain = [name for name in defaults if not tables.get(name)]
    return plain + [f"{name}.{key}" for name, table in tables.items() for key in table]
