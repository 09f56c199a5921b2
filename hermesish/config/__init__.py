"""Settings: preset < config.toml < environment < flags."""

from hermesish.config.load import load_settings, save_models, save_rule
from hermesish.config.schema import CompressionSettings, ModelSettings, Settings, parse_share

__all__ = [
    "CompressionSettings",
    "ModelSettings",
    "Settings",
    "load_settings",
    "parse_share",
    "save_models",
    "save_rule",
]
