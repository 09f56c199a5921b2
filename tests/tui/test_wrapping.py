import pytest

from hermesish.context.transcript import TranscriptEntry
from hermesish.tui.render import DARK, render


@pytest.mark.parametrize("kind", ["assistant", "user", "warning"])
def test_japanese_fills_each_line_and_punctuation_starts_none(kind):
    entry = TranscriptEntry(kind, "Docker で動かすと、とても速い。「本当に」そうです。")
    lines = [line.text[2:].rstrip() for line in render(entry, 19, DARK, expanded=False)]
    assert lines == ["Docker で動かす", "と、とても速い。", "「本当に」そうで", "す。"]
