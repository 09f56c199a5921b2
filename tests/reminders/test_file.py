"""REMINDERS.md as people type and save it."""

import pytest

from hermesish.commands import reminder_actions as actions
from hermesish.errors import UsageError
from hermesish.reminders.wording import format_list
from tests.support import files_holding

FILE = """# Reminders
Things that I would forget.

- 2027-01-14 09:00: Call the dentist
- every weekday at 08:30: Take the tablets
- 毎週月曜 9:00: 燃えるゴミを出す
- when Kenta comes up: Ask for the ladder back
- every Friday at 17:00, run: Sum up my week
"""
LISTED = """1. Mon 2026-03-16 08:30: Take the tablets (every weekday at 08:30)
2. Mon 2026-03-16 09:00: 燃えるゴミを出す (毎週月曜 9:00)
3. Fri 2026-03-20 17:00, run: Sum up my week (every Friday at 17:00)
4. Thu 2027-01-14 09:00: Call the dentist
5. when Kenta comes up: Ask for the ladder back"""
VARIANTS = {
    "clean": FILE.encode(),
    "bom": FILE.encode("utf-8-sig"),
    "crlf": FILE.replace("\n", "\r\n").encode(),
    "shift-jis": FILE.replace("\n", "\r\n").encode("cp932"),
    "utf-16": FILE.encode("utf-16"),
    "no-final-newline": FILE.rstrip().encode(),
    "numbered": FILE.replace("\n- ", "\n1. ").encode(),
    "boxes": FILE.replace("\n- ", "\n* [ ] ").encode(),
    "full-width": FILE.replace("\n- ", "\n・").replace(": ", "：").encode(),
    "no-marker": FILE.replace("\n- ", "\n").encode(),
    "colour-codes": FILE.replace("\n- ", "\n\x1b[32m- ").replace("s\n", "s\x1b[0m\n").encode(),
    "no-break-spaces": FILE.replace(" at ", "\xa0at\xa0").encode(),
}


@pytest.mark.parametrize("data", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_reads_the_same_and_survives_our_writes(workspace, clock, write, data):
    write(data)
    assert format_list(actions.listed(workspace, clock()), clock()) == LISTED
    assert workspace.reminders.agenda.problems == []
    actions.add(workspace, "tomorrow at noon", "Water the beans")
    assert workspace.reminders.path.read_bytes().startswith(data)
    actions.remove(workspace, actions.find(workspace, "beans"))
    assert workspace.reminders.path.read_bytes().rstrip(b"\n") == data.rstrip(b"\n")


def test_a_line_that_is_not_understood_is_named_and_left_alone(workspace, write):
    text = "- whenever: Relax\n- 2026-02-30 09:00: Pay\n<!-- - every day: Off -->\n- 1 May: Vote\n"
    assert [entry.reminder.text for entry in write(text)] == ["Vote"]
    named = [problem.partition(":")[0] for problem in workspace.reminders.agenda.problems]
    assert named == ["REMINDERS.md, line 1", "REMINDERS.md, line 2"]
    actions.add(workspace, "in two minutes", "Stretch")
    assert workspace.reminders.path.read_text() == f"{text}- 2026-03-14 12:02: Stretch\n"


@pytest.mark.parametrize(
    ("when", "text", "cause"),
    [
        ("2020-01-01", "Party", "in the past"),
        ("every day at 7", "Walk", "07:00 or 19:00"),
        ("tomorrow", " ", "what to remind you of"),
        ("tomorrow", "x" * 1001, "at most 1,000 characters"),
        ("when Kenta comes up, run", "Report", "needs a time"),
    ],
)
def test_a_bad_reminder_is_refused_with_its_cause(workspace, when, text, cause):
    with pytest.raises(UsageError, match=cause):
        actions.add(workspace, when, text)
    assert not workspace.reminders.path.exists()


def test_forget_reaches_reminders_and_their_history(workspace, clock):
    actions.add(workspace, "tomorrow", "Book Zanzibar")
    actions.add(workspace, "Monday", "Buy milk")
    workspace.forget("Zanzibar")
    assert files_holding(workspace.path, "Zanzibar") == []
    assert [entry.reminder.text for entry in actions.listed(workspace, clock())] == ["Buy milk"]
