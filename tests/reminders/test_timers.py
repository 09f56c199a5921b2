import plistlib
import subprocess

import pytest

OWN_LINE = "0 3 * * * backup-photos\n"


@pytest.fixture
def crontab(programs, tmp_path):
    (table := tmp_path / "table").write_text(OWN_LINE)
    programs.add("crontab", f"if [ $1 = -l ]; then cat '{table}'; else cat > '{table}'; fi")
    return table


def test_systemd_shows_its_files_first_and_can_be_removed(reminders, programs, tmp_path):
    programs.add("systemctl")
    units = tmp_path / ".config" / "systemd" / "user"
    status, shown, errors = reminders("install")
    assert status and "--yes" in errors and not units.exists()
    assert reminders("install", "--using", "systemd", "--yes")[0] == 0
    service, timer = sorted(units.iterdir())
    assert '"reminders" "run" "--timer"' in service.read_text()
    assert programs.calls("systemctl")[-1] == ["--user", "enable", "--now", timer.name]
    assert all(unit.read_text() in shown for unit in (service, timer))
    assert reminders("install", "--remove")[1] == "Removed the timer.\n"
    assert programs.calls("systemctl")[-1] == ["--user", "disable", "--now", timer.name]
    assert list(units.iterdir()) == []


def test_launchd(reminders, programs, tmp_path):
    programs.add("launchctl")
    reminders("install", "--using", "launchd", "--yes")
    (path,) = (tmp_path / "Library" / "LaunchAgents").iterdir()
    assert "--timer" in plistlib.loads(path.read_bytes())["ProgramArguments"]
    assert programs.calls("launchctl")[-1][::2] == ["bootstrap", str(path)]
    reminders("install", "--remove")
    assert programs.calls("launchctl")[-1][0] == "bootout" and not path.exists()


def test_crons_line_delivers_and_the_users_own_lines_stay(reminders, programs, crontab, tmp_path):
    programs.add_desktop()
    (folder := tmp_path / "Ann's 100% $notes").mkdir()
    for _ in range(2):
        reminders("install", "--using", "cron", "--yes", "-w", str(folder))
    (folder / "REMINDERS.md").write_text("- 2020-01-01 09:00: Stretch\n")
    (line,) = crontab.read_text().removeprefix(OWN_LINE).splitlines()
    subprocess.run(line.removeprefix("* * * * * "), shell=True, env={"HOME": tmp_path}, check=True)
    assert [call[-1] for call in programs.desktop] == ["Stretch"]
    reminders("install", "--remove", "-w", str(folder))
    assert crontab.read_text() == OWN_LINE


def test_a_crontab_that_cannot_be_read_is_not_replaced(reminders, programs, home):
    programs.add("crontab", "echo 'Permission denied' >&2; exit 1")
    status, _, errors = reminders("install", "--using", "cron", "--yes")
    assert status == 1 and "Permission denied" in errors
    assert programs.calls("crontab") == [["-l"]] and not list(home.glob("timers/*"))
