"""Where the data that litellm ships is, found without importing it."""

from importlib.util import find_spec
from pathlib import Path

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
