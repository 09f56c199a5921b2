from pathlib import Path

import pytest

from hermesish.tui.completion import FileCompleter

FILES = [
    "src/tide/parser.py",
    "src/tide/compare.py",
    "tests/test_parser.py",
    "docs/spare-parts.md",
    "docs/カ\u3099イド [1].md",
    "build/parser.js",
    ".env",
]


@pytest.fixture(autouse=True)
def project():
    for path in map(Path, FILES):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"the text of {path.name}")
    Path(".gitignore").write_text("build/\n.env\n")
    Path("../outside.txt").touch()


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("parser", ["src/tide/parser.py", "tests/test_parser.py"]),
        ("ＰＡＲＳＥＲ", ["src/tide/parser.py", "tests/test_parser.py"]),
        ("tstprs", ["tests/test_parser.py"]),
        ("tide/par", ["src/tide/parser.py", "src/tide/compare.py"]),
        ("ガイド", ["docs/カ\u3099イド\\ [1].md"]),
        ("[1", ["docs/カ\u3099イド\\ [1].md"]),
        ("", ["docs/", "src/", "tests/", ".gitignore"]),
        ("src/", ["src/tide/"]),
        ("build", []),
        ("build/", ["build/parser.js"]),
        ("../out", ["../outside.txt"]),
        ("^\\]-\0/", []),
        ("a" * 900, []),
    ],
    ids=lambda value: ascii(value)[:20],
)
async def test_files_are_found_by_a_few_letters_unless_they_are_ignored(typed, found):
    files = FileCompleter(Path.cwd())
    files.list_again()
    await files.wait_for_listing(None)
    await files.completions("zz")  # What an earlier search left must not narrow this one.
    assert [choice.text.strip() for choice in await files.completions(typed)] == found


async def test_enter_takes_a_match_and_sends_a_whole_path(start, server):
    async with start() as user:
        await user.press(*"@cmpr")
        await user.see("compare.py")
        await user.press("enter")
        assert (user.app.composer.text, server.requests) == ("@src/tide/compare.py ", [])
        await user.press("backspace")
        await user.see("compare.py  ")
        await user.say("")
        assert "the text of compare.py" in server.last
