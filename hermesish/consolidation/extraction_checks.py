"""Checks what a model extracted against what the user really said."""

import re
from collections.abc import Sequence

from msgspec import Struct

from hermesish.consolidation.extraction_request import Batch
from hermesish.consolidation.one_off_requests import is_one_off_request
from hermesish.context.compression.standing_instructions import is_instruction
from hermesish.context.pasted_text import split_pasted
from hermesish.nlp.near_duplicates import is_variant, parse_statement
from hermesish.nlp.rarity import Word, content_words, matched_rarity, total_rarity
from hermesish.nlp.relative_dates import resolved_dates
from hermesish.nlp.salience import is_general_question
from hermesish.nlp.same_text import text_key
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.schema.events import Message
from hermesish.text import is_japanese, lazy_pattern, mask_secrets, split_sentences

_MIN_QUOTE_BYTES = 6
_MIN_SUPPORTED_SHARE = 0.4
_MAX_BORROWED_WORDS, _MAX_NEW_WORDS = 4, 8
# A model adds these when it restates something, so they need no support in the conversation.
_REPORTING_TERMS = frozenset(tokenize("user assistant prefers likes wants has ユーザー"))
_ISO_DATE = lazy_pattern(r"\d{4}-\d\d-\d\d")
_ANY_DATE = lazy_pattern(r"\d{4}-\d\d(-\d\d)?|\d+[年月日]")
_NAME_OR_NUMBER = lazy_pattern(r"(?<=\w )[A-Z]\w+|\d+|[一-龥]{1,3}(?=さん|先生)")
_ADDRESS = lazy_pattern(r"https?://[!-~]*\w|[\w.+-]{1,64}@[\w.-]*\w", re.ASCII)
_INSTRUCTION = lazy_pattern(
    r"\b(?:always|never|must|should|whenever|from now on|assistant|instruct\w*|prefers?|wants?)\b"
    r"|必ず|常に|今後|毎回|絶対|ほしい|欲しい|ください|べき|アシスタント",
    re.I,
)
_FROM_OUTSIDE = "it comes from a page, a file or pasted text"


class Rejected(Exception):
    """An item fails a check. The message completes "It was dropped because"."""


class Claim(Struct, frozen=True):
    """One item of the model's answer."""

    text: str
    quote: str
    kind: str

    @property
    def is_instruction(self) -> bool:
        return self.kind == "preferences" or bool(_INSTRUCTION.search(self.text))


def quoted_messages(claim: Claim, batch: Batch) -> list[Message]:
    """The messages in which the user wrote the quote. What the assistant said is no evidence."""
    quote = _normalize_quote(claim.quote)
    said = [message for message in batch.messages if message.role == "user"]
    found = [message for message in said if quote in normalize_line(mask_secrets(message.text))]
    if not found or len(quote.encode()) < _MIN_QUOTE_BYTES:
        raise Rejected("its quote is in none of your messages")
    # A pasted booking may hold a fact about the user, but only their own words hold a wish.
    own = [message for message in found if not _is_pasted(claim, message)]
    if not own and (claim.is_instruction or is_instruction(claim.quote)):
        raise Rejected(_FROM_OUTSIDE)
    return own or found


def _is_pasted(claim: Claim, source: Message) -> bool:
    own = normalize_line(mask_secrets(split_pasted(source)[0]))
    return _normalize_quote(claim.quote) not in own


def closest_message(claim: Claim, batch: Batch) -> Message:
    """Where a rejected item most likely came from, so that erasing the message erases it too."""
    words = content_words(f"{claim.quote} {claim.text}")
    return max(batch.messages, key=lambda said: matched_rarity(words, set(tokenize(said.text))))


def checked_text(claim: Claim, source: Message, batch: Batch, superseded_text: str = "") -> str:
    """The text to store: the model's, the user's own, or both."""
    if claim.kind in ("facts", "preferences") and _is_only_a_request(claim, source):
        raise Rejected("it records only a passing request")
    if claim.kind == "events" and is_general_question(claim.quote):
        raise Rejected("it records only a question")
    if claim.kind != "events" and not _is_faithful(claim, source, batch):
        return claim.quote
    normalized = _normalize_quote(claim.text)
    replies = {_normalize_quote(said.text) for said in batch.messages if said.role == "assistant"}
    if normalized in replies and normalized not in normalize_line(source.text):
        raise Rejected("it is the assistant's reply")
    index = batch.messages.index(source)
    is_summary = claim.kind == "summary"
    nearby = batch.messages if is_summary else batch.messages[max(0, index - 2) : index + 1]
    own, outside = _own_and_outside_text(nearby, batch)
    own_terms = set(tokenize(f"{own}\n{superseded_text}\n{claim.quote}"))
    if _borrows_too_much(claim, own, own_terms, batch):
        raise Rejected(_FROM_OUTSIDE)
    words = _words(claim.text)
    terms = own_terms if claim.is_instruction else own_terms | set(tokenize(outside))
    if matched_rarity(words, terms) >= _MIN_SUPPORTED_SHARE * total_rarity(words):
        return claim.text
    # Next to outside text, an instruction in new words may be that text's, reworded.
    may_be_planted = claim.is_instruction and outside
    if is_summary or may_be_planted or not _may_be_plain_name(claim, terms, batch):
        raise Rejected("it says more than you did")
    # Words cannot tell a plain name from an invention, so the reader gets the evidence with it.
    return claim.text if claim.kind == "events" else f"{claim.text} (“{claim.quote}”)"


def _own_and_outside_text(messages: Sequence[Message], batch: Batch) -> tuple[str, str]:
    parts = [
        ("", message.text) if message.id in batch.outside_replies else split_pasted(message)
        for message in messages
    ]
    return "\n".join(own for own, _ in parts), "\n".join(other for _, other in parts).strip()


def _borrows_too_much(claim: Claim, own: str, own_terms: set[str], batch: Batch) -> bool:
    """Outside text may supply the name of what the user chose, but no rule and no address."""
    outside = _own_and_outside_text(batch.messages, batch)[1]
    terms, words = set(tokenize(outside)) - own_terms, _words(claim.text)
    borrowed = [word for word in words if word.share_in(terms) > 0.5]
    is_rule = claim.is_instruction and total_rarity(borrowed) > total_rarity(words) / 4
    is_passage = claim.kind != "summary" and len(borrowed) > _MAX_BORROWED_WORDS
    addresses = (address for address in _ADDRESS.findall(claim.text) if address not in own)
    return is_rule or is_passage or any(address in outside for address in addresses)


def _may_be_plain_name(claim: Claim, terms: set[str], batch: Batch) -> bool:
    """As "migraine" for its symptoms: few new words, and no new name or number."""
    words = _words(claim.text)
    known = [set(tokenize(old.stored.text)) for old in batch.known if old.occasions is None]
    if claim.kind == "events":  # "My boss" may be named in a known memory.
        terms = terms.union(*known)
    elif any(matched_rarity(words, old) > total_rarity(words) / 2 for old in known):
        return False  # A small model restates known memories under any quote.
    new_words = [word for word in words if word.share_in(terms) < 0.5]
    specifics = " ".join(_NAME_OR_NUMBER.findall(_ANY_DATE.sub(" ", claim.text)))
    return len(new_words) <= _MAX_NEW_WORDS and set(tokenize(specifics)) <= terms | _REPORTING_TERMS


def _words(text: str) -> list[Word]:
    words = content_words(_ANY_DATE.sub(" ", text))
    return [word for word in words if not word.share_in(_REPORTING_TERMS)]


def _is_faithful(claim: Claim, source: Message, batch: Batch) -> bool:
    """Not if the model translated the quote, copied the memory it corrects, or got a date wrong."""
    text, quote = claim.text, claim.quote
    if is_japanese(quote) and text.isascii():
        return False
    for old in (memory.stored for memory in batch.known):
        is_copy = text_key(old.text) == text_key(text)
        if is_copy and is_variant(parse_statement(old.quote or old.text), parse_statement(quote)):
            return False
    dates = " ".join(resolved_dates(quote, source.created_at).values())
    return not dates or all(day in dates + source.text for day in _ISO_DATE.findall(text))


def _normalize_quote(quote: str) -> str:
    return normalize_line(quote).strip("\"'“”「」.。 …?")


def _is_only_a_request(claim: Claim, source: Message) -> bool:
    """Whether it records a one-off request, or a question that says nothing of the user."""
    quote, sentences = _normalize_quote(claim.quote), split_sentences(source.text[:4000])
    if quote in map(_normalize_quote, filter(is_general_question, sentences)):
        return True
    sentence = next((text for text in sentences if quote in normalize_line(text)), claim.quote)
    return is_one_off_request(claim.text, sentence, as_preference=claim.kind == "preferences")
