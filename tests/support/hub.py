"""A model hub on loopback, which serves files as Hugging Face does."""

import hashlib

from tests.support.server import Loopback


class Hub(Loopback):
    def __init__(self):
        super().__init__()
        self.files = {}
        self.asked = []
        self.ranges = []
        self.breaks_at = None
        """The next download ends at this byte, and the hub is then down until this is reset."""
        self.etags = {}
        self._is_down = False

    def answer(self, http, _):
        name = http.path.rpartition("/")[2]
        self.asked.append((http.command, name))
        if name not in self.files:
            return http.start(403, {"Content-Length": 0})
        if self._is_down and self.breaks_at:
            return http.start(500, {"Content-Length": 0})
        path = self.files[name]
        size = path.stat().st_size
        etag = self.etags.get(name) or hashlib.sha1(name.encode()).hexdigest()
        headers = {"X-Repo-Commit": "a" * 40, "ETag": f'"{etag}"'}
        start = int(http.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        if start:
            self.ranges.append(start)
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        http.start(206 if start else 200, headers | {"Content-Length": size - start})
        if http.command == "GET":
            with path.open("rb") as file:
                http.connection.sendfile(file, start, self.breaks_at)
            self._is_down = http.close_connection = bool(self.breaks_at)
        return None
