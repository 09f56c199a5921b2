"""What the user said is stored as it was said. The sentences here are model-written."""

from datetime import datetime

import pytest

from hermesish.errors import UsageError
from hermesish.nlp.relative_dates import with_resolved_dates

TUESDAY = datetime.fromisoformat("2026-06-09T23:40+09:00")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Walk the dog before dinner", "Walk the dog after dinner"),
        ("The porch light stays on", "The porch light stays off"),
        ("Mara lent Joel the drill", "Joel lent Mara the drill"),
        ("薬は夕食の前に飲む", "薬は夕食の後に飲む"),
        ("The plot is 10² metres", "The plot is 102 metres"),
        ("Her name is Rene", "Her name is René"),
        ("The freezer is at -18", "The freezer is at 18"),
        ("The lockers are 1, 200", "The lockers are 1,200"),
    ],
)
def test_a_similar_text_is_kept_and_is_what_is_pinned(workspace, first, second):
    workspace.remember(first)
    workspace.long_term.pin_text(second)
    assert {memory.text for memory in workspace.memories()} == {first, second}
    assert list(workspace.pins().values()) == [second]
    for text in (first, second):
        assert workspace.note_writer.write("add", "user", text, "", "").change


@pytest.mark.parametrize(
    ("first", "second"),
    [("I keep bees", "i  keep BEES."), ("ＡＰＩのｷｰは金庫にある。", "API のキーは 金庫にある")],
)
def test_the_same_text_is_stored_once(workspace, first, second):
    assert workspace.remember(first).id == workspace.remember(second).id
    workspace.note_writer.write("add", "user", first, "", "")
    assert workspace.note_writer.write("add", "user", second, "", "").change is None


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Yesterday I saw the vet.", "Yesterday = 2026-06-08"),
        ("The tiles come the day after tomorrow", "the day after tomorrow = 2026-06-11"),
        ("I fell 12 days ago", "12 days ago = 2026-05-28"),
        ("The exam is next Monday", "next Monday = 2026-06-15"),
        ("The exam is next Thursday", "next Thursday = 2026-06-11 or 2026-06-18"),
        ("We met last Saturday", "last Saturday = 2026-06-06"),
        ("I quit last year and move next month", "last year = 2025; next month = 2026-07"),
        ("再来週から出張です", "再来週 = 2026-06-22〜2026-06-28"),
        ("先々週の金曜日に退院した", "先々週の金曜日 = 2026-05-29"),
        ("明日香は明日来ない。明日は雨", "明日 = 2026-06-10"),
        ("３日前にねんざした", "３日前 = 2026-06-06"),
        ("一昨日、鍵をなくした", "一昨日 = 2026-06-07"),
    ],
)
def test_a_date_is_noted_after_the_text(text, note):
    assert with_resolved_dates(text, TUESDAY) == f"{text} ({note})"


@pytest.mark.parametrize(
    "text",
    [
        "I subscribe to Psychology Today",
        "Tomorrow Never Knows is on the playlist",
        'She hums "yesterday" all day',
        "We close in the last week of August",
        "It began twenty-two days ago",
        "The list is in today.txt",
        "姪の今日花は明日葉が好き",
        "「明日の記憶」を読んだ",
        "説明日程が決まった",
        "さっきのうどんは辛かった",
        "出発の3日前に払う",
    ],
)
def test_a_name_or_part_of_a_longer_phrase_gets_no_date(text):
    assert with_resolved_dates(text, TUESDAY) == text


def edited(workspace, entry, old, new):
    writer = workspace.note_writer
    writer.write("add", "user", entry, "", "")
    writer.write("replace" if new else "remove", "user", new, old, "")
    return writer.path("user").read_text().splitlines()[-1].removeprefix("- ")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Works in Bath", "Works in Hull"),
        ("works in bath;", "Works in Hull."),
        ("Bath", "Hull"),
        ("Bath", "Works in Hull"),
        ("Works in Bath", "Works in Hull; has asthma."),
        ("Works in Bath; has asthma.", "Works in Hull; has asthma."),
    ],
)
def test_however_a_part_is_replaced_the_rest_stays(workspace, old, new):
    assert edited(workspace, "Works in Bath; has asthma.", old, new) == "Works in Hull; has asthma."


@pytest.mark.parametrize(
    ("entry", "old", "new", "expected"),
    [
        ("Has asthma and works in Bath", "Bath", "works in Hull", "Has asthma and works in Hull"),
        ("Allergic to nuts", "nuts", "nuts and raw egg", "Allergic to nuts and raw egg"),
        ("Team lead who likes tea", "tea", "cocoa", "Team lead who likes cocoa"),
        (
            "奈良に住んでいる。喘息がある。",
            "奈良",
            "堺に住んでいる",
            "堺に住んでいる。喘息がある。",
        ),
        ("奈良在住で喘息がある", "奈良在住", "堺在住", "堺在住で喘息がある"),
        ("Works in Bath; has asthma.", "Works in Bath", "", "has asthma."),
        ("Works in Bath; has asthma.", "asthma", "", "Works in Bath."),
        ("Works in Bath and has asthma", "Works in Bath", "", "has asthma"),
        ("Rows, sings, and keeps bees", "sings", "", "Rows, keeps bees"),
        ("奈良在住、喘息がある", "奈良在住", "", "喘息がある"),
    ],
)
def test_only_the_named_part_changes(workspace, entry, old, new, expected):
    assert edited(workspace, entry, old, new) == expected


@pytest.mark.parametrize(
    ("entry", "old", "new"),
    [
        ("Diabetic nurse living in Bath", "Bath", "Now works in Hull"),
        ("Allergic to nuts and latex", "nuts", ""),
        ("奈良在住で喘息の持病がある", "奈良在住", ""),
        ("Tea at ten, tea at four", "tea", "cocoa"),
    ],
)
def test_an_edit_that_may_lose_a_fact_is_refused(workspace, entry, old, new):
    with pytest.raises(UsageError, match="unclear how much"):
        edited(workspace, entry, old, new)
    assert entry in workspace.note_writer.path("user").read_text()


def test_a_replacement_keeps_the_indent_and_the_comment(workspace):
    path = workspace.note_writer.path("user")
    path.write_text("- Work\n  * Desk 4 <!-- ask Pat -->\n")
    change = workspace.note_writer.write("replace", "user", "Desk 9", "Desk 4", "").change
    workspace.note_writer.history.accept(change.id)
    assert path.read_text() == "- Work\n  * Desk 9 <!-- ask Pat -->\n"
