import pytest

from hermesish.context.transcript import TranscriptEntry
from hermesish.tui.render import DARK, render


@pytest.mark.parametrize("kind", ["assistant", "user", "warning"])
def test_japanese_fills_each_line_and_punctuation_starts_none(kind):
    entry = TranscriptEntry(kind, "Docker で動かすと、とても速い。「本当に」そうです。")
    lines = [line.text[2:].rstrip() for line in render(entry, 19, DARK, expanded=False)]
    assert lines == ["Docker で動かす", "と、とても速い。", "「本当に」そうで", "す。"]


@pytest.mark.parametrize(
    ("reply", "bold", "shown"),
    [
        ("締切は**「金曜」**です。", "「金曜」", "締切は「金曜」です。"),
        ("**『雪』**と**（月）**を", "『雪』（月）", "『雪』と（月）を"),
        ("**警告：**Dockerが必要", "警告：", "警告：Dockerが必要"),
        ("値は**`50%`**まで~~「旧」~~です", "50%", "値は50%まで「旧」です"),
        ("2 ** 3 と`は**「生」**の`", "", "2 ** 3 とは**「生」**の"),
        ("名前_と_値、a**(b)**c", "", "名前_と_値、a**(b)**c"),
    ],
)
def test_emphasis_beside_japanese_punctuation(reply, bold, shown):
    [line] = render(TranscriptEntry("assistant", reply), 80, DARK, expanded=False)
    assert line.text.strip() == shown
    assert "".join(part.text for part in line if part.style and part.style.bold) == bold
