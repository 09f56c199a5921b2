"""The prompts, as Markdown files."""

from functools import cache
from pathlib import Path


@cache
def _read(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8").strip()


def prompt(name: str, /, **values: object) -> str:
    return _read(name).format(**values)
