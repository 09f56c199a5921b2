"""The list items of one page, and changes to them that leave its other lines alone."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from hermesish.memory.topics.item_text import from_markdown, to_markdown, unwrapped
from hermesish.text import lazy_pattern

_MARKER = lazy_pattern(r" ?(?<!\\)<!--(?:(?!<!--|-->).){0,400}?\bid\s+([0-9A-Za-z_-]{1,64})\s*-->")
_REVISION = lazy_pattern(r"\s*<!--\s*hermesish revision ([0-9a-f]{12})\s*-->")
_BULLET = r"(?:(?:[-*+]|\d{1,9}[.)])(?:\s+|$)|[・•●＊－]\s*|-(?=[^\W\d])|\d{1,9}．(?!\d)\s*)"
_CHECK_BOX = r"(?:\[.\](?:\s+|$))?"
_ITEM_START = lazy_pattern(rf"\s*{_BULLET}{_CHECK_BOX}")
_OTHER_START = lazy_pattern(rf"[\s>]*(?:#+\s+|{_BULLET}{_CHECK_BOX})?")
_RULE = lazy_pattern(r"\s*([-*_])(?:\s*\1){2,}\s*")
_BLOCK_START = lazy_pattern(r"\s*(?:$|#{1,6}\s|>|\||```|~~~|<!--\s*hermesish revision)")
_FENCE = lazy_pattern(r"\s*(`{3,}(?!.*`)|~{3,}(?!.*~))")
_STRUCK_OUT = lazy_pattern(r"~~(?:(?!~~).)+~~")


class Item(Struct, frozen=True):
    start: int
    end: int
    """Line indexes, as in a slice."""
    prefix: str
    """The indent, bullet and check box."""
    text: str
    id: str | None


class Page:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        hidden = _hidden_lines(self.lines)
        self.items = list(_items(self.lines, hidden))
        self._revision_lines = {
            index: match[1]
            for index, line in enumerate(self.lines)
            if "hermesish revision" in line and (match := _REVISION.search(line))
        }
        self.revisions = tuple(dict.fromkeys(self._revision_lines.values()))
        """Several after a merge."""

    def prose(self) -> list[str]:
        """The lines, with those of items and revisions left blank."""
        lines = list(self.lines)
        for index in self._revision_lines:
            lines[index] = _REVISION.sub("", lines[index])
        for item in self.items:
            lines[item.start : item.end] = [""] * (item.end - item.start)
        return lines

    def has_only_a_title(self) -> bool:
        written = [line for line in self.prose() if line.strip()]
        return not self.items and len(written) <= 1 and all(line[:2] == "# " for line in written)

    def marked(self, item: Item, marker: str) -> list[str]:
        """The item's lines as they were typed, with another marker."""
        text = "\n".join(self.lines[item.start : item.end])
        text = re.sub(_MARKER.pattern, "", text, flags=re.S).rstrip()
        # Obsidian finds a block id only at the end of the line.
        block_id = re.search(r" \^[A-Za-z0-9-]+$", text)
        end = block_id.start() if block_id else len(text)
        return f"{text[:end]} {marker}{text[end:]}".split("\n")

    def edited(
        self, replaced: Mapping[Item, Sequence[str]], added: Sequence[str], revision: str
    ) -> str:
        """`added` has no bullets. It goes after the last item, in the style of the first."""
        parts = [[line] for line in self.lines]
        for index in self._revision_lines:
            rest = _REVISION.sub("", self.lines[index])
            parts[index] = [rest] if rest.strip() else []
        for item, lines in replaced.items():
            parts[item.start : item.end] = [list(lines)] + [
                [] for _ in range(item.start + 1, item.end)
            ]
        comment = f"<!-- hermesish revision {revision} -->"
        if own := [index for index in self._revision_lines if not parts[index]]:
            parts[own[0]] = [comment]
        else:
            index = _front_matter_end(self.lines)
            has_title = self.lines[index].startswith("# ")
            parts[index].insert(int(has_title), comment)
        if added and self.items:
            parts[self.items[-1].end - 1] += map(self._bulleted, added)
        text = "\n".join(line for part in parts for line in part)
        if added and not self.items:
            text = "\n".join([text.rstrip("\n"), "", *(f"- {line}" for line in added), ""])
        return text

    def _bulleted(self, line: str) -> str:
        style = re.match(r"\s*[-*+] +", self.items[0].prefix)
        return f"{style[0] if style else '- '}{line}"


def new_page(title: str) -> Page:
    return Page(f"# {to_markdown(title)}\n")


def marker(id: str, day: str, source: str) -> str:
    """A comment, which viewers hide."""
    source = re.sub(r"[^\w .:-]|--", "", source)[:80]
    return f"<!-- {day}, {source}, id {id} -->"


def without_markers(text: str) -> str:
    return _REVISION.sub("", _MARKER.sub("", text))


def _items(lines: Sequence[str], hidden: set[int]) -> Iterator[Item]:
    end = 0
    for start, line in enumerate(lines):
        if start < end or start in hidden or _RULE.fullmatch(line):
            continue
        # A line that has lost its bullet is still that memory's.
        prefix = _ITEM_START.match(line) or (_MARKER.search(line) and _OTHER_START.match(line))
        if not prefix:
            continue
        end = _item_end(lines, start, hidden)
        whole = unwrapped([line[prefix.end() :], *lines[start + 1 : end]])
        found, markdown = _MARKER.search(whole), _MARKER.sub("", whole).strip()
        text = from_markdown(markdown)
        if (text or found) and not _STRUCK_OUT.fullmatch(markdown):
            yield Item(start, end, prefix[0], text, found[1] if found else None)


def _item_end(lines: Sequence[str], start: int, hidden: set[int]) -> int:
    """A line that is not indented belongs to the item only if it leads up to the item's marker."""
    end = start + 1
    while end < len(lines) and end not in hidden and not _starts_block(lines[end]):
        end += 1
    if end == start + 1:
        return end
    text, last = "", start
    for index in range(start, end):
        if _MARKER.search(text := f"{text[-500:]} {lines[index]}"):
            last = index
            break
    while last + 1 < end and lines[last + 1][0].isspace() and not _MARKER.search(lines[last + 1]):
        last += 1
    return last + 1


def _starts_block(line: str) -> bool:
    is_end_of_marker = line.strip().startswith("-->")
    return not is_end_of_marker and bool(
        _ITEM_START.match(line) or _BLOCK_START.match(line) or _RULE.fullmatch(line)
    )


def _front_matter_end(lines: Sequence[str]) -> int:
    if lines[0].rstrip() == "---":
        for index, line in enumerate(lines[1:-1], 2):
            if _MARKER.search(line):
                break
            if line.rstrip() == "---":
                return index
    return 0


def _hidden_lines(lines: Sequence[str]) -> set[int]:
    """Front matter, code blocks and comments. One that is never closed hides nothing."""
    index = _front_matter_end(lines)
    hidden, unclosed = set(range(index)), set[str]()
    while index < len(lines):
        if (closer := _closer(lines[index])) and closer not in unclosed:
            later = range(index + 1, len(lines))
            end = next((at for at in later if _closes(closer, lines[at])), None)
            if end is None:
                unclosed.add(closer)
            else:
                if not _MARKER.match(unwrapped(lines[index : end + 1])):  # A wrapped marker.
                    hidden.update(range(index, end + 1))
                index = end
        index += 1
    return hidden


def _closer(line: str) -> str | None:
    if fence := _FENCE.match(line):
        return fence[1]
    line = line.lstrip()
    if line.startswith("%%") and line.count("%%") == 1:
        return "%%"
    return "-->" if line.startswith("<!--") and "-->" not in line else None


def _closes(closer: str, line: str) -> bool:
    if closer in ("%%", "-->"):
        return closer in _MARKER.sub("", line)
    return line.strip().startswith(closer) and not line.strip().strip(closer[0])
