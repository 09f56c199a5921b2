"""Recognises a message that asks what went on in a period, such as "what did we do last week?".

Such a request names a period and no topic: the words around the period are all general ones.
"""

import re
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from hermesish.nlp.periods import Period, find_periods
from hermesish.nlp.tokenizer import is_stop_word, normalize_line, tokenize
from hermesish.text import HIRAGANA, KANJI, KATAKANA, lazy_pattern

_MAX_CHARACTERS = 600
_GENERAL_ENGLISH = """
do done talk chat speak discuss work cover happen go get ask tell say mention accomplish achieve
finish complete decide look focus deal handle tackle spend come bring busy together touch occupy
recap summary summarise summarize sum rundown run overview review timeline highlight digest report
catch fill walk list show give remind remember recall refresh memory forget write make need want
like know let us help put wonder think lose track update status standup retro progress activity
conversation convo session topic subject thing stuff everything anything something history log
day time week month daily weekly monthly morning afternoon evening night earlier back far whole
entire every one two main key big important interesting new quick quickly brief briefly short little
bullet point exactly actually even really roughly basically kind sort else last previous past around
please pls plz hey hi ok okay well um hmm wait btw lol now anyway hell heck earth can't may abt
build fix solve ship change learn miss leave keep problem issue question theme task project mind
between wat wut wht s u ya whatd gimme lemme wanna"""
_GENERAL_TERMS = frozenset(tokenize(_GENERAL_ENGLISH))
_GENERAL_JAPANESE = lazy_pattern(
    "振り?返|出来事|[一1]週間|[週日月]報|取り組|思い出|トピック|チャット|セッション|タイムライン|リスト"
    "|サマリー?|テーマ|タスク|話題|会話|相談|質問|作業|仕事|活動|内容|要約|概要|一覧|整理|履歴|総括|進捗"
    "|簡単|簡潔|全部|全体|一緒|一体|自分|箇条書|時系列|午前|午後|結局|報告|作成|確認|過ご|日別|感じ"
    "|[何話事私僕俺君達教覚忘聞言喋進起書作見知願下取頼主的頃中間分日朝昼夜合今色々来出]"
)
_PIECE = lazy_pattern(
    rf"[{KANJI}{KATAKANA}{HIRAGANA}]|[^\W{KANJI}{KATAKANA}{HIRAGANA}][a-z0-9']*|\S"
)
_CLAUSE_END = frozenset(".,;:!?。、-–—…(")
_PAST = (
    r"(?:did|was|were|been|done|went|got|came|spoke|said|told|kept|(?!need)\w{2,}[^e\W]ed"
    r"|(?:have|had) (?:i|we|you)|(?:i|we)'ve)\b"
)
_PAST_QUESTION = lazy_pattern(
    r"\b(?:wh?ats?|wut|wht|which|(?:everything|things|stuff|topics) (?:that )?(?:i|we))\b"
    rf".*\b{_PAST}|\bwhat'?d\b|\b(?:did|have) (?:i|we)\b.*\banything\b|\banything\b.*\bhappen"
    r"|\b(?:how|where) (?:did|was|were|has)\b"
    "|(?:何|なに|なん[のか]?[し話やあ]|どんな|どういう|どう[だ過]|どこまで).*(?:た|っけ)"
    r"|(?:った|した|てた)(?:こと|事|内容)(?:[をの一]|は?\W*$|[はっ]て?(?:何|なに|なん))"
)
_SUMMARY = lazy_pattern(
    r"\b(?:recap|summary|summari[sz]e|sum (?:\w+ )?up|run ?down|overview|timeline|highlights|digest"
    r"|(?:catch|fill|walk|take|run|talk) (?:me|us) (?:up|in|through)|go (?:back )?(?:over|through)"
    r"|look(?:ing)? back|in review|(?:remind|tell) me (?:of|about)|refresh my memory"
    r"|(?:^|(?<=let's )|(?<=we )|(?<=you )|(?<=me )|(?<=please ))review"
    r"|(?:list|show|give|write)\b.*\b(?:chats|conversations|sessions|topics|activity|report|standup))\b"
    "|振り?返|ふりかえ|まとめ|要約|おさらい|総括|出来事|できごと|タイムライン|サマリ|[週日月]報"
    "|(?:会話|話題|作業|活動|やり[と取]り|チャット|セッション)(?:内容|履歴)?(?:[をは]|の?一覧)"
)
_NOT_A_REQUEST = lazy_pattern(
    # News: "I wrote the summary yesterday".
    r"^(?:(?:so|and|but|well|ok),? )?(?:i|we)(?:'ve| have| just)* "
    r"(?:did|done|had|got|gave|made|wrote|finished|went|summari[sz]ed|need to write)\b"
    r"|\b(?:that's|that is|this is) what\b|\bwhat an? \b"
    "|(?:書い|まとめ|作っ|出し)(?:た|ました)(?:よ|んだ)?。?$|何も|なにも|忘れて。?$"
    # Plans.
    r"|\b(?:should|shall|supposed|meant|going to|gonna|to (?:do|get done))\b"
    "|たら|れば|たい(?:こと|事)|べき|[やす]る(?:こと|んだ)"
    # The calendar, and small talk.
    r"|\bwh(?:at|ich) (?:day|month|time|week) (?:was|is)\b|何[日時]"
    r"|\bhow (?:was|did|has) your\b|\byou been up to\b|\bup with you\b"
)
_FIRST_PERSON = lazy_pattern(r"\b(?:i|we|our|my)\b|私|僕|俺|自分|[っし]たこと")
_PURPOSE = lazy_pattern(r"\b(?:for|so|because|and|as|into)\b|(?:こと|内容)[をの]")


class RecapRequest(NamedTuple):
    period: Period
    rest: str
    """What else the message says."""


def find_recap_request(text: str, now: datetime) -> RecapRequest | None:
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[: _MAX_CHARACTERS // 2]} … {text[-_MAX_CHARACTERS // 2 :]}"
    normalized = normalize_line(text)
    if not (_PAST_QUESTION.search(normalized) or _SUMMARY.search(normalized)):
        return None
    masked = _GENERAL_JAPANESE.sub(lambda word: "あ" * len(word[0]), normalized)
    for start, end, period in find_periods(normalized, now):
        left, starts_clause = _general_run(list(_PIECE.finditer(masked, 0, start))[::-1])
        right, ends_clause = _general_run(list(_PIECE.finditer(masked, end)))
        first, last = left[-1].start() if left else start, right[-1].end() if right else end
        words = f"{normalized[first:start]} {normalized[end:last]}".strip()
        if starts_clause and ends_clause:
            asks = _PAST_QUESTION.search(words) or _SUMMARY.search(words)
        elif ends_clause or _PURPOSE.search(normalized, end, last):
            # Part of a task, as in "mail Ana what we did last week".
            asks = _FIRST_PERSON.search(words) and _PAST_QUESTION.search(words)
        else:
            continue
        if asks and not _NOT_A_REQUEST.search(words) and period.start <= now.timestamp():
            return RecapRequest(period, f"{normalized[:first]} {normalized[last:]}".strip())
    return None


def has_topic(text: str) -> bool:
    masked = _GENERAL_JAPANESE.sub(" ", normalize_line(text))
    return not all(map(_is_general, tokenize(masked)))


def _general_run(pieces: list[re.Match[str]]) -> tuple[list[re.Match[str]], bool]:
    """The general words up to the first other one, and whether they reach the clause's end."""
    run = list(takewhile(lambda piece: all(map(_is_general, tokenize(piece[0]))), pieces))
    ends = [index for index, piece in enumerate(run) if piece[0] in _CLAUSE_END]
    if len(run) == len(pieces):
        return run, True
    return (run[: ends[-1]], True) if ends else (run, False)


def _is_general(term: str) -> bool:
    return is_stop_word(term) or term in _GENERAL_TERMS
