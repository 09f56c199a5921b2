import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermesish.llm import o200k
from tests.support import ROOT

PIECES = st.sampled_from(
    [
        *" \t\r\n/'’.1２\x1c\x85\xa0\u2028Éǅ´ª\u3000\u0301ſ",
        "'LL",
        "the",
        "HTTP",
        "camelCase",
        "宿題が",
        "ｶﾞ",
        "🐈",
    ]
)


def tiktokens_count(text):
    return len(o200k.encoding().encode_ordinary(text))


@settings(max_examples=500)
@given(st.lists(PIECES | st.characters(), max_size=30).map("".join))
def test_looking_tokens_up_gives_tiktokens_count(text):
    assert o200k.count_by_lookup(text) in (tiktokens_count(text), None)


@pytest.mark.parametrize("name", ["docs/ja.md", "docs/tools.md", "hermesish/text.py"])
def test_ordinary_text_needs_no_tiktoken(name):
    text = (ROOT / name).read_text("utf-8")
    assert o200k.count_by_lookup(text) == tiktokens_count(text)


@pytest.mark.parametrize("text", ["猫" * 8000, "\ud800b", f"a{chr(sys.maxunicode)}b"], ids=len)
def test_long_runs_and_unknown_characters_are_left_to_tiktoken(text):
    assert o200k.count_by_lookup(text) is None
    assert o200k.count_tokens(text) == tiktokens_count(text)
