import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp932", "utf-16"])
async def test_lines_are_numbered_only_when_asked_for(user, encoding):
    Path("a.txt").write_bytes("一行目です。\r\n\r\n\tthree\x0c\r\nfour\r\n".encode(encoding))
    expected = {
        "一行目です。\n\n\tthree\x0c\nfour\n": {"line": 0, "lines": None},
        "1\t一行目です。\n[Read on with line 2, of 4.]": {"lines": 1},
        "2\t\n3\t\tthree\x0c\n[Read on with line 4, of 4.]": {"line": "2", "lines": 2},
        "3\t\tthree\x0c\n4\tfour": {"offset": 9, "lines": 99},
        "4\tfour": {"line": -1},
        "Error: the file has only 4 lines.": {"line": 5},
    }
    calls = (("read_file", {"path": "a.txt", **given}) for given in expected.values())
    assert await user.turn(*calls) == list(expected)


async def test_following_the_pages_gives_every_line_once(user):
    lines = [f"value = {number}" for number in range(400)]
    Path("a.txt").write_text("\n".join(lines))
    pages = [await user.call("read_file", path="a.txt", line=1)]
    while more := re.search(r"Read on with line (\d+)", pages[-1]):
        pages.append(await user.call("read_file", path="a.txt", line=int(more[1])))
    read = re.findall(r"^(\d+)\t(.*)", "\n".join(pages), re.M)
    assert len(pages) > 1 and read == [(str(at), line) for at, line in enumerate(lines, 1)]


async def test_a_line_longer_than_a_page_goes_on_by_offset(user):
    Path("a.txt").write_text(text := "short\n" + ",".join(map(str, range(3000))))
    page = await user.call("read_file", path="a.txt", line=2)
    shown, offset = re.fullmatch(r"2\t(.*)\n\[Read on with offset (\d+), .*", page).groups()
    assert f"short\n{shown}" == text[: int(offset)]


async def test_a_few_lines_do_not_count_as_having_seen_a_hand_edit(auto_user):
    await auto_user.call("write_file", path="a.txt", content="one\n")
    Path("a.txt").write_text("one\nmine\n")
    write = ("write_file", {"path": "a.txt", "content": "two"})
    reads = [("read_file", {"path": "a.txt", "line": 1, "lines": count}) for count in (1, 2)]
    results = await auto_user.turn(reads[0], write, reads[1], write)
    assert ("has changed since" in results[1], results[3]) == (True, "Wrote a.txt.")
