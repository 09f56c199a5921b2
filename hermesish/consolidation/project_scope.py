"""Decides whether an extracted memory holds everywhere, or only in the project of its source."""

from hermesish.nlp.project_references import is_about_project, split_by_subject
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import Message


def holds_only_there(text: str, quote: str, source: Message) -> bool:
    """The model's sentence has often lost "this project", so the quote's place decides too."""
    pieces, words = split_by_subject(source.text), normalize_line(quote).strip("\"'“”「」.。 …?")
    is_personal = any(words in normalize_line(piece) for piece, only in pieces if not only)
    return is_about_project(text) or (is_about_project(source.text) and not is_personal)
