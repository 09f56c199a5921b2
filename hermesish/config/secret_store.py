"""Secrets by name: in the system keyring or, where there is none, in a private file.

The file lists every name, with the value or with its account in the keyring. So the keyring, which
is slow to load and may ask for a password, is opened only for a secret that it is known to hold.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hermesish import paths
from hermesish.errors import HermesishError, StorageError
from hermesish.files import make_private_folder, read_text, replace_file
from hermesish.text import one_line

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_SERVICE = "hermesish"
_MIN_REDACTED_LENGTH = 8


class _Entry(msgspec.Struct, omit_defaults=True):
    value: str = ""
    keyring_account: str = ""


# By account. Failures are remembered too, so that a locked keyring does not ask at every call.
_keyring_cache: dict[str, str | HermesishError | None] = {}


def names() -> list[str]:
    return sorted(_read_entries())


def get(name: str, *, retry: bool = False) -> str | None:
    """The first call may wait for the keyring. `retry` asks it again after a failure."""
    entry = _read_entries().get(name, _Entry())
    if not (account := entry.keyring_account):
        return entry.value or None
    if account not in _keyring_cache or (retry and not isinstance(_keyring_cache[account], str)):
        try:
            _keyring_cache[account] = _keyring().get_password(_SERVICE, account)
        except Exception as error:  # Each backend has errors of its own.
            _keyring_cache[account] = HermesishError(
                f"Could not read the secret for {name} from the system keyring "
                f"({_cause(error)}). Unlock the keyring, and try again."
            )
    if isinstance(cached := _keyring_cache[account], HermesishError):
        raise cached
    return cached


def put(name: str, value: str) -> None:
    _read_entries()  # A damaged file must fail before the keyring is changed.
    # A new account each time, so that two homes never share one and no process keeps an old value.
    account = f"{name} {secrets.token_hex(4)}"
    entry = _Entry(value=value)
    with suppress(Exception):
        backend = _keyring()
        backend.set_password(_SERVICE, account, value)
        if backend.get_password(_SERVICE, account) == value:  # A disabled keyring keeps nothing.
            entry, _keyring_cache[account] = _Entry(keyring_account=account), value
    with _editing() as entries:
        replaced, entries[name] = entries.get(name), entry
    if replaced:
        with suppress(HermesishError):
            _delete_from_keyring(name, replaced)


def delete(name: str) -> bool:
    """False if there was no such secret."""
    if (entry := _read_entries().get(name)) is None:
        return False
    with _editing() as entries:
        entries.pop(name, None)
    _delete_from_keyring(name, entry)
    return True


def leftover_files() -> list[Path]:
    """Copies of the file that an interrupted write has left behind."""
    return sorted(paths.secrets_folder().glob(".*.tmp"))


def delete_leftover_files() -> None:
    with _editing():
        pass


def location(name: str) -> str:
    """Where a secret is kept, in words for the user."""
    in_keyring = _read_entries().get(name, _Entry()).keyring_account
    return "the system keyring" if in_keyring else paths.for_display(_file())


def is_secret_path(path: Path) -> bool:
    """Whether this is the store's folder or a file in it, through links too."""
    with suppress(OSError, RuntimeError):
        is_inside = path.resolve().is_relative_to(paths.secrets_folder().resolve())
        return is_inside or path.samefile(_file())
    return False


def redact(text: str) -> str:
    """Hide the secrets that are in the file, and those already read from the keyring."""
    values = [cached for cached in list(_keyring_cache.values()) if isinstance(cached, str)]
    with suppress(HermesishError):
        values += [entry.value for entry in _read_entries().values()]
    for value in values:
        if len(value) >= _MIN_REDACTED_LENGTH:
            text = text.replace(value, "[secret]")
    return text


def _file() -> Path:
    return paths.secrets_folder() / "secrets.json"


def _read_entries() -> dict[str, _Entry]:
    if not _file().exists():
        return {}
    try:
        return msgspec.json.decode(read_text(_file()).text.strip() or "{}", type=dict[str, _Entry])
    except (msgspec.DecodeError, RecursionError) as error:
        fix = "Fix it, or delete it and enter your keys again."
        raise HermesishError(f"{_file()} is damaged ({error}). {fix}") from None


@contextmanager
def _editing() -> Iterator[dict[str, _Entry]]:
    from filelock import FileLock

    try:
        make_private_folder(paths.secrets_folder())
        with FileLock(paths.secrets_folder() / ".lock", timeout=10):
            entries = _read_entries()
            yield entries
            if _file().exists():  # Replacing a file keeps its permissions.
                _file().chmod(0o600)
            replace_file(_file(), msgspec.json.format(msgspec.json.encode(entries)) + b"\n")
            for leftover in leftover_files():  # It may hold a secret that was just removed.
                leftover.unlink()
    except OSError as error:
        raise StorageError("write", _file(), error) from error


def _keyring() -> "KeyringBackend":
    import keyring.core

    return keyring.core.load_env() or keyring.get_keyring()


def _delete_from_keyring(name: str, entry: _Entry) -> None:
    if not (account := entry.keyring_account):
        return
    try:
        if (backend := _keyring()).get_password(_SERVICE, account) is not None:
            backend.delete_password(_SERVICE, account)
    except Exception as error:
        raise HermesishError(
            f"The secret for {name} is no longer used, but the system keyring did not delete it "
            f"({_cause(error)}). Delete “{account}” there."
        ) from error


def _cause(error: Exception) -> str:
    return one_line(str(error).partition(". ")[0], 100).rstrip(".!") or type(error).__name__
