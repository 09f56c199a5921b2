"""The parameter file, `weights.json`: the weights, limits and thresholds of every stage."""

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import repeat
from operator import mul
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from hermesish import paths
from hermesish.errors import UsageError, did_you_mean
from hermesish.files import read_text

BUNDLED_FILE = Path(__file__).parent / "weights.json"

Features = dict[str, float]
Weights = dict[str, float]


class HiddenUnit(Struct, frozen=True):
    """Adds `output` times a weighted sum to a score, where that sum is above 0."""

    output: float
    weights: Weights


class Parameters(Struct, frozen=True):
    rank: dict[str, Weights]
    """By mode: `words` without embeddings, and `meaning` with them."""
    gate: dict[str, Weights]
    """By the same modes. Older files also have `words, large` and `meaning, large`."""
    about: dict[str, Any]
    gate_units: dict[str, list[HiddenUnit]] = field(default_factory=dict)
    """For what depends on a combination: a short question needs fewer words than small talk."""
    profile_gate: dict[str, Weights] = field(default_factory=dict)
    not_fitted: dict[str, list[str]] = field(default_factory=dict)
    """The weights that `lab fit` copies: chat files cannot measure them."""
    limits: dict[str, int] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)


def weighted_sum(features: Features, weights: Weights) -> float:
    return float(sum(map(mul, map(weights.get, features, repeat(0.0)), features.values())))


def hidden_sum(features: Features, units: Iterable[HiddenUnit]) -> float:
    return sum(unit.output * max(0, weighted_sum(features, unit.weights)) for unit in units)


@cache
def bundled_parameters() -> Parameters:
    return msgspec.json.decode(BUNDLED_FILE.read_bytes(), type=Parameters)


def load_parameters(setting: str | None) -> Parameters:
    """The file that `recall.weights` names, or the bundled one."""
    if not setting:
        return bundled_parameters()
    path = paths.home() / Path(setting).expanduser()
    try:
        return _read_version(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise UsageError(f"Cannot read {path} for recall.weights: {error.strerror}.") from None


@lru_cache(maxsize=4)
def _read_version(path: Path, _modified: int) -> Parameters:
    return read_parameters(path)


def read_parameters(path: Path) -> Parameters:
    """What the file leaves out comes from the bundled one."""
    try:
        given = msgspec.json.decode(read_text(path).text, type=Parameters)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is not a file of weights from `lab fit`: {error}.") from None
    bundled = bundled_parameters()
    profile_gate = given.profile_gate or bundled.profile_gate
    if any({"words", "meaning"} - modes.keys() for modes in (given.rank, given.gate, profile_gate)):
        raise UsageError(f"{path} lacks the weights for `words` or for `meaning`.")
    for numbers, known in ((given.limits, bundled.limits), (given.constants, bundled.constants)):
        for name, value in numbers.items():
            if name not in known:
                raise UsageError(f"{path}: `{name}` is unknown.{did_you_mean(name, list(known))}")
            if not 0 < value <= 10**9:
                raise UsageError(f"{path}: `{name}` should be above 0 and at most a billion.")
    gate = {mode: fixed_weights("gate") | weights for mode, weights in given.gate.items()}
    limits, constants = bundled.limits | given.limits, bundled.constants | given.constants
    return replace(
        given,
        gate=gate,
        profile_gate=profile_gate,
        not_fitted=bundled.not_fitted,
        limits=limits,
        constants=constants,
    )


def fixed_weights(stage: str) -> Weights:
    """The bundled weights of a stage that are not fitted."""
    bundled = bundled_parameters()
    return {name: getattr(bundled, stage)["words"][name] for name in bundled.not_fitted[stage]}
