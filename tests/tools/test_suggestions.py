"""Errors that name the call to make next."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("given", ["wifi.txt", "WiFi.md", "notes/wiffi.txt"])
async def test_a_missing_file_is_answered_with_the_nearest_path(user, given):
    Path("docs").mkdir()
    for name in ("docs/wifi.txt", "wine.txt"):
        Path(name).write_text("text")
    result = await user.call("read_file", path=given)
    assert result.endswith("Call read_file again with the path docs/wifi.txt.")


async def test_with_no_such_name_the_model_is_told_to_list_the_folder(user):
    Path("other.txt").write_text("text")
    assert "list the folder" in await user.call("edit_file", path="wifi.txt", old="a", new="b")


async def test_text_that_is_not_found_is_answered_with_the_nearest_lines(user):
    lines = [f"setting_{number} = on" for number in range(400)]
    lines[250] = "  retry_limit: 3"
    Path("a.cfg").write_text("\n".join(lines))
    result = await user.call("edit_file", path="a.cfg", old="retry_limit = 3", new="x")
    assert "\n".join(lines[249:252]) in result and lines[0] not in result


@pytest.mark.parametrize(
    ("name", "deny"), [(".env", []), ("diary.txt", ["read_file(diary*)"]), ("../outside.txt", [])]
)
async def test_an_error_shows_nothing_that_could_not_be_read_unasked(user, name, deny):
    Path(name).write_text("PRIVATE")
    user.open(tools={"deny": deny})
    result = await user.call("edit_file", path=name, old="guess", new="x")
    assert "not in the file" in result and "PRIVATE" not in result
    assert "diary.txt" not in await user.call("read_file", path="diarry.txt")


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        ("301\tif ready:\n302\t\tgo()", "Line numbers are not part of a file"),
        ("a.py:301:if ready:", "Line numbers are not part of a file"),
        ("if ready:\n    go()", "spaces, tabs or line breaks differ"),
    ],
)
async def test_a_miscopied_passage_is_explained(user, old, cause):
    Path("a.py").write_text("go(if_ready, ready)\n" * 300 + "if ready:\n\tgo()\n")
    result = await user.call("edit_file", path="a.py", old=old, new="x")
    assert cause in result and "From line 297" in result and "\nif ready:\n\tgo()\n" in result


async def test_several_matches_are_located_and_changed_only_with_all(auto_user):
    Path("a.py").write_text("x = 1\n\nprint(x, x)\n")
    edit = {"path": "a.py", "old": "x", "new": "xx"}
    refused, done = await auto_user.turn(("edit_file", edit), ("edit_file", edit | {"all": True}))
    assert "3 times, at line 1, 3." in refused and "`all`" in refused
    assert done == "Wrote a.py. It was in 3 places."
    assert Path("a.py").read_text() == "xx = 1\n\nprint(xx, xx)\n"
