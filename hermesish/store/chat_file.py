"""Reads chat and probe files that users write: JSON Lines or one JSON array."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from hermesish.errors import UsageError
from hermesish.files import decode, read_text
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.events import parse_timestamp
from hermesish.store import jsonl
from hermesish.store.jsonl import DamagedLine, Record
from hermesish.text import lazy_pattern, one_line, replace_surrogates

MAX_BYTES = 500_000_000

_MIN_STREAMED_BYTES = 5_000_000
_ROLES: dict[str, Literal["user", "assistant"]] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model"), "assistant"),
}
_NOT_CONVERSATION = ("system", "developer", "tool")
_YEAR_FIRST = lazy_pattern(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[ T]+(\d\d?)(:.*))?")


class ChatLine(Struct, frozen=True):
    number: int
    """Its place among the file's records, from 0. Blank lines do not count."""
    session: str
    time: datetime | None
    role: Literal["user", "assistant"]
    text: str
    name: str | None


def read_records(path: Path) -> Iterator[tuple[str, Record]]:
    """Each record with lower-case keys, and its location for error messages."""
    unit, items = _items(path)
    for item in items:
        if isinstance(item, DamagedLine):
            raise UsageError(f"{path}, line {item.line}: {item.cause}. Write one object a line.")
        where = f"{path}, {unit} {item[0]}"
        yield where, {key.strip().lower(): value for key, value in item[1].items()}


def _items(path: Path) -> tuple[str, Iterator[tuple[int, Record] | DamagedLine]]:
    try:
        if path.stat().st_size > _MIN_STREAMED_BYTES:
            with path.open("rb") as stream:
                start = decode(stream.read(100_000).rpartition(b"\n")[0])
            if start.encoding == "utf-8" and start.text.lstrip().startswith("{"):
                return "line", _streamed(path)
        file = read_text(path, MAX_BYTES)
    except FileNotFoundError:
        raise UsageError(f"There is no file {path}.") from None
    if file.damaged:
        raise UsageError(f"{path} has bytes that are not UTF-8. Save it as UTF-8.")
    if file.text.lstrip().startswith("["):
        return "item", _array(path, file.text)
    return "line", jsonl.parse(file.text.encode())


def _streamed(path: Path) -> Iterator[tuple[int, Record] | DamagedLine]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            yield from jsonl.parse(line + b"\n", number)


def _array(path: Path, text: str) -> Iterator[tuple[int, Record]]:
    try:
        items = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise UsageError(f"{path}, item {number}: it is not a JSON object.")
        yield number, item


def read_chat(path: Path, skipped: Counter[str] | None = None) -> Iterator[ChatLine]:
    is_empty = True
    for number, (where, record) in enumerate(read_records(path)):
        role = normalize(str(record.get("role", ""))).strip()
        if role in _NOT_CONVERSATION:
            if skipped is not None:
                skipped["system or tool message"] += 1
            continue
        if role not in _ROLES:
            found = f"is “{one_line(role, 30)}”" if role else "is missing"
            raise UsageError(f"{where}: `role` {found}. It should be user or assistant.")
        if "text" in record and record["text"] != record.get("content", record["text"]):
            problem = "it has both `text` and `content`, and they differ"
            raise UsageError(f"{where}: {problem}. Keep one.")
        is_empty = False
        session = record.get("session", record.get("session_id"))
        yield ChatLine(
            number,
            replace_surrogates(path.stem if session in (None, "") else str(session)).strip(),
            parse_time(record.get("time", record.get("timestamp")), where),
            _ROLES[role],
            _text(record.get("text", record.get("content")), where),
            replace_surrogates(str(record["name"])).strip() if record.get("name") else None,
        )
    if is_empty:
        raise UsageError(f"{path} holds no messages.")


def _text(value: object, where: str) -> str:
    if isinstance(value, list) and all(isinstance(part, dict) for part in value):
        value = "\n".join(str(part["text"]) for part in value if "text" in part)
    if not isinstance(value, str | int | float):
        raise UsageError(f"{where}: `text` is missing, or is not text.")
    return replace_surrogates(str(value))


def parse_time(value: object, where: str) -> datetime | None:
    """ISO 8601, year-first dates, or epoch seconds or milliseconds. No offset means local time."""
    text = "" if value is None else str(value).strip()
    if not text:
        return None
    try:
        if re.fullmatch(r"\d{9,13}(\.\d+)?", text):
            seconds = float(text)
            return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        if match := _YEAR_FIRST.fullmatch(text):
            year, month, day, hour, rest = match.groups()
            rest = re.sub(" ?(UTC|GMT|z)$", "Z", rest or ":00").replace(" ", "")
            text = f"{year}-{month:0>2}-{day:0>2}T{hour or 0:0>2}{rest}"
        return parse_timestamp(text)
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{where}: the time “{one_line(str(value), 40)}” is unclear. "
            "Write the year first, as in 2026-01-31T09:00:00+09:00, or give epoch seconds."
        ) from None
