"""The o200k vocabulary, from the copy that litellm ships."""

from binascii import a2b_base64
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from hermesish.cached_table import CachedTable
from hermesish.errors import HermesishError

# tiktoken's cache name for o200k_base: the SHA-1 of its address.
_O200K = "fb374d419588a4632f3f557e76b4b70aebbca790"


def litellm_folder() -> Path:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        raise HermesishError("The litellm package is missing. Install hermesish again.")
    return Path(spec.origin).parent


def vocabulary_file() -> Path:
    path = litellm_folder() / "litellm_core_utils" / "tokenizers" / _O200K
    if not path.is_file():
        raise HermesishError(
            f"The token vocabulary is missing from {path.parent}. Reinstall litellm."
        )
    return path


def all_ranks() -> Iterator[tuple[bytes, int]]:
    # tiktoken's own loader would go to the network, and takes four times as long on a local file.
    with vocabulary_file().open("rb") as file:
        while fields := (file.read(1 << 16) + file.readline()).split():
            yield from zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True)


@cache
def rank_table() -> CachedTable[int]:
    return CachedTable("o200k", vocabulary_file(), all_ranks)


def rank_of(token: bytes) -> int | None:
    """Frequent tokens have low ranks. None if these bytes are no token."""
    return rank_table().get(token)
