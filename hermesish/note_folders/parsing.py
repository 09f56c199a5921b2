"""Splits a note into passages, reading Obsidian's syntax as Obsidian shows it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from hermesish.text import lazy_pattern, one_line, sanitize, split_passages

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PASSAGE_CHARACTERS = 500

_MAX_NAME_CHARACTERS = 100
_MAX_FRONT_MATTER_CHARACTERS = 20_000
_DISPLAY_PROPERTIES = ("cssclass", "cssclasses", "publish", "permalink", "image", "cover")
_FRONT_MATTER = lazy_pattern(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_DATE = lazy_pattern(r"(?<!\d)(\d{4})[-_./年](\d\d?)[-_./月](\d\d?)(?!\d)")
# Code comes first, since nothing inside it is syntax. An open fence or comment runs to the end.
_SYNTAX = lazy_pattern(
    r"(?P<code>^[ \t>]*+(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+).*?(?:\n[ \t>]*+(?P=fence)[`~]*|\Z)"
    r"|(?<!`)(?P<ticks>`{1,2})[^`\n]+(?P=ticks))"
    r"|%%.*?(?:%%|\Z)|<!--(?:(?!<!--).)*?-->"
    r"|(?P<embed>!?)\[\[(?P<link>[^\[\]\n]+)\]\]"
    r"|(?<!\S)\^[A-Za-z0-9-]+$"
    r"|data:[\w/+.-]{1,60};base64,[A-Za-z0-9+/=]+",
    re.S | re.M,
)


class Note(Struct, frozen=True):
    names: str
    """The title and the aliases, by which every passage can be found."""
    date: datetime | None
    passages: list[tuple[str, str]]
    """Each with the headings above it, as in "Boiler > Service"."""


def parse_note(title: str, text: str) -> Note:
    properties, body = _split_front_matter(text)
    aliases = [name for key in ("aliases", "alias") for name in properties.get(key, ())]
    names = ", ".join(dict.fromkeys([title, *properties.get("title", ()), *aliases]))
    listed = [
        f"{key}: {', '.join(values)}"
        for key, values in properties.items()
        if values and key not in _DISPLAY_PROPERTIES
    ]
    sections = [("", sanitize("\n".join(listed))), *_sections(sanitize(as_shown(body)))]
    passages = [
        (heading, passage)
        for heading, section in sections
        for passage in map(str.strip, split_passages(section, PASSAGE_CHARACTERS))
        if any(map(str.isalnum, passage))
    ]
    dates = [title, *properties.get("date", ()), *properties.get("created", ())]
    return Note(
        one_line(sanitize(names), 2 * _MAX_NAME_CHARACTERS),
        next(filter(None, map(_date_in, dates)), None),
        list(dict.fromkeys(passages)) or [("", sanitize(title))],
    )


def _split_front_matter(text: str) -> tuple[dict[str, list[str]], str]:
    """Front matter that is not valid YAML is searched as it was typed."""
    match = _FRONT_MATTER.match(text[:_MAX_FRONT_MATTER_CHARACTERS])
    if not match:
        return {}, text
    import yaml

    with suppress(yaml.YAMLError, RecursionError, ValueError):
        fields = yaml.load(match[1], yaml.BaseLoader) or {}  # Every value as text; no tags are run.
        if isinstance(fields, dict):
            seen: set[int] = set()
            properties = {key.lower(): list(_values(value, seen)) for key, value in fields.items()}
            return properties, text[match.end() :]
    return {}, f"{match[1]}\n{text[match.end() :]}"


def _values(value: object, seen: set[int]) -> Iterator[str]:
    """What a YAML anchor repeats is given once, so that a short file cannot expand."""
    if not isinstance(value, str) or len(value) > 1:  # Python shares one-letter strings.
        if id(value) in seen:
            return
        seen.add(id(value))
    if isinstance(value, dict):
        yield from (f"{key}: {', '.join(_values(inner, seen))}" for key, inner in value.items())
    elif isinstance(value, list):
        yield from (text for inner in value for text in _values(inner, seen))
    elif shown := as_shown(str(value)).strip():
        yield shown


def as_shown(text: str) -> str:
    """Without comments, block ids and inline images, and with wiki links as words."""

    def shown(match: re.Match[str]) -> str:
        if not match["link"]:
            return match["code"] or ""
        target, _, label = map(str.strip, match["link"].replace("\\|", "|").partition("|"))
        page, *headings = target.split("#")
        parts = [page.rpartition("/")[2].removesuffix(".md"), *headings]
        name = " > ".join(part for part in parts if part and not part.startswith("^"))
        # After the bar of an embed comes a size.
        if match["embed"] or not label:
            return name
        return label if name.casefold() in label.casefold() else f"{label} ({name})"

    return _SYNTAX.sub(shown, text)


def _sections(text: str) -> Iterator[tuple[str, str]]:
    lines, tokens = text.split("\n"), _block_parser().parse(text)
    above: dict[int, str] = {}
    start, heading = 0, ""

    def section(end: int, has_subsections: bool) -> tuple[str, str]:
        body = "\n".join(lines[start:end]).strip()
        # A heading that is cut short, or has nothing under it, would otherwise not be found.
        if len(heading) > _MAX_NAME_CHARACTERS or not (body or has_subsections):
            body = f"{heading}\n{body}"
        return " > ".join(filter(None, above.values())), body

    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            level = int(token.tag[1])
            yield section(token.map[0], level > max(above, default=0))
            start, heading = token.map[1], tokens[index + 1].content
            above = {outer: name for outer, name in above.items() if outer < level}
            above[level] = one_line(heading, _MAX_NAME_CHARACTERS)
    yield section(len(lines), False)


@cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])


def _date_in(text: str) -> datetime | None:
    if match := _DATE.search(text):
        with suppress(ValueError, OverflowError, OSError):
            return datetime(int(match[1]), int(match[2]), int(match[3])).astimezone()
    return None
