"""A model hub on loopback, which serves files as Hugging Face does."""

import hashlib
import shutil

from tests.support.server import Loopback


class Hub(Loopback):
    def __init__(self):
        super().__init__()
        self.files = {}
        self.asked = []

    def answer(self, http, _):
        name = http.path.rpartition("/")[2]
        self.asked.append((http.command, name))
        if name not in self.files:
            return http.start(403, {"Content-Length": 0})
        path = self.files[name]
        headers = {
            "X-Repo-Commit": "a" * 40,
            "ETag": f'"{hashlib.sha1(name.encode()).hexdigest()}"',
        }
        http.start(200, headers | {"Content-Length": path.stat().st_size})
        if http.command == "GET":
            with path.open("rb") as file:
                shutil.copyfileobj(file, http.wfile)
        return None
