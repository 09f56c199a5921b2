"""The child process that downloads a model, and converts it where needed."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import get_hf_file_metadata, get_session, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]
from huggingface_hub.utils.tqdm import tqdm

from hermesish.llm.builtin.catalog import Source
from hermesish.llm.builtin.child import Parent
from hermesish.llm.builtin.convert import convert

_SIDE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_SHA256_LENGTH = 64
_CONVERTED_SHARE = 0.6


class RemoteFile:
    def __init__(self, repo: str, name: str) -> None:
        self.name, self.url = name, hf_hub_url(repo, name)
        metadata = get_hf_file_metadata(self.url)
        self.size, self.etag = metadata.size or 0, metadata.etag or ""

    def bytes_in(self, folder: Path) -> int:
        """How much of this version of the file an earlier attempt downloaded."""
        path, etag = folder / self.name, folder / f"{self.name}.etag"
        is_same = path.exists() and etag.exists() and etag.read_text() == self.etag
        return path.stat().st_size if is_same else 0

    def download_to(self, folder: Path, on_progress: Callable[[], None]) -> None:
        """hf_hub_download would start again from nothing in each new process."""

        class Progress(tqdm):
            def update(self, n: Any = 1) -> None:
                on_progress()

        path, done = folder / self.name, self.bytes_in(folder)
        with path.open("ab" if done else "wb") as file:
            (folder / f"{self.name}.etag").write_text(self.etag)
            http_get(
                self.url,
                file,
                resume_size=done,
                headers=build_hf_headers(),
                expected_size=self.size or None,
                tqdm_class=Progress,
            )
        if len(self.etag) == _SHA256_LENGTH:  # The hub names a large file by its digest.
            with path.open("rb") as whole:
                digest = hashlib.file_digest(whole, "sha256").hexdigest()
            if digest != self.etag:
                path.unlink()
                raise OSError(f"{self.name} arrived damaged")


def _file_names(source: Source) -> list[str]:
    if source.gguf:
        return [source.gguf]
    if not source.sharded:
        return ["model.safetensors", *_SIDE_FILES]
    url = hf_hub_url(source.repo, "model.safetensors.index.json")
    response = get_session().get(url, headers=build_hf_headers(), follow_redirects=True)
    hf_raise_for_status(response)
    shards = {Path(name).name for name in json.loads(response.content)["weight_map"].values()}
    return [*sorted(shards), *_SIDE_FILES]


def _fetch(parent: Parent, source: Source) -> None:
    target, scratch = source.path, source.path.with_suffix(".partial")
    files = [RemoteFile(source.repo, name) for name in _file_names(source)]
    total, last_report = sum(file.size for file in files), 0.0

    def downloaded() -> int:
        return sum(file.bytes_in(scratch) for file in files)

    def report_progress() -> None:
        nonlocal last_report
        if time.monotonic() - last_report > 0.1:
            last_report = time.monotonic()
            parent.send(step="Downloading", progress=downloaded() / max(1, total))

    target.parent.mkdir(parents=True, exist_ok=True)
    needed = total - downloaded() + (0 if source.gguf else total * _CONVERTED_SHARE)
    if (free := shutil.disk_usage(target.parent).free) < needed:
        shortage = f"it needs {needed / 1e9:.1f} GB of disk and {free / 1e9:.1f} GB is free"
        parent.send(no_space=shortage)
        return
    parent.send(available=True)
    parent.receive()  # The user may be asked first.
    parent.exit_with_parent()
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            scratch.mkdir(exist_ok=True)
            for file in files:
                file.download_to(scratch, report_progress)
            parent.send(step="Downloading", progress=1)
            result = scratch / (source.gguf or "converted.gguf")
            if not source.gguf:
                parent.send(step="Converting")
                convert(scratch, result, source.quantization)
            result.replace(target)
        shutil.rmtree(scratch, ignore_errors=True)
    parent.send(done=True)


def main() -> None:
    parent = Parent()
    source = Source(**parent.receive())
    try:
        _fetch(parent, source)
    except Exception as error:
        cause = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error
        status = cause.response.status_code if isinstance(cause, HfHubHTTPError) else None
        if status in (401, 403, 404, 410, 451):
            parent.send(refused=f"the model hub refused it with HTTP {status}")
        else:
            parent.send(failed=f"HTTP {status}" if status else str(error) or type(error).__name__)


if __name__ == "__main__":
    main()
