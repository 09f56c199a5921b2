"""Settings: preset < config.toml < environment < flags."""

from hermesish.config.load import load_settings, save_models
from hermesish.config.schema import CompressionSettings, ModelSettings, Settings

__all__ = ["CompressionSettings", "ModelSettings", "Settings", "load_settings", "save_models"]
