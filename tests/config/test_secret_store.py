import stat
import subprocess
import sys
import zipfile

import pytest

from hermesish.config import secret_store
from hermesish.errors import HermesishError
from tests.support import files_holding, run

SECRET = "correct-horse-battery"


def in_another_process(code):
    code = f"import sys; from hermesish.config import secret_store; {code}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_a_secret_goes_to_the_keyring_and_is_replaced_and_deleted_there(keyring, home):
    secret_store.put("a", "the-first-value")
    secret_store.put("a", SECRET)
    assert list(keyring.passwords().values()) == [SECRET]
    assert (files_holding(home, SECRET), secret_store.location("a")) == ([], "the system keyring")
    assert in_another_process("print(secret_store.get('a'))").stdout == f"{SECRET}\n"
    assert [secret_store.delete("a"), secret_store.delete("a")] == [True, False]
    assert (keyring.passwords(), secret_store.get("a")) == ({}, None)


@pytest.mark.parametrize("backend", ["fail", "null"])
def test_without_a_keyring_it_goes_to_a_private_file(backend, home, monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"keyring.backends.{backend}.Keyring")
    secret_store.put("a", SECRET)
    (file,) = files_holding(home, SECRET)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert (secret_store.get("a"), secret_store.names()) == (SECRET, ["a"])
    secret_store.delete("a")
    assert files_holding(home, SECRET) == []


def test_the_keyring_is_not_loaded_for_a_secret_that_it_does_not_hold(keyring):
    secret_store.put("a", SECRET)
    done = in_another_process("print(secret_store.get('b'), 'keyring' in sys.modules)")
    assert done.stdout == "None False\n"


def test_a_locked_keyring_is_named_and_can_be_tried_again(keyring):
    in_another_process(f"secret_store.put('a', '{SECRET}')")
    keyring.lock()
    with pytest.raises(HermesishError, match="Unlock the keyring"):
        secret_store.get("a")
    keyring.unlock()
    assert secret_store.get("a", retry=True) == SECRET


def test_a_file_saved_by_an_editor_is_read_and_a_damaged_one_is_kept(home):
    secret_store.put("a", SECRET)
    (file,) = files_holding(home, SECRET)
    text = file.read_text()
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert secret_store.get("a") == SECRET
    file.write_text(text[:-3])
    with pytest.raises(HermesishError, match="is damaged") as caught:
        secret_store.put("b", "another")
    assert (SECRET in str(caught.value), file.read_text()) == (False, text[:-3])


def test_a_backup_holds_no_secret_even_through_a_link(workspace, home):
    secret_store.put("a", SECRET)
    (workspace.path / "skills").mkdir(exist_ok=True)
    (workspace.path / "skills" / "linked").symlink_to(home / "secrets")
    run("backup", "saved.zip")
    with zipfile.ZipFile("saved.zip") as archive:
        assert "workspace/USER.md" in archive.namelist()
        assert not any(SECRET.encode() in archive.read(name) for name in archive.namelist())
