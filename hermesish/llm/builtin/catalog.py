"""The built-in models, what each is fit for, and which one stands in for which."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hermesish import paths
from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.files import replace_file

DEFAULT = "builtin/standard"


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    description: str
    repo: str
    gguf: str | None = None
    """Without a GGUF file on the hub, the safetensors weights are converted here."""
    download_bytes: float
    memory_bytes: float
    window: int
    max_window: int
    max_output: int = 4096
    temperature: float = 0.7
    tools: bool = True
    summarises: bool = True
    simple_prompt: bool = False
    english_only: bool = False
    embeds: bool = False

    @property
    def path(self) -> Path:
        return paths.model_cache() / (self.gguf or f"{self.repo.partition('/')[2]}-Q8_0.gguf")

    @property
    def size(self) -> str:
        megabytes = self.download_bytes / 1e6
        return f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


CHAT_MODELS = (
    Entry(
        name="builtin/standard",
        description="Qwen3.5 4B: tools, Japanese",
        repo="unsloth/Qwen3.5-4B-GGUF",
        gguf="Qwen3.5-4B-Q4_K_M.gguf",
        download_bytes=2.7e9,
        memory_bytes=4.2e9,
        window=16_384,
        max_window=262_144,
    ),
    Entry(
        name="builtin/small",
        description="Qwen3.5 2B: faster, plainer",
        repo="unsloth/Qwen3.5-2B-GGUF",
        gguf="Qwen3.5-2B-Q4_K_M.gguf",
        download_bytes=1.3e9,
        memory_bytes=2.2e9,
        window=16_384,
        max_window=262_144,
    ),
    Entry(
        name="builtin/tiny",
        description="SmolLM2 360M: simple English, no tools",
        repo="HuggingFaceTB/SmolLM2-360M-Instruct",
        download_bytes=724e6,
        memory_bytes=0.9e9,
        window=8192,
        max_window=8192,
        max_output=768,
        temperature=0.2,
        tools=False,
        summarises=False,
        simple_prompt=True,
        english_only=True,
    ),
)

EMBEDDINGS = Entry(
    name="builtin/embeddings",
    description="multilingual MiniLM: search and recall by meaning",
    repo="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    download_bytes=471e6,
    memory_bytes=0.4e9,
    window=512,
    max_window=512,
    embeds=True,
)


def from_here_down(name: str) -> tuple[Entry, ...]:
    """The named model, then each smaller one."""
    names = [entry.name for entry in CHAT_MODELS]
    if name not in names:
        raise UsageError(
            f"There is no {name}. The built-in models are {', '.join(names)}."
            + did_you_mean(name, names)
        )
    return CHAT_MODELS[names.index(name) :]


def _stand_in_file() -> Path:
    return paths.home() / "stand-ins.json"


def _stand_ins() -> dict[str, str]:
    names = [entry.name for entry in CHAT_MODELS]
    try:
        stored = json.loads(_stand_in_file().read_bytes())
        return {wanted: used for wanted, used in stored.items() if used in names}
    except (OSError, ValueError, AttributeError):
        return {}


def stand_in(name: str) -> str:
    """The model that we stepped down to when this one was last asked for, or itself."""
    return _stand_ins().get(name, name)


def remember_stand_in(wanted: str, used: str) -> None:
    if stand_in(wanted) != used:
        # If this cannot be saved, the next start merely steps down again.
        with suppress(HermesishError):
            replace_file(_stand_in_file(), json.dumps(_stand_ins() | {wanted: used}).encode())
