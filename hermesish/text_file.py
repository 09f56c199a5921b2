"""A decoded file, and changes to its text that keep the bytes of all the rest."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from hermesish.errors import EditRefused
from hermesish.splice import find_edits, has_escapes, join_bytes, split_bytes

_COMMON_NAMES = {"cp932": "Shift_JIS", "euc_jp": "EUC-JP", "iso2022_jp_ext": "ISO-2022-JP"}


class TextFile(Struct, frozen=True, dict=True):
    body: bytes = b""
    """The file's bytes after the BOM."""
    encoding: str = "utf-8"
    bom: bytes = b""
    damaged: bool = False
    """It has bad bytes, or is cp1252, which cannot be told from ASCII with a bad byte."""
    name: str = "The file"
    """What an error calls it."""

    @cached_property
    def raw_text(self) -> str:
        """With the line ends as they are in the file."""
        return self.body.decode(self.encoding, "replace")

    @cached_property
    def newline(self) -> str:
        raw = self.raw_text
        return "\r\n" if "\r\n" in raw else "\r" if "\r" in raw and "\n" not in raw else "\n"

    @cached_property
    def text(self) -> str:
        """With LF line ends."""
        return self.raw_text.replace(self.newline, "\n")

    def encode(self, text: str) -> bytes:
        """The whole file with this text. What is the same as before keeps its bytes."""
        return self.replace(0, len(self.text), text)

    def replace(self, start: int, end: int, new: str) -> bytes:
        """The whole file with `new` for `text[start:end]`."""
        return self.replace_each([(start, end)], new)

    def replace_each(self, spans: Sequence[tuple[int, int]], new: str) -> bytes:
        """The whole file with `new` for each of these ascending spans of `text`."""
        bounds = [0, *(offset for span in spans for offset in span), len(self.text)]
        kept = zip(bounds[::2], bounds[1::2], strict=True)
        whole = new.join(self.text[start:end] for start, end in kept)
        if self.text.replace("\n", self.newline).encode(self.encoding, "replace") == self.body:
            return self.bom + self._encode_exactly(whole.replace("\n", self.newline))
        # The line ends are mixed, or a character has two codes, as 髙 has in Shift_JIS.
        if has_escapes(self.encoding):
            spans, new = [(0, len(self.text))], whole
        edits = [
            edit
            for start, end in spans
            for edit in find_edits(self.text[start:end], new, self.encoding, start)
        ]
        pieces = self._split(offset for edit in edits for offset in edit[:2])
        pieces[1::2] = [
            self._encode_exactly(added.replace("\n", self._newline_at(at)))
            for at, _, added in edits
        ]
        body = join_bytes(pieces, self.encoding)
        if _without_line_ends(body.decode(self.encoding, "replace")) != _without_line_ends(whole):
            raise EditRefused(
                f"{self.name} cannot be changed there without harm to the text around it, "
                "so it is left as it is. Save it as UTF-8."
            )
        return self.bom + body

    def line_bytes(self) -> list[bytes]:
        """For each item of `text.split("\\n")`, its bytes with its line end."""
        return self._split(match.end() for match in re.finditer("\n", self.text))

    def whole_line_bytes(self) -> list[bytes]:
        """Like `line_bytes`, but an unfinished last line gets a line end, and none is empty."""
        *lines, last = self.line_bytes()
        end = self._newline_at(len(self.text)).encode(self.encoding)
        return lines if self.text[-1:] in ("", "\n") else [*lines, last + end]

    def can_hold(self, text: str) -> bool:
        return self._read_back(text) == text

    def _read_back(self, text: str) -> str:
        return text.encode(self.encoding, "replace").decode(self.encoding, "replace")

    def _encode_exactly(self, text: str) -> bytes:
        """A codec may store another character without an error: EUC-JP has \\ for ¥."""
        if self.can_hold(text):
            return text.encode(self.encoding)
        character = next((each for each in text if not self.can_hold(each)), "\x1b")
        code = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
        similar = self._read_back(character)
        other = "another character" if similar.isascii() or similar == "\ufffd" else f"“{similar}”"
        raise EditRefused(
            f"{self.name} is in {_COMMON_NAMES.get(self.encoding, self.encoding)}, which cannot "
            f"hold “{character}” ({code}), so it is left as it is. "
            f"Use {other}, or save the file as UTF-8."
        )

    def _split(self, offsets: Iterable[int]) -> list[bytes]:
        """The body, cut at ascending offsets in `text`."""
        raw_offsets = (offset + bisect_left(self._crlf_offsets, offset) for offset in offsets)
        return split_bytes(self.body, self.encoding, raw_offsets)

    @cached_property
    def _crlf_offsets(self) -> list[int]:
        """Where `text` has an LF that stands for a CRLF."""
        matches = re.finditer("\r\n", self.raw_text)
        return [match.start() - count for count, match in enumerate(matches)]

    def _newline_at(self, offset: int) -> str:
        """The line end of the line at this offset, or else of the last line that has one."""
        if self.newline != "\r\n":
            return self.newline
        found = self.text.find("\n", offset)
        at = self.text.rfind("\n") if found < 0 else found
        index = bisect_left(self._crlf_offsets, at)
        return "\r\n" if self._crlf_offsets[index : index + 1] == [at] else "\n"


def _without_line_ends(text: str) -> str:
    return text.replace("\r", "").replace("\n", "")
