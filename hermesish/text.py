"""Plain-text helpers that know English and Japanese."""

import re
from typing import cast

KANJI = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
HIRAGANA = "\u3041-\u3096\u309d\u309e"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30fe"
HANGUL = "\uac00-\ud7a3"
CJK = KANJI + HIRAGANA + KATAKANA + HANGUL


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = (source, flags)

    def __getattr__(self, name: str) -> object:
        setattr(self, name, found := getattr(re.compile(*self._arguments), name))
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compiled at first use, because a range of kanji takes milliseconds."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))


_SURROGATE = re.compile("[\ud800-\udfff]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_KANA = re.compile(f"[{HIRAGANA}{KATAKANA}]")
QUOTATION = re.compile(
    r'"[^"]{1,2000}"|“[^“”]{1,2000}”|「[^「」]{1,2000}」|『[^『』]{1,2000}』'
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,500}['’](?!\w)"
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\b(?:Ms|St|vs)\.)"
    r"(?<!\be\.g\.)(?<!\bi\.e\.)[ \t]+"
    r"|(?<=[。！？])(?![」』）！？])"
    r"|\n"
)
_SECRET = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:sk|pk|rk|xai|gsk|hf|glpat|pplx|nvapi|npm|github_pat|gh[pousr]|xox[abprs])[-_]"
    r"(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}"
    r")|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    re.ASCII,
)
_LABELLED_SECRET = re.compile(
    r"((?:api[_-]?key|secret(?:_access)?(?:_key)?|token|passw(?:or)?d)[\"']? ?[=:] ?[\"']?|Bearer )"
    r"(?=[\w./+=-]{0,200}\d)[\w./+=-]{16,}",
    re.ASCII | re.IGNORECASE,
)


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold."""
    if not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Make control characters visible, so that text cannot drive the terminal."""

    def visible(match: re.Match[str]) -> str:
        code = ord(match[0])
        return chr(0x2400 + code) if code < 0x20 else "\ufffd"

    return _UNPRINTABLE.sub(visible, text.replace("\r\n", "\n"))


def one_line(text: str, length: int) -> str:
    line = " ".join(text.lstrip()[: length * 20].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def split_sentences(text: str) -> list[str]:
    return [part for piece in _SENTENCE_END.split(text) if (part := piece.strip())]


def split_passages(text: str, length: int) -> list[str]:
    """Pieces of at most this length that join back to the text, cut at natural breaks."""
    pieces, start = [], 0
    while len(text) - start > length:
        # Avoid leaving a very short last piece.
        end = start + min(length, (len(text) - start) * 2 // 3 + 1)
        for marks in (("\n\n",), ("\n",), ("。", ". ", "! ", "? ", "！", "？"), (" ", "、")):
            found, best = max((text.rfind(mark, (start + end) // 2, end), mark) for mark in marks)
            if found >= 0:
                end = found + len(best)
                break
        pieces.append(text[start:end])
        start = end
    return [*pieces, text[start:]]


def is_japanese(text: str) -> bool:
    """Whether the text is mainly Japanese, even with code and English terms in it."""
    return len(_KANA.findall(text)) > 0.08 * len(text)


def mask_secrets(text: str) -> str:
    return _LABELLED_SECRET.sub(r"\1[secret]", _SECRET.sub("[secret]", text))


def sanitize(text: str) -> str:
    """Make text safe to store: valid Unicode, with secrets masked."""
    return mask_secrets(replace_surrogates(text))


def pluralize(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_table(rows: list[list[str]], left: int = 2) -> str:
    """The first `left` columns are aligned left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    specs = [f"{'<' if column < left else '>'}{width or ''}" for column, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, specs)).rstrip() for row in rows)
