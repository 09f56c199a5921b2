from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish.note_folders.parsing import PASSAGE_CHARACTERS, parse_note


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("Ask [[Kenta]]", "Ask Kenta"),
        ("Ask [[People/Kenta Mori.md|the plumber]]", "Ask the plumber (Kenta Mori)"),
        ("See [[House#Boiler#Parts]] and [[#Roof]]", "See House > Boiler > Parts and Roof"),
        ("| [[Kenta\\|him]] |", "| him (Kenta) |"),
        ("See [[Log#^37066d]]", "See Log"),
        ("![[Plan#Cellar]] ![[valve.png|100x145]]", "Plan > Cellar valve.png"),
        ("A quotation ^quote-1", "A quotation"),
        ("x^2 stays", "x^2 stays"),
        ("One %%hidden%%two<!-- hidden -->", "One two"),
        ("One\n%%\n# Hidden\n\n```\n%%\ntwo", "One\n\ntwo"),
        ("One %% never closed\n\nhidden", "One"),
        ("`100%%` and `[[ -f x ]]` stay", "`100%%` and `[[ -f x ]]` stay"),
        ("```sh\n# a comment %%\n[[ -f x ]]\n```", "```sh\n# a comment %%\n[[ -f x ]]\n```"),
        ("~~~\n%%time\n~~~\nafter %%hidden%%", "~~~\n%%time\n~~~\nafter"),
        ("#plumbing is a tag", "#plumbing is a tag"),
        ("![valve](data:image/png;base64,iVBORw0KGgo=)", "![valve]()"),
        ("The key: sk-abcdefghijklmnop1234567890", "The key: [secret]"),
    ],
)
def test_text_reads_as_obsidian_shows_it(typed, shown):
    assert parse_note("Note", typed).passages == [("", shown)]


def test_passages_lie_under_their_headings():
    text = "Intro\n# House\n## Boiler ##\nOld\n### Parts\nValve\n\nRoof\n----\nSlate\n## To do\n"
    assert parse_note("Note", text).passages == [
        ("", "Intro"),
        ("House > Boiler", "Old"),
        ("House > Boiler > Parts", "Valve"),
        ("House > Roof", "Slate"),
        ("House > To do", "To do"),
    ]


def test_front_matter_gives_names_a_date_and_properties():
    note = parse_note(
        "Robert",
        "---\nAliases:\n  - Bob\ntags: [work, a/b]\ncssclasses: wide\ncreated: 2024-05-06T10:00\n"
        'firm: "[[Acme]]"\nempty:\n---\nLikes tea',
    )
    assert (note.names, note.date.date()) == ("Robert, Bob", date(2024, 5, 6))
    properties = "aliases: Bob\ntags: work, a/b\ncreated: 2024-05-06T10:00\nfirm: Acme"
    assert note.passages == [("", properties), ("", "Likes tea")]


@pytest.mark.parametrize("front", ["title: a: walrus", "walrus", "x: " + "[" * 3000 + "walrus"])
def test_front_matter_that_is_not_yaml_is_still_text(front):
    passages = parse_note("Note", f"---\n{front}\n---\nBody").passages
    assert "walrus" in (text := " ".join(passage for _, passage in passages))
    assert "Body" in text


def test_yaml_anchors_do_not_expand():
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 20)]
    note = parse_note("Note", "\n".join(["---", "k0: &k0 [walrus]", *levels, "---"]))
    assert note.passages == [("", "k0: walrus")]


PIECES = [
    "---\n",
    "# ",
    "\n",
    "[[",
    "]]",
    "|",
    "%%",
    "```",
    "a: ",
    "語",
    "word " * 60,
    "\\",
    '"',
    "^",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_note_gives_passages_of_a_bounded_size(text):
    passages = parse_note("Note", text).passages
    assert passages
    assert all(0 < len(passage) <= PASSAGE_CHARACTERS for _, passage in passages)
    assert not any("\n" in heading for heading, _ in passages)
