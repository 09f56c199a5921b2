"""Finds the user's standing instructions, which stay verbatim through every compression."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from hermesish.llm import tokens
from hermesish.nlp.own_words import own_sentences
from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.salience import is_question
from hermesish.nlp.tokenizer import tokenize
from hermesish.schema.events import Message
from hermesish.text import QUOTATION, lazy_pattern, split_sentences

_MAX_CHARACTERS = 400
_LIST_MARK = lazy_pattern(r"^(?:[-*・]|\d+[.)])\s*")

_START = (
    r"(?:^|[:;,—–] ?| - )\W{0,3}"
    r"(?:(?:and|but|also|so|oh|ok|okay|please|just|remember|important|note|to),? )*"
)
# "Always happy to help", "never been there" and "don't worry" ask for nothing.
_REQUEST_WORD = (
    r"(?!(?:(?!embed|shred)\w{3,}(?<!e)ed|\w{3,}ing"
    r"|mind|worry|give up|quit|lose|stop (?:believing|dreaming)"
    r"|ever\W*$|been|had|have|has|was|is|were|did|done|seen|heard|thought|knew|know|felt|got|went|made|gets"
    r"|a|an|the|so|too|such|up|on|in|there|here|happy|glad|good|great|nice|fun|cool|awesome|ready"
    r"|you|we|i|they|it|really|think|like|love|care|hesitate|be (?:afraid|shy|sorry|silly)"
    r"|get me wrong|mention it|to|for|with|at|and|but|again)\b)\w"
)
_VERBS = (
    "show|ask|tell|check|confirm|use|run|write|answer|reply|respond|explain|give|keep|add|include"
    "|put|call|address|warn|remind|wait|make|list|cite|format|speak|translate|avoid|prefer|stick"
    "|let me know|save|commit|test|back up|end|start|begin|sign"
)
_STRONG_RULE = lazy_pattern(
    rf"{_START}(?:never|always)(?: ever)?,? {_REQUEST_WORD}"
    rf"|{_START}(?:do not|don['’]?t) ever \w"
    r"|\b(?:you (?:must|should|shall|are to|need to|have to)|(?:want|need|like) you to"
    r"|(?:can|could|would|will) you(?: please)?|we (?:must|should)) (?:never|always)\b"
    r"|\byou (?:must|may) not\b|\bunder no circumstances\b|\b(?:must|should) (?:never|always)\b"
    r"|\b(?:from now on|from here on|^going forward)\b(?!,? (?:I|we)\b)"
    rf"|{_START}(?:{_VERBS})\b.*\b(?:before|after|whenever|unless|until|when|if) you\b"
    r"(?! (?:need|want|get|have|can|like|try)\b)"
    rf"|{_START}(?:{_VERBS})\b.*\b(?:whenever|every time|each time|at all times|before \w+ing"
    r"|(?:every|each|all|your) (?:answer|repl|response|message)\w*)\b"
    rf"|^(?:before you|before \w+ing|whenever|every time|when you|when I|if I)\b[^,]*, "
    rf"(?:please )?(?:{_VERBS})\b"
    r"|(?:必ず|かならず|常に|絶対に?|決して|毎回|いつも|今後|これから[はも]|以後|以降は|[前と]きは|時は|前に)"
    r".*(?:[てで](?:ね|よ|くれ|ほしい|欲しい|ください|下さい)?|こと|ように|お願い(?:します)?|ないで|しろ|せよ|[るうくすむ]な|ダメ|だめ|禁止)"
    r"(?:です|ね)?[。！!.]*$"
    r"|^(?:.{0,30}[はに]、?)?必ず(?!しも).*(?<![まで])[うくぐすつぬぶむる][。！!.]*$",
    re.I,
)
_WEAK_RULE = lazy_pattern(
    rf"{_START}(?:do not|don['’]?t|avoid|make sure|be sure to|only use|use only|call me) "
    rf"{_REQUEST_WORD}"
    rf"|{_START}(?:make sure (?:you|to|that)|avoid \w+ing|stop (?!\w*thing)\w+ing)\b"
    r"|^(?:please )?(?:answer|reply|respond|speak)(?: to me)?(?: only)? in \w"
    r"|(?<!心配し)(?<!気にし)(?<!無理し)(?<!遠慮し)ないで(?:ね|よ|くれ|ほしい|欲しい|ください|下さい)?(?:です|ね)?(?:[。！!.]*$|、)"
    r"|(?:ないこと|ないように(?:して\w{0,4})?|禁止(?:です)?|ては(?:いけ(?:ない|ません)|ダメ|だめ)|と呼んで\w{0,4})[。！!.]*$",
    re.I,
)
_REPORTED = lazy_pattern(
    r"(?<!\bI )(?<!\bwe )(?<!\byou )\b(?:wrote|writes|says|said|reads|told me)\b.*", re.I
)
# Whatever it is about, this takes back what was asked before.
_WITHDRAWAL = lazy_pattern(
    r"\b(?:forget|ignore|scratch|cancel|drop|disregard|never ?mind|withdraw|lift)(?: about)? "
    r"(?:(?:that|it)(?=\W*$|[,;:—])|what I (?:said|asked|told)|(?:\w+ ){1,3}(?:rule|instruction))"
    r"|^\W*(?:actually,? )?never ?mind\b|\btake (?:that|it) back\b|\bchanged my mind\b"
    r"|\b(?:that|those|earlier|previous) (?:rule|instruction|restriction)s?\b"
    r"|\b(?:go|going|switch|change) back to\b|^back to\b"
    r"|撤回|取り消[しす]|(?:さっき|先ほど|前|今)の.{0,12}(?:なし|無し|忘れて)|に戻(?:して|そう)",
    re.I,
)
# This does so if it is about the same thing.
_CHANGE = lazy_pattern(
    r"\b(?:no longer|any ?more|no need|(?:don['’]?t|not) (?:need|have to)|needn['’]t|fine|ok(?:ay)?"
    r"|you (?:can|may)|feel free|go ahead|allowed|stop|enough|done with|instead|actually|after all"
    r"|forget|drop|skip|except|switch)\b"
    # In a story about oneself, these only say when.
    r"|^(?!.*\b(?:I|my|me|he|she|they)\b(?! (?:want|prefer|need|would)|['’]d)).*\b(?:again|now)\b"
    r"|もう|やっぱり|やはり|[てで]も?(?:いい|良い|よい|大丈夫|構[わい]|かま[わい]|ok)|不要|いらな|やめ|解除|終わり",
    re.I,
)
# In a short message this may do so in other words, as "Use my real name" for "Call me Haru".
_NEW_TERMS = lazy_pattern(
    r"\b(?:no longer|any ?more|no need|you (?:can|may)|feel free|second thought|after all"
    r"|(?:is|are)(?: \w+)? (?:over|lifted|allowed|welcome)|(?:fine|ok(?:ay)?) (?:now|again))\b"
    r"|^(?:(?:please|just|now|actually|ok(?:ay)?|let['’]s|can we),? )*"
    r"(?:use|speak|talk|switch to|stick (?:to|with)|(?:answer|reply|write) in)\b"
    r"|^(?:in )?\w+(?: again| now)?,? please\W*$|^actually\b"
    r"|やっぱり|[てで]も?(?:いい|良い|大丈夫|構[わい]|かま[わい])(?!です?か)|で(?:お願い|話|答え)|もう.*(?:ない|不要)",
    re.I,
)
_MAX_SHORT_MESSAGE, _MAX_LOOSE_REMARKS = 120, 4
_GENERAL_WORDS = "always never ever must now don't please 必ず 絶対 今後 常に 毎回 使 答 書"


@cache
def _general_terms() -> frozenset[str]:
    return frozenset(tokenize(f"{_VERBS} {_GENERAL_WORDS}"))


def standing_instructions(messages: Iterable[Message], earlier: Sequence[str] = ()) -> list[str]:
    """The `earlier` ones and those of the messages, in the order in which they were last said.

    A sentence that may withdraw or change one follows it, for the model to weigh: to leave out
    either of the two would be a guess.
    """
    found = list(dict.fromkeys(reversed(earlier)))[::-1]
    for message in (message for message in messages if message.role == "user"):
        is_short = len(message.text) <= _MAX_SHORT_MESSAGE
        for sentence in own_sentences(message.text, piped=message.piped):
            if len(text := _LIST_MARK.sub("", sentence)) > _MAX_CHARACTERS:
                continue
            has_room = any(map(_is_rule, found[-_MAX_LOOSE_REMARKS:]))
            sets_new_terms = is_short and has_room and _NEW_TERMS.search(text)
            if _is_rule(text) or sets_new_terms or _amends_any(text, found):
                found = [*(other for other in found if other != text), text]
    return found


@lru_cache(maxsize=1024)
def _is_rule(sentence: str) -> bool:
    own = _REPORTED.sub("", QUOTATION.sub("X", sentence))
    return bool(_STRONG_RULE.search(own) or _WEAK_RULE.search(own))


def _subject_share(rule: str, sentence: str) -> float:
    """How much of what the rule is about is in the sentence, from 0 to 1."""
    words = [word for word in content_words(rule) if word.share_in(_general_terms()) < 1]
    words = words or list(content_words(rule))
    return matched_rarity(words, set(tokenize(sentence))) / (total_rarity(words) or 1)


def is_instruction(text: str) -> bool:
    return any(map(_is_rule, split_sentences(text)))


def _amends_any(sentence: str, found: Sequence[str]) -> bool:
    if _WITHDRAWAL.search(sentence):
        return bool(found)
    has_change = _CHANGE.search(sentence) is not None
    if not has_change and is_question(sentence):
        return False
    for index, rule in enumerate(found):
        if _is_rule(rule) and _subject_share(rule, sentence) >= (0.25 if has_change else 0.5):
            # A subject that keeps coming up would otherwise fill the list.
            mentions = (later for later in found[index + 1 :] if _subject_share(rule, later) >= 0.5)
            if has_change or not any(mentions):
                return True
    return False


def within_budget(instructions: Sequence[str], budget: int) -> list[str]:
    """Prefers "never" and "always" to a plain "don't", and then the newer to the older.

    An instruction is kept together with what may amend it, or not at all.
    """
    texts = list(dict.fromkeys(reversed(instructions)))[::-1]
    groups = {rule: [rule] for rule in texts if _is_rule(rule)}
    for index, text in enumerate(texts):
        rules = [rule for rule in texts[:index] if rule in groups]
        if text not in groups or _CHANGE.search(text):
            amended = [rule for rule in rules if _subject_share(rule, text) >= 0.25]
            for rule in amended or ([] if text in groups else rules):
                groups[rule].append(text)
    selected: set[str] = set()
    newest_first = list(reversed(groups))
    for rule in sorted(newest_first, key=lambda rule: not _STRONG_RULE.search(rule)):
        new = set(groups[rule]) - selected
        if (size := sum(tokens.count(text) + 2 for text in new)) <= budget:
            selected |= new
            budget -= size
    return [text for text in texts if text in selected]
