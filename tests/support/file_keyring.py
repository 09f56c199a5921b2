"""A backend for the `keyring` package, stored in the file that $TEST_KEYRING names."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


class FileKeyring(KeyringBackend):
    priority = 0.1

    @property
    def _path(self):
        return Path(os.environ["TEST_KEYRING"])

    def lock(self):
        self._path.with_suffix(".locked").touch()

    def unlock(self):
        self._path.with_suffix(".locked").unlink()

    def passwords(self):
        if self._path.with_suffix(".locked").exists():
            raise KeyringLocked("Failed to unlock the collection!")
        return json.loads(self._path.read_text()) if self._path.exists() else {}

    def get_password(self, service, username):
        return self.passwords().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        self._path.write_text(json.dumps(self.passwords() | {f"{service}/{username}": password}))

    def delete_password(self, service, username):
        passwords = self.passwords()
        del passwords[f"{service}/{username}"]
        self._path.write_text(json.dumps(passwords))
