"""Plain-text helpers that know English and Japanese."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import cast

KANJI = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
HIRAGANA = "\u3041-\u3096\u309d\u309e"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30fe"
HANGUL = "\uac00-\ud7a3"
CJK = KANJI + HIRAGANA + KATAKANA + HANGUL

_Span = tuple[int, int]


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compiled at first use, as compiling every pattern would slow each start."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))


_SURROGATE = lazy_pattern("[\ud800-\udfff]")
_UNPRINTABLE = lazy_pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_KANA = lazy_pattern(f"[{HIRAGANA}{KATAKANA}]")
COLOUR_CODE = lazy_pattern(r"\x1b\[[0-9;:]*[mK]")
"""A terminal's colour, or the erasing of a line that often comes with one."""
QUOTATION = lazy_pattern(
    r'"[^"]{1,2000}"|“[^“”]{1,2000}”|「[^「」]{1,2000}」|『[^『』]{1,2000}』'
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,500}['’](?!\w)"
)
_SENTENCE_END = lazy_pattern(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\b(?:Ms|St|vs)\.)"
    r"(?<!\be\.g\.)(?<!\bi\.e\.)[ \t]+"
    r"|(?<=[。！？])(?![」』）！？])"
    r"|\n"
)
_SECRET = lazy_pattern(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:sk|pk|rk|xai|gsk|hf|glpat|pplx|nvapi|npm|github_pat|gh[pousr]|xox[abprs])[-_]"
    r"(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}"
    r")|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    re.ASCII,
)
_LABELLED_SECRET = lazy_pattern(
    r"(?=[acepst_パアシ認秘ト])"  # Most positions fail here, which is quicker.
    r"(?:(?:api|access|secret|private|auth|signing|encryption)[ _-]?(?:key|キー)|(?-i:_KEY)"
    r"|secret|token|credentials?|(?P<password>pass(?:w(?:or)?d|phrase)|_pass|_pwd|パスワード)"
    r"|(?:アクセス|シークレット|認証|秘密)キー|秘密鍵|トークン|シークレット)[\"'`*」 \t]{0,6}"
    r"(?:(?:=>|:=|[=:])[\s\"'`*「『]{0,12}"
    # With no sign after the label it may be prose, so the value must not read as joined words.
    r"|(?:is\b:?|は|(?<=[ \"'`])|「)[ \"'`*「『、]{0,6}"
    r"(?(password)|(?=[\w./+=-]{0,40}[a-z\d]{12})))"
    r"(?=(?(password)[!-~]|[\w./+=-]){0,200}\d)"
    r"(?P<value>(?(password)[\w./+=!#$%&*@^~?-]|[\w./+=-]){16,})",
    re.ASCII | re.IGNORECASE,
)
_CREDENTIAL = lazy_pattern(
    r"(?=[:abc])(?:://[^\s:/@]{0,200}:(?![$<{*\[])(?P<in_url>[^\s/\"'`]{1,200})@(?=[\w\[])"
    r"|Bearer (?=[\w./+=~-]{0,200}\d)(?P<bearer>[\w./+=~-]{16,})"
    r"|Authorization\W{1,5}Basic (?P<basic>[\w/+=]{8,})"
    r"|curl [^\n]{0,200}?(?<= )(?:-u|--user) ?[\"']?[^\s:]{1,200}:(?!\$)(?P<curl>[^\s\"']+))",
    re.ASCII | re.IGNORECASE,
)
# What may stand in or beside a secret and hide it: a colour code, JSON's escapes, full-width signs.
_DISGUISE = lazy_pattern(
    r"(?=[\x1b\\\u3000\uff01-\uff5e])(?:"
    r"(?P<colour>(?:\x1b|\\{1,8}(?:u001[bB]|x1[bB]|033|e))\[[0-9;]{0,40}[mK])"
    r"|\\{1,8}(?:u(?P<code>[0-9a-fA-F]{4})|(?P<space>[nrt])|(?P<sign>[\"/]))"
    r"|[\u3000\uff01-\uff5e])"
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
    """Replace what looks like a credential, and leave every other character as it is."""
    plain, original_span = _undisguised(text)
    spans = [match.span() for match in _SECRET.finditer(plain)]
    for pattern in (_LABELLED_SECRET, _CREDENTIAL):
        spans += [match.span(match.lastgroup or 0) for match in pattern.finditer(plain)]
    pieces, kept_from = [], 0
    for start, end in sorted(map(original_span, spans)):
        if start >= kept_from:
            pieces += [text[kept_from:start], "[secret]"]
        kept_from = max(kept_from, end)
    return "".join(pieces) + text[kept_from:]


def _undisguised(text: str) -> tuple[str, Callable[[_Span], _Span]]:
    """The text as a reader would see it, and a function from its spans to the original's."""
    replaced: list[_Span] = []  # In the new text.
    shifts = [0]  # How much shorter it is after each replacement.

    def replace(match: re.Match[str]) -> str:
        if match["colour"]:
            seen = ""
        elif match["space"]:
            seen = "\n"
        else:
            seen = chr(int(match["code"], 16)) if match["code"] else match[0][-1]
            seen = unicodedata.normalize("NFKC", seen)[0]
        start = match.start() - shifts[-1]
        replaced.append((start, start + len(seen)))
        shifts.append(shifts[-1] + len(match[0]) - len(seen))
        return seen

    def original_span(span: _Span) -> _Span:
        start, end = span
        before, upto = bisect_right(replaced, (start, start)), bisect_left(replaced, (end, end))
        return start + shifts[before], end + shifts[upto]

    return _DISGUISE.sub(replace, text), original_span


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
