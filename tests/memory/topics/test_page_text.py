"""Pages as editors save them, and text and names that must survive being written."""

import re
import textwrap
import unicodedata
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hermesish.memory.topics.item_text import is_same_wording, to_markdown
from hermesish.memory.topics.page import Page, marker
from tests.support.pages import change, edits, page, pages, shown, texts

TEXTS = [
    "Keeps snake_case names and 2*3 in C:\\Users\\me, and a long tail of words to be wrapped",
    "毎朝六時に起きて、近所の公園を三十分ほど散歩してから仕事を始める",
    "Asked Kenta about the café",
]


def wrapped(width, indent):
    def wrap(match):
        parts = textwrap.wrap(match[1], width, break_long_words=False, break_on_hyphens=False)
        return "- " + f"\n{indent}".join(parts)

    return lambda text: re.sub(r"(?m)^- (.*)$", wrap, text)


def bullets(bullet):
    return lambda text: text.replace("\n- ", f"\n{bullet}")


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "no last line end": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "loose list": bullets("\n- "),
    "stars": bullets("*   "),
    "numbers": bullets("1. "),
    "dots": bullets("・"),
    "indented": bullets("\t- "),
    "check boxes": bullets("- [x] "),
    "quoted": bullets("> - "),
    "no bullets": bullets(""),
    "wrapped": wrapped(30, "  "),
    "wrapped at each word": wrapped(1, "  "),
    "wrapped without indent": wrapped(24, ""),
    "wrapped Japanese": lambda text: text.replace("公園を", "公園\n  を"),
    "front matter": lambda text: f"---\naliases:\n  - Me\n---\n{text}",
    "wiki link": lambda text: text.replace("Kenta", "[[people/Kenta|Kenta]]"),
    "block id": lambda text: text.rstrip() + " ^a1b2c3\n",
    "own comment": lambda text: text.replace("café", "café %%ask again%%"),
    "other escapes": lambda text: text.replace("snake_case", "snake\\_case"),
    "unclosed fence": lambda text: text.replace("\n\n", "\n```\n", 1),
    "no comments": lambda text: re.sub(" ?<!--.*?-->", "", text),
    "sorted": lambda text: "\n".join(sorted(text.split("\n"))),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_page_as_an_editor_saves_it_is_no_edit_and_takes_more_lines(workspace, warnings, form):
    ids = {workspace.remember(text, namespace="/preferences").id for text in TEXTS}
    path = page(workspace, "preferences")
    saved = SAVED_AS[form](path.read_text())
    path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    ids.add(workspace.remember("Sleeps late", namespace="/preferences").id)
    (workspace.path / ".cache" / "topics").unlink()
    assert {memory.id for memory in workspace.memories()} == ids
    assert (edits(workspace), warnings) == ([], [])
    assert "Sleeps late" in path.read_text("utf-16" if form == "utf-16" else "utf-8")


def test_our_writes_keep_the_users_line_ends_bullets_and_boxes(workspace, likes):
    text = likes.read_text().replace("\n- ", "\n* ").replace("* Likes", "* [ ] Likes")
    likes.write_bytes(("\ufeff" + text.replace("green", "mint")).replace("\n", "\r\n").encode())
    workspace.remember("Sleeps late", namespace="/preferences")
    assert re.sub(rb" ?<!--.*?-->", b"", likes.read_bytes()) == (
        b"\xef\xbb\xbf# preferences\r\n\r\n\r\n* [ ] Likes mint tea\r\n* Prefers window seats\r\n"
        b"* Hates coriander\r\n* Sleeps late\r\n"
    )


@pytest.mark.parametrize("new", ["~~Likes green tea~~", ""])
def test_striking_out_or_deleting_the_words_retires_the_memory(workspace, likes, new):
    change(likes, "Likes green tea", new)
    assert texts(workspace) == ["Hates coriander", "Prefers window seats"]


def test_no_break_spaces_from_a_paste_are_spaces(workspace, likes):
    likes.write_text(likes.read_text().replace("green", "mint").replace(" ", "\xa0"))
    assert texts(workspace) == ["Hates coriander", "Likes mint tea", "Prefers window seats"]


_PIECES = [
    *"\\`*_[]<>&~=%$#^-+!|.():/ \n\t1aあ",
    "<!--",
    "-->",
    "<br>",
    "&amp;",
    "id ab",
    "[x] ",
    "・",
]


@given(st.lists(st.lists(st.sampled_from(_PIECES), min_size=1).map("".join), max_size=40))
def test_any_text_reads_back_and_is_shown_as_text(samples):
    for text in filter(str.strip, samples):
        line = f"- {to_markdown(text)} {marker('abc', '2026-03-14', '--> x')}"
        (item,) = Page(f"{line}\n").items
        assert item.id == "abc" and is_same_wording(item.text, text)
        html = MarkdownIt().enable("strikethrough").render(line)
        inner = re.fullmatch(r"<ul>\n<li>(.*) <!--[^<>]*--></li>\n</ul>\n", html)[1]
        assert "<" not in inner.replace("<br>", "")
        assert is_same_wording(unescape(inner.replace("<br>", " ")), text)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("CON", "CON_.md"),
        ("nul.txt", "nul_.txt.md"),
        ("../../etc/passwd", "etc passwd.md"),
        ('C#: "what?"', "C what.md"),
        ("...", "untitled.md"),
        (unicodedata.normalize("NFD", "ガーデン"), "ガーデン.md"),
        ("長" * 200, "長" * 33 + ".md"),
        ("Events", "facts.md"),
        ("Sudan (conflict)", "Sudan conflict.md"),
    ],
)
def test_a_page_has_a_name_that_every_system_takes(workspace, name, file):
    workspace.remember("something", entities=[name])
    assert pages(workspace) == [file]


def test_names_that_differ_in_case_share_a_page(workspace):
    workspace.remember("one", entities=["Kenta"])
    workspace.remember("two", entities=["KENTA"])
    assert pages(workspace) == ["Kenta.md"] and shown(page(workspace, "Kenta")) == ["one", "two"]


def test_colour_codes_from_a_paste_are_left_out(workspace):
    (workspace.path / "topics").mkdir(exist_ok=True)
    (workspace.path / "topics" / "Kenta.md").write_text("- \x1b[32mKenta plays football\x1b[0m\n")
    assert [memory.text for memory in workspace.memories()] == ["Kenta plays football"]
