"""The built-in models, their capabilities, and the fallback from one to another."""

import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish import paths
from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.files import replace_file
from hermesish.llm.types import ModelInfo

DEFAULT = "builtin/standard"

# Each kind of request has a slot of the server to itself, so none evicts another's cached prefix.
CHAT_SLOT, BACKGROUND_SLOT, NEXT_STEP_SLOT = range(3)
# A hybrid model can go back only to a saved copy of its recurrent state. This many are kept a slot.
CHECKPOINTS = 4

_FALLBACKS_FILE = "stand-ins.json"
_WORKING_BYTES = 0.6e9
_LOCAL_MODEL = ModelInfo("", 0, max_output=4096, single_slot=True, caches_prompt=True, free=True)


class Source(Struct, frozen=True):
    """Where weights come from: a GGUF file on the hub, or else safetensors to be converted."""

    repo: str
    download_bytes: float
    gguf: str | None = None
    quantization: str = "Q8_0"
    sharded: bool = False

    @property
    def path(self) -> Path:
        converted = f"{self.repo.partition('/')[2]}-{self.quantization}.gguf"
        return paths.model_cache() / (self.gguf or converted)

    @property
    def size(self) -> str:
        megabytes = self.download_bytes / 1e6
        return f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


class CatalogEntry(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    sources: tuple[Source, ...]
    """Each is tried when the hub refuses the one before."""
    weight_bytes: float
    cache_bytes_per_token: int = 0
    checkpoint_bytes: float = 0
    window: int = 16_384
    max_window: int = 262_144
    info: ModelInfo = _LOCAL_MODEL
    """What it can do. The name and window are filled in when it starts."""
    sampling: Mapping[str, object] = field(default_factory=dict)
    """For replies in the chat."""
    chat_template: str | None = None
    """A file in this folder that replaces the model's own template."""
    guided_tools: bool = False
    """It is asked for its next step first, and then for that tool's arguments."""
    embeds: bool = False
    """It is the embedding model, which needs no llama.cpp."""

    @property
    def path(self) -> Path:
        candidates = [source.path for source in self.sources]
        return next(filter(Path.exists, candidates), candidates[0])

    @property
    def size(self) -> str:
        return self.sources[0].size

    @property
    def slots(self) -> int:
        return 3 if self.guided_tools else 2 if self.info.can_summarise else 1

    def memory_bytes(self, window: int) -> float:
        slot = window * self.cache_bytes_per_token + (CHECKPOINTS + 1) * self.checkpoint_bytes
        return self.weight_bytes + self.slots * slot + _WORKING_BYTES


# From the model cards, for replies without thinking.
_QWEN_SAMPLING = {
    "temperature": 0.7,
    "top_p": 0.8,
    "top_k": 20,
    "min_p": 0,
    "presence_penalty": 1.5,
}
_SMOLLM3_SAMPLING = {
    "temperature": 0.6,
    "top_p": 0.95,
    # Calls are asked for apart from replies.
    "logit_bias": [["<tool_call>", False]],
    # Whatever it is told, it would begin each reply with a copy of the message's [time].
    "grammar": r"root ::= [^\[\n ] .*",
}

CHAT_MODELS = (
    CatalogEntry(
        name="builtin/standard",
        description="Qwen3.5 4B: tools, Japanese",
        sources=(Source("unsloth/Qwen3.5-4B-GGUF", 2.7e9, "Qwen3.5-4B-Q4_K_M.gguf"),),
        weight_bytes=2.74e9,
        cache_bytes_per_token=32_768,
        checkpoint_bytes=53e6,
        sampling=_QWEN_SAMPLING,
    ),
    CatalogEntry(
        name="builtin/small",
        description="Qwen3.5 2B: faster, plainer",
        sources=(Source("unsloth/Qwen3.5-2B-GGUF", 1.3e9, "Qwen3.5-2B-Q4_K_M.gguf"),),
        weight_bytes=1.28e9,
        cache_bytes_per_token=12_288,
        checkpoint_bytes=20e6,
        sampling=_QWEN_SAMPLING,
    ),
    CatalogEntry(
        name="builtin/smol",
        description="SmolLM3 3B: tools, no Japanese",
        sources=(
            Source("ggml-org/SmolLM3-3B-GGUF", 1.9e9, "SmolLM3-Q4_K_M.gguf"),
            Source("HuggingFaceTB/SmolLM3-3B", 6.15e9, quantization="Q4_0", sharded=True),
        ),
        weight_bytes=1.9e9,
        cache_bytes_per_token=73_728,
        window=8192,
        max_window=65_536,
        info=replace(_LOCAL_MODEL, max_output=2048, english_only=True, extracts_anything=True),
        sampling=_SMOLLM3_SAMPLING,
        chat_template="smollm3.jinja",
        guided_tools=True,
    ),
    CatalogEntry(
        name="builtin/tiny",
        description="SmolLM2 360M: simple English, no tools",
        sources=(Source("HuggingFaceTB/SmolLM2-360M-Instruct", 724e6),),
        weight_bytes=0.39e9,
        cache_bytes_per_token=40_960,
        window=8192,
        max_window=8192,
        sampling={"temperature": 0.2},
        info=replace(
            _LOCAL_MODEL,
            max_output=768,
            tools=False,
            can_summarise=False,
            simple_prompt=True,
            english_only=True,
        ),
    ),
)

EMBEDDINGS = CatalogEntry(
    name="builtin/embeddings",
    description="multilingual MiniLM: search and recall by meaning",
    sources=(Source("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 471e6),),
    weight_bytes=0.13e9,
    embeds=True,
)


def runtime_is_installed() -> bool:
    """llama.cpp is left out of the install on systems for which it has no wheel."""
    return find_spec("xllamacpp") is not None


def require_runtime(name: str) -> None:
    if not runtime_is_installed():
        raise HermesishError(
            f"{name} needs the xllamacpp package, which has no build for this system. Choose a "
            "hosted model or a local server with /model or -m, or build it with "
            "`pip install xllamacpp` in hermesish's environment."
        )


def fallback_chain(name: str) -> tuple[CatalogEntry, ...]:
    """The named model, then each smaller one."""
    names = [entry.name for entry in CHAT_MODELS]
    if name not in names:
        raise UsageError(
            f"There is no {name}. The built-in models are {', '.join(names)}."
            + did_you_mean(name, names)
        )
    return CHAT_MODELS[names.index(name) :]


def _read_fallbacks() -> dict[str, str]:
    names = [entry.name for entry in CHAT_MODELS]
    try:
        stored = json.loads((paths.home() / _FALLBACKS_FILE).read_bytes())
        return {wanted: used for wanted, used in stored.items() if used in names}
    except (OSError, ValueError, AttributeError):
        return {}


def fallback_for(name: str) -> str:
    """The model that we fell back to when this one was last asked for, or itself."""
    return _read_fallbacks().get(name, name)


def save_fallback(wanted: str, used: str) -> None:
    if fallback_for(wanted) != used:
        fallbacks = _read_fallbacks() | {wanted: used}
        with suppress(HermesishError):  # The next start then falls back again.
            replace_file(paths.home() / _FALLBACKS_FILE, json.dumps(fallbacks).encode())
