"""Tells what is said about "this project" from what is said about the person."""

import re
from itertools import groupby
from pathlib import PureWindowsPath

from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.nlp.tokenizer import normalize
from hermesish.text import lazy_pattern, split_sentences

_REPOSITORY = r"(?:mono)?repo|repository|code ?base"
_REPOSITORY_JA = "リポジトリ|レポジトリ|リポ|レポ(?!ー)|コードベース|モノレポ"
_PRACTICE = (
    r"(?:us(?:e|ing)|run|build|test|deploy|commit|merge|indent|format|lint|release|target|pin)"
)
_THIS_REPOSITORY = lazy_pattern(
    rf"\bthis (?:project|{_REPOSITORY})\b|この(?:プロジェクト|{_REPOSITORY_JA})", re.I
)
_THIS_PROJECT = lazy_pattern(
    rf"\b(?:this|the current) (?:(?!(?:is|was|an?|the|my|our|for|in|to|of|on|as)\b)[\w.+#-]+ )?"
    rf"(?:project|{_REPOSITORY}|app|package|crate|library|module|folder|directory|branch)\b"
    rf"|\b(?:the|our) (?:{_REPOSITORY})\b"
    rf"|\b(?:we|always|never|don't|do not)(?:'re)? (?:\S+ ){{0,2}}{_PRACTICE}\b"
    rf"[^\n]{{0,60}}\bhere\b"
    rf"|\bhere,? we (?:\S+ ){{0,2}}{_PRACTICE}\b"
    rf"|(?:この|本|当|今の|現在の) ?(?:プロジェクト|pj|{_REPOSITORY_JA}|repo|アプリ|パッケージ"
    r"|ライブラリ|モジュール|フォルダ|ディレクトリ|ブランチ)"
    rf"|うちの(?:{_REPOSITORY_JA})|ここでは[^。\n]{{0,40}}使",
    re.I,
)
_PERSON = lazy_pattern(
    r"\b(?:my|I(?:'m| am| was| have|'ve| live| work| like| love| hate| prefer| can't| cannot))\b"
    r"|私|僕|俺|わたし|アレルギー|住んで|[妻夫娘母父]|息子|うちの[子犬猫]",
    re.I,
)
_WORK_QUESTION = lazy_pattern(
    r"\b(?:how|what|why|when|where|which)\b[^.?!\n]{0,40}\b(?:did (?:we|you|I)|(?:we|you) \w+ed"
    r"|was\b[^.?!\n]{0,40}\b(?:fix|fixed|solved|solution))\b|\b(?:last time|seen this before)\b"
    r"|(?:直し|直っ|解決し|修正し|対処し|変更し|やっ)た(?:っけ|[のんか?？])|前回",
    re.I,
)
_MAX_SPLIT_CHARACTERS = 4000
_MIN_NAME_RARITY = 7


def is_about_project(text: str) -> bool:
    return _THIS_PROJECT.search(text.replace("\u2019", "'")) is not None


def reply_is_about_project(text: str) -> bool:
    """Stricter, since "this library" in a reply is usually one that it has just named."""
    return _THIS_REPOSITORY.search(text) is not None


def is_about_person(text: str) -> bool:
    return _PERSON.search(text.replace("\u2019", "'")) is not None and not is_about_project(text)


def split_by_subject(text: str) -> list[tuple[str, bool]]:
    """Pieces that join back to the text, each with whether it holds only in this project.

    Once a message speaks of the project, all of it does, except sentences about the person.
    """
    if not (in_project := is_about_project(text)) or len(text) > _MAX_SPLIT_CHARACTERS:
        return [(text, in_project)]
    pieces, start = [], 0
    for is_personal, sentences in groupby(split_sentences(text), is_about_person):
        end = start
        for sentence in sentences:
            end = text.index(sentence, end) + len(sentence)
        end = len(text) - len(text[end:].lstrip())
        pieces.append((text[start:end], not is_personal))
        start = end
    return pieces


def asks_about_past_work(text: str) -> bool:
    return _WORK_QUESTION.search(text) is not None


def project_name(project: str) -> str:
    """The folder's name, whichever system wrote the path."""
    return PureWindowsPath(project).name or project


def names_project(text: str, project: str) -> bool:
    """A name that is a common word, such as "app", counts only as "the app project"."""
    name, text = normalize(project_name(project)), normalize(text)
    if name not in text:
        return False
    is_rare = total_rarity(content_words(name)) >= _MIN_NAME_RARITY
    noun = f"(?: |の)?(?:project|{_REPOSITORY}|プロジェクト|{_REPOSITORY_JA})"
    pattern = rf"(?<![a-z0-9_-]){re.escape(name)}{'(?![a-z0-9_-])' if is_rare else noun}"
    return re.search(pattern, text) is not None
