"""Bold, italics and strikethrough beside Japanese text, which has no spaces between words."""

from collections.abc import Callable
from functools import partial
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis, strikethrough


def cjk_emphasis(parser: MarkdownIt) -> None:
    """CommonMark wants a space outside `**` if punctuation is inside, as in は**「重要」**です."""
    for name, rule in (("emphasis", emphasis), ("strikethrough", strikethrough)):
        parser.inline.ruler.at(name, partial(_tokenize, rule.tokenize))


def _tokenize(rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool) -> bool:
    start, first_new = state.pos, len(state.delimiters)
    if not rule(state, silent):
        return False
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
    is_beside_cjk = any(east_asian_width(side) in ("W", "F", "H") for side in before + after)
    if is_beside_cjk and state.src[start] != "_":  # Underscores are common inside names.
        for delimiter in state.delimiters[first_new:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True
