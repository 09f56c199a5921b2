import subprocess
import sys

import pytest

from hermesish.integrations.backup import back_up, restore_backup
from tests.support import HERMESISH

DUE = ("--now", "2090-01-14T09:00")


@pytest.fixture
def dentist(reminders):
    status, out, _ = reminders("add", "14 January 2090 at 9am", "Call", "the dentist")
    assert status == 0 and out.startswith("Reminder set for Sat 2090-01-14 09:00 UTC")


def test_add_list_run_and_done(dentist, reminders, home):
    (listed,) = reminders("list", "--json")[1]
    assert (listed["text"], listed["next"]) == ("Call the dentist", "2090-01-14T09:00:00+00:00")
    assert reminders("run", "--json") == (0, [], "")
    (sent,) = reminders("run", *DUE, "--json")[1]
    assert (sent["text"], sent["due"]) == (listed["text"], listed["next"])
    assert reminders("run", *DUE) == (0, "", "")
    assert reminders("done")[1] == "Done: Call the dentist\n"
    text = (home / "workspace" / "REMINDERS.md").read_text()
    assert text == "- [x] 2090-01-14 09:00: Call the dentist\n"


def test_a_failed_channel_is_tried_again_and_the_other_is_not(dentist, reminders, programs, ntfy):
    programs.add_desktop()
    ntfy.status = 503
    status, _, errors = reminders("run", *DUE)
    assert status == 1 and "503" in errors and "secret-topic" not in errors
    ntfy.status = 200
    for _ in range(2):
        assert reminders("run", "--now", "2090-01-14T09:05") == (0, "", "")
    assert ntfy.messages == [
        "Reminder (due Sat 2090-01-14 09:00, 5 minutes late): Call the dentist"
    ]
    assert [call[-2:] for call in programs.desktop] == [["Reminder", "Call the dentist"]]


def test_a_reminder_that_reached_nobody_stays_due(dentist, reminders, programs):
    programs.add_desktop("echo 'No session bus' >&2; exit 1")
    status, _, errors = reminders("run", *DUE)
    assert status == 1 and "No session bus" in errors
    programs.add_desktop()
    assert "30 days late): Call the dentist" in reminders("run", "--now", "2090-02-13T09:00")[1]


def test_a_timer_with_no_channel_leaves_it_for_the_chat(dentist, reminders, monkeypatch):
    monkeypatch.setattr("hermesish.cli.reminder_run.CHAT_FIRST_SECONDS", 0)
    assert reminders("run", *DUE, "--timer") == (0, "", "")
    assert reminders("run", *DUE)[1] == "Reminder: Call the dentist\n"


@pytest.mark.skipif(sys.platform == "darwin", reason="osascript takes its text as it is")
def test_the_desktop_gets_text_not_markup(reminders, programs):
    programs.add_desktop()
    reminders("add", "2090-01-14 09:00", r"<b>R&D</b> in C:\new")
    reminders("run", *DUE)
    assert programs.desktop[0][-1] == r"&lt;b&gt;R&amp;D&lt;/b&gt; in C:\\new"


def test_two_processes_deliver_once(dentist, programs):
    programs.add_desktop("sleep 1")
    command = [*HERMESISH, "reminders", "run", *DUE]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(each.communicate()[0] for each in both) == ["", "Reminder: Call the dentist\n"]
    assert len(programs.desktop) == 1


def test_with_nothing_due_no_index_or_client_is_loaded(dentist):
    command = [sys.executable, "-X", "importtime", *HERMESISH[1:], "reminders", "run"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "hermesish.reminders.agenda" in loaded
    assert not loaded & {"hermesish.workspace", "hermesish.config", "httpx", "sqlite3"}


def test_a_backup_knows_what_was_delivered(dentist, reminders, home, tmp_path, monkeypatch):
    reminders("add", "2090-01-15 09:00", "Pay the rent")
    reminders("run", *DUE)
    back_up(home / "workspace", tmp_path / "saved.zip")
    monkeypatch.setenv("HERMESISH_HOME", str(other := tmp_path / "other"))
    restore_backup(tmp_path / "saved.zip", other / "workspace", print, force=False)
    assert reminders("run", "--now", "2090-01-15T09:00")[1] == "Reminder: Pay the rent\n"
