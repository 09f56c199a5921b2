"""The parameter file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from hermesish import paths
from hermesish.errors import UsageError
from hermesish.files import read_text

BUNDLED_FILE = Path(__file__).parent / "weights.json"


@dataclass(frozen=True)
class Parameters:
    """`rank` and `gate` each have a set for `words` alone and one with `meaning`.

    `gate` has both again for large workspaces.
    """

    rank: dict[str, dict[str, float]]
    gate: dict[str, dict[str, float]]
    about: dict[str, Any]


def read_parameters(path: Path) -> Parameters:
    try:
        weights = msgspec.json.decode(read_text(path).text, type=Parameters)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is not a file of weights from `lab fit`: {error}.") from None
    if any({"words", "meaning"} - named.keys() for named in (weights.rank, weights.gate)):
        raise UsageError(f"{path} lacks the weights for `words` or for `meaning`.")
    return weights


@cache
def load_parameters(setting: str | None = None) -> Parameters:
    """The file that `recall.weights` names, or the bundled one."""
    return read_parameters(paths.home() / Path(setting).expanduser() if setting else BUNDLED_FILE)
