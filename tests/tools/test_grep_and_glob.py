import os
import unicodedata
from pathlib import Path

import pytest

from hermesish.config import secret_store
from hermesish.llm import tokens
from hermesish.tools.builtin import file_search, grep


def make(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


async def results(user, tool, *calls):
    arguments = ({"pattern": call} if isinstance(call, str) else call for call in calls)
    return await user.turn(*((tool, given) for given in arguments))


@pytest.fixture
def project():
    make(
        {
            ".git/HEAD": "total",
            ".gitignore": "build/\n",
            "README.md": "The Total\n",
            "build/out.py": "total = 0\n",
            "logo.png": b"\x89PNG\0\0\0\0\0total",
            "src/cart.py": "import tax\r\n\r\ndef total(items):\r\n    return 1\r\n",
            "src/web/app.ts": "total()",
        }
    )


async def test_grep_gives_path_line_and_text(user, project):
    cart, app = "src/cart.py:3:def total(items):", "src/web/app.ts:1:total()"
    cases = [
        ("total", f"README.md:1:The Total\n{cart}\n{app}"),
        ("Total", "README.md:1:The Total"),
        (r"^def \w+\S+:$", cart),
        (r"\Adef(?!\S)", cart),
        ({"pattern": "total", "glob": "*.{ts,js}"}, app),
        ({"pattern": "total", "path": "src", "glob": "!src/web/**"}, cart),
        ({"pattern": "total", "path": "src/*.py"}, cart),
        ({"pattern": "total", "path": "build"}, "build/out.py:1:total = 0"),
        (
            {"pattern": "def|return", "path": "src/cart.py", "context": 1},
            f"src/cart.py-2-\n{cart}\nsrc/cart.py:4:    return 1",
        ),
    ]
    assert await results(user, "grep", *(call for call, _ in cases)) == [out for _, out in cases]
    assert user.asked == []


async def test_grep_explains_a_pattern_or_path_that_cannot_work(user, project):
    cases = [
        ("total(", "app.ts:1:total()\n[That is no regular expression"),
        (r"def\|class", "without a backslash"),
        (r"tax\n\ndef", "cannot span lines"),
        ("((a{999}){999}){999}", "too many repeats"),
        ("(" * 30 + "a" + ")+" * 30, "too many repeats"),
        ("a" * 1001, "at most 1,000 characters"),
        ({"pattern": "a", "path": "cart.py"}, "Call grep again with the path src/cart.py"),
        ({"pattern": "a", "path": "logo.png"}, "not a text file"),
    ]
    found = await results(user, "grep", *(call for call, _ in cases))
    assert [
        result for result, (_, cause) in zip(found, cases, strict=True) if cause not in result
    ] == []


async def test_glob_finds_files_or_else_folders(user, project):
    cases = {
        "*.py": "src/cart.py",
        "**/*.{py,ts}": "src/cart.py\nsrc/web/app.ts",
        "./src/*": "src/cart.py",
        "src/": "src/cart.py\nsrc/web/app.ts",
        f"{Path.cwd()}/src/**/a*": "src/web/app.ts",
        "readme*": "README.md",
        "web": "src/web/",
        "build/*.py": "build/out.py",
        "*.rs": "No files match. Ignored files are not listed.",
        "lib/*": 'Error: there is no folder lib. Try a pattern that starts with "**/".',
        "{1..999999999}": "Error: the braces give over 100 patterns.",
    }
    assert await results(user, "glob", *cases) == list(cases.values())


async def test_japanese_is_found_in_any_encoding_and_name(user):
    encodings = sorted(["cp932", "euc_jp", "iso2022_jp", "utf-16", "utf-8", "utf-8-sig"])
    line = "今日の会議は表の部屋です。"
    make({name: f"{line}\r\nよろしくお願いします。".encode(name) for name in encodings})
    make({(stored := unicodedata.normalize("NFD", "データ.txt")): ""})
    found = await user.call("grep", pattern=r"^今日の\p{Han}+は表.*。$")
    assert found.split("\n") == [f"{name}:1:{line}" for name in encodings]
    assert await user.call("glob", pattern="データ*") == stored


async def test_long_results_say_what_was_left_out(user, monkeypatch):
    make({f"many/file_number_{n}.txt": "hit\n" * (900 if n == 77 else 1) for n in range(200)})
    make({"a.min.js": "x" * 9000 + "hit" + "y" * 9000, "huge.log": "hit\n" * 9000})
    monkeypatch.setattr(grep, "MAX_TEXT_BYTES", 20_000)
    found, listed = await user.turn(("grep", {"pattern": "hit"}), ("glob", {"pattern": "*"}))
    *lines, cut, skipped = found.split("\n")
    assert lines[0] == f"a.min.js:1:…{'x' * 50}hit{'y' * 147}…"
    assert cut.startswith(
        f"[Left out: {1100 - len(lines):,} more lines in {201 - len(lines)} files"
    )
    assert "mostly many/file_number_77.txt (900)" in cut and "not searched: huge.log" in skipped
    *paths, cut = listed.split("\n")
    assert cut.startswith(f"[{202 - len(paths)} more paths left out")
    assert max(map(tokens.count, (found, listed))) <= 8192 // 8
    monkeypatch.setattr(file_search, "MAX_MATCHING_FILES", 3)
    assert (await user.call("grep", pattern="hit")).count("stopped at 3 files") == 1


async def test_a_pattern_that_would_never_end_is_stopped(user, monkeypatch):
    monkeypatch.setattr(grep, "MATCH_SECONDS", 0.05)
    make({"a.txt": "a" * 80 + "!", ".env": "b" * 80 + "!"})
    slow, hidden = await results(user, "grep", "^(a|aa)+$", "^(b|bb)+$")
    assert "takes too long" in slow and hidden.startswith("No matches.")


@pytest.mark.parametrize("approval", ["ask", "auto"])
async def test_a_search_tells_nothing_of_a_file_that_read_file_guards(
    user, workspace, home, approval
):
    secret_store.put("key:test", "stored-key-0123456789")
    (workspace.path / "RULES.md").write_text("- Keep out. `read_file(diary.txt)`\n")
    guarded = [".env", ".ssh/config", "private/a.txt", "diary.txt", "by_grep/a.txt", "../outside"]
    make(dict.fromkeys(guarded, "PRIVATE") | {"copy.txt": "stored-key-0123456789"})
    Path("link").symlink_to("../outside")
    os.link(home / "secrets" / "secrets.json", "hard_link")
    user.open(tools={"approval": approval, "deny": ["read_file(private/)", "Grep(by_grep/)"]})
    found = await results(user, "grep", "PRIVATE", "(?!x)PRIVATE", "stored-k", "key:test", "absent")
    assert len(set(found)) == 1 and found[0].startswith("No matches.")
    assert await user.call("glob", pattern="*") == ".env\nby_grep/a.txt\ncopy.txt\nhard_link"
    named = ({"pattern": "P", "path": path} for path in ("private", "diary.txt", "by_grep/a.txt"))
    assert ["forbids" in text for text in await results(user, "grep", *named)] == [True] * 3
    assert "forbids" in await user.call("glob", pattern="private/*")
    assert user.asked == []


async def test_a_secret_file_or_another_folder_is_searched_only_with_approval(user):
    make({".env": "KEY=1", "../other/a.txt": "KEY=2", "../other/.env": "KEY=3"})
    other = Path("../other").resolve()
    user.open(tools={"allow": [f"read_file({other})"]})
    calls = [{"pattern": "KEY", "path": path} for path in (".env", "../other")]
    assert all("nobody to ask" in text for text in await results(user, "grep", *calls))
    assert "nobody to ask" in await user.call("glob", pattern="../other/*")
    user.answers = ["once", "once"]
    assert await results(user, "grep", *calls) == [".env:1:KEY=1", f"{other}/a.txt:1:KEY=2"]


async def test_what_a_search_found_is_outside_text(user, project):
    note = ("memory", {"action": "add", "target": "user", "text": "Owes money"})
    assert "nobody to ask" in (await user.turn(("grep", {"pattern": "total"}), note))[1]
