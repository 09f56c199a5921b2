"""Skills on disk, in the Agent Skills format: a folder whose SKILL.md has YAML front matter."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from hermesish.errors import HermesishError
from hermesish.files import read_text
from hermesish.paths import composed
from hermesish.store.merge_conflicts import conflict_problem
from hermesish.text import lazy_pattern

_MAX_DEPTH = 4
_MAX_FRONT_MATTER_CHARACTERS = 20_000
_TRUE = ("true", "yes", "on", "1")
_FRONT_MATTER = lazy_pattern(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", re.S)


class Skill(Struct, frozen=True):
    name: str
    description: str
    body: str
    path: Path
    user_only: bool = False
    """From `disable-model-invocation`: the model gets it only when the user enters its name."""
    argument_names: tuple[str, ...] = ()
    argument_hint: str = ""


def skill_paths(root: Path) -> Iterator[Path]:
    """Skills may sit in folders of categories, and be links to another program's."""
    top = root / "skills"
    for folder, subfolders, files in os.walk(top, followlinks=True):
        found = sorted(name for name in files if name.lower() == "skill.md")
        too_deep = len(Path(folder).relative_to(top).parts) >= _MAX_DEPTH
        visible = sorted(name for name in subfolders if name[0] != ".")
        subfolders[:] = [] if found or too_deep else visible
        yield from (Path(folder) / name for name in found[:1])


def read_skill(path: Path) -> Skill:
    try:
        text = read_text(path).text
    except FileNotFoundError:
        raise HermesishError(f"{path} links to a file that is missing.") from None
    if problem := conflict_problem(text):
        raise HermesishError(f"{path} is left out: it {problem}")
    return parse_skill(text, path)


def parse_skill(text: str, path: Path) -> Skill:
    match = _FRONT_MATTER.fullmatch(text)
    if not match or len(match[1]) > _MAX_FRONT_MATTER_CHARACTERS:
        raise HermesishError(
            f"{path} is left out: it should open with ---, name: and description: lines, and ---."
        )
    fields = {str(key).strip().lower(): value for key, value in _fields(match[1]).items()}
    name, description = fields.get("name") or path.parent.name, fields.get("description")
    if not isinstance(description, str) or not description.strip() or not isinstance(name, str):
        raise HermesishError(f"{path} is left out: its front matter lacks a description, as text.")
    return Skill(
        "-".join(composed(name).split()),
        " ".join(description.split()),
        match[2].strip(),
        path,
        user_only=str(fields.get("disable-model-invocation")).strip().lower() in _TRUE,
        argument_names=tuple(re.findall(r"\w[\w-]*", str(fields.get("arguments", "")))),
        argument_hint=str(fields.get("argument-hint", "")),
    )


def _fields(front_matter: str) -> dict[object, object]:
    import yaml

    front_matter = front_matter.replace("\xa0", " ")  # As copied from a web page.
    with suppress(yaml.YAMLError, RecursionError):
        fields = yaml.load(front_matter, yaml.BaseLoader)  # Every value as text; no tags are run.
        if isinstance(fields, dict):
            return fields
    # Other agents accept a colon in an unquoted description, so many skills have one.
    pairs = re.findall(r"^(name|description)[:：] *([^\s\[{].*)$", front_matter, re.M | re.I)
    options = r"^(disable-model-invocation|arguments|argument-hint) *[:：] *([^#\n]*)"
    pairs += re.findall(options, front_matter, re.M | re.I)
    return {key: value.strip("\"' ") for key, value in pairs}


def skill_text(name: str, description: str, body: str) -> str:
    import yaml

    fields = {"name": name, "description": " ".join(description.split())}
    front = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10_000)
    return f"---\n{front}---\n\n{body.strip()}\n"
