"""The one tokenizer: stemmed words, CJK bigrams and single kanji, over NFKC text."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import Stemmer

from hermesish.text import CJK, HIRAGANA, KANJI, lazy_pattern

# Each range of kanji in a pattern takes milliseconds to compile, so words are matched between runs.
_CJK_RUN_OR_END = lazy_pattern(f"[{CJK}]+|\\Z")
_WORD = lazy_pattern(r"[^\W_]+(?:'[^\W_]+)*(?:(?:\+\+|#)(?![^\W_]))?")
_ASCII_TOKEN = lazy_pattern(r"[a-z0-9]+(?:'[a-z0-9]+)*(?:(?:\+\+|#)(?![a-z0-9]))?")
_KANJI = lazy_pattern(f"[{KANJI}]")
_HIRAGANA_ONLY = lazy_pattern(f"[{HIRAGANA}]+")
_ACCENT = lazy_pattern("[\u0300-\u036f]")
_MAX_WORD_LENGTH = 64
# A stemmer only cuts endings. Forms that are also other words, such as "left", are not here.
_IRREGULAR = """eat:ate,eaten become:became begin:began,begun break:broke,broken bring:brought
build:built buy:bought catch:caught choose:chose,chosen come:came draw:drew,drawn drink:drank
drive:drove,driven feed:fed feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten
get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hear:heard hold:held keep:kept
know:knew,known lose:lost make:made meet:met pay:paid ride:rode,ridden run:ran say:said see:saw,seen
sell:sold send:sent sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent swim:swam
steal:stole,stolen take:took,taken teach:taught tell:told think:thought throw:threw,thrown wake:woke
wear:wore,worn win:won write:wrote,written child:children foot:feet man:men woman:women tooth:teeth
mouse:mice favorite:favourite,favourites color:colour,colours"""
_BASE_FORMS = {
    form: base
    for base, forms in re.findall(r"(\w+):(\S+)", _IRREGULAR)
    for form in forms.split(",")
}

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def normalize(text: str) -> str:
    """Lower case, ordinary width, no accents. Japanese voicing marks stay."""
    if text.isascii():
        return text.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", plain).replace("’", "'")


def normalize_line(text: str) -> str:
    """Normalized, on one line: the form in which texts are compared."""
    return normalize(" ".join(text.split()))


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    base = _BASE_FORMS.get(word) or word[:_MAX_WORD_LENGTH]
    with _stemmer_lock:
        return str(_stemmer.stemWord(base)).replace("'", "")


def term_spans(normalized: str) -> Iterator[tuple[str, int, int]]:
    """Each term of normalized text, with its start and end."""
    if normalized.isascii():
        yield from ((_stem(word[0]), *word.span()) for word in _ASCII_TOKEN.finditer(normalized))
        return
    end = 0
    for match in _CJK_RUN_OR_END.finditer(normalized):
        run, start = match[0], match.start()
        yield from (
            (_stem(word[0]), *word.span()) for word in _WORD.finditer(normalized, end, start)
        )
        end = match.end()
        for offset, character in enumerate(run):
            if len(run) == 1 or _KANJI.match(character):
                yield character, start + offset, start + offset + 1
            if offset + 1 < len(run):
                yield run[offset : offset + 2], start + offset, start + offset + 2


def tokenize(text: str) -> list[str]:
    if text.isascii():  # The same terms, at a third of the cost.
        return list(map(_stem, _ASCII_TOKEN.findall(text.lower())))
    return [term for term, _, _ in term_spans(normalize(text))]


_STOP_WORDS = """a about after again all also am an and any are as at be because been before being
both but by can could did do does doing don't for from had has have having he her here hers him his
how i i'd i'll i'm i've if in into is it it's its just me more most my no nor not of off on once
only or other our out over own same she should so some such than that the their them then there
these they this those through to too under until up us very was we we're we've were what when where
which while who whom why will with would you you'll you're you've your yours"""
_STOP_TERMS = frozenset(tokenize(_STOP_WORDS))


@lru_cache(maxsize=100_000)
def is_stop_word(term: str) -> bool:
    """Grammar rather than content: an English stop word, or hiragana alone."""
    return term in _STOP_TERMS or _HIRAGANA_ONLY.fullmatch(term) is not None


def content_terms(text: str) -> frozenset[str]:
    return frozenset(term for term in tokenize(text) if not is_stop_word(term))
