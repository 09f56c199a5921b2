"""Which page a memory belongs on, and file names that are safe on every system."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from hermesish.memory.state import is_summary
from hermesish.memory.tagging import keyword_tags
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.events import known
from hermesish.schema.journal import StoredMemory
from hermesish.schema.results import SCENES
from hermesish.store.markdown import TOPICS_FOLDER
from hermesish.text import lazy_pattern

FACTS = "/facts"
_MAX_NAME_BYTES = 100
# Windows refuses the first nine, and Obsidian cannot link to a name with the others.
_UNSAFE = lazy_pattern(r'[<>:"/\\|?*#^\[\]\s]+')
_WINDOWS_DEVICE = lazy_pattern(r"(?:con|prn|aux|nul|(?:com|lpt)[0-9¹²³])(?= *(?:\.|$))", re.I)
_CONFLICT_COPY = lazy_pattern(r"\.sync-conflict-|\([^()]*(?:conflict|競合)[^()]*\)", re.I)


class Topic(NamedTuple):
    name: str
    """Of its page, from the workspace's folder."""
    title: str
    namespace: str
    project: str | None = None


def topics_for(memory: StoredMemory) -> Iterator[Topic]:
    """The pages that would suit it, the best first."""
    parts = memory.namespace.strip("/").split("/")
    if is_summary(memory.namespace):
        month = memory.time[:7]
        yield Topic(_page_name("summaries", month), f"Summaries of {month}", FACTS)
    elif project := known(memory.project):
        *_, parent, folder = ["", "", *filter(None, re.split(r"[/\\]", project))]
        for name in (folder, f"{folder} ({parent})"):  # Two projects may have one name.
            name = _safe_name(name)
            yield Topic(_page_name("projects", name), name, f"/projects/{name}", project)
    elif memory.namespace != FACTS:
        yield Topic(_page_name(*parts), parts[-1], memory.namespace)
    else:
        text = normalize(memory.text)
        names = sorted(memory.entities, key=lambda name: normalize(name) not in text)
        for name in [*names, *(memory.scenes or keyword_tags(memory.text).scenes)[:1], "facts"]:
            yield Topic(_page_name(name), name, FACTS)


def namespace_by_name(name: str, in_use: set[str]) -> str:
    """For a page that the user made."""
    parts, default = PurePosixPath(name).with_suffix("").parts[1:], FACTS
    if len(parts) == 2 and parts[0].casefold() == "projects":
        default = f"/projects/{parts[1].strip()}"
    path = "/".join(("", *parts)).casefold()
    usable = sorted(each for each in {"/preferences", "/events", *in_use} if not is_summary(each))
    return next((each for each in usable if each.casefold() == path), default)


def subject_of(name: str, namespace: str) -> str:
    """The person or thing that a page is about. Empty for a page such as facts.md."""
    path = PurePosixPath(name)
    is_general = path.stem.casefold() in ("facts", *SCENES) or path.parent.name == "summaries"
    is_named = namespace.startswith("/projects/") or (namespace == FACTS and not is_general)
    return path.stem if is_named else ""


def same_file_key(name: str) -> str:
    """Names with one key would be one file on a Mac or on Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def is_conflict_copy(name: str) -> bool:
    return bool(_CONFLICT_COPY.search(PurePosixPath(name).name))


def _page_name(*parts: str) -> str:
    return "/".join([TOPICS_FOLDER, *map(_safe_name, parts)]) + ".md"


def _safe_name(text: str) -> str:
    text = _UNSAFE.sub(" ", unicodedata.normalize("NFC", text))
    text = "".join(filter(str.isprintable, text))
    if _CONFLICT_COPY.search(text):
        text = re.sub(r"[(). ]+", " ", text)
    text = text.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(" .") or "untitled"
    device = _WINDOWS_DEVICE.match(text)
    return f"{device[0]}_{text[device.end() :]}" if device else text
