"""Tells a speaker's own words from what they pasted, whose orders are not theirs."""

from hermesish.nlp.own_words import own_words
from hermesish.schema.events import Message


def split_pasted(message: Message) -> tuple[str, str]:
    """What the speaker wrote, and the lines that hold anything else."""
    if message.role != "user":
        return message.text, ""
    own = own_words(message.text, piped=message.piped)
    own_lines, lines = set(own.split("\n")), map(str.strip, message.text.split("\n"))
    return own, "\n".join(line for line in lines if line and line not in own_lines)
