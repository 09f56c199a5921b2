"""Tells what the user wrote in a message from what they pasted, piped or quoted into it.

A message does not record where a paste began, so this goes by the layout and the lead-in.
"""

import re

from hermesish.text import QUOTATION, lazy_pattern, split_sentences

_CODE_OR_QUOTE = lazy_pattern(
    r'^[ \t]*(```|~~~|""").*?(?:^[ \t]*\1|\Z)|^[ \t]*[>＞][^\n]*', re.S | re.M
)
_DOCUMENT = (
    r"(?:e-?mail|mail|message|letter|text|memo|article|post|document|transcript|thread|notice"
    r"|announcement|newsletter|readme|passage|paragraph|sms|dm)s?"
)
_SPEECH = (
    "wrote|writes|says?|said|sent|reads|replied|texted|messaged|e?mailed|posted|told me|forwarded"
    "|received"
)
_HANDLING = r"translate|summari[sz]e|proofread|rewrite|paraphrase|shorten|reply to|respond to"
_JAPANESE_SOURCE = (
    "メール|メッセージ|手紙|文面|文章|記事|投稿|お知らせ|連絡|原文|届[いき]|転送|書いてあ|言われ"
    "|から来|からき|翻訳|訳して|要約|添削|校正"
)
_JAPANESE_POINTER = "この|これ|次の|以下|下[記の]|こんな|上記|上の|以上の"
# These count before a colon.
_NAMES_SOURCE = lazy_pattern(
    rf"(?<!\bI )(?<!\bwe )(?<!\byou )\b(?:{_SPEECH}|{_HANDLING})\b|\b(?:pasted?|got this|fwd?)\b"
    rf"|(?:\b(?:this|that|the|an?|her|his|their|following)|['’]s) (?:\w+ )?{_DOCUMENT}\b"
    rf"|\b(?:{_DOCUMENT}|note|reply) from\b|\bfrom (?:my|our|the) \w+$|^e?-?mail$"
    rf"|{_JAPANESE_SOURCE}|から$",
    re.I,
)
_INTRODUCES_RULE = lazy_pattern(
    r"^(?:for|in|when|about)\b|\b(?:rules?|instructions?) for\b"
    r"|ルール|(?:について|[でにきの時]は)$",
    re.I,
)
# These count at the end of a line, with no colon.
_POINTS_AT_SOURCE = lazy_pattern(
    rf"\b(?:this|these|following|above|here['’]?s (?:an?|the)|here is (?:an?|the)|got an?) "
    rf"(?:\w+ )?{_DOCUMENT}\b|\b{_DOCUMENT} (?:below|above)\b|\bwhat (?:\w+ ){{1,3}}(?:{_SPEECH})\b"
    rf"|\b(?:{_HANDLING}|{_SPEECH}|got|paste\w*)(?: me)? (?:this|the following|the above)\b"
    rf"|(?:{_JAPANESE_POINTER}).{{0,20}}(?:{_JAPANESE_SOURCE})|から.{{0,10}}(?:メール|手紙|届)",
    re.I,
)
# After these, even a single sentence on the same line is the other person's.
_PRESENTS_SOURCE = lazy_pattern(
    rf"\b(?:here['’]?s|here is|this is|(?:got|received)) (?:an?|the|this) (?:\w+ )?{_DOCUMENT}\b"
    rf"|\bwhat (?!I |you )(?:\w+ ){{1,3}}(?:{_SPEECH})\b|\b(?:answer|reply to|respond to) this\b"
    r"|\bpast(?:ed|ing)\b.*\bbelow\b|\b(?:thoughts on|make of) this\b"
    rf"|\b(?:{_SPEECH}) (?:me )?this\b|(?:メール|手紙|メッセージ)(?:です|に返|が[届来き])",
    re.I,
)
_GREETS_BY_NAME = lazy_pattern(r"(?:Hi|Hello|Hey|Dear) [A-Z]\w+(?: [A-Z]\w+)?,")
_MAIL_START = lazy_pattern(
    r"^(?:(?:from|subject|差出人|送信者|件名) ?[:：]|\W*(?:forwarded|original) message"
    r"|dear .{1,40}$|拝啓|(?:いつも)?お世話になって|.{1,20}(?:様|各位|御中)$)",
    re.I,
)
_GREETING = lazy_pattern(r"(?:hi|hello|hey|good morning)\b.{0,30},$", re.I)
_SIGN_OFF = lazy_pattern(
    r"(?:(?:(?:best|kind|warm) )?(?:regards|wishes)|best|cheers|(?:many )?thanks|(?:yours )?"
    r"sincerely|yours),(?: \w+){0,2}$|敬具$",
    re.I,
)
_RULER = lazy_pattern(r"[-=_*─]{3,}$")
_COLON = lazy_pattern(r":(?!\S)|：|(?<![ -~]):")


def own_words(text: str, *, piped: bool = False) -> str:
    """Without code, quoted lines, a mail, or what follows a lead-in such as "Sam wrote:".

    Piped input follows the typed text after a blank line.
    """
    text = text.partition("\n\n")[0] if piped else text
    lines = [line.strip() for line in _CODE_OR_QUOTE.sub("\n---\n---\n", text).split("\n")]
    own: list[str] = []
    index = 0
    while index < len(lines):
        lead_in = _lead_in(lines, index)
        own.append(lines[index] if lead_in is None else lead_in)
        index = index + 1 if lead_in is None else _end_of_paste(lines, index + 1)
    own = _without_text_above_request(own) if own == lines else own
    return "\n".join(line for line in own if not _RULER.match(line))


def own_sentences(text: str, *, piped: bool = False) -> list[str]:
    """The sentences of `own_words`. A quotation stays whole, inside the sentence that has it."""
    own = own_words(text, piped=piped)
    masked = QUOTATION.sub(lambda quote: _masked(quote[0]), own)
    sentences, end = [], 0
    for sentence in split_sentences(masked):
        start = masked.index(sentence, end)
        sentences.append(own[start : (end := start + len(sentence))])
    return sentences


def _masked(quotation: str) -> str:
    """Of the same length. If it ends a sentence, so does its mask."""
    return "_" * (len(quotation) - 1) + ("." if quotation[-2] in ".!?" else "_")


def _without_text_above_request(lines: list[str]) -> list[str]:
    """Only the last paragraph, if that is a request about a longer text above it."""
    above, _, last = "\n".join(lines).strip().rpartition("\n\n")
    names_another_text = re.search(r"[@＠]|://", last)
    is_about_above = _points_at_source(last) and not names_another_text
    return last.split("\n") if is_about_above and len(split_sentences(above)) > 2 else lines


def _points_at_source(line: str) -> bool:
    return len(line) <= 300 and _POINTS_AT_SOURCE.search(line) is not None


def _lead_in(lines: list[str], index: int) -> str | None:
    """The user's part of the line, if pasted text starts in it or after it."""
    line = lines[index]
    is_letter = _GREETING.match(line) and any(map(_SIGN_OFF.match, lines[index : index + 80]))
    if is_letter or _MAIL_START.match(line):
        return ""
    for colon in _COLON.finditer(line[:1000]):
        sentences = split_sentences(line[: colon.start()])
        if (
            sentences
            and _NAMES_SOURCE.search(sentences[-1])
            and not _INTRODUCES_RULE.search(sentences[-1])
        ):
            # Quotation marks show where it ends.
            return None if QUOTATION.match(line[colon.end() :].lstrip()) else line[: colon.end()]
    sentences = split_sentences(line[:1000])
    for number, sentence in enumerate(sentences):
        # Nobody greets the assistant in the middle of a message.
        if _GREETS_BY_NAME.match(sentence) and (number or index):
            return line[: line.index(sentence)]
        if _PRESENTS_SOURCE.search(sentence):
            return line[: line.index(sentence) + len(sentence)]
    if not _points_at_source(line):
        return None
    # One sentence on the next line is more likely to go on with the request.
    following = "\n".join(lines[index + 1 : index + 6])
    return line if len(split_sentences(following)) > (not following.startswith("\n")) else None


def _end_of_paste(lines: list[str], start: int) -> int:
    """After its closing ruler or its signature; or else at the end of the message."""
    first = next((index for index in range(start, len(lines)) if lines[index]), len(lines))
    is_ruled = first < len(lines) and _RULER.match(lines[first])
    is_signed = False
    for index in range(first + 1, len(lines)):
        if _RULER.match(lines[index]) if is_ruled else is_signed and not lines[index]:
            is_postscript = re.match(r"p\.?s\b|追伸", "".join(lines[index : index + 3]), re.I)
            if not is_postscript:
                return index + 1
        is_signed = is_signed or _SIGN_OFF.match(lines[index]) is not None
    return len(lines)
